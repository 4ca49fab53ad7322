"""The whole graph in one process, with no ROS: the same objects in the same order, only faster."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from threading import Event
from typing import Any

from lanekeep.driving.arbiter import Arbiter
from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.geometry import Pixels
from lanekeep.driving.guard import Guard
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.preprocess import prepare
from lanekeep.driving.profile import Profile
from lanekeep.driving.records import Mode, Moment
from lanekeep.driving.warp import Warp
from lanekeep.evaluation.episode import Episode
from lanekeep.evaluation.metrics import Tally, summarise
from lanekeep.evaluation.scenario import Scenario
from lanekeep.parallel import in_parallel
from lanekeep.sim.maps import world_source
from lanekeep.sim.world import World

LEG_KM = 2.0  # on tape it comes to about a lap

Advance = Callable[[float], None]  # told the share of the work that was just done


class Drive:
    """Iterating drives. Each step gives its moment, and a function that gives its frame."""

    def __init__(self, world: World, scenario: Scenario, profile: Profile, pilot: Pilot | None, mode: Mode) -> None:
        self.rig = profile.rig(pilot.camera if pilot else None)
        self.episode = Episode(
            world, scenario, profile, self.rig.camera, profile.arbiter.restart_every_m * (mode == "dagger")
        )
        self.arbiter = Arbiter(profile.arbiter, profile.car, mode, scenario.seed)
        self._profile, self._pilot = profile, pilot and pilot.twin()

    def __iter__(self) -> Iterator[tuple[Moment, Callable[[], Pixels]]]:
        episode, pilot, car = self.episode, self._pilot, self._profile.car
        expert, guard = RouteExpert(episode.trial.route, car), Guard(self._profile.guard, car, lockstep=True)
        guard.arm()
        warp = Warp(self.rig.camera, pilot.info) if pilot else None
        while not episode.trial.done:
            stamp_ns, pose, frame = episode.stamp_ns, episode.car.pose, cache(episode.render)
            label, guidance = expert.step(pose, episode.trial.progress)
            policy = None
            if pilot and warp:
                policy = pilot.follow(
                    prepare(warp(frame()), pilot.camera, pilot.info.preprocessing), guidance, stamp_ns / 1e9
                )
            decision = self.arbiter.step(stamp_ns / 1e9, policy, label, guidance)
            guard.command(stamp_ns, decision.command, stamp_ns, 0.0)
            yield Moment(stamp_ns, policy, label, guidance, decision, guard.last, pose, episode.car.speed_mps), frame
            episode.advance(guard.last)


def evaluate(
    pilot: Pilot | None, scenario: Scenario, profile: Profile, advance: Advance = lambda _: None, starts: int = 1
) -> dict[str, Any]:
    """Scores a model, or without one the expert. A long drive is split into legs, each with its own seed."""
    worlds = world_source(scenario.map)
    legs = [scenario.changed(seed=scenario.seed + lap, laps=1) for lap in range(scenario.laps)]
    if scenario.km:
        first = worlds(scenario.seed)
        leg_km = LEG_KM * first.scale**2
        if scenario.route != "random":  # whole laps, so that every part of the circuit counts alike
            leg_km = first.course(scenario.route, scenario.side, scenario.seed).lap_m / 1000
        count = math.ceil(scenario.km / leg_km - 1e-9)
        legs = [
            scenario.changed(seed=scenario.seed + leg, km=min(leg_km, scenario.km - leg * leg_km))
            for leg in range(count)
        ]

    if starts > 1:
        lap_m = worlds(scenario.seed).course(scenario.route, scenario.side, scenario.seed).lap_m
        legs = [scenario.start_number(number, starts, lap_m) for number in range(starts)]

    def score(leg: Scenario, cancelled: Event) -> Tally:
        drive = Drive(worlds(leg.seed), leg, profile, pilot, "autopilot" if pilot else "expert")
        trial, told = drive.episode.trial, 0.0
        for step, _ in enumerate(drive):
            if cancelled.is_set():
                break
            if step % 100 == 0:
                advance((trial.share_done - told) / len(legs))
                told = trial.share_done
        return Counter(trial.scorer.tally)

    total: Tally = Counter()
    for tally in in_parallel(score, legs):
        total.update(tally)
    return summarise(total)
