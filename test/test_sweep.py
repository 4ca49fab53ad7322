import csv
import json
import os
import signal
import sys
from pathlib import Path

import pytest
from car_faults import until
from running import lanekeep, refusal, started
from stripes import stripes

from lanekeep.evaluation.confidence import interval
from lanekeep.experiments.experiment import load_jobs
from lanekeep.files import shipped

pytest.importorskip("torch")
EXPERIMENT = """
question: Does <b>it</b> work?
seeds: [1, 2]
scoring: {maps: ["country:1"], km: 0.05, returns: 1}
base: {rounds: 1, frames: 100, every: 2, training: {steps: 8}}
variants:
  =drunk: {method: drunk-soft}
  own: {datasets: [data], frames: 0}
"""


@pytest.fixture
def experiment():
    stripes(count=60)
    Path("trial.yaml").write_text(EXPERIMENT)
    return "sweep", "trial.yaml", "-o", "out"


def test_a_sweep_reports_one_table_and_resumes_where_it_stopped(experiment):
    shown = lanekeep(*experiment)
    assert "own learnt from data, and is scored on another source: sim" in shown
    with Path("out/trial.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["map"] == "all"]
    assert [row["variant"] for row in rows] == ["'=drunk", "own"]
    results = [json.loads(Path("out/jobs", job, "result.json").read_text()) for job in rows[0]["jobs"].split()]
    first, second = (result["scores"][0]["offset_mean_m"] for result in results)
    assert float(rows[0]["offset_mean_m"]) == pytest.approx((first + second) / 2)
    assert float(rows[0]["offset_mean_m_ci95"]) == pytest.approx(12.706 * abs(first - second) / 2)
    assert "&lt;b&gt;it" in Path("out/trial.html").read_text()

    before = Path("out/trial.csv").read_bytes()
    next(Path("out/jobs").glob("*/result.json")).unlink()
    assert "4 jobs, of which 1 are still to run" in lanekeep(*experiment)
    assert Path("out/trial.csv").read_bytes() == before


def test_a_sweep_on_two_dask_workers_finishes_though_one_is_killed(experiment):
    distributed = pytest.importorskip("distributed")
    worker = sys.executable, "-m", "distributed.cli.dask_worker", "--nthreads=1", "--no-nanny", "--no-dashboard"
    worker += "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        distributed.Client(cluster) as client,
        started(cluster.scheduler_address, "--name=doomed", command=worker) as doomed,
        started(cluster.scheduler_address, command=worker),
    ):
        client.wait_for_workers(2)
        with started(*experiment, "--scheduler", cluster.scheduler_address) as sweep:
            until(lambda: all(client.processing().values()))
            os.kill(doomed.pid, signal.SIGKILL)
            assert sweep.wait(300) == 0
    assert len(list(Path("out/jobs").glob("*/model.onnx"))) == 4


@pytest.mark.parametrize(
    ("wrong", "right", "cause"),
    [
        ("drunk-sofa", "drunk-soft", "method 'drunk-sofa' is neither"),
        ("[absent]", "[data]", "absent does not exist"),
        ("step:", "steps:", "did you mean 'steps'"),
        ("moon", "country:1", "map 'moon' is neither"),
    ],
)
def test_a_wrong_experiment_is_refused_before_any_job(experiment, wrong, right, cause):
    Path("trial.yaml").write_text(EXPERIMENT.replace(right, wrong))
    assert cause in refusal(*experiment)
    assert not Path("out").exists()


@pytest.mark.parametrize("file", sorted(shipped("config/experiments").iterdir()), ids=lambda file: file.stem)
def test_each_shipped_experiment_has_variants_that_differ_and_three_seeds(file):
    experiment, jobs = load_jobs(file.stem)
    assert len({job.key for job in jobs.values()}) == len(jobs) >= 3 * len(experiment.variants) >= 6


@pytest.mark.parametrize(("count", "t"), [(3, 4.303), (8, 2.365), (31, 2.042)])
def test_the_interval_is_students(count, t):
    values = [0.0] * (count - 1) + [count]
    assert interval(values) == pytest.approx((1, t), abs=0.01)
