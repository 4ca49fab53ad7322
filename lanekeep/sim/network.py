"""The lanes of a road map as a directed graph, without what a given car cannot drive."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.geometry import Car, wrap_rad
from lanekeep.driving.route import POINT
from lanekeep.sim.roads import LaneEnd, RoadMap, Section
from lanekeep.sim.turning import RUN_UP_M, too_tight_m

HINT_TURN_RAD = math.radians(30)
MIN_LANE_WIDTH_M = 2.0  # narrower lanes are tapers, which only a lane change enters or leaves
MAX_GAP_M = 1.0
MAX_STEP_M = 5.0  # between two samples of a lane; more is a break in it
MAX_SEARCH_STEPS = 1000  # a bound for maps whose roads are wired into a maze


@dataclass(eq=False)
class Stretch:
    """One lane of one section, in the direction of travel."""

    points: NDArray[Any]
    junction: str | None
    whole: bool = True  # or only a part, since the rest cannot be driven
    onward: list["Stretch"] = field(default_factory=list)

    @property
    def length_m(self) -> float:
        return float(self.points["station_m"][-1])


class Exit(NamedTuple):
    """The way from the end of one stretch to the next outside a junction, which comes last."""

    stretches: tuple[Stretch, ...]
    turn_rad: float

    @property
    def hint(self) -> float:
        turns = self.stretches[0].junction is not None and abs(self.turn_rad) > HINT_TURN_RAD
        return math.copysign(1.0, self.turn_rad) if turns else 0.0

    @property
    def length_m(self) -> float:
        return sum(stretch.length_m for stretch in self.stretches)


Exits = dict[Stretch, list[Exit]]


class Network(NamedTuple):
    """The stretches outside junctions, each with its exits."""

    exits: Exits
    reach_m: dict[Stretch, float]  # the longest drive from a stretch's end; empty if the network has loops

    @property
    def endless(self) -> bool:
        return bool(self.exits) and not self.reach_m


def lane_network(road_map: RoadMap, swapped: bool, car: Car) -> Network:
    """The part in which `car` can drive for ever, or all of it if there is none. `swapped` turns all traffic round."""
    stretches = _stretches(road_map, swapped, car)
    roads = [stretch for stretch in stretches if stretch.junction is None]
    exits = {stretch: _exits(stretch, car, parts=False) for stretch in roads if stretch.whole}
    dead = _dead_ends(exits)
    if len(dead) == len(exits):
        exits = {stretch: _exits(stretch, car, parts=True) for stretch in roads}
        dead = _dead_ends(exits)
    if len(dead) == len(exits):
        return Network(exits, dead)
    alive = {stretch: [way for way in ways if way.stretches[-1] not in dead] for stretch, ways in exits.items()}
    return Network({stretch: ways for stretch, ways in alive.items() if ways}, {})


def _lanes_going(section: Section, forward: bool) -> list[int]:
    """A lane that both directions share serves only where there is no other: between others it is for turning."""
    own = [lane_id for lane_id, lane in section.lanes.items() if lane.ways == (forward,)]
    return own or [lane_id for lane_id, lane in section.lanes.items() if forward in lane.ways]


def _lane_points(section: Section, lane_id: int, forward: bool, own: list[int], oncoming: list[int]) -> NDArray[Any]:
    lane, ahead = section.lanes[lane_id], 1 if forward else -1
    centre_t = (lane.inner_t + lane.outer_t) / 2
    points = np.zeros(len(section.s), POINT)
    points["x"], points["y"] = section.at(centre_t).T
    points["z"], points["limit_mps"] = section.z, lane.limit_mps
    points["heading_rad"] = section.heading_rad + (0 if forward else math.pi)
    points["width_m"] = np.abs(lane.outer_t - lane.inner_t)
    points["junction"] = section.junction is not None
    for name, step in (("lane_left", ahead), ("lane_right", -ahead)):
        points[name] = (lane_id + step or step) in own  # lane 0 is only a line
    points["divider_m"] = math.nan
    if section.junction is None and (others := [other for other in oncoming if other not in own]):
        nearest = min(others, key=lambda other: abs(other - lane_id))
        towards = 1 if nearest > lane_id else -1
        last = min((other for other in own if (nearest - other) * towards > 0), key=lambda other: abs(nearest - other))
        divider_t = section.lanes[last].outer_t if last * towards > 0 else section.lanes[last].inner_t
        points["divider_m"] = (divider_t - centre_t) * ahead
    return _measured(points[::ahead])


def _measured(points: NDArray[Any]) -> NDArray[Any]:
    points["station_m"][0] = 0
    points["station_m"][1:] = np.cumsum(np.hypot(np.diff(points["x"]), np.diff(points["y"])))
    return points


def _drivable_spans(points: NDArray[Any], junction: bool, car: Car) -> Iterator[tuple[int, int]]:
    """Of the samples of one lane. A connector's bends are judged later, with the roads that it joins."""
    station_m = points["station_m"]
    good = points["width_m"] >= max(MIN_LANE_WIDTH_M, car.track_m)
    good[1:] &= np.diff(station_m) <= MAX_STEP_M
    for low, high in np.flatnonzero(np.diff(good, prepend=False, append=False)).reshape(-1, 2):
        start = low
        for from_m, to_m in () if junction else too_tight_m(points[low:high], car):
            before, after = np.searchsorted(
                station_m, station_m[low] + np.array([from_m - MAX_GAP_M, to_m + MAX_GAP_M])
            )
            yield start, before
            start = after
        yield start, high


