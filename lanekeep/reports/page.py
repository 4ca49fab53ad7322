"""The parts of a page. Every string is escaped unless it is `Markup`, which only these functions make."""

import errno
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from lanekeep.driving.geometry import Pixels
from lanekeep.driving.images import data_url
from lanekeep.files import file_start, shipped, staged

# No script runs and nothing is fetched, whatever a name holds.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Markup(str):
    __slots__ = ()


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """In an attribute's name, a last underscore is dropped and the others become hyphens."""
    pairs = "".join(f' {key.rstrip("_").replace("_", "-")}="{escape(str(v))}"' for key, v in attributes.items())
    inner = "".join(child if isinstance(child, Markup) else escape(str(child)) for child in children)
    return Markup(f"<{name}{pairs}>" + ("" if name in ("img", "meta", "input") else f"{inner}</{name}>"))


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    lines = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", tag("tr", *(tag("th", cell) for cell in head)), *lines), class_="wide")


def figure(content: Markup, caption: str) -> Markup:
    return tag("figure", content, tag("figcaption", caption))


def image(url: str, alt: str) -> Markup:
    return tag("img", src=url, alt=alt)


def picture(rgb: Pixels, caption: str) -> Markup:
    return figure(image(data_url(rgb), caption), caption)


def gallery(figures: Iterable[Markup], kind: str = "frames") -> Markup:
    return tag("div", *figures, class_=f"gallery {kind}")


def steering_words(lock_fraction: float) -> str:
    percent = round(100 * lock_fraction)
    return f"{abs(percent)} % {'left' if percent > 0 else 'right'}" if percent else "straight"


def is_page(path: Path) -> bool:
    """Whether `write_page` wrote this file."""
    return escape(_POLICY).encode() in file_start(path, 2**10)


def write_page(path: Path, title: str, verdict: str, *parts: Markup) -> None:
    """It replaces only an earlier page, since most pages get a name that nobody chose."""
    if path.is_file() and path.stat().st_size and not is_page(path):
        raise FileExistsError(errno.EEXIST, f"{path} exists, and is not a report from lanekeep")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("title", title),
        tag("style", Markup(shipped("config/report.css").read_text(encoding="utf-8"))),
    )
    body = tag("body", tag("h1", title), tag("p", verdict, class_="verdict"), *parts)
    with staged(path) as scratch:
        scratch.write_text(f"<!doctype html>{tag('html', head, body, lang='en')}\n", encoding="utf-8", errors="replace")
