"""DAgger: rounds of collect, train and evaluate. Each step leaves a file, and a step that has one is not redone."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from pydantic import Field

from lanekeep.data.dataset import Dataset
from lanekeep.driving.pilot import Pilot, find_model
from lanekeep.driving.profile import Method, Profile
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.closed_loop import Advance
from lanekeep.evaluation.scenario import Scenario
from lanekeep.evaluation.seeds import learning_seed
from lanekeep.experiments.ground import NO_LANE, Ground, Order
from lanekeep.experiments.run_folder import claimed, read_record
from lanekeep.files import staged, write_json
from lanekeep.reports.drive import Driven
from lanekeep.reports.learning import write_dagger
from lanekeep.settings import Settings
from lanekeep.sim.names import is_tape
from lanekeep.training.recipe import Recipe

REPORT, SCORES, MODEL = "report.html", "rounds.json", "model.onnx"
COLLECTED, CURVE = "datasets.json", "epochs.json"  # in a round's folder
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
) -> Iterator[tuple[Pilot, int]]:
    """Each round's model, and the frames that it had. `datasets` are there from the start."""
    if len(set(map(is_tape, plan.maps))) > 1:
        raise LanekeepError("tape tracks and roads need different cars, so one run cannot have both")
    pilot = Pilot.load(plan.start_from, profile.car) if plan.start_from else None
    camera = profile.rig(pilot.camera if pilot else None).camera.changed(sensor=recipe.preprocessing.sensor)
    profile, every = method.applied_to(profile).changed(camera=camera), plan.every
    collected: dict[Path, int] = {}  # frames of each dataset, which is opened only if a round still has to train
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
        collected |= _collect(here, order, ground, stage, f"round {number}: collect") if plan.frames else {}
        if not (datasets or collected):
            raise LanekeepError(f"round {number} has no frames to train on")
        if not (here / MODEL).exists():
            seed = learning_seed(plan.scenario.seed, "training", number) % 2**32  # as `train --seed` takes it
            so_far, start_from = (
                [*datasets, *map(Dataset.open, collected)],
                pilot.name if pilot and not plan.anew else None,
            )
            _train(here, so_far, recipe, seed, start_from, stage(f"round {number}: train"))
        pilot, sizes = Pilot.load(here / MODEL, profile.car), [(data.path, len(data)) for data in datasets]
        yield pilot, sum(frames for path, frames in [*sizes, *collected.items()] if path.name != NO_LANE)


def _collect(here: Path, order: Order, ground: Ground, stage: Stage, title: str) -> dict[Path, int]:
    if not (here / COLLECTED).exists():
        if here.exists():  # a killed run's part of it
            shutil.rmtree(here)
        write_json(here / COLLECTED, {data.path.name: len(data) for data in ground.collect(here, order, stage(title))})
    return {here / name: frames for name, frames in read_record(here / COLLECTED).items()}


def _train(
    here: Path, datasets: Sequence[Dataset], recipe: Recipe, seed: int, start_from: str | None, advance: Advance
) -> None:
    from lanekeep.training.fit import Epoch
    from lanekeep.training.trainer import train

    curve: list[dict[str, Any]] = []

    def note(epoch: Epoch) -> None:
        curve.append({"loss": epoch.loss, "validation": epoch.validation})
        write_json(here / CURVE, curve)

    train(datasets, here / MODEL, recipe, seed, start_from, advance, note)


def _settings(plan: Rounds, **parts: Settings) -> dict[str, Any]:
    """All that decides what a round gives. Their number does not, and a file counts by its content."""

    def content(path: Path) -> str | None:
        return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.is_file() else None

    return (
        plan.model_dump(mode="json", exclude={"rounds", "start_from"})
        | {"from": content(find_model(plan.start_from)), "map_files": {name: content(Path(name)) for name in plan.maps}}
        | {name: part.model_dump(mode="json") for name, part in parts.items()}
    )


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
    """Each round's scores. FOLDER/model.onnx is the newest round's model."""
    settings = _settings(plan, method=method, vehicle=profile, recipe=recipe) | {"km": km, "ground": ground.name}
    with claimed(folder, settings):
        if (folder / f"round-{plan.rounds + 1}" / MODEL).exists():
            wanted = folder / f"round-{plan.rounds}" / MODEL
            raise LanekeepError(f"{folder} has more rounds than {plan.rounds}; that round's model is {wanted}")
        rounds: list[dict[str, Any]] = read_record(folder / SCORES) if (folder / SCORES).exists() else []
        epochs: list[Any] = []
        for number, (pilot, frames) in enumerate(learn(folder, plan, method, profile, recipe, ground, stage), 1):
            epochs += [SimpleNamespace(**epoch) for epoch in read_record(folder / f"round-{number}" / CURVE)]
            if number > len(rounds) or (number == len(rounds) and not (folder / MODEL).exists()):
                with staged(folder / MODEL) as scratch:
                    shutil.copyfile(pilot.name, scratch)
            if number > len(rounds):
                title, scenario = f"round {number}: score", plan.scenario.changed(km=km)
                results = {
                    name: ground.score(pilot, scenario.changed(map=name), profile, stage(title))
                    for name in dict.fromkeys(plan.maps)
                }
                scores = {name: result.score for name, result in results.items()}
                rounds.append({"round": number, "frames": frames, "scored_in": ground.name, "scores": scores})
                last = [Driven(Path(name).name, *result) for name, result in results.items()]
                write_dagger(folder / REPORT, folder.resolve().name, rounds, last, epochs)
                write_json(folder / SCORES, rounds)  # last, since it marks the round as finished
            yield rounds[number - 1]
