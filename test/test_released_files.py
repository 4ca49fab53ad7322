"""What users stored with a release opens whole, with the values that it had then."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from lanekeep import Dataset, Pilot
from lanekeep.data.convert import convert
from lanekeep.driving.profile import Method
from lanekeep.experiments.experiment import load_jobs
from lanekeep.picar.boards import load_car_profile
from lanekeep.training.recipe import load_recipe


@pytest.fixture
def released(data):
    folder = data.resolve().parent / "released" / "format-1"
    if not folder.is_dir():
        pytest.skip("there is no released/format-1 beside LANEKEEP_TEST_DATA")
    return folder


@pytest.fixture
def expected(released):
    return json.loads((released / "expected.json").read_text())


def check_content(dataset, expected):
    assert len(dataset) == expected["frames"]
    assert dataset.curvature == pytest.approx(expected["curvature"], abs=1e-7)
    pixels = b"".join(dataset.frame(i).tobytes() for i in range(len(dataset)))
    assert hashlib.sha256(pixels).hexdigest() == expected["pixels_sha256"]
    assert (dataset.info.rig.car_known, dataset.info.rig.camera_known) == ("measured", "measured")


def test_the_bag_converts(released, expected):
    check_content(convert([released / "bag"], Path("dataset")), expected)


def test_the_dataset_opens_with_what_was_excluded(released, expected):
    dataset = Dataset.open(released / "dataset")
    check_content(dataset, expected)
    dataset.verify()
    assert np.flatnonzero(~dataset.used).tolist() == list(range(10, 20))


@pytest.mark.parametrize("name", ["trained", "temporal", "adopted"])
def test_each_model_steers_as_it_did(released, expected, name):
    pilot, dataset, then = Pilot.load(released / f"{name}.onnx"), Dataset.open(released / "dataset"), expected["models"]
    now = [pilot.step(dataset.frame(i)).curvature for i in range(len(then[name]))]
    assert now == pytest.approx(then[name], abs=1e-5)


def test_the_calibration_gives_its_car_camera_and_servo(released):
    profile = load_car_profile(released / "calibration.yaml")
    car, camera, servo = profile.car, profile.rig(None).camera, profile.picar.steering
    assert (car.lock_deg, car.track_m, car.wheelbase_m, profile.car_known) == (27.5, 0.11, 0.14, "measured")
    assert (camera.fov_deg, camera.pitch_deg, camera.up_m, profile.camera_known) == (88.5, 22, 0.105, "measured")
    assert (profile.picar.board, servo.pulse_us(0), servo.pulse_us(1)) == ("picar-v", 1530, 1950)


def test_the_method_has_its_values(released):
    method = Method.named(str(released / "method.yaml"), "method")
    arbiter = method.arbiter
    assert (method.keep, arbiter.takeover, arbiter.takeover_lock) == ("takeovers", "steering", 0.3)
    assert (arbiter.disturbance_lock, arbiter.restart_every_m) == (0, 0)


def test_the_recipe_has_its_values(released):
    recipe = load_recipe(str(released / "recipe.yaml"))
    assert (recipe.network.channels, recipe.network.activation) == ((16, 32, 48, 64, 64), "elu")
    assert (recipe.optimiser, recipe.loss, recipe.epochs) == ("adamw", "mse", 1)
    assert (recipe.augmentation.mirror, recipe.augmentation.viewpoint) == (0.5, 0.3)


def test_the_experiment_gives_its_jobs(released):
    experiment, jobs = load_jobs(str(released / "experiment.yaml"))
    assert experiment.question == "Does the stabilization window help?"
    assert {key: job.method.arbiter.stabilization_s for key, job in jobs.items()} == {("1.5 s", 0): 1.5, ("0 s", 0): 0}
    for job in jobs.values():
        assert (job.plan.rounds, job.plan.frames, job.recipe.steps) == (1, 200, 10)
        assert (job.scoring.maps, job.scoring.km, job.scoring.returns) == (("country:3",), 0.1, 1)
