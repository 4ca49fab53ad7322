"""Seeded road networks. They are written as OpenDRIVE, so that every map takes one path through the code."""

import cmath
import math
import random
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

Range = tuple[float, float]
Cell = tuple[int, int]


class Style(NamedTuple):
    cells: tuple[int, int]  # crossings of the grid that the roads follow
    block_m: Range
    jitter: float  # how far a crossing moves from the grid, in blocks
    winding: float  # how far a road swings sideways, in lengths of its legs
    inner_share: float  # of the grid's inner roads that are built
    lanes: tuple[int, ...]  # each way
    kerb_radius_m: Range
    corner_radius_m: float  # the widest that a corner without a junction gets
    pavement_share: float  # of the maps that have kerbs and pavements
    limit_kmh: int


STYLES = {
    "country": Style((3, 3), (110, 170), 0.16, 0.42, 0.7, (1,), (1.6, 6.5), 40, 0.1, 80),
    "town": Style((4, 3), (60, 100), 0.03, 0.0, 0.85, (1, 1, 1, 2), (2.0, 7.0), 0, 0.9, 50),
    "highway": Style((3, 2), (220, 300), 0.12, 0.14, 0.6, (2, 2, 3, 4), (6.0, 14.0), 90, 0.25, 110),
}


class CrossSection(NamedTuple):
    lanes: int
    lane_m: float
    shoulder_m: float
    pavement_m: float
    line_m: float
    centre: str
    centre_colour: str
    edge: str


@dataclass
class Arm:
    """Where a road meets a crossing."""

    road: Element
    at_end: bool
    outward: complex
    setback_m: float = 0.0


def generate_opendrive(style_name: str, seed: int) -> str:
    style, rng = STYLES[style_name], random.Random(f"{style_name} {seed}")
    cut = _choose_cross_section(style, rng)
    half_m = cut.lanes * cut.lane_m + cut.shoulder_m
    places, pairs = _layout(style, rng)
    root = Element("OpenDRIVE")
    _add(root, "header", revMajor=1, revMinor=4, name=f"{style_name}:{seed}")

    arms: dict[Cell, list[Arm]] = {cell: [] for cell in places}
    roads = []
    for a, b in pairs:
        road, way = _add(root, "road", id=len(root), junction=-1), _unit(places[b] - places[a])
        roads.append((road, Arm(road, False, way), Arm(road, True, -way)))
        arms[a].append(roads[-1][1])
        arms[b].append(roads[-1][2])

    junctions = Element("junctions")
    for cell, meeting in arms.items():
        meeting.sort(key=lambda arm: cmath.phase(arm.outward))
        radius_m = half_m + rng.uniform(*style.kerb_radius_m)
        if len(meeting) == 2 and rng.random() < 0.6:
            radius_m = max(radius_m, rng.uniform(0, style.corner_radius_m))
        reach = max(abs(math.tan(_turn(a, b) / 2)) for a, b in combinations(meeting, 2))
        for arm in meeting:
            arm.setback_m = min(radius_m * max(reach, 0.6), 0.35 * style.block_m[0]) + rng.uniform(0.1, 1)
        junction = _add(junctions, "junction", id=1000 + len(junctions)) if len(meeting) > 2 else None
        _connect(root, junction, places[cell], meeting, cut, rng)

    for (road, start, end), (a, b) in zip(roads, pairs, strict=True):
        ends = places[a] + start.outward * start.setback_m, places[b] + end.outward * end.setback_m
        _add(_add(road, "type", s=0, type="rural"), "speed", max=style.limit_kmh, unit="km/h")
        length_m = _plan_view(road, _winding(*ends, style.winding, rng), rng.uniform(0.6, 1.0))
        varied = cut._replace(centre=_centre_line(cut.lanes, rng)) if rng.random() < 0.4 else cut
        _cross_section(road, varied, outer_sides=(1, -1), painted=True)
        for cell, s in ((a, 2.0), (b, length_m - 2.0)):
            if len(arms[cell]) > 2 and rng.random() < 0.35:
                _road_paint(road, s, cut.lanes * cut.lane_m, rng)
    root.extend(junctions)
    return tostring(root, encoding="unicode")


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})


def _unit(vector: complex) -> complex:
    return vector / abs(vector)


