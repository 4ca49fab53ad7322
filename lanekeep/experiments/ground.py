"""Where models collect and are scored. This one is the built-in simulator."""

import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event
from typing import NamedTuple, Protocol

from lanekeep.data.dataset import Dataset, write_dataset
from lanekeep.data.labelling import cut_cause, labels_of
from lanekeep.driving.geometry import Camera, Pixels
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.profile import Method, Profile
from lanekeep.driving.records import Phase
from lanekeep.errors import LanekeepError, NoFrameError
from lanekeep.evaluation.closed_loop import Advance, Drive, examine
from lanekeep.evaluation.logbook import Result
from lanekeep.evaluation.scenario import Scenario
from lanekeep.evaluation.seeds import learning_seed
from lanekeep.experiments.posing import Sample, posed, without_lane
from lanekeep.parallel import in_parallel
from lanekeep.sim.maps import world_source
from lanekeep.sim.world import World

EPISODE_S = 60.0  # short, so that the data has many worlds
TURNS_KEEP = 3 / 8  # of the usual gap between frames: turns are short and hard
PARTS = 4  # datasets a round, which are collected side by side
NO_LANE = "no-lane"
NO_LANE_SHARE = 0.08  # frames that teach a model when it is lost, on top of the others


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
    ) -> Result: ...


class Simulator:
    name = "the built-in simulator"

    def score(self, pilot: Pilot, scenario: Scenario, profile: Profile, advance: Advance, starts: int = 1) -> Result:
        return examine(pilot, scenario, profile, advance, starts)

    def collect(self, folder: Path, order: Order, advance: Advance) -> list[Dataset]:
        maps = [*map({name: world_source(name) for name in order.maps}.get, order.maps)]
        rig, posed_share = order.profile.rig(order.pilot.camera if order.pilot else None), order.method.posed_share
        jobs: list[tuple[str, int, Sampler]] = []
        for part in range(PARTS):
            frames = (order.frames + part) // PARTS
            drawn = round(frames * posed_share)
            jobs.append((f"data-{part + 1}", frames - drawn, _driven))
            jobs.append((f"posed-{part + 1}", drawn, _drawing(posed, rig.camera, 200)))
        if rig.camera.sensor == "rgb" and posed_share:
            jobs.append((NO_LANE, round(order.frames * NO_LANE_SHARE), _drawing(without_lane, rig.camera, 25)))
        total = sum(frames for _, frames, _ in jobs)

        def collect_part(number: int, cancelled: Event) -> Dataset | None:
            name, wanted, samples = jobs[number]
            turns = itertools.count(number // 2)  # a part may need only one world, so each starts on another map
            try:
                with write_dataset(folder / name) as writer:
                    while wanted:
                        turn, before = next(turns), wanted
                        seed = learning_seed(order.scenario.seed, name, turn)
                        world = maps[turn % len(maps)](seed)  # type: ignore[misc]
                        writer.use_rig(rig, world.name)
                        for labels, frame, cause in samples(world, order.scenario.changed(seed=seed), order, wanted):
                            if cancelled.is_set():
                                raise LanekeepError("interrupted")
                            if cause:
                                writer.cut[cause] += 1
                            else:
                                writer.add(frame(), **labels)
                            # A method that keeps little drives no further for it.
                            if cause in (None, _NO_TAKEOVER):
                                advance(1 / total)
                                if not (wanted := wanted - 1):
                                    break
                        if wanted == before and len(writer.sources) > 3 and not writer.labels:
                            raise LanekeepError(f"drives on {world.name} give no sample: {dict(writer.cut)} were cut")
                        writer.end_source(f"{world.name} with seed {seed}")
            except NoFrameError:
                return None
            return Dataset.open(folder / name)

        return [data for data in in_parallel(collect_part, range(len(jobs))) if data]


_NO_TAKEOVER = "outside a takeover"
Candidates = Iterator[tuple[dict[str, float], Callable[[], Pixels], str | None]]  # with the cause of a cut
Sampler = Callable[[World, Scenario, Order, int], Candidates]
Drawer = Callable[[World, Scenario, Profile, Camera, int], Iterator[Sample]]


def _drawing(draw: Drawer, camera: Camera, a_world: int) -> Sampler:
    def samples(world: World, scenario: Scenario, order: Order, wanted: int) -> Candidates:
        for labels, frame in draw(world, scenario, order.profile, camera, min(a_world, wanted)):
            yield labels, frame.view, None

    return samples


def _driven(world: World, scenario: Scenario, order: Order, _wanted: int) -> Candidates:
    car, only_takeovers = order.profile.car, order.method.keep == "takeovers" and order.pilot
    drive = Drive(world, scenario.changed(seconds=EPISODE_S), order.profile, order.pilot, "dagger")
    for step, (moment, frame) in enumerate(drive):
        slowed = moment.expert and moment.expert.speed_mps < 0.8 * car.cruise_mps
        if step % (math.ceil(order.every * TURNS_KEEP) if abs(moment.guidance.turn) > 0 or slowed else order.every):
            continue
        unwanted = only_takeovers and moment.decision and moment.decision.phase is not Phase.TAKEOVER
        yield labels_of(moment), frame, _NO_TAKEOVER if unwanted else cut_cause(moment, car)
