"""DAgger in the built-in simulator: rounds of collect, train and evaluate, all in one process."""

import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import Any

from pydantic import Field

from lanekeep.data.dataset import Dataset, write_dataset
from lanekeep.data.labelling import cut_cause, labels_of
from lanekeep.driving.geometry import Camera
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.profile import Profile
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.closed_loop import Advance, Drive, evaluate, in_parallel
from lanekeep.evaluation.scenario import Scenario
from lanekeep.files import staged
from lanekeep.settings import Settings
from lanekeep.sim.maps import map_source
from lanekeep.sim.roads import RoadMap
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
    km: float = Field(1.0, gt=0, description="Distance that each round is scored over, on each map")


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
    sources = {name: map_source(name) for name in plan.maps}
    profile = profile.changed(camera=(profile.camera or Camera()).changed(sensor=recipe.preprocessing.sensor))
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
            name: evaluate(pilot, plan.scenario.changed(map=name, km=plan.km), profile, stage(f"round {number}: score"))
            for name in sources
        }
        rounds.append({"round": number, "frames": sum(map(len, datasets)), "scores": scores})
        with staged(folder / "model.onnx") as scratch:
            shutil.copyfile(here / "model.onnx", scratch)
        with staged(folder / "rounds.json") as scratch:
            scratch.write_text(json.dumps(rounds, indent=2) + "\n", encoding="utf-8")
        on_round(rounds[-1])
    return folder / "model.onnx"


def _collect(
    folder: Path,
    number: int,
    plan: DaggerPlan,
    maps: Sequence[Callable[[int], RoadMap]],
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
                road_map = maps[seed % len(maps)](seed)
                scenario = plan.scenario.changed(seed=seed, seconds=EPISODE_S)
                drive = Drive(World(road_map, seed), scenario, profile, pilot, "dagger")
                writer.use_rig(drive.rig, road_map.name)
                for step, (moment, frame) in enumerate(drive):
                    if cancelled.is_set():
                        raise LanekeepError("interrupted")
                    slowed = moment.expert and moment.expert.speed_mps < 0.8 * profile.car.cruise_mps
                    if step % (KEEP_EVERY_IN_TURNS if moment.guidance.turn or slowed else KEEP_EVERY):
                        continue
                    if cause := cut_cause(moment, profile.car):
                        writer.cut[cause] += 1
                    else:
                        writer.add(frame(), **labels_of(moment))
                        advance(1 / plan.frames)
                        if not (wanted := wanted - 1):
                            break
                if wanted == before:
                    raise LanekeepError(f"a drive on {road_map.name} gave no sample: {dict(writer.cut)} were cut")
                writer.end_source(f"{road_map.name} with seed {seed}")
        return Dataset.open(path)

    return in_parallel(collect_part, range(PARTS))