def _turn(entering: Arm, leaving: Arm) -> float:
    return cmath.phase(leaving.outward / -entering.outward)


def _centre_line(lanes: int, rng: random.Random) -> str:
    if lanes > 1:  # a broken one would look like a line between lanes
        return "solid solid"
    return rng.choices(["broken", "solid", "solid solid", "solid broken", "none"], [8, 3, 4, 1, 2])[0]


def _choose_cross_section(style: Style, rng: random.Random) -> CrossSection:
    lanes, paved = rng.choice(style.lanes), rng.random() < style.pavement_share
    return CrossSection(
        lanes,
        lane_m=rng.uniform(3.0, 4.1),
        shoulder_m=rng.uniform(0.2, 0.6) if paved or rng.random() < 0.8 else rng.uniform(0.6, 2.5),
        pavement_m=rng.uniform(1.5, 4.0) if paved else 0.0,
        line_m=rng.uniform(0.1, 0.2),
        centre=_centre_line(lanes, rng),
        centre_colour=rng.choice(["yellow", "yellow", "white"]),
        edge="none" if rng.random() < (0.55 if paved else 0.1) else "solid",
    )


def _layout(style: Style, rng: random.Random) -> tuple[dict[Cell, complex], list[tuple[Cell, Cell]]]:
    """A ring with some of the roads inside it, and no dead end."""
    columns, rows = style.cells
    xs, ys = ([0.0] for _ in range(2))
    for axis, count in ((xs, columns), (ys, rows)):
        for _ in range(count - 1):
            axis.append(axis[-1] + rng.uniform(*style.block_m))
    spread, spin = style.jitter * style.block_m[0], cmath.rect(1, rng.uniform(0, math.tau))
    places = {
        (i, j): spin * complex(x + rng.uniform(-spread, spread), y + rng.uniform(-spread, spread))
        for i, x in enumerate(xs)
        for j, y in enumerate(ys)
    }
    pairs = []
    for i, j in places:
        for other, on_ring in (((i + 1, j), j in (0, rows - 1)), ((i, j + 1), i in (0, columns - 1))):
            if other in places and (on_ring or rng.random() < style.inner_share):
                pairs.append(((i, j), other))
    while loose := [cell for cell in places if sum(cell in pair for pair in pairs) < 2]:
        pairs = [pair for pair in pairs if loose[0] not in pair]
        del places[loose[0]]
    return places, pairs


def _winding(start: complex, end: complex, winding: float, rng: random.Random) -> list[complex]:
    """Corner points of a road that leaves and arrives along the straight line between its ends."""
    legs = int(abs(end - start) / rng.uniform(18, 45))
    if not winding or legs < 3 or rng.random() < 0.2:
        return [start, end]
    lead = (end - start) * 0.5 / legs
    step = (end - start - 2 * lead) / (legs - 1)
    bends = [start + lead + step * (i + 1j * rng.uniform(-1, 1) * winding * 1.5) for i in range(1, legs - 1)]
    return [start, start + lead, *bends, end - lead, end]


def _plan_view(road: Element, corners: list[complex], roundness: float) -> float:
    """Straights between the corners, and an arc in each corner. Returns the length."""
    plan, s, here = _add(road, "planView"), 0.0, corners[0]

    def piece(way: complex, length_m: float, shape: str, **attributes: float) -> None:
        nonlocal s
        if length_m > 1e-6:
            at = {"s": s, "x": here.real, "y": here.imag, "hdg": cmath.phase(way), "length": length_m}
            _add(_add(plan, "geometry", **at), shape, **attributes)
            s += length_m

    for i in range(1, len(corners) - 1):
        before, after = corners[i] - corners[i - 1], corners[i + 1] - corners[i]
        turn = cmath.phase(after / before)
        if abs(turn) < 1e-6:
            continue
        room_after = abs(after) if i == len(corners) - 2 else abs(after) / 2
        tangent_m = roundness * min(abs(corners[i] - here), room_after)
        piece(before, abs(corners[i] - here) - tangent_m, "line")
        here = corners[i] - _unit(before) * tangent_m
        radius_m = tangent_m / math.tan(abs(turn) / 2)
        piece(before, radius_m * abs(turn), "arc", curvature=math.copysign(1 / radius_m, turn))
        here = corners[i] + _unit(after) * tangent_m
    piece(corners[-1] - corners[-2], abs(corners[-1] - here), "line")
    road.set("length", str(s))
    return s


