"""DAgger in the built-in simulator: rounds of collect, train and evaluate, all in one process."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import Any

from pydantic import Field

from lanekeep.data.dataset import Dataset, write_dataset
from lanekeep.data.labelling import cut_cause, labels_of
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.profile import Profile
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.closed_loop import Advance, Drive, evaluate
from lanekeep.evaluation.scenario import Scenario
from lanekeep.files import staged, write_json
from lanekeep.parallel import in_parallel
from lanekeep.settings import Settings
from lanekeep.sim.maps import world_source
from lanekeep.sim.names import is_tape
from lanekeep.sim.world import World
from lanekeep.training.recipe import Recipe
from lanekeep.training.trainer import train

EPISODE_S = 60.0  # short, so that the data has many worlds
# Consecutive frames are too alike to be worth their training time. Turns are short and hard, so more stay.
KEEP_EVERY, KEEP_EVERY_IN_TURNS = 8, 3
PARTS = 4  # datasets a round, which are collected side by side
# Scoring keeps the seeds below this, and collecting those above, so no world is used for both.
FIRST_COLLECTING_SEED = 10**9


class DaggerPlan(Settings):
    maps: tuple[str, ...] = Field(("country", "town", "country", "town", "highway"), min_length=1)
    scenario: Scenario = Scenario()
    rounds: int = Field(3, ge=1, le=100)
    frames: int = Field(12_000, ge=100, le=10**6, description="Samples that each round adds")
    epochs: int = Field(6, ge=1, description="Passes over all the data so far, each round")
    km: float = Field(1.0, gt=0, description="Distance that each round is scored over on each map; a tenth on tape")


Stage = Callable[[str], Advance]  # announces a stage, and gives the function that reports its progress


def run_dagger(
    folder: Path,
    plan: DaggerPlan,
    profile: Profile,
    recipe: Recipe,
    stage: Stage = lambda _name: lambda _share: None,
    on_round: Callable[[dict[str, Any]], None] = lambda _: None,
) -> Path:
    """The first round's driver is the disturbed expert; each later one's is the model before it."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LanekeepError(f"{folder} exists already and is never overwritten; choose another name")
    if len(set(map(is_tape, plan.maps))) > 1:
        raise LanekeepError("tape tracks and roads need different cars, so one run cannot have both")
    sources = {name: world_source(name) for name in plan.maps}
    profile = profile.changed(camera=profile.rig(None).camera.changed(sensor=recipe.preprocessing.sensor))
    km = plan.km * (0.1 if is_tape(plan.maps[0]) else 1)
    datasets: list[Dataset] = []
    rounds: list[dict[str, Any]] = []
    pilot = None
    for number in range(1, plan.rounds + 1):
        here, maps = folder / f"round-{number}", [sources[name] for name in plan.maps]
        datasets += _collect(here, number, plan, maps, profile, pilot, stage(f"round {number}: collect"))
        train(
            datasets,
            here / "model.onnx",
            recipe.changed(epochs=plan.epochs),
            plan.scenario.seed + number,
            pilot.name if pilot else None,
            stage(f"round {number}: train"),
        )
        pilot = Pilot.load(here / "model.onnx", profile.car)
        scores = {
            name: evaluate(pilot, plan.scenario.changed(map=name, km=km), profile, stage(f"round {number}: score"))
            for name in sources
        }
        rounds.append({"round": number, "frames": sum(map(len, datasets)), "scores": scores})
        with staged(folder / "model.onnx") as scratch:
            shutil.copyfile(here / "model.onnx", scratch)
        write_json(folder / "rounds.json", rounds)
        on_round(rounds[-1])
    return folder / "model.onnx"


def _collect(
    folder: Path,
    number: int,
    plan: DaggerPlan,
    maps: Sequence[Callable[[int], World]],
    profile: Profile,
    pilot: Pilot | None,
    advance: Advance,
) -> list[Dataset]:
    def collect_part(part: int, cancelled: Event) -> Dataset:
        path, wanted = folder / f"data-{part + 1}", (plan.frames + part) // PARTS
        seed = FIRST_COLLECTING_SEED * (1 + plan.scenario.seed % 10**6) + (number * PARTS + part) * 10**6 + part
        with write_dataset(path) as writer:
            while wanted:
                seed, before = seed + 1, wanted
                world = maps[seed % len(maps)](seed)
                scenario = plan.scenario.changed(seed=seed, seconds=EPISODE_S)
                drive = Drive(world, scenario, profile, pilot, "dagger")
                writer.use_rig(drive.rig, world.name)
                for step, (moment, frame) in enumerate(drive):
                    if cancelled.is_set():
                        raise LanekeepError("interrupted")
                    slowed = moment.expert and moment.expert.speed_mps < 0.8 * profile.car.cruise_mps
                    if step % (KEEP_EVERY_IN_TURNS if abs(moment.guidance.turn) > 0 or slowed else KEEP_EVERY):
                        continue
                    if cause := cut_cause(moment, profile.car):
                        writer.cut[cause] += 1
                    else:
                        writer.add(frame(), **labels_of(moment))
                        advance(1 / plan.frames)
                        if not (wanted := wanted - 1):
                            break
                if wanted == before:
                    raise LanekeepError(f"a drive on {world.name} gave no sample: {dict(writer.cut)} were cut")
                writer.end_source(f"{world.name} with seed {seed}")
        return Dataset.open(path)

    return in_parallel(collect_part, range(PARTS))
