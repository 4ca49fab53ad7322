"""Reads any ROS bag in the order of its files. It needs neither the metadata nor an index, which a crash leaves out."""

import io
import shutil
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from mcap.exceptions import McapError
from mcap.records import Channel, Chunk, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from zstandard import ZstdDecompressor, ZstdError

from lanekeep.data import ros1
from lanekeep.data.bag_files import is_packed, missing_parts, storage_files, storage_of, unpacking, without_twins
from lanekeep.data.privacy import anonymised
from lanekeep.data.salvage import without_zero_tail
from lanekeep.errors import LanekeepError
from lanekeep.files import scratch_folder
from lanekeep.settings import read_yaml

MAX_RECORD_BYTES = 2**28
_ZSTD = b"\x28\xb5\x2f\xfd"  # no CDR message starts like this
_DAMAGE = (McapError, ZstdError, struct.error, ValueError, RuntimeError, EOFError, sqlite3.DatabaseError)
# The sqlite3 bags of Humble and Foxy hold no definitions, and these are not among ROS's own.
_EXTRA_TYPES = {
    "ackermann_msgs/msg/AckermannDrive": "float32 steering_angle\nfloat32 steering_angle_velocity\nfloat32 speed\n"
    "float32 acceleration\nfloat32 jerk",
    "ackermann_msgs/msg/AckermannDriveStamped": "std_msgs/Header header\nAckermannDrive drive",
    "carla_msgs/msg/CarlaEgoVehicleControl": "std_msgs/Header header\nfloat32 throttle\nfloat32 steer\nfloat32 brake\n"
    "bool hand_brake\nbool reverse\nint32 gear\nbool manual_gear_shift",
    "carla_msgs/msg/CarlaEgoVehicleStatus": "std_msgs/Header header\nfloat32 velocity\n"
    "geometry_msgs/Accel acceleration\ngeometry_msgs/Quaternion orientation\nCarlaEgoVehicleControl control",
}


class Raw(NamedTuple):
    topic: str
    type: str
    time_ns: int
    cdr: bytes
    from_ros1: bool = False  # then the bytes are in its serialization, and not in CDR


@cache
def typestore(from_ros1: bool = False) -> Any:
    store = get_typestore(Stores.ROS1_NOETIC if from_ros1 else Stores.ROS2_HUMBLE)
    for name, definition in _EXTRA_TYPES.items():
        store.register(get_types_from_msg(definition, name))
    return store


def decode(raw: Raw) -> Any:
    try:
        cdr = raw.cdr
        if raw.from_ros1:
            return typestore(True).deserialize_ros1(cdr, raw.type)
        if cdr.startswith(_ZSTD):  # `ros2 bag record --compression-mode message`
            cdr = ZstdDecompressor().stream_reader(cdr).read(MAX_RECORD_BYTES)
        return typestore().deserialize_cdr(cdr, raw.type)
    except Exception:  # rosbags fails in many ways on bytes that are not what their type says
        raise LanekeepError(f"a message on {raw.topic} is no {raw.type}") from None


def _ros2_name(kind: str) -> str:
    return kind.replace("/", "/msg/") if kind.count("/") == 1 else kind


def _content(file: Path, stored: BinaryIO) -> BinaryIO:
    return io.BufferedReader(unpacking(stored)) if is_packed(file) else without_zero_tail(stored)  # type: ignore[type-var]


