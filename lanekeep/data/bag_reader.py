"""Reads a bag's messages in the order of the file, which also works for a bag that was cut short."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mcap.exceptions import McapError
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags.typesys import Stores, get_typestore
from zstandard import ZstdError

from lanekeep.errors import LanekeepError

MAX_RECORD_BYTES = 2**28


class Raw(NamedTuple):
    topic: str
    type: str
    time_ns: int
    cdr: bytes


class BagReader:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise LanekeepError(f"{path} does not exist")
        # Split files are numbered without padding, so the shorter name comes first.
        found = sorted(path.glob("*.mcap"), key=lambda file: (len(file.name), file.name)) if path.is_dir() else [path]
        self._files = [file for file in found if file.suffix.lower() == ".mcap"]
        if not self._files:
            raise LanekeepError(f"{path} is not a bag with MCAP storage")
        self.notes: list[str] = []
        self.size_bytes, self.read_bytes = sum(file.stat().st_size for file in self._files), 0
        self._types = get_typestore(Stores.ROS2_HUMBLE)

    def decode(self, raw: Raw) -> Any:
        return self._types.deserialize_cdr(raw.cdr, raw.type)

    def __iter__(self) -> Iterator[Raw]:
        for file in self._files:
            types: dict[int, str] = {}
            channels: dict[int, tuple[str, str]] = {}
            before = self.read_bytes
            with file.open("rb") as stream:
                try:
                    for record in StreamReader(stream, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records:
                        if isinstance(record, Message):
                            self.read_bytes = before + stream.tell()
                            yield Raw(*channels[record.channel_id], record.log_time, record.data)
                        elif isinstance(record, Channel):
                            channels[record.id] = record.topic, types.get(record.schema_id, "")
                        elif isinstance(record, Schema):
                            types[record.id] = record.name
                except (McapError, ZstdError, struct.error, KeyError, ValueError):
                    if not channels:
                        raise LanekeepError(f"{file} is not a readable MCAP file") from None
                    unread = file.stat().st_size - stream.tell()
                    what = f"is damaged, and its last {unread:,} bytes were not read" if unread else "was cut short"
                    self.notes.append(f"{file.name} {what}")
