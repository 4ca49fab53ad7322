"""Reads OpenDRIVE. It is plain Python, so a malformed map is an error and never a crash."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np

from lanekeep.driving.geometry import Floats, Pose
from lanekeep.driving.units import SPEED_UNITS
from lanekeep.errors import LanekeepError
from lanekeep.sim.markup import read_elements
from lanekeep.sim.roads import DRIVABLE, Lane, LaneEnd, Mark, Paint, RoadMap, Section
from lanekeep.sim.traffic import TrafficRules

MAX_MAP_BYTES = 64 * 2**20
MAX_LANE_KM = 2000
MAX_AREA_KM2 = 10
MAX_LANES_ABREAST = 100
MAX_LANE_WIDTH_M = 100
MAX_COORDINATE_M = 1e8
SAMPLE_M = 0.25


def parse_opendrive(text: str | bytes, name: str) -> RoadMap:
    try:
        root = read_elements(text)
    except LanekeepError as error:
        raise LanekeepError(f"map {name} {error}") from None
    if root.tag != "OpenDRIVE":
        raise LanekeepError(f"map {name} is not OpenDRIVE: its root element is <{root.tag}>")

    road_map, rules = RoadMap(name, [], []), TrafficRules(root)
    spans: dict[str, range] = {}
    lane_km, area_km2, place = 0.0, 0.0, ""
    try:
        for road in root.iterfind("road"):
            road_id = road.get("id", "")
            place = f"road {road_id}"
            if road_id in spans:
                raise ValueError("its id is used twice")
            widest = max((len(part.findall("*/lane")) for part in road.iterfind("lanes/*")), default=0)
            if widest > MAX_LANES_ABREAST:
                raise ValueError(f"it has more than {MAX_LANES_ABREAST} lanes side by side")
            lane_km += abs(_number(road, "length")) * (widest + 1) / 1000
            if lane_km > MAX_LANE_KM:
                raise ValueError(f"the map passes the limit of {MAX_LANE_KM} km of lanes")
            first = len(road_map.sections)
            with np.errstate(all="ignore"):  # absurd coefficients are refused by their results
                road_map.sections += _sections(road, rules)
            area_km2 += sum(map(_area_m2, road_map.sections[first:])) / 1e6
            if area_km2 > MAX_AREA_KM2:
                raise ValueError(f"the map passes the limit of {MAX_AREA_KM2} square km of road")
            spans[road_id] = range(first, len(road_map.sections))
            road_map.paint += _paint(road, road_map.sections[first:])
        place = "links"
        road_map.joints = list(_joints(root, spans))
    except ValueError as error:
        raise LanekeepError(f"map {name}: {place}: {error}") from None
    lanes = [lane for part in road_map.sections for lane_id, lane in part.lanes.items() if lane_id]
    if not any(lane.ways for lane in lanes):
        kinds = ", ".join(sorted({lane.kind[:20] for lane in lanes})[:10])
        others = f" that is open to cars; its lanes' types are {kinds}" if kinds else ""
        raise LanekeepError(f"map {name} has no road with a driving lane{others}")
    return road_map


def _area_m2(section: Section) -> float:
    """Of a box as long as the section and as wide as it gets."""
    return float((section.s[-1] - section.s[0]) * np.abs(section.edge_t(1) - section.edge_t(-1)).max())


def _number(element: Element, name: str, default: float | None = None) -> float:
    text = element.get(name)
    if text is None and default is not None:
        return default
    try:
        value = float(text or "")
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"<{element.tag}> needs a number for {name}, not {text!r}")
    return value


def _cubics(elements: list[Element], start: str, s: Floats) -> Floats:
    """OpenDRIVE's piecewise cubic, which is zero where it has no piece."""
    if not elements:
        return np.zeros_like(s)
    table = np.array([[_number(e, key, 0.0) for key in (start, "a", "b", "c", "d")] for e in elements])
    table = table[np.argsort(table[:, 0], kind="stable")]
    origin, a, b, c, d = table[np.maximum(np.searchsorted(table[:, 0], s, side="right") - 1, 0)].T
    ds = s - origin
    return np.asarray(a + ds * (b + ds * (c + ds * d)))


