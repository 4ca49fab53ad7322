"""Routes through a road map. They never change lane, and use no ids, which differ between exports."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.geometry import wrap_rad
from lanekeep.driving.records import CODES, Side
from lanekeep.driving.route import POINT, Route
from lanekeep.errors import LanekeepError
from lanekeep.sim.opendrive import SAMPLE_M
from lanekeep.sim.roads import DRIVABLE, LaneEnd, RoadMap, Section

ROUTES = ("random", "outer", "outer-clockwise")
HINT_BEFORE_M = 15.0
HINT_TURN_RAD = math.radians(30)
RANDOM_LAP_M = 1000.0
RUN_OUT_M = 30.0  # the expert looks, and brakes, beyond the finish
MIN_LANE_WIDTH_M = 2.0  # narrower lanes are tapers, which only a lane change enters or leaves
MAX_GAP_M = 1.0


@dataclass(eq=False)
class _Stretch:
    """One lane of one section, in the direction of travel."""

    points: NDArray[Any]
    junction: str | None
    onward: list["_Stretch"] = field(default_factory=list)

    @property
    def length_m(self) -> float:
        return float(self.points["station_m"][-1])


class _Exit(NamedTuple):
    """The way from the end of one stretch to the next outside a junction, which comes last."""

    stretches: tuple[_Stretch, ...]
    turn_rad: float

    @property
    def hint(self) -> float:
        turns = self.stretches[0].junction is not None and abs(self.turn_rad) > HINT_TURN_RAD
        return math.copysign(1.0, self.turn_rad) if turns else 0.0


class Course(NamedTuple):
    route: Route
    lap_m: float


def native_side(road_map: RoadMap) -> Side:
    return "left" if 2 * sum(part.left_hand for part in road_map.sections) > len(road_map.sections) else "right"


def plan_route(road_map: RoadMap, name: str, side: Side, seed: int, length_m: float = 0.0) -> Course:
    """A route of at least a lap and at least `length_m`, or as long as a map without loops allows."""
    name = name.strip().lower()
    if name not in ROUTES:
        raise LanekeepError(f"route {name!r} is not one of {', '.join(ROUTES)}")
    stretches = _stretches(road_map, side)
    exits = {stretch: _exits(stretch) for stretch in stretches if stretch.junction is None}
    endless = _without_dead_ends(exits)
    rng = random.Random(f"route {seed}")

    choose: Callable[[list[_Exit]], _Exit] = rng.choice
    if name != "random":
        if not endless:
            raise LanekeepError(f"map {road_map.name} has no circuit, so its only route is 'random'")
        start, choose = _outer(endless, clockwise=name == "outer-clockwise")
    elif endless:
        start = rng.choices(list(endless), [stretch.length_m + 1e-6 for stretch in endless])[0]
    elif exits:
        entered = {way.stretches[-1] for ways in exits.values() for way in ways}
        start = max((stretch for stretch in exits if stretch not in entered), key=lambda s: round(s.length_m))
    else:
        raise LanekeepError(f"map {road_map.name} has no driving lane {MIN_LANE_WIDTH_M:g} m wide or more")

    ways, options = [_Exit((start,), 0.0)], endless or exits
    driven_m, lap_m, had_choice = start.length_m, 0.0, False
    while (choices := options[ways[-1].stretches[-1]]) and (
        not lap_m or driven_m < max(length_m, lap_m) + 2 * RUN_OUT_M
    ):
        had_choice |= name == "random" and len(choices) > 1
        ways.append(choose(choices))
        driven_m += sum(stretch.length_m for stretch in ways[-1].stretches) + 1e-3
        if not lap_m and ways[-1].stretches[-1] is start and not had_choice:
            lap_m = driven_m - start.length_m
        elif not lap_m and name == "random" and (had_choice or len(ways) > len(options)):
            lap_m = RANDOM_LAP_M
    if driven_m < RUN_OUT_M:
        raise LanekeepError(f"map {road_map.name} has no lane that runs for {RUN_OUT_M:g} m")
    route = _join(ways, side)
    return Course(route, min(lap_m or math.inf, route.length_m - RUN_OUT_M / 2))


def _lane_points(section: Section, lane_id: int, forward: bool) -> NDArray[Any]:
    lane, sign = section.lanes[lane_id], 1 if lane_id > 0 else -1
    centre_t = (lane.inner_t + lane.outer_t) / 2
    points = np.zeros(len(section.s), POINT)
    points["x"], points["y"] = section.at(centre_t).T
    points["z"], points["limit_mps"] = section.z, lane.limit_mps
    points["heading_rad"] = section.heading_rad + (0 if forward else math.pi)
    points["width_m"] = np.abs(lane.outer_t - lane.inner_t)
    points["junction"] = section.junction is not None
    driving = [other for other, each in section.lanes.items() if each.kind in DRIVABLE]
    for name, leftwards in (("lane_left", 1), ("lane_right", -1)):
        points[name] = lane_id + (leftwards if forward else -leftwards) in driving
    if section.junction is None and any(other * sign < 0 for other in driving):
        innermost = section.lanes[min((other for other in driving if other * sign > 0), key=abs)]
        points["divider_m"] = (innermost.inner_t - centre_t) * (1 if forward else -1)
    else:
        points["divider_m"] = math.nan
    points = points if forward else points[::-1]
    points["station_m"][1:] = np.cumsum(np.hypot(np.diff(points["x"]), np.diff(points["y"])))
    return points


def _stretches(road_map: RoadMap, side: Side) -> list[_Stretch]:
    entries: dict[LaneEnd, _Stretch] = {}
    leaves: dict[LaneEnd, _Stretch] = {}
    swapped = side != native_side(road_map)
    for index, section in enumerate(road_map.sections):
        for lane_id, lane in sorted(section.lanes.items()):
            if lane.kind in DRIVABLE and np.abs(lane.outer_t - lane.inner_t).min() >= MIN_LANE_WIDTH_M:
                forward = (lane_id < 0) ^ section.left_hand ^ swapped
                stretch = _Stretch(_lane_points(section, lane_id, forward), section.junction)
                entries[LaneEnd(index, lane_id, not forward)] = leaves[LaneEnd(index, lane_id, forward)] = stretch
    for joint in road_map.joints:
        for here, there in (joint, joint[::-1]):
            if here in leaves and there in entries and entries[there] not in leaves[here].onward:
                last, first = leaves[here].points[-1], entries[there].points[0]
                if math.hypot(last["x"] - first["x"], last["y"] - first["y"]) <= MAX_GAP_M:
                    leaves[here].onward.append(entries[there])
    return list(entries.values())


def _exits(stretch: _Stretch) -> list[_Exit]:
    """For each hint, the straightest exit: a camera could not tell the others from it."""

    def ways(path: tuple[_Stretch, ...]) -> Iterator[_Exit]:
        pending = [path]
        for _ in range(1000):  # a bound for maps whose connectors are wired into a maze
            if not pending:
                return
            path = pending.pop()
            if path[-1].junction is None:
                turn = path[-1].points["heading_rad"][0] - stretch.points["heading_rad"][-1]
                yield _Exit(path, wrap_rad(turn))
            else:
                pending += [(*path, step) for step in path[-1].onward if step not in path]

    found = [way for step in stretch.onward for way in ways((step,))]
    best = {way.hint: way for way in sorted(found, key=lambda way: -abs(way.turn_rad))}
    return sorted(best.values(), key=lambda way: way.turn_rad)


def _without_dead_ends(exits: dict[_Stretch, list[_Exit]]) -> dict[_Stretch, list[_Exit]]:
    left = {stretch: list(ways) for stretch, ways in exits.items()}
    leading_to: dict[_Stretch, list[tuple[_Stretch, _Exit]]] = {stretch: [] for stretch in exits}
    for stretch, ways in exits.items():
        for way in ways:
            leading_to[way.stretches[-1]].append((stretch, way))
    dead = [stretch for stretch, ways in left.items() if not ways]
    while dead:
        for stretch, way in leading_to[dead.pop()]:
            left[stretch].remove(way)
            if not left[stretch]:
                dead.append(stretch)
    return {stretch: ways for stretch, ways in left.items() if ways}


def _outer(exits: dict[_Stretch, list[_Exit]], clockwise: bool) -> tuple[_Stretch, Callable[[list[_Exit]], _Exit]]:
    """Keeping a hand on the outer wall: from the westernmost lane, always the exit furthest outside."""

    def west(stretch: _Stretch) -> float:
        points = stretch.points
        right_way = np.sin(points["heading_rad"]) * (1 if clockwise else -1) > 0.3
        return float(points["x"].min(initial=math.inf, where=right_way))

    def choose(ways: list[_Exit]) -> _Exit:
        return ways[-1 if clockwise else 0]

    here, seen = min(exits, key=west), {}
    while here not in seen:
        seen[here] = choose(exits[here]).stretches[-1]
        here = seen[here]
    circuit = [here]
    while seen[circuit[-1]] is not here:
        circuit.append(seen[circuit[-1]])
    # The start is on the longest straight.
    return max(circuit, key=lambda s: s.length_m / (1 + 20 * np.ptp(s.points["heading_rad"]))), choose


def _join(ways: list[_Exit], side: Side) -> Route:
    parts, junctions, station_m = [], [], 0.0
    for way in ways:
        entered_m = station_m
        for stretch in way.stretches:
            if stretch.junction is None and station_m > entered_m:
                junctions.append((entered_m, station_m, way.hint))
            parts.append(stretch.points[:-1].copy())
            parts[-1]["station_m"] += station_m
            station_m += stretch.length_m
    rough = np.concatenate(parts)

    stations = np.arange(0, rough["station_m"][-1], SAMPLE_M)
    points = rough[np.searchsorted(rough["station_m"], stations, side="right") - 1]
    for name in ("x", "y", "z"):
        points[name] = np.interp(stations, rough["station_m"], rough[name])
    points["station_m"], points["side"] = stations, CODES[side]
    points["heading_rad"] = np.unwrap(np.arctan2(np.gradient(points["y"]), np.gradient(points["x"])))

    def span(low_m: float, high_m: float) -> slice:
        return slice(max(math.ceil(low_m / SAMPLE_M), 0), math.ceil(high_m / SAMPLE_M))

    # Earlier junctions are written last, so that the one the car is in wins.
    for entered_m, left_m, hint in reversed(junctions):
        points["turn"][span(entered_m - HINT_BEFORE_M if hint else entered_m, left_m)] = hint
    return Route(points)
