"""The few elements of OpenDRIVE that the generators write."""

import cmath
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement


class Strip(NamedTuple):
    """A lane of any kind, with the line on its outer edge."""

    kind: str
    width_m: float
    mark: str = "none"
    colour: str = "white"


def add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})


def add_piece(road: Element, start: complex, way: complex, length_m: float, curvature: float = 0.0) -> None:
    """Lengthens the road's reference line by a straight or an arc."""
    plan, s = _child(road, "planView"), float(road.get("length", 0))
    if length_m > 1e-6:
        piece = add(plan, "geometry", s=s, x=start.real, y=start.imag, hdg=cmath.phase(way), length=length_m)
        add(piece, "arc", curvature=curvature) if curvature else add(piece, "line")
        road.set("length", str(s + length_m))


def add_lanes(
    road: Element, left: Sequence[Strip], centre: Strip, right: Sequence[Strip], line_m: float, offset_m: float = 0.0
) -> None:
    """Each side runs from the centre outwards."""
    lanes = add(road, "lanes")
    add(lanes, "laneOffset", s=0, a=offset_m)
    section = add(lanes, "laneSection", s=0)
    for tag, sign, strips in (("left", 1, left), ("center", 0, [centre]), ("right", -1, right)):
        side = add(section, tag)
        for number, strip in enumerate(strips, 1):
            lane = add(side, "lane", id=sign * number, type=strip.kind)
            if sign:
                add(lane, "width", sOffset=0, a=strip.width_m, b=0, c=0, d=0)
            add(lane, "roadMark", sOffset=0, type=strip.mark, color=strip.colour, width=line_m)


def shorten_centre_line(road: Element, from_m: float, to_m: float) -> None:
    for lane in road.iterfind("lanes/*/center/lane"):
        lane[0].set("sOffset", str(from_m))
        add(lane, "roadMark", sOffset=to_m, type="none")


def add_limit(road: Element, limit_kmh: int) -> None:
    add(add(road, "type", s=0, type="rural"), "speed", max=limit_kmh, unit="km/h")


def add_object(road: Element, s: float, corners: Sequence[tuple[float, float]], **kind: str) -> None:
    """Paint across the road. A corner is how far left, and how far back."""
    objects = _child(road, "objects")
    outline = add(add(objects, "object", id=len(objects), s=s, t=0, hdg=cmath.pi / 2, **kind), "outline")
    for u, v in corners:
        add(outline, "cornerLocal", u=u, v=v, z=0)


def link(owner: Element, at_end: bool, **attributes: object) -> None:
    add(_child(owner, "link"), "successor" if at_end else "predecessor", **attributes)


def join(
    connector: Element, at_end: bool, road: Element, road_at_end: bool, lanes: dict[int, int], junction: Element | None
) -> None:
    """Joins an end of a connector to an end of a road. `lanes` maps the connector's to the road's."""
    contacts = "end" if at_end else "start", "end" if road_at_end else "start"
    link(connector, at_end, elementType="road", elementId=road.get("id"), contactPoint=contacts[1])
    for lane in connector.iterfind(".//lane"):
        if (lane_id := int(lane.attrib["id"])) in lanes:
            link(lane, at_end, id=lanes[lane_id])
    if junction is None:
        link(road, road_at_end, elementType="road", elementId=connector.get("id"), contactPoint=contacts[0])
        return
    if road.find("link/successor" if road_at_end else "link/predecessor") is None:
        link(road, road_at_end, elementType="junction", elementId=junction.get("id"))
    if entering := {ours: theirs for ours, theirs in lanes.items() if (ours > 0) == at_end}:
        roads = {"incomingRoad": road.get("id"), "connectingRoad": connector.get("id")}
        connection = add(junction, "connection", id=len(junction), **roads, contactPoint=contacts[0])
        for ours, theirs in entering.items():
            add(connection, "laneLink", **{"from": theirs, "to": ours})


def _child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return add(parent, tag) if found is None else found