def _shape(geometry: Element, ds: Floats) -> tuple[Floats, Floats]:
    """Points (as complex numbers) and headings of one piece of a reference line, in its own axes."""
    length = _number(geometry, "length")
    shape = next(iter(geometry), geometry)
    if shape.tag == "line" or (shape.tag == "arc" and abs(_number(shape, "curvature")) < 1e-9):
        return ds, np.zeros_like(ds)
    if shape.tag == "arc":
        curvature = _number(shape, "curvature")
        return (np.exp(1j * curvature * ds) - 1) / (1j * curvature), curvature * ds

    part = np.linspace(0, 1, min(max(int(length / SAMPLE_M) * 2, 16), 4 * len(ds) + 1024))
    if shape.tag == "spiral":
        first, last = _number(shape, "curvStart"), _number(shape, "curvEnd")
        heading = length * part * (first + (last - first) * part / 2)
        steps = np.exp(0.5j * (heading[1:] + heading[:-1])) * length * part[1]
        points = np.concatenate([[0], np.cumsum(steps)])
    elif shape.tag in ("poly3", "paramPoly3"):
        if shape.tag == "poly3":
            p, terms = part * length, [(key == "b") + 1j * _number(shape, key) for key in "dcba"]
        else:
            p = part * length if shape.get("pRange") == "arcLength" else part
            terms = [_number(shape, f"{key}U") + 1j * _number(shape, f"{key}V") for key in "dcba"]
        points = np.polyval(terms, p)
        heading = np.unwrap(np.angle(np.polyval(np.polyder(terms), p)))
    else:
        raise ValueError("a <geometry> must hold a line, arc, spiral, poly3 or paramPoly3")
    run = np.concatenate([[0], np.cumsum(np.abs(np.diff(points)))])
    return np.interp(ds, run, points), np.interp(ds, run, heading)


def _reference_line(road: Element, s: Floats) -> tuple[Floats, Floats]:
    pieces = sorted(road.findall("planView/geometry"), key=lambda piece: _number(piece, "s"))
    if not pieces:
        raise ValueError("it has no <geometry>")
    starts = [_number(piece, "s") for piece in pieces]
    cuts = [0, *np.searchsorted(s, starts[1:]), len(s)]
    points, heading = np.empty(len(s), complex), np.empty(len(s))
    for piece, start, low, high in zip(pieces, starts, cuts, cuts[1:], strict=False):
        x, y, yaw = (_number(piece, key) for key in ("x", "y", "hdg"))
        if high > low:
            local, turn = _shape(piece, s[low:high] - start)
            points[low:high] = complex(x, y) + local * complex(math.cos(yaw), math.sin(yaw))
            heading[low:high] = yaw + turn
    if not (np.abs(points) < MAX_COORDINATE_M).all() or (np.abs(np.diff(points)) > 20).any():
        raise ValueError("its geometry is out of range, or its pieces do not join")
    return np.stack([points.real, points.imag], axis=1), np.unwrap(heading)


def _limits(records: list[tuple[float, Element]], s: Floats, default: Floats) -> Floats:
    if not records:
        return default
    starts, limits_mps = [], []
    for start, speed in sorted(records, key=lambda record: record[0]):
        stated = speed.get("max") not in ("no limit", "undefined") and _number(speed, "max") > 0
        unit = speed.get("unit", "m/s").lower()
        if unit not in SPEED_UNITS:
            raise ValueError(f"a speed's unit must be one of {', '.join(SPEED_UNITS)}, not {unit!r}")
        starts.append(start)
        limits_mps.append(_number(speed, "max") * SPEED_UNITS[unit] if stated else math.inf)
    latest = np.searchsorted(starts, s, side="right") - 1
    return np.where(latest < 0, default, np.array(limits_mps)[latest])


def _lane_sections(road: Element) -> list[Element]:
    return sorted(road.findall("lanes/laneSection"), key=lambda part: _number(part, "s"))


def _sections(road: Element, rules: TrafficRules) -> Iterator[Section]:
    length, parts = _number(road, "length"), _lane_sections(road)
    if not parts:
        raise ValueError("it has no <laneSection>")
    bounds = [*(_number(part, "s") for part in parts), length]
    if bounds[0] < 0 or bounds[-2] > length + 1e-3:
        raise ValueError(f"a <laneSection> lies outside its length of {length:g} m")
    bounds[-1] = max(bounds[-2:])
    stations = [np.linspace(low, high, math.ceil((high - low) / SAMPLE_M) + 2) for low, high in pairwise(bounds)]
    s = np.concatenate(stations)
    xy, heading = _reference_line(road, s)
    z = _cubics(road.findall("elevationProfile/elevation"), "s", s)
    centre_t = _cubics(road.findall("lanes/laneOffset"), "s", s)
    if not (np.abs(z) < MAX_COORDINATE_M).all() or not (np.abs(centre_t) < 10 * MAX_LANE_WIDTH_M).all():
        raise ValueError("its elevation or lane offset is out of range")
    speeds = [(_number(kind, "s", 0.0), speed) for kind in road.findall("type") for speed in kind.findall("speed")]
    limit = _limits(speeds, s, np.full(len(s), math.inf))

    junction, low = road.get("junction", "-1"), 0
    for part, part_s in zip(parts, stations, strict=True):
        span = slice(low, low := low + len(part_s))
        elements = {int(_number(lane, "id")): lane for lane in part.iterfind("*/lane")}
        lanes = _lanes(elements, part_s, centre_t[span], limit[span])
        for lane_id in elements.keys() - {0}:
            lanes[lane_id].ways = rules.ways(road, elements[lane_id], lane_id)
        yield Section(
            road.get("id", ""),
            None if junction == "-1" else junction,
            rules.left_hand(road),
            part_s,
            xy[span],
            z[span],
            heading[span],
            lanes,
        )


