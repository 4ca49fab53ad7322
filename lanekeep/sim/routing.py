"""Routes through a road map. They never change lane, and use no ids, which differ between exports."""

import math
import random
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lanekeep.driving.geometry import Car
from lanekeep.driving.records import CODES, Side
from lanekeep.driving.route import Route
from lanekeep.errors import LanekeepError
from lanekeep.sim.network import MIN_LANE_WIDTH_M, Exit, Exits, Network, Stretch, lane_network
from lanekeep.sim.opendrive import SAMPLE_M
from lanekeep.sim.roads import RoadMap
from lanekeep.sim.traffic import native_side

ROUTES = ("random", "outer", "outer-clockwise")
HINT_BEFORE_M = 15.0
RANDOM_LAP_M = 1000.0
RUN_OUT_M = 30.0  # the expert looks, and brakes, beyond the finish
MIN_MEAN_STRETCH_M = 0.05

_network = lru_cache(maxsize=2)(lane_network)  # one drive plans several routes


class Course(NamedTuple):
    route: Route
    lap_m: float


def plan_route(
    road_map: RoadMap, name: str, side: Side, seed: int, length_m: float = 0.0, car: Car | None = None
) -> Course:
    """A route of at least a lap and at least `length_m`, or as long as a map without loops allows.

    It takes only lanes that `car`, or the default car, can drive.
    """
    name = name.strip().lower()
    if name not in ROUTES:
        raise LanekeepError(f"route {name!r} is not one of {', '.join(ROUTES)}")
    network = _network(road_map, side != native_side(road_map), car or Car())
    rng = random.Random(f"route {seed}")

    options = network.exits
    choose: Callable[[list[Exit]], Exit] = rng.choice
    if not options:
        raise _no_lane(road_map)
    if name != "random":
        if not network.endless:
            raise LanekeepError(f"map {road_map.name} has no circuit that the car can drive: try the route 'random'")
        start, choose = _outer(options, clockwise=name == "outer-clockwise")
    elif network.endless:
        start = rng.choices(list(options), [stretch.length_m + 1e-6 for stretch in options])[0]
    else:
        start, options = _longest(network)

    ways = [Exit((start,), 0.0)]
    driven_m, lap_m, had_choice = start.length_m, 0.0, False
    while (choices := options[ways[-1].stretches[-1]]) and (
        not lap_m or driven_m < max(length_m, lap_m) + 2 * RUN_OUT_M
    ):
        had_choice |= name == "random" and len(choices) > 1
        ways.append(choose(choices))
        driven_m += ways[-1].length_m + 1e-3
        if len(ways) > len(options) + 1 + driven_m / MIN_MEAN_STRETCH_M:
            raise LanekeepError(f"map {road_map.name} has roads without length that lead to each other")
        if not lap_m and ways[-1].stretches[-1] is start and not had_choice:
            lap_m = driven_m - start.length_m
        elif not lap_m and name == "random" and (had_choice or len(ways) > len(options)):
            lap_m = RANDOM_LAP_M
    if driven_m < RUN_OUT_M:
        raise _no_lane(road_map)
    route = _join(ways, side)
    return Course(route, min(lap_m or math.inf, route.length_m - RUN_OUT_M / 2))


def _no_lane(road_map: RoadMap) -> LanekeepError:
    return LanekeepError(
        f"map {road_map.name} has no lane that runs for {RUN_OUT_M:g} m without being narrower than "
        f"{MIN_LANE_WIDTH_M:g} m or bending more tightly than the car can turn"
    )


def _longest(network: Network) -> tuple[Stretch, Exits]:
    """Without loops: where the longest drive starts, and the exits that do not end a drive much sooner than others."""
    reach_m = network.reach_m
    exits = {
        stretch: [way for way in ways if way.length_m + reach_m[way.stretches[-1]] >= reach_m[stretch] / 2]
        for stretch, ways in network.exits.items()
    }
    return max(exits, key=lambda stretch: round(stretch.length_m + reach_m[stretch])), exits


def _outer(exits: Exits, clockwise: bool) -> tuple[Stretch, Callable[[list[Exit]], Exit]]:
    """Keeping a hand on the outer wall: from the westernmost lane, always the exit furthest outside."""

    def west(stretch: Stretch) -> float:
        points = stretch.points
        right_way = np.sin(points["heading_rad"]) * (1 if clockwise else -1) > 0.3
        return float(points["x"].min(initial=math.inf, where=right_way))

    def choose(ways: list[Exit]) -> Exit:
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


def _join(ways: list[Exit], side: Side) -> Route:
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
