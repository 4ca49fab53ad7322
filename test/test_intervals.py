"""An interval stays within what its quantity can be, and is absent where it cannot be had."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_scoring import replay as slide

from lanekeep.evaluation import confidence
from lanekeep.experiments.comparison import Comparison
from lanekeep.experiments.experiment import load_jobs
from lanekeep.reports.verdict import cell

pytest.importorskip("torch")
SCORE, _ = slide(lambda _: 0.1)


def compared(*changes, variants=("a",)):
    """A sweep with one seed for each of these changes to a score."""
    seeds, names = list(range(len(changes))), ", ".join(f"{name}: {{}}" for name in variants)
    Path("trial.yaml").write_text(f"seeds: {seeds}\nscoring: {{maps: [tape]}}\nvariants: {{{names}}}")
    experiment, jobs = load_jobs("trial.yaml")
    results = {
        (name, seed): {"job": "", "scores": [SCORE | {"return_starts": 5} | changes[seed]]} for name, seed in jobs
    }
    return Comparison(experiment, jobs, results)


def shown(comparison, title):
    return comparison.cells()[0][comparison.head.index(title)]


def test_a_share_stays_between_0_and_100_percent():
    comparison = compared(*({"returns_from_divider": share, "in_lane": share} for share in (0.0, 1.0)))
    assert shown(comparison, "returns from the divider") == shown(comparison, "time in lane") == "50% ±50"
    assert shown(compared({"in_lane": 0.96}, {"in_lane": 1.0}), "time in lane") == "98% (73 to 100)"


def test_a_rate_is_never_negative():
    assert shown(compared({"departures": 0}, {"departures": 2}), "departures a km") == "5.0 (0.0 to 68.5)"


def test_seeds_that_agree_by_chance_give_no_certainty():
    comparison = compared(*[{"returns_from_divider": 0.0}] * 3)
    assert shown(comparison, "returns from the divider") == "0% (0 to 20)"  # Wilson's, of 0 in 15
    assert shown(comparison, "departures a km") == "0.0 (0.0 to 6.1)"  # Poisson's, of 0 in 0.6 km
    assert shown(comparison, "time in lane") == "100%"


def test_one_seed_claims_no_interval():
    comparison = compared({"returns_from_divider": 0.4}, variants=("a", "b"))
    page = comparison.write(Path(), "trial").read_text()
    assert not re.search(r"±|\d to \d|overlap|confidence", page + comparison.verdict() + " ".join(comparison.notes))
    assert {value for key, value in comparison.rows[0].items() if key.endswith(("_low", "_high", "_ci95"))} == {None}


def test_a_drives_absolute_offset_is_never_negative():
    score, _ = slide(lambda station: 0.4 * (station < 200), km=0.41)
    assert cell(score, "offset_abs_mean_m", ".1f") == "0.2 (0.0 to 2.7)"
    assert score["offset_abs_mean_m_ci95"] is None


@pytest.mark.parametrize(("count", "t"), [(3, 4.303), (8, 2.365), (31, 2.042)])
def test_the_interval_is_students(count, t):
    assert confidence.mean_of([0.0] * (count - 1) + [count]).ends == pytest.approx((1 - t, 1 + t), abs=0.01)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=10))
def test_an_interval_holds_its_mean_and_only_what_is_possible(shares):
    mean, ends = confidence.mean_of(shares, confidence.SHARE)
    assert ends is None or 0 <= ends[0] <= mean <= ends[1] <= 1