def _lanes(elements: dict[int, Element], s: Floats, centre_t: Floats, limit: Floats) -> dict[int, Lane]:
    lanes = {0: Lane("none", centre_t, centre_t, _marks(elements.get(0, Element("lane")), s[0]), limit)}
    for lane_id in sorted((lane_id for lane_id in elements if lane_id), key=abs):
        element, sign = elements[lane_id], 1 if lane_id > 0 else -1
        if lane_id - sign not in lanes:
            raise ValueError(f"it has lane {lane_id} but no lane {lane_id - sign}")
        inner_t = lanes[lane_id - sign].outer_t
        kind = element.get("type", "none").lower()
        if widths := element.findall("width"):
            outer_t = inner_t + sign * _cubics(widths, "sOffset", s - s[0]).clip(min=0)
        elif borders := element.findall("border"):
            outer_t = _cubics(borders, "sOffset", s - s[0])
        elif kind in DRIVABLE:
            raise ValueError(f"lane {lane_id} has no <width>")
        else:
            outer_t = inner_t
        if not (np.abs(outer_t - inner_t) <= MAX_LANE_WIDTH_M).all():
            raise ValueError(f"lane {lane_id} is wider than {MAX_LANE_WIDTH_M} m")
        speeds = [(s[0] + _number(speed, "sOffset", 0.0), speed) for speed in element.findall("speed")]
        lanes[lane_id] = Lane(kind, inner_t, outer_t, _marks(element, s[0]), _limits(speeds, s, limit))
    return lanes


def _marks(lane: Element, start_m: float) -> list[Mark]:
    marks: list[Mark] = []
    for mark in sorted(lane.findall("roadMark"), key=lambda mark: _number(mark, "sOffset", 0.0)):
        look = (
            mark.get("type", "none").lower(),
            mark.get("color", "").lower() in ("yellow", "orange"),
            min(max(_number(mark, "width", 0.0), 0.0), 1.0) or 0.12,
        )
        if not marks or marks[-1][1:] != look:
            marks.append(Mark(start_m + _number(mark, "sOffset", 0.0), *look))
    return marks


def _paint(road: Element, sections: list[Section]) -> Iterator[Paint]:
    for thing in road.iterfind("objects/object"):
        corners = [(_number(c, "u"), _number(c, "v")) for c in thing.iter("cornerLocal")]
        crossing = thing.get("type") == "crosswalk" and len(corners) in (4, 5)
        if crossing or (thing.get("name") == "StopLine" and len(corners) == 2):
            s = _number(thing, "s")
            section = sections[min(bisect_left(sections, s, key=lambda part: part.s[-1]), len(sections) - 1)]
            at = section.resampled(np.array([s]), lanes=())
            x, y, z, yaw = (float(values[0]) for values in (*at.xy.T, at.z, at.heading_rad))
            origin = Pose(x, y, yaw).moved(0, _number(thing, "t"), _number(thing, "hdg", 0.0))
            if np.abs(corners).max() < MAX_LANE_WIDTH_M and abs(_number(thing, "t")) < 10 * MAX_LANE_WIDTH_M:
                yield Paint(np.array([origin.moved(u, v)[:2] for u, v in corners[:4]]), z)


def _joints(root: Element, spans: dict[str, range]) -> Iterator[tuple[LaneEnd, LaneEnd]]:
    """Links to roads that the file lacks are left out: maps cut from larger ones have them."""

    def lane_end(road_id: str, lane: float, at_end: bool) -> LaneEnd:
        return LaneEnd(spans[road_id][-1 if at_end else 0], int(lane), at_end)

    junction_ends: dict[tuple[str, str], list[bool]] = {}
    for road in root.iterfind("road"):
        road_id = road.get("id", "")
        for tag, at_end in (("predecessor", False), ("successor", True)):
            link = road.find(f"link/{tag}")
            target = {} if link is None else link.attrib
            other = target.get("elementId", "")
            if target.get("elementType") == "junction":
                junction_ends.setdefault((road_id, other), []).append(at_end)
            for index, part in zip(spans[road_id], _lane_sections(road), strict=True):
                neighbour = index + (1 if at_end else -1)
                for lane in part.iterfind("*/lane"):
                    for lane_link in lane.iterfind(f"link/{tag}"):
                        here, to = LaneEnd(index, int(_number(lane, "id")), at_end), _number(lane_link, "id")
                        if neighbour in spans[road_id]:
                            yield here, LaneEnd(neighbour, int(to), not at_end)
                        elif target.get("elementType") == "road" and other in spans:
                            yield here, lane_end(other, to, target.get("contactPoint") == "end")

    for junction in root.iterfind("junction"):
        for connection in junction.iterfind("connection"):
            incoming = connection.get("incomingRoad", "")
            onward = connection.get("connectingRoad") or connection.get("linkedRoad", "")
            for at_end in junction_ends.get((incoming, junction.get("id", "")), []) if onward in spans else []:
                for pair in connection.iterfind("laneLink"):
                    yield (
                        lane_end(incoming, _number(pair, "from"), at_end),
                        lane_end(onward, _number(pair, "to"), connection.get("contactPoint") == "end"),
                    )
