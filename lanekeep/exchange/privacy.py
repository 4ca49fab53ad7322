"""Keeps login names and home folders out of files that are passed on."""

import re
from pathlib import Path
from typing import Any

from lanekeep.data.privacy import login_names


def _homes() -> str:
    """A pattern for anybody's home folder, on any system, and for this user's wherever it is."""
    own = [re.escape(str(Path.home())) + r"(?![\w.-])"] * bool(Path.home().name)
    return r"(?<![\w.])(?:" + "|".join([*own, r"(?:/home/|/Users/|[A-Za-z]:\\+Users\\+)[\w.@-]+"]) + ")"


def names_a_home(content: bytes) -> bool:
    """Whether a file may hold the path of a home folder."""
    own = [bytes(Path.home())] * bool(Path.home().name)
    return any(part in content for part in (b"/home/", b"/Users/", b"\\Users\\", *own))


def without_login(text: str) -> str:
    """With ~ for each home folder, and for the login name where it is a folder's name."""
    text = re.sub(_homes(), "~", text)
    for name in login_names():
        text = re.sub(rf"(?<![^\s/\\]){re.escape(name)}(?=[/\\])|^{re.escape(name)}$", "~", text)
    return text


def remove_homes(model: Any) -> None:
    """From every text in an ONNX model. Exporters note the file and line that each node came from."""
    homes, pending = re.compile(_homes()), [model]
    while pending:
        message = pending.pop()
        for field, value in message.ListFields():
            if field.message_type:
                pending += [value] if hasattr(value, "ListFields") else value
            elif isinstance(value, str):
                setattr(message, field.name, homes.sub("~", value))
            elif field.type == field.TYPE_STRING:
                value[:] = [homes.sub("~", text) for text in value]
