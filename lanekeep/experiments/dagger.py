"""DAgger: rounds of collect, train and evaluate."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from lanekeep.data.dataset import Dataset
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.profile import Method, Profile
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.closed_loop import Advance
from lanekeep.evaluation.scenario import Scenario
from lanekeep.evaluation.seeds import learning_seed
from lanekeep.experiments.ground import NO_LANE, Ground, Order
from lanekeep.files import staged, write_json
from lanekeep.reports.drive import Driven
from lanekeep.reports.learning import write_dagger
from lanekeep.settings import Settings
from lanekeep.sim.names import is_tape
from lanekeep.training.recipe import Recipe

REPORT = "report.html"
Stage = Callable[[str], Advance]  # announces a stage, and gives the function that reports its progress


class Rounds(Settings):
    maps: tuple[str, ...] = Field(
        ("village", "town", "country", "village", "motorway", "town", "village", "country", "highway"),
        min_length=1,
        description="To collect on, in turn",
    )
    scenario: Scenario = Scenario()
    rounds: int = Field(2, ge=1, le=100, description="The first has no model to drive, unless one is given")
    frames: int = Field(40_000, ge=0, le=10**6, description="Samples that each round adds")
    every: int = Field(8, ge=1, description="One frame in this many is a sample, and more in turns")
    anew: bool = Field(False, description="Each round trains from scratch, rather than on from the last model")
    start_from: str = Field("", description="A model that drives in the first round, and is trained on")


def silent(_name: str) -> Advance:
    return lambda _share: None


def learn(
    folder: Path,
    plan: Rounds,
    method: Method,
    profile: Profile,
    recipe: Recipe,
    ground: Ground,
    stage: Stage = silent,
    datasets: Sequence[Dataset] = (),
    on_epoch: Callable[[Any], None] = lambda _: None,
) -> Iterator[tuple[Pilot, int]]:
    """Each round's model, and the frames that it had. `datasets` are there from the start."""
    from lanekeep.training.trainer import train

    if len(set(map(is_tape, plan.maps))) > 1:
        raise LanekeepError("tape tracks and roads need different cars, so one run cannot have both")
    pilot = Pilot.load(plan.start_from, profile.car) if plan.start_from else None
    camera = profile.rig(pilot.camera if pilot else None).camera.changed(sensor=recipe.preprocessing.sensor)
    profile, datasets, every = method.applied_to(profile).changed(camera=camera), list(datasets), plan.every
    if recipe.network.history > 1:  # it needs the frames before each one
        method, every = (
            method.changed(posed_share=0),
            min(every, max(round(recipe.network.history_gap_s * profile.sim.rate_hz), 1)),
        )
    for number in range(1, plan.rounds + 1):
        here, share = (
            folder / f"round-{number}",
            profile.arbiter.expert_share * method.share_decay ** max(number - 2, 0),
        )
        seed = learning_seed(plan.scenario.seed, "round", number)
        this_round = profile.changed(arbiter=profile.arbiter.changed(expert_share=share))
        order = Order(plan.maps, plan.scenario.changed(seed=seed), plan.frames, every, method, this_round, pilot)
        datasets += ground.collect(here, order, stage(f"round {number}: collect")) if plan.frames else []
        if not datasets:
            raise LanekeepError(f"round {number} has no frames to train on")
        start_from = pilot.name if pilot and not plan.anew else None
        train(
            datasets,
            here / "model.onnx",
            recipe,
            learning_seed(plan.scenario.seed, "training", number) % 2**32,  # as `train --seed` takes it
            start_from,
            stage(f"round {number}: train"),
            on_epoch,
        )
        pilot = Pilot.load(here / "model.onnx", profile.car)
        yield pilot, sum(len(data) for data in datasets if data.path.name != NO_LANE)


def run_dagger(
    folder: Path,
    plan: Rounds,
    method: Method,
    profile: Profile,
    recipe: Recipe,
    ground: Ground,
    km: float,
    stage: Stage,
) -> Iterator[dict[str, Any]]:
    """Each round's scores, once FOLDER/model.onnx is that round's model."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LanekeepError(f"{folder} exists already and is never overwritten; choose another name")
    rounds: list[dict[str, Any]] = []
    drives: list[tuple[int, list[Driven]]] = []
    epochs: list[Any] = []
    models = learn(folder, plan, method, profile, recipe, ground, stage, on_epoch=epochs.append)
    for number, (pilot, frames) in enumerate(models, 1):
        with staged(folder / "model.onnx") as scratch:
            shutil.copyfile(pilot.name, scratch)
        results = {
            name: ground.score(pilot, plan.scenario.changed(map=name, km=km), profile, stage(f"round {number}: score"))
            for name in dict.fromkeys(plan.maps)
        }
        scores = {name: result.score for name, result in results.items()}
        drives.append((frames, [Driven(Path(name).name, *result) for name, result in results.items()]))
        write_dagger(folder / REPORT, folder.resolve().name, drives, epochs)
        rounds.append({"round": number, "frames": frames, "scored_in": ground.name, "scores": scores})
        write_json(folder / "rounds.json", rounds)
        yield rounds[-1]
