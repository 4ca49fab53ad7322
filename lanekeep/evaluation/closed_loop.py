"""The whole graph in one process, with no ROS: the same objects in the same order, only faster."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from threading import Event
from typing import Any

from lanekeep.driving.arbiter import Arbiter
from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.geometry import Pixels
from lanekeep.driving.guard import Guard
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.profile import Profile
from lanekeep.driving.records import Mode, Moment
from lanekeep.driving.warp import Warp
from lanekeep.evaluation.conditions import USUAL, Condition
from lanekeep.evaluation.episode import Episode
from lanekeep.evaluation.logbook import Result
from lanekeep.evaluation.metrics import Tally, summarise
from lanekeep.evaluation.scenario import Scenario
from lanekeep.evaluation.seeds import leg_seed
from lanekeep.parallel import THREADS, in_parallel
from lanekeep.sim.maps import world_source
from lanekeep.sim.world import World

LEG_KM = 2.0  # on tape it comes to about a lap

Advance = Callable[[float], None]  # told the share of the work that was just done


class Drive:
    """Iterating drives. Each step gives its moment, and a function that gives its frame."""

    def __init__(
        self,
        world: World,
        scenario: Scenario,
        profile: Profile,
        pilot: Pilot | None,
        mode: Mode,
        condition: Condition = USUAL,
    ) -> None:
        self.rig = profile.rig(pilot.camera if pilot else None)
        self.episode = Episode(
            world, scenario, profile, self.rig.camera, profile.arbiter.restart_every_m * (mode == "dagger"), condition
        )
        self.arbiter = Arbiter(profile.arbiter, profile.car, mode, scenario.seed)
        self._profile, self._pilot = profile, pilot and pilot.twin(profile.car)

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
                policy = pilot.follow(warp.prepared(frame()), guidance, stamp_ns / 1e9)
            decision = self.arbiter.step(stamp_ns / 1e9, policy, label, guidance)
            guard.command(stamp_ns, decision.command, stamp_ns, 0.0)
            yield Moment(stamp_ns, policy, label, guidance, decision, guard.last, pose, episode.car.speed_mps), frame
            episode.advance(guard.last)


def _legs(scenario: Scenario, world: World, starts: int) -> list[Scenario]:
    """A long drive is split into legs, each with its own seed."""
    if starts > 1:
        lap_m = world.course(scenario.route, scenario.side, scenario.seed).lap_m
        return [scenario.start_number(number, starts, lap_m) for number in range(starts)]
    if not scenario.km:
        return [scenario.changed(seed=leg_seed(scenario.seed, lap), laps=1) for lap in range(scenario.laps)]
    leg_km = LEG_KM * world.scale**2
    if scenario.route != "random":  # whole laps, so that every part of the circuit counts alike
        leg_km = world.course(scenario.route, scenario.side, scenario.seed).lap_m / 1000
    count = math.ceil(scenario.km / leg_km - 1e-9)
    return [
        scenario.changed(seed=leg_seed(scenario.seed, leg), km=min(leg_km, scenario.km - leg * leg_km))
        for leg in range(count)
    ]


def examine(
    pilot: Pilot | None,
    scenario: Scenario,
    profile: Profile,
    advance: Advance = lambda _: None,
    starts: int = 1,
    conditions: Sequence[Condition] = (USUAL,),
    watch: Callable[[Drive, Moment, Pixels], None] | None = None,
) -> Result:
    """Scores a model, or without one the expert, on the same legs in each condition. `watch` sees the first leg."""
    worlds = lru_cache(2 * THREADS)(world_source(scenario.map))
    legs = _legs(scenario, worlds(scenario.seed), starts)
    jobs = [(number, *each.applied_to(leg, profile)) for leg in legs for number, each in enumerate(conditions)]

    def score(job: tuple[int, Scenario, Profile], cancelled: Event) -> tuple[Tally, dict[str, Any]]:
        number, leg, own = job
        drive = Drive(worlds(leg.seed), leg, own, pilot, "autopilot" if pilot else "expert", conditions[number])
        trial, told = drive.episode.trial, 0.0
        for step, (moment, frame) in enumerate(drive):
            if cancelled.is_set():
                break
            if watch and job is jobs[0]:
                watch(drive, moment, frame())
            if step % 100 == 0:
                advance((trial.share_done - told) / len(jobs))
                told = trial.share_done
        entry = trial.logbook.entry()
        for departure in entry["departures"]:
            departure["words"] += f" (seed {leg.seed}{f'; {conditions[number].words}' * (len(conditions) > 1)})"
        return Counter(trial.scorer.tally), entry

    total: Tally = Counter()
    tallies: list[Tally] = [Counter() for _ in conditions]
    done = in_parallel(score, jobs)
    for (number, *_), (tally, _) in zip(jobs, done, strict=True):
        total.update(tally)
        tallies[number].update(tally)
    each = [{"condition": one.words, **summarise(tally)} for one, tally in zip(conditions, tallies, strict=True)]
    return Result(summarise(total) | ({"conditions": each} if len(each) > 1 else {}), [entry for _, entry in done])
