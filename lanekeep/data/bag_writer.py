"""Writes a rosbag2 folder with MCAP storage, which is whole on disk after every flush."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcap.writer import CompressionType, Writer
from rosbags.typesys import Stores, get_typestore
from ruamel.yaml import YAML

from lanekeep.data.topics import Topic
from lanekeep.files import refuse_existing, staged

# Humble's own version. Later releases read it, while Humble cannot read theirs.
METADATA_VERSION = 5
CHUNK_BYTES = 4 * 2**20
FLUSHES_A_FILE = 600  # five minutes. A file's index is in memory until it is closed

_FOREVER = "\n    sec: 9223372036\n    nsec: 854775807"
# Reliable, keep last; the durability is 1 for transient local and 2 for volatile.
_QOS = (
    f"- history: 1\n  depth: 10\n  reliability: 1\n  durability: {{}}\n  deadline:{_FOREVER}\n"
    f"  lifespan:{_FOREVER}\n  liveliness: 1\n  liveliness_lease_duration:{_FOREVER}\n"
    "  avoid_ros_namespace_conventions: false"
)


@dataclass
class _Part:
    name: str
    first_ns: int = 0
    last_ns: int = 0
    count: int = 0


def _extent(parts: list[_Part]) -> dict[str, Any]:
    return {
        "starting_time": {"nanoseconds_since_epoch": parts[0].first_ns},
        "duration": {"nanoseconds": parts[-1].last_ns - parts[0].first_ns},
        "message_count": sum(part.count for part in parts),
    }


class BagWriter:
    def __init__(self, path: Path, namespace: str) -> None:
        refuse_existing(path)
        path.mkdir(parents=True)
        self.path, self._namespace = path, namespace.rstrip("/")
        self._types = get_typestore(Stores.ROS2_HUMBLE)
        self._entries: dict[Topic, dict[str, Any]] = {}
        self._parts: list[_Part] = []
        self._last_ns = 0
        self._open()

    def write(self, topic: Topic, time_ns: int, cdr: bytes) -> None:
        if self._flushes >= FLUSHES_A_FILE:
            self.close()
            self._open()
        if topic not in self._channels:
            self._add(topic)
        # Players sort by this time, so it never steps back, even where the clock does.
        self._last_ns = max(time_ns, self._last_ns)
        part = self._parts[-1]
        part.first_ns, part.last_ns, part.count = part.first_ns or self._last_ns, self._last_ns, part.count + 1
        self._mcap.add_message(self._channels[topic], self._last_ns, cdr, self._last_ns)
        self._entries[topic]["message_count"] += 1

    def write_text(self, topic: Topic, time_ns: int, text: str) -> None:
        message = self._types.types[topic.type](data=text)
        self.write(topic, time_ns, bytes(self._types.serialize_cdr(message, topic.type)))

    def flush(self) -> None:
        self._mcap.flush()
        self._flushes += 1
        self._sync()

    def close(self) -> None:
        with self._file:
            self._mcap.finish()
            self._sync()

    def _open(self) -> None:
        self._parts.append(_Part(f"{self.path.name}_{len(self._parts)}.mcap"))
        self._file = (self.path / self._parts[-1].name).open("xb")
        self._mcap = Writer(self._file, chunk_size=CHUNK_BYTES, compression=CompressionType.ZSTD)
        self._mcap.start(profile="ros2", library="lanekeep")
        self._schemas: dict[str, int] = {}
        self._channels: dict[Topic, int] = {}
        self._flushes = 0

    def _add(self, topic: Topic) -> None:
        if topic.type not in self._schemas:
            definition, _ = self._types.generate_msgdef(topic.type, ros_version=2)
            self._schemas[topic.type] = self._mcap.register_schema(topic.type, "ros2msg", definition.encode())
        name = topic.name if topic.name.startswith("/") else f"{self._namespace}/{topic.name}"
        qos = {"offered_qos_profiles": _QOS.format(1 if topic.latched else 2)}
        self._channels[topic] = self._mcap.register_channel(name, "cdr", self._schemas[topic.type], qos)
        about = {"name": name, "type": topic.type, "serialization_format": "cdr", **qos}
        self._entries.setdefault(topic, {"topic_metadata": about, "message_count": 0})

    def _sync(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())

        information = {
            "version": METADATA_VERSION,
            "storage_identifier": "mcap",
            **_extent(self._parts),
            "topics_with_message_count": list(self._entries.values()),
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [part.name for part in self._parts],
            "files": [{"path": part.name, **_extent([part])} for part in self._parts],
        }
        yaml = YAML(typ="safe")
        yaml.default_flow_style = False
        with staged(self.path / "metadata.yaml") as scratch:
            yaml.dump({"rosbag2_bagfile_information": information}, scratch)
