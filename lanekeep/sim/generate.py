"""Seeded road networks. They are written as OpenDRIVE, so that every map takes one path through the code."""

import cmath
import math
import random
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring

from lanekeep.sim.motorway import motorway
from lanekeep.sim.xodr import Strip, add, add_lanes, add_limit, add_object, add_piece, join, shorten_centre_line

Range = tuple[float, float]
Cell = tuple[int, int]
MIN_FORK_RAD = math.radians(62)


class Style(NamedTuple):
    cells: tuple[int, int]  # crossings of the grid that the roads follow
    block_m: Range
    jitter: float  # how far a crossing moves from the grid, in blocks
    skew_deg: float  # how far a road may leave a crossing off the line to the next
    winding: float  # how far a road swings sideways, in lengths of its legs
    inner_share: float  # of the grid's inner roads that are built
    lanes: tuple[int, ...]  # each way
    kerb_radius_m: Range
    corner_radius_m: float  # the widest that a corner without a junction gets
    pavement_share: float  # of the maps that have kerbs and pavements
    limit_kmh: int
    old: bool = False  # junctions lie on bends, lines end well before them, and turns across the traffic are tight


GRIDS = {
    "country": Style((3, 3), (110, 170), 0.16, 38, 0.42, 0.7, (1,), (1.0, 6.0), 40, 0.1, 80),
    "village": Style((4, 3), (65, 100), 0.12, 24, 0.3, 0.5, (1,), (1.5, 7.0), 25, 0.25, 50, old=True),
    "town": Style((4, 3), (60, 100), 0.03, 0, 0.0, 0.85, (1, 1, 1, 1, 2), (1.0, 5.0), 0, 0.9, 50),
    "highway": Style((3, 2), (220, 300), 0.12, 8, 0.14, 0.6, (2, 2, 3, 4), (3.0, 11.0), 90, 0.25, 110),
}
STYLES = (*GRIDS, "motorway")


class CrossSection(NamedTuple):
    lanes: int
    lane_m: float
    shoulder_m: float
    pavement_m: float
    median_m: float  # half of it
    median: str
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
    root, rng = Element("OpenDRIVE"), random.Random(f"{style_name} {seed}")
    add(root, "header", revMajor=1, revMinor=4, name=f"{style_name}:{seed}")
    if style_name in GRIDS:
        _grid(root, GRIDS[style_name], rng)
    else:
        motorway(root, rng)
    return tostring(root, encoding="unicode")


def _grid(root: Element, style: Style, rng: random.Random) -> None:
    cut = _choose_cross_section(style, rng)
    lanes_m = cut.median_m + cut.lanes * cut.lane_m
    places, pairs = _layout(style, rng)
    arms: dict[Cell, list[Arm]] = {cell: [] for cell in places}
    roads = []
    for a, b in pairs:
        road, way = add(root, "road", id=len(root), junction=-1), _unit(places[b] - places[a])
        roads.append((road, Arm(road, False, way), Arm(road, True, -way)))
        arms[a].append(roads[-1][1])
        arms[b].append(roads[-1][2])

    junctions = Element("junctions")
    for cell, meeting in arms.items():
        for arm in meeting if len(meeting) > 2 and rng.random() < 0.75 else ():
            turned = arm.outward * cmath.rect(1, math.radians(rng.uniform(-1, 1) * style.skew_deg))
            if all(abs(cmath.phase(turned / other.outward)) > MIN_FORK_RAD for other in meeting if other is not arm):
                arm.outward = turned
        meeting.sort(key=lambda arm: cmath.phase(arm.outward))
        low_m, high_m = style.kerb_radius_m  # most corners are tight, and a few are made for lorries
        kerb_m = rng.triangular(low_m, high_m, 2 * low_m) if rng.random() < 0.92 else rng.uniform(high_m, 12)
        radius_m = lanes_m + cut.shoulder_m + kerb_m
        if len(meeting) == 2 and rng.random() < 0.6:
            radius_m = max(radius_m, rng.uniform(0, style.corner_radius_m))
        reach = max(abs(math.tan(_turn(a, b) / 2)) for a, b in combinations(meeting, 2))
        radius_m += rng.uniform(0.1, 1)
        # Lines often end well before the corner does.
        spare_m = rng.choice([0.1, rng.uniform(0.1, 3), rng.uniform(0.1, 8)]) if len(meeting) > 2 else 0.1
        for arm in meeting:
            arm.setback_m = min(radius_m * max(reach, 0.6) + spare_m, 0.35 * style.block_m[0])
        junction = add(junctions, "junction", id=1000 + len(junctions)) if len(meeting) > 2 else None
        _connect(root, junction, places[cell], meeting, radius_m, style.old, cut, rng)

    for (road, start, end), (a, b) in zip(roads, pairs, strict=True):
        ends = [places[cell] + arm.outward * arm.setback_m for cell, arm in ((a, start), (b, end))]
        # A road that leaves askew bends back at once.
        lead_m = min(rng.uniform(5, 14) * (0.5 if style.old else 1) + 0.5 * lanes_m, 0.2 * abs(ends[1] - ends[0]))
        turns = ends[0] + start.outward * lead_m, ends[1] + end.outward * lead_m
        add_limit(road, style.limit_kmh)
        length_m = _plan_view(road, [ends[0], *_winding(*turns, style.winding, rng), ends[1]], rng.uniform(0.6, 1.0))
        varied = cut._replace(centre=_centre_line(cut.lanes, rng)) if rng.random() < 0.4 else cut
        _cross_section(road, varied, outer_sides=(1, -1), painted=True)
        if style.old:
            bare_m = [min(max(rng.uniform(-8, 16), 0), length_m / 3) for _ in range(2)]
            shorten_centre_line(road, bare_m[0], length_m - bare_m[1])
        for cell, s in ((a, 2.0), (b, length_m - 2.0)):
            if len(arms[cell]) > 2 and rng.random() < 0.4:
                _road_paint(road, s, lanes_m, rng)
    root.extend(junctions)


