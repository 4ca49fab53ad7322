"""The whole graph in one process, with no ROS: the same objects in the same order, only faster."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from threading import Event
from typing import Any

from lanekeep.driving.arbiter import Arbiter
from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.geometry import Car, Pixels
from lanekeep.driving.guard import Guard
from lanekeep.driving.policy import Policy, is_shareable, steering_by
from lanekeep.driving.profile import Profile
from lanekeep.driving.records import Mode, Moment
from lanekeep.evaluation.conditions import USUAL, Condition
from lanekeep.evaluation.episode import Episode
from lanekeep.evaluation.logbook import Result
from lanekeep.evaluation.metrics import NO_INTERVALS, Tally, summarise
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
        pilot: Policy | None,
        mode: Mode,
        condition: Condition = USUAL,
    ) -> None:
        self.rig = profile.rig(None if pilot is None else pilot.camera)
        self.episode = Episode(
            world, scenario, profile, self.rig.camera, profile.arbiter.restart_every_m * (mode == "dagger"), condition
        )
        self.arbiter = Arbiter(profile.arbiter, profile.car, mode, scenario.seed)
        self._profile, self._steer = profile, None if pilot is None else steering_by(pilot, self.rig)

    def __iter__(self) -> Iterator[tuple[Moment, Callable[[], Pixels]]]:
        episode, steer, car = self.episode, self._steer, self._profile.car
        expert, guard = RouteExpert(episode.trial.route, car), Guard(self._profile.guard, car, lockstep=True)
        guard.arm()
        while not episode.trial.done:
            stamp_ns, pose, frame = episode.stamp_ns, episode.car.pose, cache(episode.render)
            label, guidance = expert.step(pose, episode.trial.progress)
            policy = steer(frame(), guidance, stamp_ns / 1e9) if steer else None
            decision = self.arbiter.step(stamp_ns / 1e9, policy, label, guidance)
            guard.command(stamp_ns, decision.command, stamp_ns, 0.0)
            yield Moment(stamp_ns, policy, label, guidance, decision, guard.last, pose, episode.car.speed_mps), frame
            episode.advance(guard.last)


def _legs(scenario: Scenario, world: World, car: Car, starts: int) -> list[Scenario]:
    """A long drive is split into legs, each with its own seed."""
    if starts > 1:
        lap_m = world.course(scenario.route, scenario.side, scenario.seed, car=car).lap_m
        return [scenario.start_number(number, starts, lap_m) for number in range(starts)]
    if not scenario.km:
        return [scenario.changed(seed=leg_seed(scenario.seed, lap), laps=1) for lap in range(scenario.laps)]
    leg_km = LEG_KM * world.scale**2
    if scenario.route != "random":  # whole laps, so that every part of the circuit counts alike
        leg_km = world.course(scenario.route, scenario.side, scenario.seed, car=car).lap_m / 1000
    count = math.ceil(scenario.km / leg_km - 1e-9)
    return [
        scenario.changed(seed=leg_seed(scenario.seed, leg), km=min(leg_km, scenario.km - leg * leg_km))
        for leg in range(count)
    ]


def examine(
    pilot: Policy | None,
    scenario: Scenario,
    profile: Profile,
    advance: Advance = lambda _: None,
    starts: int = 1,
    conditions: Sequence[Condition] = (USUAL,),
    watch: Callable[[Drive, Moment, Pixels], None] | None = None,
) -> Result:
    """Scores a policy, or without one the expert, on the same legs in each condition. `watch` sees the first leg."""
    worlds = lru_cache(2 * THREADS)(world_source(scenario.map))
    legs = _legs(scenario, worlds(scenario.seed), profile.car, starts)
    jobs = [(number, *each.applied_to(leg, profile)) for leg in legs for number, each in enumerate(conditions)]

    def score(job: tuple[int, Scenario, Profile], cancelled: Event) -> tuple[Tally, dict[str, Any], float]:
        number, leg, own = job
        drive = Drive(worlds(leg.seed), leg, own, pilot, "expert" if pilot is None else "autopilot", conditions[number])
        trial, told, top_mps = drive.episode.trial, 0.0, 0.0
        for step, (moment, frame) in enumerate(drive):
            if cancelled.is_set():
                break
            if watch and job is jobs[0]:
                watch(drive, moment, frame())
            if step % 100 == 0:
                advance((trial.share_done - told) / len(jobs))
                told = trial.share_done
            if moment.applied:  # braking from a fast start is not driving at that speed
                top_mps = max(top_mps, min(moment.speed_mps, moment.applied.speed_mps))
        entry = trial.logbook.entry()
        for departure in entry["departures"]:
            named = f"; {conditions[number].words(top_mps)}" * (len(conditions) > 1)
            departure["words"] += f" (seed {leg.seed}{named})"
        return Counter(trial.scorer.tally), entry, top_mps

    total: Tally = Counter()
    tallies: list[Tally] = [Counter() for _ in conditions]
    tops_mps = [0.0] * len(conditions)
    done = in_parallel(score, jobs) if pilot is None or is_shareable(pilot) else [score(job, Event()) for job in jobs]
    for (number, *_), (tally, _, top_mps) in zip(jobs, done, strict=True):
        total.update(tally)
        tallies[number].update(tally)
        tops_mps[number] = max(tops_mps[number], top_mps)
    whole = summarise(total) | {"speed_top_mps": max(tops_mps), "notes": _speed_notes(conditions, tops_mps)}
    if len(conditions) > 1:
        whole |= NO_INTERVALS  # the conditions share their roads, so their stretches are no independent samples
        whole["conditions"] = [
            {"condition": one.words(top_mps), **summarise(tally), "speed_top_mps": top_mps}
            for one, tally, top_mps in zip(conditions, tallies, tops_mps, strict=True)
        ]
    return Result(whole, [entry for _, entry, _ in done])


def _speed_notes(conditions: Sequence[Condition], tops_mps: Sequence[float]) -> list[str]:
    short = [top_mps for one, top_mps in zip(conditions, tops_mps, strict=True) if one.fell_short(top_mps)]
    if not short:
        return []
    return [
        f"The car reached only {3.6 * max(short):.3g} km/h where more was asked for. "
        "The road's speed limit, its bends, the driver and the length of the drive can each hold it back."
    ]
