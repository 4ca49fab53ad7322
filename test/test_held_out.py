"""Different seeds share no drive, and what is scored was not collected on."""

from pathlib import Path

import pytest
from roads import one_road

from lanekeep.driving.profile import Profile, load_profile
from lanekeep.evaluation.closed_loop import examine
from lanekeep.evaluation.scenario import Scenario
from lanekeep.experiments.comparison import Comparison
from lanekeep.experiments.experiment import load_jobs
from lanekeep.files import shipped


def tracks(seed, starts=1, **length):
    result = examine(None, Scenario(map="tape", seed=seed, **length), load_profile("tape"), starts=starts)
    return [logbook["map"] for logbook in result.logbooks]


@pytest.mark.parametrize("split", [{"laps": 3}, {"km": 0.06}, {"km": 0.001, "starts": 4}], ids=str)
def test_neighbouring_seeds_share_no_lap_leg_or_start(split):
    first, second = tracks(0, **split), tracks(1, **split)
    assert len(set(first + second)) == len(first) + len(second) > 4
    assert (first[0], second[0]) == ("tape:0", "tape:1")  # the world of `drive sim --seed`


def test_laps_of_tape_go_each_way_in_turn():
    assert [int(name.removeprefix("tape:")) % 2 for name in tracks(3, km=0.001, starts=6)] == [1, 0, 1, 0, 1, 0]


def test_a_later_start_can_be_driven_again_by_its_seed():
    later = Scenario(seed=2**32).start_number(7, 10, 0.0)
    assert later.seed <= 2**32
    assert examine(None, later.changed(km=0.01), Profile()).logbooks[0]["map"] == f"country:{later.seed}"


def loaded(text):
    pytest.importorskip("torch")
    Path("own.xodr").write_text(one_road(300.0))
    Path("copy.xodr").write_text(one_road(300.0))
    Path("trial.yaml").write_text(f"seeds: [1]\n{text}")
    return load_jobs("trial.yaml")


@pytest.mark.parametrize(
    ("scoring", "place", "collected"),
    [
        ("maps: ['country:3', town]", "sim", {"country", "town"}),
        ("maps: ['tape:4']", "sim", {"tape"}),
        ("maps: [own.xodr]", "sim", {"village", "town", "country", "motorway", "highway"}),
        ("maps: [Town01_Opt, Town04], place: carla", "carla", {"Town02", "Town03", "Town05"}),
    ],
)
def test_a_sweep_collects_on_other_maps_than_it_scores_on(scoring, place, collected):
    _, jobs = loaded(f"scoring: {{{scoring}}}\nvariants: {{a: {{collect_in: {place}}}}}")
    assert set(jobs["a", 1].plan.maps) == collected


@pytest.mark.parametrize(
    ("scored", "collected", "said"),
    [("'town:2'", "'Town:02'", True), ("own.xodr", "copy.xodr", True), ("town", "town", False)],
)
def test_the_report_says_when_a_scored_map_was_collected_on(scored, collected, said):
    experiment, jobs = loaded(f"scoring: {{maps: [{scored}]}}\nvariants: {{a: {{maps: [{collected}]}}}}")
    score = examine(None, Scenario(map="tape", km=0.001), load_profile("tape")).score
    page = Comparison(experiment, jobs, {("a", 1): {"job": "", "scores": [score]}}).write(Path(), "trial")
    assert ("which also scores it" in page.read_text()) == said


@pytest.mark.parametrize("file", sorted(shipped("config/experiments").iterdir()), ids=lambda file: file.stem)
def test_no_shipped_experiment_has_a_fixed_map(file):
    pytest.importorskip("torch")
    for job in load_jobs(file.stem)[1].values():
        assert not any(":" in name for name in (*job.plan.maps, *job.scoring.maps))
