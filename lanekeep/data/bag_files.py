"""Which files make up a bag."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from zstandard import ZstdDecompressor, ZstdError

from lanekeep.files import natural

_NAME = re.compile(r"(?!\._)(.*?)(?:\.orig)?\.(mcap|db3|bag)(?:\.active)?(\.zstd?)?", re.IGNORECASE)
# The parts of a split bag: NAME_2 from rosbag2, NAME_DATE_2 from ROS 1, and 2_NAME_DATE from the latest rosbag2.
_DATE = r"\d{4}(?:[-_]\d\d){5}"
_PART = re.compile(rf"(?P<first>\d+)_(?P<name>.*)_{_DATE}|(?P<stem>.*?)(?:_?{_DATE})?_(?P<last>\d+)")


def _fields(file: Path) -> tuple[str, ...]:
    found = _NAME.fullmatch(file.name)
    return found.groups("") if found else ()


def storage_of(file: Path) -> str:
    """mcap, db3, or bag for ROS 1."""
    return _fields(file)[1].lower()


def is_packed(file: Path) -> bool:
    return bool(_fields(file)[2])


def unpacking(stored: BinaryIO) -> BinaryIO:
    return ZstdDecompressor().stream_reader(stored, read_across_frames=True, closefd=False)


def storage_files(path: Path) -> list[Path]:
    """Those of a folder, or the file itself."""
    files = (path / name for name in os.listdir(path) if _NAME.fullmatch(name)) if path.is_dir() else [path]  # noqa: PTH208
    return [file for file in files if _fields(file) and file.is_file()]


def by_recording(files: Iterable[Path]) -> list[list[Path]]:
    """One folder may hold several recordings, each of them split into parts."""
    recordings = defaultdict(list)
    for file in sorted(files, key=lambda file: natural(file.name)):
        part = _PART.fullmatch(stem := _fields(file)[0])
        recordings[(part["name"] or part["stem"]) if part else stem].append(file)
    return list(recordings.values())


def without_twins(files: Iterable[Path]) -> list[Path]:
    """In order. A file that was packed, unpacked, converted or indexed anew leaves a twin with the same messages."""
    twins = defaultdict(list)
    for file in sorted(files, key=lambda file: natural(file.name)):
        twins[_fields(file)[0]].append(file)
    # Either may have been interrupted. An unpacked one of full size may end in zeros, so it loses a tie.
    return [
        max(same, key=lambda file: (_content_bytes(file), is_packed(file))) if len(same) > 1 else same[0]
        for same in twins.values()
    ]


def missing_parts(files: Iterable[Path]) -> int:
    """How many numbers are left out between the first part and the last."""
    parts = filter(None, (_PART.fullmatch(_fields(file)[0]) for file in files))
    numbers = {int(part["first"] or part["last"]) for part in parts}
    # Larger numbers are dates or times.
    return max(numbers) - min(numbers) + 1 - len(numbers) if numbers and max(numbers) < 1000 else 0


def _content_bytes(file: Path) -> int:
    if not is_packed(file):
        return file.stat().st_size
    size = 0
    with file.open("rb") as stored, unpacking(stored) as content, suppress(ZstdError):
        while block := content.read(2**20):
            size += len(block)
    return size
