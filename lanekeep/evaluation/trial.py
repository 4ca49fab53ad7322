"""The referee of one drive: follows the car along its route, scores it, puts it back and ends the run."""

import math
import random

import numpy as np

from lanekeep.driving.geometry import Car, Pose, wrap_rad
from lanekeep.driving.records import Progress, Reason
from lanekeep.driving.route import Route
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.logbook import Logbook
from lanekeep.evaluation.metrics import GOAL, Scorer
from lanekeep.evaluation.scenario import Scenario
from lanekeep.sim.routing import RUN_OUT_M
from lanekeep.sim.world import ROAD_DEPARTURE_M, World

# On a road. A tape track scales them.
RETURN_AFTER_M = 36.0
RETURN_WITHIN_M = 0.4
ASTRAY_M = 12.0  # a recovery has failed for good
MAX_ROUTE_M = 30_000.0  # a longer drive starts the route again

STALL_S = 20.0
RESTART_HEADING_DEG = 25.0


class Trial:
    _middle: Pose  # of the wheelbase, at the last step
    _furthest_m: float
    _recovery_m: float  # what is left of a recovery, during which nothing is scored

    def __init__(self, world: World, scenario: Scenario, car: Car, restart_every_m: float = 0.0) -> None:
        """`restart_every_m` asks for seeded off-centre starts along the way, to collect recoveries."""
        self._scenario, self._car, self._restart_every_m = scenario, car, restart_every_m
        self._random = random.Random(f"starts {scenario.seed}")
        start, self._scale = scenario.start, world.scale
        self.lap_m = world.course(scenario.route, scenario.side, scenario.seed, car=car).lap_m
        self._goal_m = scenario.km * 1000 or (math.inf if scenario.seconds else scenario.laps * self.lap_m)
        wanted_m = min(self._goal_m, (scenario.seconds or math.inf) * car.cruise_mps, MAX_ROUTE_M * world.scale)
        self.route = world.course(scenario.route, scenario.side, scenario.seed, start.station_m + wanted_m, car).route
        self._end_m = self.route.length_m - RUN_OUT_M / 2 * world.scale
        if start.station_m >= self._end_m:
            raise LanekeepError(f"the start at {start.station_m:g} m is past the route's end at {self._end_m:.0f} m")

        self.done = False
        self.scorer = Scorer(self.route, car, world)
        self.scorer.tally["run", "started"] = 1
        self.logbook, self._reason = Logbook(world.name, world.scale), Reason.NONE
        self.offset_m, self._recovery_trial = 0.0, start.off_centre
        self.covered_m = self.driven_s = self._stalled_s = 0.0
        self.progress = Progress(start.station_m, 0)
        offset_m = start.offset_m + self._across_m(start.station_m, start.place)
        self.start_pose = self._place(start.station_m, offset_m, start.heading_deg, start.speed_mps)
        self.progress = Progress(start.station_m, int(start.off_centre))
        self._restart_at_m = self._next_restart_m()

    @property
    def share_done(self) -> float:
        return min(max(self.covered_m / self._goal_m, self.driven_s / (self._scenario.seconds or math.inf)), 1)

    @property
    def road_z(self) -> float:
        return float(self.route.points["z"][self.route.index(self.progress.station_m)])

    def update(self, pose: Pose, step_s: float, reason: Reason = Reason.NONE) -> Pose | None:
        """Judge one step. Returns where the car must be put, at rest, if it must be."""
        middle = pose.moved(self._car.wheelbase_m / 2)
        station_m, offset_m = self.route.locate(middle.x_m, middle.y_m, self.progress.station_m)
        step_m = math.dist(middle[:2], self._middle[:2])
        gained_m = max(station_m - self._furthest_m, 0.0)
        turn_rad = wrap_rad(middle.yaw_rad - self._middle.yaw_rad)
        self._middle, self._furthest_m, self.offset_m = middle, self._furthest_m + gained_m, offset_m
        self.progress = Progress(station_m, self.progress.teleports)
        self.covered_m += gained_m
        self.driven_s += step_s
        if reason in (Reason.EMERGENCY_STOP, Reason.DISARMED, Reason.CONTROLLER_LOST) and step_m < 1e-4:
            step_s = 0.0  # a car that its operator holds is neither slow nor stuck
        self._stalled_s = 0.0 if gained_m > 0.01 * self._car.cruise_mps * step_s else self._stalled_s + step_s

        self.scorer.tally["run", "guard_stops"] += bool(reason)
        if reason is Reason.LOST and self._reason is not reason:
            self.scorer.tally["run", "lost_stops"] += 1
            self._note("Stopped as lost")
        self._reason = reason
        self.scorer.travel(station_m, offset_m, step_m, step_s)
        self.scorer.swing(turn_rad, step_m, step_s)
        self.logbook.position(middle, offset_m, step_m, self.progress.teleports)
        if self._recovery_m > 0:
            self._recover(step_m)
        elif "departures" in self.scorer.position(pose, station_m, offset_m, step_m, step_s):
            self._note(f"Departed to the {'left' if offset_m > 0 else 'right'}")

        recovery_trial, road_offset_m = self._recovery_trial, abs(offset_m) / self._scale
        if self.share_done > 1 - 1e-9:
            self._end(GOAL)
        elif self._stalled_s > STALL_S:
            self._end(f"no progress for {STALL_S:g} s" + (f" (the guard's reason: {reason.text})" if reason else ""))
        elif recovery_trial and road_offset_m > ASTRAY_M:
            self._end(f"an offset over {ASTRAY_M * self._scale:.3g} m")
        elif station_m >= self._end_m:
            return self._place(0.0)
        elif not recovery_trial and road_offset_m > (ASTRAY_M if self._recovery_m > 0 else ROAD_DEPARTURE_M):
            return self.put_back()
        elif self.covered_m >= self._restart_at_m:
            self._restart_at_m = self._next_restart_m()
            return self._place(self._furthest_m, *off_centre(self.route, self._furthest_m, self._random))
        return None

    @property
    def departed(self) -> bool:
        """Whether the last step ended beyond the offset that counts as a departure."""
        return abs(self.offset_m) > ROAD_DEPARTURE_M * self._scale

    @property
    def recovering(self) -> bool:
        return self._recovery_m > 0

    @property
    def room_to_recover(self) -> bool:
        """Whether a recovery that began now would be over before the drive is."""
        return self._goal_m - self.covered_m > 2 * RETURN_AFTER_M * self._scale

    def pushed(self, anew: bool) -> None:
        """The steering is being disturbed. The recovery is counted from the last time that this is called."""
        self._recovery_trial = True
        self._start_recovery(anew)

    def put_back(self, further_m: float = 0.0) -> Pose:
        self.covered_m += further_m
        return self._place(min(self._furthest_m + further_m, self._end_m))

    def _start_recovery(self, anew: bool = True) -> None:
        self.scorer.tally["run", "recoveries"] += anew
        self._recovery_m, self._recovery_from_s, self._outside_s = RETURN_AFTER_M * self._scale, self.driven_s, 0.0

    def _recover(self, step_m: float) -> None:
        self._recovery_m -= step_m
        if outside := abs(self.offset_m) > RETURN_WITHIN_M * self._scale:
            self._outside_s = self.driven_s - self._recovery_from_s
        if self._recovery_m <= 0 and outside:
            self._note("Was not back in its lane")
        elif self._recovery_m <= 0:
            self.scorer.tally["run", "returns"] += 1
            self.scorer.sample("recovery", self._outside_s)

    def _note(self, what: str) -> None:
        where = self.scorer.where(self.progress.station_m)
        self.logbook.failure(self._middle, self.driven_s, f"{what} after {self.covered_m:,.0f} m, {where}")

    def _across_m(self, station_m: float, place: str) -> float:
        if place == "lane":
            return 0.0
        ahead = self.route.points[self.route.index(station_m) :]
        if not len(divided := ahead[np.isfinite(ahead["divider_m"])]):
            raise LanekeepError("this route has no oncoming lane to start from")
        divider_m, width_m = float(divided["divider_m"][0]), float(divided["width_m"][0])
        return divider_m + math.copysign(width_m / 2, divider_m) * (place == "oncoming")

    def _end(self, cause: str) -> None:
        self.done = True
        self.scorer.tally["ended_by", cause] = 1

    def _place(self, station_m: float, offset_m: float = 0.0, heading_deg: float = 0.0, speed_mps: float = 0.0) -> Pose:
        self._middle = self.route.pose(station_m).moved(0.0, offset_m, math.radians(heading_deg))
        self._furthest_m = station_m
        self._recovery_m = 0.0
        if offset_m or heading_deg:
            self._start_recovery()
        self.scorer.start(speed_mps)
        self.progress = Progress(station_m, self.progress.teleports + 1)
        return self._middle.moved(-self._car.wheelbase_m / 2)

    def _next_restart_m(self) -> float:
        return self.covered_m + (self._restart_every_m or math.inf) * self._random.uniform(0.5, 1.5)


def off_centre(route: Route, station_m: float, rng: random.Random) -> tuple[float, float]:
    """An offset and a heading in degrees, from which a camera can tell the way back."""
    return rng.uniform(*reach_m(route, station_m)), rng.triangular(-1, 1) * RESTART_HEADING_DEG


def reach_m(route: Route, station_m: float) -> tuple[float, float]:
    """The offsets between which the own lane is the one to go to.

    From inside another lane of the same direction, "go back" would be a label that no camera could justify.
    """
    point = route.points[route.index(station_m)]
    width_m, divider_m = float(point["width_m"]), float(point["divider_m"])

    def lanes(sign: int, beside: float) -> float:
        if beside or point["junction"]:
            return 0.42
        return 1.25 if 0 < sign * divider_m < 0.6 * width_m else 0.75

    return -lanes(-1, point["lane_right"]) * width_m, lanes(1, point["lane_left"]) * width_m
