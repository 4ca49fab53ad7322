"""Reads the XML of an OpenDRIVE file in bounded time and memory, whatever it holds."""

import sys
from xml.etree.ElementTree import Element, SubElement
from xml.parsers import expat

from lanekeep.errors import LanekeepError

MAX_ELEMENTS = 1_000_000  # 64 MiB of CARLA's towns have half as many
MAX_USED_ELEMENTS = 400_000
MAX_USED_ATTRIBUTES = 4 * MAX_USED_ELEMENTS
MAX_DEPTH = 64
MAX_TAG_BYTES = 2 * 2**20
CHUNK_BYTES = 2**18

# The children that the simulator uses. All others are passed over, with what they hold.
_LANES, _LINKS = {"lane"}, {"predecessor", "successor"}
USED = {
    "OpenDRIVE": {"road", "junction"},
    "road": {"link", "type", "planView", "elevationProfile", "lanes", "objects"},
    "link": _LINKS,
    "type": {"speed"},
    "planView": {"geometry"},
    "geometry": {"line", "arc", "spiral", "poly3", "paramPoly3"},
    "elevationProfile": {"elevation"},
    "lanes": {"laneOffset", "laneSection"},
    "laneSection": {"left", "center", "right"},
    "left": _LANES,
    "center": _LANES,
    "right": _LANES,
    "lane": {"link", "width", "border", "roadMark", "speed", "access", "userData"},
    "access": {"restriction"},
    "userData": {"vectorLane"},
    "objects": {"object"},
    "object": {"outline", "outlines"},
    "outlines": {"outline"},
    "outline": {"cornerLocal"},
    "junction": {"connection"},
    "connection": {"laneLink"},
}


class _Tree:
    def __init__(self) -> None:
        self.top = Element("")
        self._open: list[Element | None] = [self.top]
        self._elements = self._used = self._attributes = 0

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._elements += 1
        if self._elements > MAX_ELEMENTS:
            raise LanekeepError(f"passes the limit of {MAX_ELEMENTS:,} elements")
        if len(self._open) > MAX_DEPTH:
            raise LanekeepError(f"has elements that are nested more than {MAX_DEPTH} deep")
        parent, tag = self._open[-1], name.rpartition(":")[2]
        unused = parent is not None and parent is not self.top and tag not in USED.get(parent.tag, ())
        # OpenDRIVE 1.9 lays roadworks over a road as a second, temporary set of lanes.
        if parent is None or unused or (tag == "lanes" and attributes.get("layer") == "temporary"):
            self._open.append(None)
            return
        self._used, self._attributes = self._used + 1, self._attributes + len(attributes)
        if self._used > MAX_USED_ELEMENTS or self._attributes > MAX_USED_ATTRIBUTES:
            raise LanekeepError(
                f"passes the limit of {MAX_USED_ELEMENTS:,} elements or {MAX_USED_ATTRIBUTES:,} attributes of roads"
            )
        shared = {sys.intern(key): value for key, value in attributes.items()}  # the same few names, over and over
        self._open.append(SubElement(parent, sys.intern(tag), shared))

    def end(self, _name: str) -> None:
        self._open.pop()


def _refuse_definitions(_name: str, _system: str | None, _public: str | None, has_definitions: bool) -> None:
    if has_definitions:
        raise LanekeepError("has definitions in its <!DOCTYPE>, which could expand without end")


def read_elements(text: str | bytes) -> Element:
    """The root, with the elements that the simulator uses and no namespaces. An error's words end "the map ..."."""
    tree, parser = _Tree(), expat.ParserCreate("utf-8" if isinstance(text, str) else None, intern=None)
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.StartDoctypeDeclHandler = _refuse_definitions
    content = (text.encode() if isinstance(text, str) else text).lstrip()
    try:
        for start in range(0, len(content), CHUNK_BYTES):
            parser.Parse(content[start : start + CHUNK_BYTES], False)
            # The parser holds a tag until it has all of it, and may wait for twice as much as it holds.
            if start - parser.CurrentByteIndex > 2 * MAX_TAG_BYTES:
                raise LanekeepError(f"has a tag or comment longer than {MAX_TAG_BYTES // 2**20} MiB")
        parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise LanekeepError(f"is not well-formed XML: {error}") from None
    return tree.top[0]
