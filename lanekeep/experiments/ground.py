"""Where models collect and are scored. This one is the built-in simulator."""

import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple, Protocol

from lanekeep.data.dataset import Dataset, write_dataset
from lanekeep.data.labelling import MANOEUVRES, cut_cause, labels_of
from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.geometry import Pixels
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.profile import Method, Profile
from lanekeep.driving.records import Moment, Phase
from lanekeep.errors import LanekeepError, NoFrameError
from lanekeep.evaluation.closed_loop import Advance, Drive, evaluate
from lanekeep.evaluation.scenario import Scenario
from lanekeep.evaluation.trial import off_centre
from lanekeep.parallel import in_parallel
from lanekeep.sim.maps import world_source

EPISODE_S = 60.0  # short, so that the data has many worlds
TURNS_KEEP = 3 / 8  # of the usual gap between frames: turns are short and hard
PARTS = 4  # datasets a round, which are collected side by side


class Order(NamedTuple):
    """What one round collects."""

    maps: tuple[str, ...]
    scenario: Scenario  # its seed is this round's own
    frames: int
    every: int  # consecutive frames are too alike to be worth their training time
    method: Method
    profile: Profile
    pilot: Pilot | None


class Ground(Protocol):
    name: str

    def collect(self, folder: Path, order: Order, advance: Advance) -> list[Dataset]: ...

    def score(
        self, pilot: Pilot, scenario: Scenario, profile: Profile, advance: Advance, starts: int = 1
    ) -> dict[str, Any]: ...


class Simulator:
    name = "the built-in simulator"

    def score(
        self, pilot: Pilot, scenario: Scenario, profile: Profile, advance: Advance, starts: int = 1
    ) -> dict[str, Any]:
        return evaluate(pilot, scenario, profile, advance, starts)

    def collect(self, folder: Path, order: Order, advance: Advance) -> list[Dataset]:
        maps = [*map({name: world_source(name) for name in order.maps}.get, order.maps)]

        def collect_part(part: int, cancelled: Event) -> Dataset | None:
            path, wanted = folder / f"data-{part + 1}", (order.frames + part) // PARTS
            seed = order.scenario.seed + part * 10**6 + part
            try:
                with write_dataset(path) as writer:
                    while wanted:
                        seed, before = seed + 1, wanted
                        world = maps[seed % len(maps)](seed)  # type: ignore[misc]
                        scenario = order.scenario.changed(seed=seed, seconds=EPISODE_S)
                        drive = Drive(world, scenario, order.profile, order.pilot, "dagger")
                        writer.use_rig(drive.rig, world.name)
                        for labels, frame, cause in _samples(drive, order, random.Random(seed)):
                            if cancelled.is_set():
                                raise LanekeepError("interrupted")
                            if cause:
                                writer.cut[cause] += 1
                            else:
                                writer.add(frame(), **labels)
                            # A method that keeps little drives no further for it.
                            if cause in (None, _NO_TAKEOVER):
                                advance(1 / order.frames)
                                if not (wanted := wanted - 1):
                                    break
                        if wanted == before and len(writer.sources) > 3 and not writer.labels:
                            raise LanekeepError(f"drives on {world.name} give no sample: {dict(writer.cut)} were cut")
                        writer.end_source(f"{world.name} with seed {seed}")
            except NoFrameError:
                return None
            return Dataset.open(path)

        return [data for data in in_parallel(collect_part, range(PARTS)) if data]


_NO_TAKEOVER = "outside a takeover"


def _samples(
    drive: Drive, order: Order, rng: random.Random
) -> Iterator[tuple[dict[str, float], Callable[[], Pixels], str | None]]:
    car, episode = order.profile.car, drive.episode
    expert, route = RouteExpert(episode.trial.route, car), episode.trial.route
    for step, (moment, frame) in enumerate(drive):
        slowed = moment.expert and moment.expert.speed_mps < 0.8 * car.cruise_mps
        if step % (math.ceil(order.every * TURNS_KEEP) if abs(moment.guidance.turn) > 0 or slowed else order.every):
            continue
        cause = cut_cause(moment, car)
        if (
            order.method.keep == "takeovers"
            and order.pilot
            and moment.decision
            and moment.decision.phase is not Phase.TAKEOVER
        ):
            cause = _NO_TAKEOVER
        if cause or rng.random() >= order.method.posed_share:
            yield labels_of(moment), frame, cause
            continue
        # A driven car is hardly ever in the oncoming lane and pointing along it, outside the stabilization window.
        progress = episode.trial.progress
        offset_m, heading_deg = off_centre(route, progress.station_m, rng)
        pose = route.pose(progress.station_m).moved(0, offset_m, math.radians(heading_deg)).moved(-car.wheelbase_m / 2)
        label, guidance = expert.step(pose, progress)
        labels = labels_of(Moment(moment.stamp_ns, expert=label, guidance=guidance, pose=pose))
        yield labels | {"manoeuvre": MANOEUVRES.index("recovering")}, lambda pose=pose: episode.render(pose), None  # type: ignore[misc]