class BagReader:
    """Each pass over it fills in `types`, `counts` and `notes` anew."""

    def __init__(self, path: Path, scratch: Path | None = None, files: Sequence[Path] = ()) -> None:
        """Copies that have to be made go under `scratch`, since /tmp is often in memory. `files` are all by default."""
        self.path, self._files, self._scratch = path, without_twins(files or storage_files(path)), scratch
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.notes: list[str] = []
        self._size_bytes, self._read_bytes = sum(file.stat().st_size for file in self._files), 0.0

    @property
    def share_read(self) -> float:
        return min(self._read_bytes / max(self._size_bytes, 1), 1.0)

    def topics(self) -> str:
        listed = (f"{name} ({kind.rpartition('/')[2]}, {self.counts[name]:,})" for name, kind in self.types.items())
        return ", ".join(listed) or "none"

    def __iter__(self) -> Iterator[Raw]:
        self.counts, self.notes, done_bytes = Counter(), [], 0
        readers = {"mcap": self._mcap, "db3": self._sqlite, "bag": self._ros1}
        for file in self._files:
            size = file.stat().st_size
            try:
                for raw, share in readers[storage_of(file)](file):
                    self._read_bytes = done_bytes + share * size
                    self.counts[raw.topic] += 1
                    yield raw
            except _DAMAGE:
                self._note(file, "was cut short, or is damaged; what comes before that was read")
            done_bytes += size
        if self.notes and not self.types:
            raise LanekeepError(f"{self._files[0]} is not a readable bag")
        if (lost := self._promised() - self.counts.total()) > 0:
            self.notes.append(f"metadata.yaml counts {lost:,} more messages than the bag's files have")
        elif missing := missing_parts(self._files):
            self.notes.append(f"its files are numbered, and {missing:,} between the first and the last are missing")

    def _note(self, file: Path, what: str) -> None:
        self.notes.append(f"{anonymised(file.name)} {what}")

    def _promised(self) -> int:
        with suppress(LanekeepError, KeyError, TypeError, ValueError):
            metadata = read_yaml(self.path / "metadata.yaml", "metadata", 2**20)
            return int(metadata["rosbag2_bagfile_information"]["message_count"])
        return 0

    def _ros1(self, file: Path) -> Iterator[tuple[Raw, float]]:
        with file.open("rb") as stored:
            size = max(file.stat().st_size, 1)
            try:
                for topic, kind, time_ns, data in ros1.messages(_content(file, stored), MAX_RECORD_BYTES):
                    self.types[topic] = _ros2_name(kind)
                    yield Raw(topic, self.types[topic], time_ns, data, True), stored.tell() / size
            except (KeyError, OSError) as error:  # a missing field, or what bz2 makes of damage
                raise ValueError from error

    def _mcap(self, file: Path) -> Iterator[tuple[Raw, float]]:
        schemas: dict[int, str] = {}
        channels: dict[int, Channel] = {}
        with file.open("rb") as stored:
            stream, size = _content(file, stored), max(file.stat().st_size, 1)
            for outer in StreamReader(stream, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES).records:
                share = stored.tell() / size
                for record in self._unpacked(outer, file) if isinstance(outer, Chunk) else [outer]:
                    if isinstance(record, Message) and (channel := channels.get(record.channel_id)):
                        topic, from_ros1 = channel.topic, channel.message_encoding == "ros1"
                        yield Raw(topic, self.types[topic], record.log_time, record.data, from_ros1), share
                    elif isinstance(record, Channel):
                        channels[record.id], self.types[record.topic] = record, schemas.get(record.schema_id, "")
                    elif isinstance(record, Schema):
                        schemas[record.id] = _ros2_name(record.name)

    def _unpacked(self, chunk: Chunk, file: Path) -> list[Any]:
        with suppress(*_DAMAGE):
            if chunk.uncompressed_size <= MAX_RECORD_BYTES:
                return breakup_chunk(chunk, validate_crc=True)
        seconds = (chunk.message_end_time - chunk.message_start_time) / 1e9
        self._note(file, f"has a damaged chunk, of {seconds:.1f} s, which was skipped")
        return []

    def _sqlite(self, file: Path) -> Iterator[tuple[Raw, float]]:
        with ExitStack() as stack:
            logs = [Path(f"{file}-{kind}") for kind in ("wal", "journal")]
            logs, packed = [log for log in logs if log.is_file() and log.stat().st_size], is_packed(file)
            address = f"{file.resolve().as_uri()}?immutable=1"  # which leaves no lock or log file beside the bag
            if logs or packed:  # SQLite recovers from a log by writing, so it gets a copy
                folder = stack.enter_context(scratch_folder(self._scratch)).resolve()
                with file.open("rb") as stored, (folder / file.name).open("wb") as copy:
                    shutil.copyfileobj(unpacking(stored) if packed else stored, copy)
                for log in logs:
                    shutil.copyfile(log, folder / log.name)
                address = (folder / file.name).as_uri()
            database = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
            database.execute("PRAGMA writable_schema = ON")  # opens a file that is shorter than its header says
            topics = {key: (name, kind) for key, name, kind in database.execute("SELECT id, name, type FROM topics")}
            self.types.update(topics.values())
            size, seen = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size"))
            size, seen = max(size * seen, 1), 0
            for key, time_ns, cdr in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
                if key in topics and isinstance(cdr, bytes):
                    seen += len(cdr)
                    yield Raw(*topics[key], time_ns, cdr), seen / size
