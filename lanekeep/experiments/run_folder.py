"""The folder of a DAgger run: it belongs to one set of settings, and to one process at a time."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lanekeep.errors import LanekeepError
from lanekeep.files import SCRATCH_PREFIX, write_json

SETTINGS = "settings.json"


@contextmanager
def claimed(folder: Path, settings: dict[str, Any]) -> Iterator[None]:
    """Takes a new or empty folder, or one that was begun with the same settings."""
    if folder.exists() and not folder.is_dir():
        raise LanekeepError(f"{folder} is a file; name a folder")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        if (folder / SETTINGS).exists():
            if differences := list(_differences(read_record(folder / SETTINGS), settings)):
                named = "; ".join(differences[:3]) + f"; and {len(differences) - 3} more" * (len(differences) > 3)
                raise LanekeepError(f"{folder} was begun with other settings ({named}); choose another folder")
        elif any(not path.name.startswith(SCRATCH_PREFIX) for path in folder.iterdir()):
            raise LanekeepError(f"{folder} exists already, and has no {SETTINGS} to go on from; choose another name")
        else:
            write_json(folder / SETTINGS, settings)
        try:
            yield
        finally:
            # A run that made nothing, as with a mistyped map, must not stand in the way of the right command.
            with suppress(OSError):
                (folder / "round-1").rmdir()
            if list(folder.iterdir()) == [folder / SETTINGS]:
                (folder / SETTINGS).unlink()
                if is_new:
                    folder.rmdir()


def read_record(path: Path) -> Any:
    """A JSON file that an earlier run left."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise LanekeepError(f"{path} is damaged: {error}") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The kernel lets go of the lock however the process ends."""
    if sys.platform == "win32":  # which cannot lock a folder
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LanekeepError(f"another run is at work in {folder}") from None
        yield
    finally:
        os.close(handle)


def _differences(before: Any, now: Any, *place: str) -> Iterator[str]:
    """A setting that only one version of lanekeep has is none."""
    if isinstance(before, dict) and isinstance(now, dict):
        for key in filter(before.__contains__, now):
            yield from _differences(before[key], now[key], *place, key)
    elif before != now:
        yield f"{'.'.join(place)} was {json.dumps(before)}, and is now {json.dumps(now)}"
