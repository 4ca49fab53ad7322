"""The score of a drive. docs/scoring.md defines each figure."""

import math
from collections import Counter
from typing import Any

import numpy as np

from lanekeep.driving.geometry import Car, Pose
from lanekeep.driving.records import NAMES
from lanekeep.driving.route import Route
from lanekeep.evaluation.autonomy import Interventions, autonomy
from lanekeep.evaluation.confidence import POSITIVE, around, count_interval
from lanekeep.sim.world import ROAD_DEPARTURE_M, World

MIN_SPEED_SHARE = 0.9
STRAIGHT_RADIUS_M = 200.0
BLOCK_M = 200.0  # stretches this long are taken as independent, for the confidence intervals
JERK_S = 0.2  # jerk is the change of lateral acceleration over this long, so that the frame rate does not decide it
GOAL = "the goal"
SHARP_TURN_DEG, SHARP_TURN_M = 55.0, 30.0  # so that a right angle counts from before it starts to after it ends
EVENTS = (
    "divider_crossings",
    "kerb_contacts",
    "departures",
    "interventions",
    "sharp_turns",
    "kerb_contacts_in_sharp_turns",
)
SHAPES = ("straight", "left", "right")
NO_INTERVALS = {"km_between_departures_ci95": (None, None)} | {
    f"{key}_{end}": None for key in ("offset_abs_mean_m", "jerk_rms_mps3") for end in ("low", "high", "ci95")
}

# Sums by (shape of the road, quantity), so that the tallies of several drives add up.
Tally = Counter[tuple[str, str]]


class Scorer:
    def __init__(self, route: Route, car: Car, world: World) -> None:
        self.tally: Any = Counter()
        self._route, self._car, self._world = route, car, world
        bend = route.curvature(2 * car.wheelbase_m)
        self._shapes = np.where(np.abs(bend) * world.scale < 1 / STRAIGHT_RADIUS_M, 0, np.where(bend > 0, 1, 2))
        reach_m = SHARP_TURN_M * world.scale
        self._sharp = np.abs(route.curvature(reach_m)) * reach_m > math.radians(SHARP_TURN_DEG)
        self._plan_mps = route.speed_plan_mps(car)
        self._expert_mps = 0.0
        self._ongoing: set[str] = set()
        self._interventions = Interventions(world.scale)
        self._block: Any = Counter()
        self._swing_s = self._swing_rad_mps = 0.0
        self._lateral_mps2 = math.nan
        self.tally.update({("run", "scale"): world.scale})

    def start(self, speed_mps: float) -> None:
        self._expert_mps, self._lateral_mps2, self._swing_s, self._swing_rad_mps = speed_mps, math.nan, 0.0, 0.0

    def sample(self, name: str, value: float) -> None:
        for power in range(3):
            self.tally[name, str(power)] += value**power if power else 1

    def swing(self, turn_rad: float, step_m: float, step_s: float) -> None:
        self._swing_s += step_s
        self._swing_rad_mps += turn_rad * step_m / step_s if step_s else 0.0
        if self._swing_s > JERK_S - 1e-6:
            before, self._lateral_mps2 = self._lateral_mps2, self._swing_rad_mps / self._swing_s
            if math.isfinite(jerk := (self._lateral_mps2 - before) / self._swing_s):
                self._block.update(jerk2=jerk**2, jerks=1)
                self.tally.update({("run", "jerk2"): jerk**2, ("run", "jerks"): 1})
            self._swing_s = self._swing_rad_mps = 0.0

    def where(self, station_m: float) -> str:
        index = self._route.index(station_m)
        shape, point = SHAPES[self._shapes[index]], self._route.points[index]
        place = "on a straight" if shape == "straight" else f"in a {shape} turn"
        return place + (f", at a junction with the hint {NAMES[point['turn']]}" if point["junction"] else "")

    def travel(self, station_m: float, offset_m: float, step_m: float, step_s: float) -> None:
        """Counts distance and time, and the time that the expert would have needed."""
        index, before_mps = self._route.index(station_m), self._expert_mps
        reachable_mps = math.sqrt(before_mps**2 + 2 * self._car.accel_mps2 * step_m)
        self._expert_mps = min(reachable_mps, float(self._plan_mps[index]))
        shape = SHAPES[self._shapes[index]]
        self.tally[shape, "m"] += step_m
        self.tally[shape, "s"] += step_s
        self.tally[shape, "any_offset"] += abs(offset_m) * step_m
        self.tally[shape, "expert_s"] += 2 * step_m / max(before_mps + self._expert_mps, 1e-9)

    def position(self, pose: Pose, station_m: float, offset_m: float, step_m: float, step_s: float) -> set[str]:
        """Returns the events that begin here."""
        route, car = self._route, self._car
        in_lane, over_divider, off_road = True, False, False
        for forward_m in (0.0, car.wheelbase_m):
            for left_m in (car.track_m / 2, -car.track_m / 2):
                x_m, y_m, _ = pose.moved(forward_m, left_m)
                at_m, wheel_m = route.locate(x_m, y_m, station_m + forward_m - car.wheelbase_m / 2)
                point = route.points[route.index(at_m)]
                if abs(wheel_m) > point["width_m"] / 2:
                    in_lane = False
                    over_divider |= bool(wheel_m / point["divider_m"] > 1)
                    off_road |= not self._world.paved(x_m, y_m)

        shape, tally = SHAPES[self._shapes[route.index(station_m)]], self.tally
        tally[shape, "scored_m"] += step_m
        tally[shape, "scored_s"] += step_s
        tally[shape, "offset"] += offset_m * step_m
        tally[shape, "abs_offset"] += abs(offset_m) * step_m
        tally[shape, "in_lane_s"] += in_lane * step_s
        tally.update({(shape, key): more for key, more in self._interventions.step(offset_m, step_s).items()})
        block = self._block
        block["m"] += step_m
        block["offset"] += abs(offset_m) * step_m
        if block["m"] >= BLOCK_M * self._world.scale:
            self.sample("offset", block["offset"] / block["m"])
            self.sample("jerk", math.sqrt(block["jerk2"] / max(block["jerks"], 1)))
            block.clear()
        states = {
            "divider_crossings": over_divider,
            "kerb_contacts": off_road,
            "departures": abs(offset_m) > ROAD_DEPARTURE_M * self._world.scale,
        }
        sharp = bool(self._sharp[route.index(station_m)])
        states |= {"sharp_turns": sharp, "kerb_contacts_in_sharp_turns": sharp and off_road}
        ongoing = {event for event, holds in states.items() if holds}
        begun, self._ongoing = ongoing - self._ongoing, ongoing
        tally.update((shape, event) for event in begun)
        return begun