def _unit(vector: complex) -> complex:
    return vector / abs(vector)


def _turn(entering: Arm, leaving: Arm) -> float:
    return cmath.phase(leaving.outward / -entering.outward)


def _centre_line(lanes: int, rng: random.Random) -> str:
    if lanes > 1:
        return rng.choice(["solid solid", "solid"])
    return rng.choices(["broken", "solid", "solid solid", "solid broken", "none"], [9, 3, 4, 1, 2])[0]


def _choose_cross_section(style: Style, rng: random.Random) -> CrossSection:
    lanes, paved = rng.choice(style.lanes), rng.random() < style.pavement_share
    colour, lined = rng.choice(["yellow", "yellow", "white"]), rng.random() > (0.55 if paved else 0.15)
    # Without a line, nothing shows where the lane ends and a wide shoulder begins.
    wide = lined and rng.random() < 0.2 * lanes and (lanes > 1 or colour == "yellow")
    # White paint alone could not tell oncoming lanes from those of a one-way road.
    island = lanes > 1 and colour == "white"
    return CrossSection(
        lanes,
        lane_m=rng.uniform(2.9, 4.3),
        shoulder_m=rng.uniform(0.6, 3.5) if wide else rng.uniform(0.05, 0.6),
        pavement_m=rng.uniform(1.5, 4.5) if paved else 0.0,
        median_m=rng.uniform(1.5 if island else 0.4, 3.5) * (island or (lanes > 1 and rng.random() < 0.35)),
        median=rng.choice(["median", "none"] if island else ["shoulder", "shoulder", "median"]),
        line_m=rng.uniform(0.1, 0.22),
        centre=_centre_line(lanes, rng),
        centre_colour=colour,
        edge="solid" if lined else "none",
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
    """Corner points of a road between these two."""
    legs = int(abs(end - start) / rng.uniform(18, 45))
    if not winding or legs < 2 or rng.random() < 0.2:
        return [start, end]
    step = (end - start) / legs
    swings = [rng.uniform(-1, 1) * winding * (0.7 if i in (1, legs - 1) else 1.5) for i in range(legs)]
    return [start, *(start + step * (i + 1j * swings[i]) for i in range(1, legs)), end]


def _plan_view(road: Element, corners: list[complex], roundness: float) -> float:
    """Straights between the corners, and an arc in each corner. Returns the length."""
    here = corners[0]
    for i in range(1, len(corners) - 1):
        before, after = corners[i] - corners[i - 1], corners[i + 1] - corners[i]
        turn = cmath.phase(after / before)
        if abs(turn) < 1e-6:
            continue
        room_after = abs(after) if i == len(corners) - 2 else abs(after) / 2
        tangent_m = roundness * min(abs(corners[i] - here), room_after)
        add_piece(road, here, before, abs(corners[i] - here) - tangent_m)
        here = corners[i] - _unit(before) * tangent_m
        radius_m = tangent_m / math.tan(abs(turn) / 2)
        add_piece(road, here, before, radius_m * abs(turn), math.copysign(1 / radius_m, turn))
        here = corners[i] + _unit(after) * tangent_m
    add_piece(road, here, corners[-1] - corners[-2], abs(corners[-1] - here))
    return float(road.attrib["length"])


def _cross_section(road: Element, cut: CrossSection, outer_sides: tuple[int, ...], painted: bool) -> None:
    """Shoulder, edge line and pavement go only on the sides that face away from other roads."""

    def side(outer: bool) -> list[Strip]:
        kind = cut.median if road.get("junction") == "-1" else "shoulder"
        strips = [Strip(kind, cut.median_m, "solid" if painted else "none", cut.centre_colour)] * bool(cut.median_m)
        strips += [Strip("driving", cut.lane_m, "broken" if painted else "none")] * (cut.lanes - 1)
        strips.append(Strip("driving", cut.lane_m, cut.edge if outer else "none"))
        if outer:
            strips.append(Strip("shoulder", cut.shoulder_m, "curb" if cut.pavement_m else "none"))
            strips += [Strip("sidewalk", cut.pavement_m)] * bool(cut.pavement_m)
        return strips

    centre = Strip("none", 0.0, cut.centre if painted and not cut.median_m else "none", cut.centre_colour)
    add_lanes(road, side(1 in outer_sides), centre, side(-1 in outer_sides), cut.line_m)


def _connect(
    root: Element,
    junction: Element | None,
    centre: complex,
    arms: list[Arm],
    radius_m: float,
    old: bool,
    cut: CrossSection,
    rng: random.Random,
) -> None:
    """A two-way connector between each pair of arms, which are in anticlockwise order."""
    if junction is not None:
        cut = cut._replace(edge=cut.edge if rng.random() < 0.8 else "none")
        cut = cut._replace(pavement_m=cut.pavement_m * (rng.random() < 0.88))
    priority = rng.random() < 0.45  # one road keeps its lines across the junction
    innermost = 1 + bool(cut.median_m)
    for (i, a), (j, b) in combinations(enumerate(arms), 2):
        road = add(root, "road", id=len(root), junction=-1 if junction is None else junction.get("id"))
        turns = junction is not None and abs(_turn(a, b)) > 0.5
        tangent_m = radius_m * max(abs(math.tan(_turn(a, b) / 2)), 0.6)
        corners = [centre + a.outward * a.setback_m, centre, centre + b.outward * b.setback_m]
        if old and len(arms) == 3 and not turns and rng.random() < 0.6:
            _plan_view(road, _bulging(corners[0], centre, corners[2], rng), 1.0)
        else:
            _plan_view(road, corners, min(tangent_m / a.setback_m, 1.0))
        outer_sides = (-1,) * (j == i + 1) + (1,) * (j - i == len(arms) - 1)
        _cross_section(road, cut, outer_sides, painted=junction is None or (priority and not turns))
        priority &= turns
        lanes = [sign * (innermost + number) for sign in (1, -1) for number in range(cut.lanes)]
        if turns:  # round the kerb from the lane beside it, and across the traffic from the innermost
            inside = 1 if _turn(a, b) > 0 else -1
            lanes = [inside * (innermost + cut.lanes - 1), -inside * innermost]
        ways = [(road, lanes)]
        if turns and old:
            across = add(root, "road", id=len(root), junction=road.get("junction"))
            tight_m = tangent_m * min(rng.uniform(5.0, 6.5) / radius_m, 1.0)
            _plan_view(across, corners, min(tight_m / a.setback_m, 1.0))
            _cross_section(across, cut, (), painted=False)
            ways = [(road, lanes[:1]), (across, lanes[1:])]
        for (way, own), (arm, at_end) in product(ways, ((a, False), (b, True))):
            flip = 1 if arm.at_end != at_end else -1
            join(way, at_end, arm.road, arm.at_end, {lane: lane * flip for lane in own}, junction)


def _bulging(start: complex, centre: complex, end: complex, rng: random.Random) -> list[complex]:
    """Corners of a road that swerves on its way through a junction, so that only its far edge shows the lane."""
    most_m = min(abs(start - centre) ** 2 / 60, 3.0)
    apex = centre + 1j * _unit(end - start) * rng.choice((-1, 1)) * rng.uniform(0.3, 1) * most_m
    return [start, start + 0.3 * (centre - start), apex, end + 0.3 * (centre - end), end]


def _road_paint(road: Element, s: float, half_m: float, rng: random.Random) -> None:
    if rng.random() < 0.55:
        add_object(road, s, [(-half_m, -1.4), (half_m, -1.4), (half_m, 1.4), (-half_m, 1.4)], type="crosswalk")
    else:
        add_object(road, s, [(0.0, 0.0), (rng.choice((-half_m, half_m)), 0.0)], name="StopLine")