def _stretches(road_map: RoadMap, swapped: bool, car: Car) -> list[Stretch]:
    stretches: list[Stretch] = []
    entries: dict[LaneEnd, Stretch] = {}
    leaves: dict[LaneEnd, Stretch] = {}
    for index, section in enumerate(road_map.sections):
        going = {forward: _lanes_going(section, forward ^ swapped) for forward in (True, False)}
        for lane_id, forward in sorted((lane, way) for way, lanes in going.items() for lane in lanes):
            points = _lane_points(section, lane_id, forward, going[forward], going[not forward])
            for low, high in _drivable_spans(points, section.junction is not None, car):
                whole = high - low == len(points)
                if high - low >= 2:
                    stretches.append(Stretch(_measured(points[low:high].copy()), section.junction, whole))
                    if low == 0:
                        entries[LaneEnd(index, lane_id, not forward)] = stretches[-1]
                    if high == len(points):
                        leaves[LaneEnd(index, lane_id, forward)] = stretches[-1]
    for here, there in dict.fromkeys(pair for joint in road_map.joints for pair in (joint, joint[::-1])):
        if here in leaves and there in entries:
            last, first = leaves[here].points[-1], entries[there].points[0]
            if math.hypot(last["x"] - first["x"], last["y"] - first["y"]) <= MAX_GAP_M:
                leaves[here].onward.append(entries[there])
    return stretches


def _exits(stretch: Stretch, car: Car, parts: bool) -> list[Exit]:
    """For each hint, the straightest exit that the car can take: a camera could not tell the others from it."""

    def ways(path: tuple[Stretch, ...]) -> Iterator[Exit]:
        pending = [path]
        for _ in range(MAX_SEARCH_STEPS):
            if not pending:
                return
            path = pending.pop()
            if not (parts or path[-1].whole):
                continue
            if path[-1].junction is None:
                turn = path[-1].points["heading_rad"][0] - stretch.points["heading_rad"][-1]
                yield Exit(path, wrap_rad(turn))
            else:
                pending += [(*path, step) for step in path[-1].onward if step not in path]

    found = [way for step in stretch.onward for way in ways((step,))]
    best: dict[float, Exit] = {}
    for way in sorted(found, key=lambda way: -abs(way.turn_rad))[::-1]:
        if way.hint not in best and _can_take(stretch, way, car):
            best[way.hint] = way
    return sorted(best.values(), key=lambda way: way.turn_rad)


def _can_take(stretch: Stretch, way: Exit, car: Car) -> bool:
    station_m = stretch.points["station_m"]
    parts = [stretch.points[np.searchsorted(station_m, station_m[-1] - RUN_UP_M) :]]
    parts += [connector.points for connector in way.stretches[:-1]]
    # A hairpin may be made of many short roads, so look beyond this one for as long as there is no choice.
    onward, left_m = [way.stretches[-1]], RUN_UP_M
    while len(onward) == 1 and left_m > 0 and len(parts) < MAX_SEARCH_STEPS:
        points = onward[0].points
        parts.append(points[: np.searchsorted(points["station_m"], left_m) + 1])
        onward, left_m = onward[0].onward, left_m - onward[0].length_m
    return next(too_tight_m(np.concatenate(parts), car), None) is None


def _dead_ends(exits: Exits) -> dict[Stretch, float]:
    """The stretches from which every drive ends, each with the length of the longest."""
    open_ways = {stretch: len(ways) for stretch, ways in exits.items()}
    leading_to: dict[Stretch, list[Stretch]] = {stretch: [] for stretch in exits}
    for stretch, ways in exits.items():
        for way in ways:
            leading_to[way.stretches[-1]].append(stretch)
    reach_m: dict[Stretch, float] = {}
    dead = [stretch for stretch, count in open_ways.items() if not count]
    while dead:
        end = dead.pop()
        reach_m[end] = max((way.length_m + reach_m[way.stretches[-1]] for way in exits[end]), default=0.0)
        for stretch in leading_to[end]:
            open_ways[stretch] -= 1
            if not open_ways[stretch]:
                dead.append(stretch)
    return reach_m
