"""Datasets get shared, so what they say of a source names nobody, and no folder of this machine."""

import getpass
import os
import re
from contextlib import suppress
from pathlib import Path

_USUAL_STEMS = ("images", "img", "tub", "data", "dataset", "driving_log", "log")
_HOLD_HOMES = ("home", "users", "media")  # their folders are named after people


def login_names() -> set[str]:
    """This user's, and that of the home folder."""
    names = set[str]()
    for ask in (getpass.getuser, lambda: Path.home().name):
        with suppress(OSError, KeyError, RuntimeError):  # a container's user may have neither
            names.add(ask())
    return names - {""}


def anonymised(name: str) -> str:
    """The name of a file or topic, with `user` in place of this user's login name."""
    name = os.fsencode(name).decode(errors="replace")
    for login in sorted(login_names(), key=len, reverse=True):
        name = re.sub(rf"(?<![a-z]){re.escape(login)}(?![a-z])", "user", name, flags=re.IGNORECASE)
    return name


def shared_name(path: Path, depth: int = 1) -> str:
    """The last `depth` parts of a path, and one more where that tells like names apart."""
    path = path.resolve()
    parts = [path, *path.parents][: depth + (depth == 1 and path.stem.lower() in _USUAL_STEMS)]
    names = ["user" if part.parent.name.lower() in _HOLD_HOMES and part.is_dir() else part.name for part in parts]
    return anonymised("/".join(filter(None, reversed(names))))
