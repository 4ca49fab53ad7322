"""An experiment file, and the jobs that it comes to: one for each variant and seed."""

import hashlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from lanekeep.data.dataset import Dataset
from lanekeep.driving.arbiter import ArbiterSettings
from lanekeep.driving.pilot import Pilot, find_model
from lanekeep.driving.profile import Method, Profile, load_profile
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.scenario import Scenario, Start
from lanekeep.evaluation.seeds import scoring_seed
from lanekeep.evaluation.trial import RETURN_AFTER_M
from lanekeep.experiments.dagger import Rounds, learn, silent
from lanekeep.experiments.ground import Ground
from lanekeep.experiments.held_out import other_maps, shared_maps
from lanekeep.experiments.provenance import check_running, running_code
from lanekeep.files import scratch_folder
from lanekeep.settings import Settings
from lanekeep.sim.maps import world_source
from lanekeep.sim.names import is_tape, profile_for
from lanekeep.training.recipe import Recipe, choose_recipe

Place = Literal["sim", "carla"]
MAX_JOBS = 10_000
RETURN_MPS = 5.0  # at the start of a return


class Variant(Rounds):
    collect_in: Place = Field("sim", description="sim or carla")
    datasets: tuple[str, ...] = Field((), description="Your own, which every round also trains on")
    method: str = Field("default", description="A shipped one's name, or a YAML file")
    arbiter: ArbiterSettings = ArbiterSettings()  # what differs from the method's
    recipe: str = Field("", description="Likewise. Default: what suits the data")
    training: Recipe = Recipe()  # what differs from the recipe


class Scoring(Settings):
    place: Place = Field("sim", description="sim or carla")
    maps: tuple[str, ...] = Field(("town", "country"), min_length=1, description="To score on")
    route: Literal["random", "outer", "outer-clockwise"] = Field("random", description="Which way to go")
    km: float = Field(2.0, gt=0, le=10_000, description="On each map")
    returns: int = Field(
        5, ge=0, le=1000, description="Starts on each map from the divider, and from the oncoming lane"
    )


class Experiment(Settings):
    format: int = Field(1, ge=1, le=1)
    question: str = Field("", description="The report's title")
    seeds: tuple[int, ...] = Field((1, 2, 3), min_length=1, description="Each variant runs once for each")
    vehicle: str = Field("", description="Your own profile")
    scoring: Scoring = Scoring()
    base: Variant = Variant()
    variants: dict[str, Variant] = Field(min_length=1, description="By name, with what differs from `base`")