def _cross_section(road: Element, cut: CrossSection, outer_sides: tuple[int, ...], painted: bool) -> None:
    """Shoulder, edge line and pavement go only on the sides that face away from other roads."""
    section = _add(_add(road, "lanes"), "laneSection", s=0)
    for tag, sign in (("left", 1), ("center", 0), ("right", -1)):
        strips = [("driving", cut.lane_m, "broken" if painted else "none")] * (cut.lanes - 1)
        strips.append(("driving", cut.lane_m, cut.edge if sign in outer_sides else "none"))
        if sign in outer_sides:
            strips.append(("shoulder", cut.shoulder_m, "curb" if cut.pavement_m else "none"))
            strips += [("sidewalk", cut.pavement_m, "none")] if cut.pavement_m else []
        if not sign:
            strips = [("none", 0.0, cut.centre if painted else "none")]
        side = _add(section, tag)
        for number, (kind, width_m, mark) in enumerate(strips, 1):
            lane = _add(side, "lane", id=sign * number, type=kind)
            _add(lane, "link")
            if sign:
                _add(lane, "width", sOffset=0, a=width_m, b=0, c=0, d=0)
            colour = "white" if sign else cut.centre_colour
            _add(lane, "roadMark", sOffset=0, type=mark, color=colour, width=cut.line_m)


def _link(road: Element, at_end: bool, **attributes: object) -> None:
    link = road.find("link")
    _add(_add(road, "link") if link is None else link, "successor" if at_end else "predecessor", **attributes)


def _connect(
    root: Element, junction: Element | None, centre: complex, arms: list[Arm], cut: CrossSection, rng: random.Random
) -> None:
    """A two-way connector between each pair of arms, which are in anticlockwise order."""
    if junction is not None:
        cut = cut._replace(edge=cut.edge if rng.random() < 0.8 else "none")
        for arm in arms:
            _link(arm.road, arm.at_end, elementType="junction", elementId=junction.get("id"))
    for (i, a), (j, b) in combinations(enumerate(arms), 2):
        road = _add(root, "road", id=len(root), junction=-1 if junction is None else junction.get("id"))
        for arm, at_end in ((a, False), (b, True)):
            contact = "end" if arm.at_end else "start"
            _link(road, at_end, elementType="road", elementId=arm.road.get("id"), contactPoint=contact)
        _plan_view(road, [centre + a.outward * a.setback_m, centre, centre + b.outward * b.setback_m], 1.0)
        outer_sides = (-1,) * (j == i + 1) + (1,) * (j - i == len(arms) - 1)
        _cross_section(road, cut, outer_sides, painted=junction is None)

        for arm, at_end in ((a, False), (b, True)):
            contact, flip = "end" if at_end else "start", 1 if arm.at_end != at_end else -1
            lanes = {int(lane.attrib["id"]): lane for lane in road.iterfind(".//lane[@type='driving']")}
            for lane_id, lane in lanes.items():
                _link(lane, at_end, id=lane_id * flip)
            if junction is None:
                _link(arm.road, arm.at_end, elementType="road", elementId=road.get("id"), contactPoint=contact)
                continue
            roads = {"incomingRoad": arm.road.get("id"), "connectingRoad": road.get("id")}
            connection = _add(junction, "connection", id=len(junction), **roads, contactPoint=contact)
            for lane_id in lanes:
                if (lane_id > 0) == at_end:
                    _add(connection, "laneLink", **{"from": lane_id * flip, "to": lane_id})


def _road_paint(road: Element, s: float, half_m: float, rng: random.Random) -> None:
    objects = road.find("objects")
    objects = _add(road, "objects") if objects is None else objects
    if rng.random() < 0.5:
        kind = {"type": "crosswalk"}
        corners = [(-half_m, -1.4), (half_m, -1.4), (half_m, 1.4), (-half_m, 1.4)]
    else:
        kind, corners = {"name": "StopLine"}, [(0.0, 0.0), (rng.choice((-half_m, half_m)), 0.0)]
    outline = _add(_add(objects, "object", id=len(objects), s=s, t=0, hdg=math.pi / 2, **kind), "outline")
    for u, v in corners:
        _add(outline, "cornerLocal", u=u, v=v, z=0)
