"""The records of a ROS 1 bag, in the order of the file. `rosbags` reads them only by the index, which a crash omits."""

import bz2
import io
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import lz4.frame  # type: ignore[import-untyped]

_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"
_DECOMPRESSORS = {b"bz2": bz2.BZ2Decompressor, b"lz4": lz4.frame.LZ4FrameDecompressor}


class Message(NamedTuple):
    topic: str
    type: str
    time_ns: int
    data: bytes


def messages(stream: BinaryIO, limit_bytes: int) -> Iterator[Message]:
    """Raises ValueError, KeyError, OSError, RuntimeError or struct.error where the damage starts."""
    if stream.read(len(_MAGIC)) != _MAGIC:
        raise ValueError("it is no ROS 1 bag")
    connections: dict[bytes, tuple[str, str]] = {}
    for outer, content in _records(stream, limit_bytes):
        records: Iterator[tuple[dict[bytes, bytes], bytes]] = iter([(outer, content)])
        if outer[b"op"] == _CHUNK:
            packed = outer[b"compression"] != b"none"
            plain = _DECOMPRESSORS[outer[b"compression"]]().decompress(content, limit_bytes) if packed else content
            records = _records(io.BytesIO(plain), limit_bytes)
        for fields, data in records:
            if fields[b"op"] == _CONNECTION:
                connections[fields[b"conn"]] = fields[b"topic"].decode(), _fields(data)[b"type"].decode()
            elif fields[b"op"] == _MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
                yield Message(*connections[fields[b"conn"]], seconds * 10**9 + nanoseconds, data)


def _records(stream: BinaryIO, limit_bytes: int) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    while start := stream.read(4):
        fields = _fields(_block(stream, start, limit_bytes))
        size = stream.read(4)
        if fields.get(b"op") == _CHUNK and fields[b"compression"] == b"none":
            continue  # its records follow as they are, so those of a chunk that was cut short are read too
        yield fields, _block(stream, size, limit_bytes)


def _block(stream: BinaryIO, size_field: bytes, limit_bytes: int) -> bytes:
    (size,) = struct.unpack("<I", size_field)
    if size > limit_bytes or len(block := stream.read(size)) < size:
        raise ValueError("a record is cut short")
    return block


def _fields(header: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(header), {}
    while size := stream.read(4):
        name, _, fields[name] = _block(stream, size, len(header)).partition(b"=")
    return fields
