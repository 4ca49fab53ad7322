"""Where the shipped files are, and how results reach the disk whole or not at all."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lanekeep.errors import LanekeepError

VIDEO_CODECS = {".mp4": "mp4v", ".webm": "VP80", ".avi": "MJPG"}


def shipped(relative: str) -> Path:
    """A file under config/ or models/, in a checkout or in the prefix that pip or colcon installed to."""
    parents = Path(__file__).resolve().parents
    for root in (parents[1], *(prefix / "share" / "lanekeep" for prefix in parents)):
        if (root / "package.xml").is_file():
            return root / relative
    raise LanekeepError("this installation of lanekeep lacks its share/lanekeep folder; install it again")


def natural(name: str) -> list[str | int]:
    """A key that sorts 2 before 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


def read_limited(path: Path, limit_bytes: int, what: str) -> bytes:
    if not path.is_file():
        raise LanekeepError(f"{what} {path} {'is not a file' if path.exists() else 'does not exist'}")
    if path.stat().st_size > limit_bytes:
        raise LanekeepError(f"{what} {path} is larger than the limit of {limit_bytes // 1024:,} KiB")
    return path.read_bytes()


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise LanekeepError(f"{path} exists already and is never overwritten; choose another name")


def check_writable(path: Path) -> None:
    """Fail before a long job rather than after it."""
    if path.is_dir():
        raise LanekeepError(f"{path} is a folder; name a file")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise LanekeepError(f"{path.parent} is not writable")


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in VIDEO_CODECS:
        raise LanekeepError(f"a video's name must end in one of {', '.join(VIDEO_CODECS)}, and {path} does not")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A scratch name for a file or folder, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        else:
            scratch.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    with staged(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")