def summarise(tally: Tally) -> dict[str, Any]:
    """Plain values for JSON. A mean over nothing is None."""

    def figures(*shapes: str) -> dict[str, Any]:
        def total(quantity: str) -> Any:
            return sum(tally[shape, quantity] for shape in shapes)

        def ratio(quantity: str, per: str) -> float | None:
            return float(total(quantity) / total(per)) if total(per) else None

        return {
            "km": total("m") / 1000,
            "seconds": total("s"),
            "offset_mean_m": ratio("offset", "scored_m"),
            "offset_abs_mean_m": ratio("abs_offset", "scored_m"),
            "offset_abs_with_recoveries_m": ratio("any_offset", "m"),
            "in_lane": ratio("in_lane_s", "scored_s"),
            **{e: total(e) for e in EVENTS},
            "autonomy": autonomy(total("intervention_s"), total("s")) if total("scored_s") else None,
            "speed_mean_mps": ratio("m", "s"),
            "speed_share": ratio("expert_s", "s"),
        }

    def with_interval(key: str, value: float | None, samples: str) -> dict[str, float | None]:
        return around(value, tally[samples, "0"], tally[samples, "1"], tally[samples, "2"], POSITIVE).fields(key)

    def mean(total: tuple[str, str], count: tuple[str, str]) -> float | None:
        return tally[total] / tally[count] if tally[count] else None

    whole, jerk2 = figures(*SHAPES), mean(("run", "jerk2"), ("run", "jerks"))
    return {
        **whole,
        **distance_between(whole["departures"], sum(tally[shape, "scored_m"] for shape in SHAPES) / 1000),
        **with_interval("offset_abs_mean_m", whole["offset_abs_mean_m"], "offset"),
        **with_interval("jerk_rms_mps3", jerk2 and math.sqrt(jerk2), "jerk"),
        **with_interval("recovery_s", mean(("recovery", "1"), ("recovery", "0")), "recovery"),
        "scale": mean(("run", "scale"), ("run", "started")) or 1.0,
        "completed": tally["ended_by", GOAL] == tally["run", "started"] > 0,
        "ended_by": ", ".join(sorted(cause for kind, cause in tally if kind == "ended_by")) or "an interruption",
        "guard_stops": tally["run", "guard_stops"],
        "lost_stops": tally["run", "lost_stops"],
        "fast_enough": (whole["speed_share"] or 0) >= MIN_SPEED_SHARE,
        "recoveries": tally["run", "recoveries"],
        "returns": tally["run", "returns"],
        **{shape: figures(shape) for shape in SHAPES},
    }


def distance_between(departures: int, km: float) -> dict[str, Any]:
    """Of the `km` in which one would have counted. Without a departure there is only a lower bound."""
    fewest, most = count_interval(departures)
    return {
        "km_between_departures": km / departures if departures else None,
        "km_between_departures_ci95": [km / most if km else None, km / fewest if km and fewest else None],
    }


def headline(score: dict[str, Any]) -> str:
    offset_m = score["offset_abs_mean_m"]
    return (
        f"{'completed' if score['completed'] else 'ended after'} {score['km']:.2f} km, {score['departures']} departures"
        + ("" if offset_m is None else f", mean absolute offset {offset_m:.3f} m")
    )
