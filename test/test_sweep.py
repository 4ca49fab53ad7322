import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from car_faults import until
from running import lanekeep, refusal, started
from stripes import stripes

import lanekeep as package
from lanekeep.errors import LanekeepError
from lanekeep.experiments.experiment import load_jobs
from lanekeep.experiments.ground import Simulator
from lanekeep.experiments.sweep import run_jobs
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
    assert all(0 <= float(row[f"in_lane_{end}"] or 0) <= 1 for row in rows for end in ("low", "high"))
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


def keys():
    return {job.key for job in load_jobs("trial.yaml")[1].values()}


def test_a_jobs_key_follows_the_source_code_and_not_its_place(experiment):
    def keys_of_the_copy():
        ask = "from lanekeep.experiments.experiment import load_jobs\n"
        ask += "for job in load_jobs('trial.yaml')[1].values(): print(job.key)"
        environment = os.environ | {"PYTHONPATH": str(Path("copy").resolve())}
        return set(subprocess.check_output([sys.executable, "-c", ask], env=environment, text=True).split())

    for folder in Path(package.__file__).parents[1].glob("lanekeep*/"):
        shutil.copytree(folder, Path("copy", folder.name))
    shutil.copytree(shipped("config"), "copy/config")
    shutil.copy(shipped("package.xml"), "copy")
    assert keys_of_the_copy() == keys()
    with Path("copy/lanekeep/sim/car.py").open("a") as file:
        file.write("SPEED_LAG_S = 0.3\n")
    assert not keys_of_the_copy() & keys()


@pytest.mark.parametrize("library", ["numpy", "cv2", "torch", "onnxruntime"])
def test_a_jobs_key_follows_the_libraries(experiment, monkeypatch, library):
    before = keys()
    monkeypatch.setattr(f"{library}.__version__", "99.0")
    assert not keys() & before


def test_a_dask_worker_with_other_libraries_leaves_no_result(experiment, monkeypatch):
    distributed = pytest.importorskip("distributed")
    with monkeypatch.context() as patch:
        patch.setattr("torch.__version__", "99.0")
        jobs = dict(list(load_jobs("trial.yaml")[1].items())[-1:])
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=1, **local) as cluster,
        pytest.raises(LanekeepError, match=r"torch is .* on the worker, but 99\.0 where"),
    ):
        run_jobs(jobs, Path("out"), {"sim": Simulator()}, cluster.scheduler_address)
    assert not Path("out/jobs").exists()
