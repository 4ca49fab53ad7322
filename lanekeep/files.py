"""Where the shipped files are, and how results reach the disk whole or not at all."""

import errno
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lanekeep.errors import LanekeepError

VIDEO_CODECS = {".mp4": "mp4v", ".webm": "VP80", ".avi": "MJPG"}
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
SCRATCH_PREFIX, SCRATCH_SUFFIX = ".lanekeep-", ".partial"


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


def file_start(path: Path, count: int) -> bytes:
    """At most `count` bytes."""
    with path.open("rb") as file:
        return file.read(count)


def refuse_unasked_overwrite(path: Path, overwrite: bool) -> None:
    """For a model, which may be days of work."""
    if os.path.lexists(path) and not path.is_dir() and not overwrite:
        raise LanekeepError(f"{path} exists already; choose another name, or give --overwrite to replace it")


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise LanekeepError(f"{path} exists already and is never overwritten; choose another name")


def check_writable(path: Path) -> None:
    """Fail before a long job rather than after it."""
    if path.is_dir():
        raise LanekeepError(f"{path} is a folder; name a file")
    if path.exists() and not path.is_file():
        raise LanekeepError(f"{path} is a device or a pipe; name a file")
    # Missing folders are made only with the file, so that a refused command leaves none behind.
    nearest = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
    if not nearest.is_dir():
        raise LanekeepError(f"{nearest} is not a folder, so {path} cannot be written")
    if not os.access(nearest, os.W_OK):
        raise LanekeepError(f"{nearest} is not writable")


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in VIDEO_CODECS:
        raise LanekeepError(f"a video's name must end in one of {', '.join(VIDEO_CODECS)}, and {path} does not")


def _lock(file: BinaryIO, wait: bool) -> None:
    """The system lets go of it when the process ends, however that is. An OSError means that it was not got."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _clear_abandoned(own: Path) -> None:
    """A lock, unlike a process id, also tells whether a run on another machine or in a container is alive."""
    for folder in own.parent.glob(f"{SCRATCH_PREFIX}*{SCRATCH_SUFFIX}"):
        with suppress(OSError):
            if folder != own and not folder.is_symlink() and folder.lstat().st_uid == own.stat().st_uid:
                with (folder / "lock").open("ab") as lock:
                    _lock(lock, wait=False)
                    shutil.rmtree(folder, ignore_errors=True)
                shutil.rmtree(folder, ignore_errors=True)  # Windows and NFS remove a file only once it is closed


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A folder that goes when the block ends or, if the process is killed, when the next one is made in `parent`."""
    while True:
        folder = Path(tempfile.mkdtemp(SCRATCH_SUFFIX, SCRATCH_PREFIX, parent))
        try:
            try:
                lock = (folder / "lock").open("ab")
            except FileNotFoundError:
                continue
            with lock:
                with suppress(OSError):  # where there are no locks, no other run clears it either
                    _lock(lock, wait=True)
                if not (folder / "lock").exists():  # another run took it for abandoned before it was locked
                    continue
                _clear_abandoned(folder)
                (folder / "work").mkdir()
                yield folder / "work"
                return
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def check_room(file: Path) -> None:
    """Raises the error that a longer `file` would give. For after writers that hide it, or word it in their own way."""
    with file.open("ab") as longer:
        size = longer.tell()
        longer.write(os.urandom(2**16))  # which no file system can compress
    os.truncate(file, size)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A scratch name for a file or folder, which becomes `path` only if the block succeeds. Errors name `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with scratch_folder(path.parent) as folder:
            scratch = folder / path.name
            try:
                yield scratch
            except (OSError, RuntimeError):  # as NumPy and torch report a short write
                for file in filter(Path.is_file, [scratch, *scratch.glob("*")]):
                    check_room(file)
                raise
            scratch.replace(path)
    except OSError as error:
        if error.errno in NO_ROOM or SCRATCH_PREFIX in str(error.filename):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def write_json(path: Path, content: object) -> None:
    with staged(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")
