"""Rounds of DAgger: their settings, their seeds, and going on after a kill."""

import json
import sys
from pathlib import Path

import pytest
from running import lanekeep, refusal, started
from stripes import PLAIN, stripes

from lanekeep import LanekeepError, Pilot
from lanekeep.driving.profile import Method, Profile
from lanekeep.evaluation.scenario import Scenario
from lanekeep.experiments import dagger
from lanekeep.experiments.ground import Simulator
from lanekeep.training.recipe import Recipe

pytest.importorskip("torch")
from lanekeep.training import trainer

RECIPE = Recipe(epochs=3, augmentation=PLAIN)


class Killed(BaseException):
    pass


class Striped(Simulator):
    """Collects what is quick to learn, and notes the seeds that it is given."""

    def __init__(self):
        self.collected, self.scored = [], []

    def collect(self, folder, order, advance):
        self.collected.append(seed := order.scenario.seed)
        first = stripes(f"{folder}/data-1", 60, bias=seed % 997 / 1e5)
        advance(0.5)
        return [first, stripes(f"{folder}/data-2", 20, bias=seed % 991 / 1e5)]

    def score(self, pilot, scenario, profile, advance, starts=1):
        self.scored.append(scenario.seed)
        return super().score(pilot, scenario, profile, advance, starts)


def run(folder, stage=dagger.silent, recipe=RECIPE, km=0.005, **plan):
    ground, plan = Striped(), dagger.Rounds(**{"maps": ("highway",)} | plan)
    list(dagger.run_dagger(Path(folder), plan, Method(), Profile(), recipe, ground, km, stage))
    return ground


def results(folder):
    names = "model.onnx", "round-1/model.onnx", "round-1/epochs.json", "round-2/epochs.json"
    rounds = json.loads(Path(folder, "rounds.json").read_text())
    scores = [(each["frames"], each["scores"]["highway"]["offset_mean_m"]) for each in rounds]
    return scores, [Path(folder, name).read_bytes() for name in names]


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    run(folder := tmp_path_factory.mktemp("whole"))
    return results(folder)


@pytest.mark.parametrize(
    ("step", "share", "collects", "scores"),
    [
        ("round 1: collect", 0.1, 2, 2),
        ("round 1: train", 0.5, 1, 2),
        ("round 1: score", 0, 1, 2),
        ("round 2: collect", 0.1, 1, 1),
        ("round 2: train", 0.5, 0, 1),
        ("round 2: score", 0, 0, 1),
    ],
)
def test_a_run_that_ended_at_any_step_goes_on_to_the_same_model(whole, monkeypatch, step, share, collects, scores):
    monkeypatch.setattr(trainer, "CHECKPOINT_S", 0)
    done = []

    def advance(part):
        done.append(part)
        if sum(done) >= share:
            raise Killed

    with pytest.raises(Killed):
        run("run", lambda name: advance if name == step else dagger.silent(name))
    Path("run/.lanekeep-killed.partial").mkdir()
    again = run("run")
    assert (len(again.collected), len(again.scored)) == (collects, scores)
    assert results("run") == whole
    assert not [*Path("run").rglob(".*"), *Path("run").rglob("*.checkpoint")]


def test_a_finished_folder_is_not_redone_and_more_rounds_go_on_from_it(whole):
    run("run", rounds=1)
    before = stamps("run")
    assert not run("run", rounds=1).scored
    assert stamps("run") == before
    assert len(run("run", rounds=2).collected) == 1
    assert results("run") == whole
    with pytest.raises(LanekeepError, match=r"more rounds than 1; .*round-1/model\.onnx"):
        run("run", rounds=1)


def test_other_settings_are_refused_by_name():
    run("run", rounds=1)
    before = stamps("run")
    for change, named in [
        ({"frames": 7}, "frames was 40000, and is now 7"),
        ({"scenario": Scenario(seed=1)}, "seed was 0"),
        ({"recipe": RECIPE.changed(epochs=4)}, "recipe.epochs was 3"),
        ({"maps": ("town",)}, "maps was"),
        ({"start_from": "road"}, "from was null"),
        ({"km": 1}, "km was"),
    ]:
        with pytest.raises(LanekeepError, match=named):
            run("run", **change)
    assert stamps("run") == before


def test_a_folder_of_other_files_or_of_a_live_run_is_left_alone():
    Path("mine/round-1").mkdir(parents=True)
    with pytest.raises(LanekeepError, match="exists already"):
        run("mine")
    assert list(Path("mine").iterdir()) == [Path("mine/round-1")]

    def second_run(name):
        with pytest.raises(LanekeepError, match="another run is at work"):
            run("run", rounds=1)
        return dagger.silent(name)

    run("run", second_run, rounds=1)


def test_a_mistyped_map_leaves_no_folder():
    assert "hihgway" in refusal("dagger", "-o", "run", "--map", "hihgway")
    assert not Path("run").exists()


def test_no_two_rounds_of_any_runs_share_a_seed():
    seeds = 0, 1, 10**6
    grounds = [run(f"run-{s}", recipe=RECIPE.changed(epochs=1), scenario=Scenario(seed=s)) for s in seeds]
    collected = {seed for ground in grounds for seed in ground.collected}
    assert len(collected) == len({Pilot.load(path).info.seed for path in Path().glob("*/round-*/model.onnx")}) == 6
    assert not collected & {seed for ground in grounds for seed in ground.scored}


@pytest.mark.parametrize(
    ("text", "epochs", "expected"),
    [("epochs: 2", None, (2, 0)), ("steps: 5", None, (10, 5)), ("{epochs: 2, steps: 5}", 3, (3, 0))],
)
def test_a_recipe_keeps_its_length_unless_epochs_are_given(monkeypatch, text, epochs, expected):
    from lanekeep_cli.dagger import dagger as command

    recipes = []
    monkeypatch.setattr(dagger, "run_dagger", lambda *arguments: recipes.append(arguments[4]) or [])
    Path("mine.yaml").write_text(text)
    command(Path("run"), recipe="mine.yaml", epochs=epochs)
    assert [(recipe.epochs, recipe.steps) for recipe in recipes] == [expected]


def test_the_command_goes_on_after_sigkill_and_writes_no_home_path_into_its_model():
    command = "dagger", "--map", "highway", "--frames", 40, "--epochs", 1, "--km", 0.005, "-o"
    warning_is_error = sys.executable, "-W", "error", "-m", "lanekeep_cli"
    with started(*command, Path("run").resolve(), command=warning_is_error) as process:
        assert process.stdout.readline().startswith("round 1:")
    lanekeep(*command, "run")
    lanekeep(*command, "whole")
    assert (model := Path("run/model.onnx").read_bytes()) == Path("whole/model.onnx").read_bytes()
    assert bytes(Path.cwd()) not in model
    assert "/" not in Pilot.load("run/model.onnx").info.model_dump_json()
