"""Reads files that a power cut left with zeros in place of their last writes. There can be gigabytes of those."""

import io
import re
from collections.abc import Buffer, Iterator
from pathlib import Path
from typing import BinaryIO

_BLOCK = 2**16
_ZEROS = bytes(_BLOCK)


class _Head(io.RawIOBase):
    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._size = file, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        data = self._file.read(min(len(view), self._size - self._file.tell()))
        view[: len(data)] = data
        return len(data)


def without_zero_tail(file: BinaryIO) -> BinaryIO:
    """The file from its start, less most of the zeros at its end. Some are kept, since a record may end in zeros."""
    size = end = file.seek(0, io.SEEK_END)
    while end >= _BLOCK:
        file.seek(end - _BLOCK)
        if file.read(_BLOCK) != _ZEROS:
            break
        end -= _BLOCK
    file.seek(0)
    return file if end == size else io.BufferedReader(_Head(file, end + _BLOCK))


def text_lines(path: Path, limit: int) -> Iterator[str]:
    """Lines that are not blank, in pieces of at most `limit` letters. A run of zeros ends a line, as a single zero."""
    with path.open("rb") as file:
        text = io.TextIOWrapper(without_zero_tail(file), encoding="utf-8-sig", errors="surrogateescape")
        last = ""
        while line := text.readline(limit):
            for piece in re.findall(r"[^\0]*\0|[^\0]+", re.sub(r"\0+", "\0", line)) if "\0" in line else [line]:
                if not (piece.isspace() or (piece == "\0" and last.endswith("\0"))):
                    yield (last := piece)