class Job(Settings):
    """All that decides one result, with nothing left to look up by name."""

    plan: Rounds
    collect_in: Place
    datasets: tuple[str, ...]
    method: Method
    recipe: Recipe
    profile: Profile
    scoring: Scoring
    inputs: tuple[str, ...]  # hashes of the files that it reads
    code: dict[str, str]  # the versions that run it

    @property
    def key(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

    @property
    def foreign_sources(self) -> list[str]:
        """What it learns from that is not where it is scored."""
        collected = [self.collect_in] if self.plan.frames and self.collect_in != self.scoring.place else []
        return collected + [Path(name).name for name in (*self.datasets, self.plan.start_from) if name]

    @property
    def seen_maps(self) -> list[str]:
        """The maps that it both collects on and is scored on."""
        return shared_maps(self.plan.maps if self.plan.frames else (), self.scoring.maps)


def load_jobs(name: str) -> tuple[Experiment, dict[tuple[str, int], Job]]:
    """By variant and seed. All that can be known to be wrong is refused here, before any job runs."""
    experiment = Experiment.named(name, "experiment")
    if (
        len(set(experiment.seeds)) < len(experiment.seeds)
        or len(experiment.seeds) * len(experiment.variants) > MAX_JOBS
    ):
        raise LanekeepError(f"experiment {name} must have each seed once, and at most {MAX_JOBS:,} jobs")

    def beside(word: str) -> str:
        """A file is looked for beside the experiment, and then here. Any other word is a name."""
        paths = (Path(name).parent / word, Path(word)) if word else ()
        return next(
            (str(path.resolve()) for path in paths if path.is_file() or (path / "dataset.json").is_file()), word
        )

    scoring = experiment.scoring.changed(maps=tuple(map(beside, experiment.scoring.maps)))
    own = Path(beside(experiment.vehicle)) if experiment.vehicle else None
    profile = load_profile("carla" if scoring.place == "carla" else profile_for(scoring.maps[0]), own)
    jobs, checked = {}, set(scoring.maps if scoring.place == "sim" else ())
    for title, changes in experiment.variants.items():
        variant = changes.over(experiment.base)
        if variant.datasets and "frames" not in variant.model_fields_set:
            variant = variant.changed(frames=0, rounds=1)
        maps = tuple(map(beside, variant.maps))
        if "maps" not in variant.model_fields_set:
            maps = other_maps(scoring.maps, variant.collect_in, scoring.place)
        paths, start_from = tuple(map(beside, variant.datasets)), beside(variant.start_from)
        datasets = [Dataset.open(path) for path in paths]
        rig = datasets[0].info.rig if datasets else profile.rig(None)
        method = Method.named(beside(variant.method), "method")
        method = method.changed(arbiter=variant.arbiter.over(method.arbiter))
        recipe = variant.training.over(choose_recipe(beside(variant.recipe), rig, start_from))
        files = [path for path in (*map(Path, (*maps, *scoring.maps)), find_model(start_from or ".")) if path.is_file()]
        inputs = *(data.fingerprint for data in datasets), *(hashlib.sha256(f.read_bytes()).hexdigest() for f in files)
        checked |= set(maps if variant.collect_in == "sim" and variant.frames else ())
        for seed in experiment.seeds:
            plan = Rounds(**{key: getattr(variant, key) for key in Rounds.model_fields})
            plan = plan.changed(maps=maps, start_from=start_from, scenario=variant.scenario.changed(seed=seed))
            parts = {"collect_in": variant.collect_in, "datasets": paths, "method": method, "recipe": recipe}
            jobs[title, seed] = Job.parse(
                parts
                | {"plan": plan, "profile": profile, "scoring": scoring, "inputs": inputs, "code": running_code()},
                title,
            )
    for map_name in checked:
        world_source(map_name)
    return experiment, jobs


def run_job(job: Job, grounds: Mapping[str, Ground]) -> tuple[dict[str, Any], bytes]:
    """The scores and the model. It needs no folder that it shares with whoever asked."""
    import cv2
    import torch

    check_running(job.code)
    torch.set_num_threads(1)  # jobs run side by side, and so give the same result on any number of cores
    cv2.setNumThreads(1)
    datasets, scoring = [Dataset.open(path) for path in job.datasets], job.scoring
    with scratch_folder() as scratch:
        rounds = learn(
            scratch, job.plan, job.method, job.profile, job.recipe, grounds[job.collect_in], silent, datasets
        )
        *_, (pilot, frames) = rounds
        scores = [_score(pilot, name, job, grounds[scoring.place]) for name in dict.fromkeys(scoring.maps)]
        check_running(job.code)
        return {"frames": frames, "scores": scores, "code": job.code}, Path(pilot.name).read_bytes()


def _score(pilot: Pilot, name: str, job: Job, ground: Ground) -> dict[str, Any]:
    """Every variant meets the same roads and light for a seed."""
    scoring, advance = job.scoring, silent("")
    seed = scoring_seed(job.plan.scenario.seed, "sweep")
    scenario = Scenario(map=name, route=scoring.route, side=job.plan.scenario.side, seed=seed, km=scoring.km)
    score = ground.score(pilot, scenario, job.profile, advance).score | {"seed": seed}
    for place in ("divider", "oncoming") if scoring.returns and not is_tape(name) else ():
        start = Start.parse({"place": place, "speed_mps": RETURN_MPS, "station_m": 10}, "")
        trial = scenario.changed(start=start, km=math.ceil(RETURN_AFTER_M * 1.1) / 1000)
        score["return_starts"] = scoring.returns
        score[f"returns_from_{place}"] = (
            ground.score(pilot, trial, job.profile, advance, scoring.returns).score["returns"] / scoring.returns
        )
    return score
