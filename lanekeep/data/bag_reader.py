"""Reads any rosbag2 in the order of its files. It needs neither the metadata nor an index, which a crash leaves out."""

import io
import shutil
import sqlite3
import struct
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mcap.exceptions import McapError
from mcap.records import Channel, Chunk, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from zstandard import ZstdDecompressor, ZstdError

from lanekeep.errors import LanekeepError
from lanekeep.files import natural
from lanekeep.settings import read_yaml

MAX_RECORD_BYTES = 2**28
SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_ZSTD = b"\x28\xb5\x2f\xfd"  # no CDR message starts like this
_DAMAGE = (McapError, ZstdError, struct.error, ValueError, RuntimeError, EOFError, sqlite3.DatabaseError)
# Humble's sqlite3 bags hold no definitions, and these are not among ROS's own.
_EXTRA_TYPES = {
    "ackermann_msgs/msg/AckermannDrive": "float32 steering_angle\nfloat32 steering_angle_velocity\nfloat32 speed\n"
    "float32 acceleration\nfloat32 jerk",
    "ackermann_msgs/msg/AckermannDriveStamped": "std_msgs/Header header\nAckermannDrive drive",
    "carla_msgs/msg/CarlaEgoVehicleControl": "std_msgs/Header header\nfloat32 throttle\nfloat32 steer\nfloat32 brake\n"
    "bool hand_brake\nbool reverse\nint32 gear\nbool manual_gear_shift",
}


class Raw(NamedTuple):
    topic: str
    type: str
    time_ns: int
    cdr: bytes


@cache
def typestore() -> Any:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, definition in _EXTRA_TYPES.items():
        store.register(get_types_from_msg(definition, name))
    return store


def decode(raw: Raw) -> Any:
    try:
        cdr = raw.cdr
        if cdr.startswith(_ZSTD):  # `ros2 bag record --compression-mode message`
            cdr = ZstdDecompressor().stream_reader(cdr).read(MAX_RECORD_BYTES)
        return typestore().deserialize_cdr(cdr, raw.type)
    except Exception:  # rosbags fails in many ways on bytes that are not what their type says
        raise LanekeepError(f"a message on {raw.topic} is no {raw.type}") from None


def storage_files(path: Path) -> list[Path]:
    """Split files are numbered without padding. A compressed file's plain twin is the same messages again."""
    found = [file for file in (path.iterdir() if path.is_dir() else [path]) if file.name.lower().endswith(SUFFIXES)]
    packed = {file.with_suffix("") for file in found if file.suffix.lower() == ".zstd"}
    twins = {file.with_name(f"{file.name}.zstd") for file in packed.intersection(found)}
    return sorted((f for f in found if f not in twins and not f.name.startswith("._")), key=lambda f: natural(f.name))


class BagReader:
    """Each pass over it fills in `types`, `counts` and `notes` anew."""

    def __init__(self, path: Path, scratch: Path | None = None) -> None:
        """Copies that have to be made go under `scratch`, since /tmp is often in memory."""
        self.path, self._files, self._scratch = path, storage_files(path), scratch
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
        for file in self._files:
            size = file.stat().st_size
            try:
                for raw, share in (self._mcap if ".mcap" in file.name[-10:].lower() else self._sqlite)(file):
                    self._read_bytes = done_bytes + share * size
                    self.counts[raw.topic] += 1
                    yield raw
            except _DAMAGE:
                self.notes.append(f"{file.name} was cut short, or is damaged; what comes before that was read")
            done_bytes += size
        if self.notes and not self.types:
            raise LanekeepError(f"{self._files[0]} is not a readable bag")
        if (lost := self._promised() - self.counts.total()) > 0:
            self.notes.append(f"metadata.yaml counts {lost:,} more messages than the bag's files have")

    def _promised(self) -> int:
        with suppress(LanekeepError, KeyError, TypeError, ValueError):
            metadata = read_yaml(self.path / "metadata.yaml", "metadata", 2**20)
            return int(metadata["rosbag2_bagfile_information"]["message_count"])
        return 0

    def _mcap(self, file: Path) -> Iterator[tuple[Raw, float]]:
        schemas: dict[int, str] = {}
        channels: dict[int, str] = {}
        with file.open("rb") as stored:
            packed, size = file.suffix.lower() == ".zstd", max(file.stat().st_size, 1)
            stream: Any = io.BufferedReader(ZstdDecompressor().stream_reader(stored)) if packed else stored  # type: ignore[arg-type,type-var]
            for outer in StreamReader(stream, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES).records:
                share = stored.tell() / size
                for record in self._unpacked(outer, file) if isinstance(outer, Chunk) else [outer]:
                    if isinstance(record, Message) and (topic := channels.get(record.channel_id)):
                        yield Raw(topic, self.types[topic], record.log_time, record.data), share
                    elif isinstance(record, Channel):
                        channels[record.id], self.types[record.topic] = record.topic, schemas.get(record.schema_id, "")
                    elif isinstance(record, Schema):
                        schemas[record.id] = record.name

    def _unpacked(self, chunk: Chunk, file: Path) -> list[Any]:
        with suppress(*_DAMAGE):
            if chunk.uncompressed_size <= MAX_RECORD_BYTES:
                return breakup_chunk(chunk, validate_crc=True)
        seconds = (chunk.message_end_time - chunk.message_start_time) / 1e9
        self.notes.append(f"{file.name} has a damaged chunk, of {seconds:.1f} s, which was skipped")
        return []

    def _sqlite(self, file: Path) -> Iterator[tuple[Raw, float]]:
        with ExitStack() as stack:
            logs = [Path(f"{file}-{kind}") for kind in ("wal", "journal")]
            logs, packed = [log for log in logs if log.is_file() and log.stat().st_size], file.suffix.lower() == ".zstd"
            address = f"{file.resolve().as_uri()}?immutable=1"  # which leaves no lock or log file beside the bag
            if logs or packed:  # SQLite recovers from a log by writing, so it gets a copy
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._scratch))).resolve()
                with file.open("rb") as stored, (folder / file.name).open("wb") as copy:
                    shutil.copyfileobj(ZstdDecompressor().stream_reader(stored) if packed else stored, copy)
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
