"""A run in CARLA: one trial after another, on a car that takes a moment to be teleported."""

import math
import random
from collections import Counter
from typing import Any

from lanekeep.carla.weather import RANDOM, weather_names, weather_values
from lanekeep.driving.geometry import Car, Pose, wrap_rad
from lanekeep.driving.records import Progress, Reason
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.logbook import Logbook
from lanekeep.evaluation.metrics import Tally, summarise
from lanekeep.evaluation.scenario import Scenario
from lanekeep.evaluation.trial import Trial
from lanekeep.sim.opendrive import parse_opendrive
from lanekeep.sim.world import RoadWorld

DROP_M = 0.3  # a car that is put at the road's own height sticks in it
SETTLE_S = 0.6
RETRY_S, MAX_TRIES = 1.0, 5
PAST_OBSTACLE_M = 6.0


def _with_events(tally: Tally) -> dict[str, Any]:
    return summarise(tally) | {event: tally["run", event] for event in ("collisions", "lane_invasions")}


class Session:
    """`teleport` and `weather` are requests: the adapter takes them, and sets them to None."""

    def __init__(
        self, opendrive: str, town: str, scenario: Scenario, car: Car, starts: int, weather: str, restart_every_m: float
    ) -> None:
        self._world = RoadWorld(parse_opendrive(opendrive, town))
        self._scenario, self._car, self._starts, self._restart_every_m = scenario, car, starts, restart_every_m
        self._weathers, self._random = weather_names(weather), random.Random(scenario.seed)
        self._ended: list[tuple[str, Tally]] = []
        self.logbooks: list[Logbook] = []
        self._teleports = 0
        self.teleport: tuple[Pose, float] | None = None  # with its height
        self.weather: dict[str, float] | None = None
        self.done = False
        self._begin(scenario)

    @property
    def settling(self) -> bool:
        return self._target is not None

    @property
    def progress(self) -> Progress:
        return Progress(self.trial.progress.station_m, self._teleports, len(self._ended))

    def update(self, pose: Pose, step_s: float, reason: Reason) -> None:
        if self._target is not None:
            self._settle(self._target, pose, step_s)
        elif target := self.trial.update(pose, step_s, reason):
            self._move(target)
            if self._restart_every_m and self._weather_name == RANDOM:
                self.weather = weather_values(RANDOM, self._random)
        elif self.trial.done and len(self._ended) + 1 < self._starts:
            self._ended.append((self._weather_name, self.trial.scorer.tally))
            self._begin(self._scenario.start_number(len(self._ended), self._starts, self.trial.lap_m))
        else:
            self.done = self.trial.done

    def count(self, event: str) -> None:
        self.trial.scorer.tally["run", event] += not self.settling

    def crash(self) -> None:
        """The sensor reports every tick of a contact. They count once, since the car is then moved on."""
        if not self.settling:
            self.count("collisions")
            self._move(self.trial.put_back(PAST_OBSTACLE_M))

    def score(self) -> dict[str, Any]:
        trials = [*self._ended, (self._weather_name, self.trial.scorer.tally)]
        total: Tally = Counter({("run", "started"): self._starts - len(trials)})
        for _, tally in trials:
            total.update(tally)
        return _with_events(total) | {"starts": [{"weather": name, **_with_events(tally)} for name, tally in trials]}

    def _begin(self, scenario: Scenario) -> None:
        self.trial = Trial(self._world, scenario, self._car, self._restart_every_m)
        self.logbooks.append(self.trial.logbook)
        self._weather_name = self._weathers[len(self._ended) % len(self._weathers)]
        self.weather = weather_values(self._weather_name, self._random)
        self._move(self.trial.start_pose)

    def _move(self, target: Pose) -> None:
        self._target: Pose | None = target
        self._teleports += 1
        self._tries, self._settled_s, self._waited_s = 0, 0.0, RETRY_S

    def _settle(self, target: Pose, pose: Pose, step_s: float) -> None:
        """The bridge does not answer a teleport, so the pose has to show that it happened."""
        there = math.dist(pose[:2], target[:2]) < 0.5 and abs(wrap_rad(pose.yaw_rad - target.yaw_rad)) < 0.1
        self._waited_s += step_s
        if self._tries and (there or self._settled_s):
            self._settled_s += step_s + 1e-9
            if self._settled_s >= SETTLE_S:
                self._target = None
        elif self._waited_s >= RETRY_S:
            if self._tries == MAX_TRIES:
                raise LanekeepError("the car does not follow a teleport; does it have an actor.pseudo.control?")
            self.teleport = target, self.trial.road_z + DROP_M
            self._tries, self._waited_s = self._tries + 1, 0.0
