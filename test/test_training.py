import json
import math
from pathlib import Path

import numpy as np
import pytest
from running import lanekeep

from lanekeep import Dataset, LanekeepError, Pilot
from lanekeep.data.dataset import write_dataset
from lanekeep.driving.geometry import Car
from lanekeep.driving.profile import Rig
from lanekeep.training.recipe import Augmentation, Recipe
from lanekeep.training.samples import Samples

pytest.importorskip("torch")
from lanekeep.training import export
from lanekeep.training.trainer import train

PLAIN = Augmentation(mirror=0, narrow_view=0)


def stripe(column):
    frame = np.full((120, 160, 3), 60, np.uint8)
    frame[:, column - 4 : column + 4] = 230
    return frame


def stripes(name="data", count=400, bias=0.0, **labels):
    """The label steers towards a white stripe."""
    labels = {"speed_mps": 4.0, "turn": 0.0, "side": -1.0} | labels
    with write_dataset(Path(name)) as writer:
        writer.use_rig(Rig(), name)
        for number, column in enumerate(np.random.default_rng(0).integers(20, 141, count)):
            writer.add(stripe(column), time_s=number / 4, curvature=(80 - column) / 600 + bias, **labels)
        writer.end_source(name)
    return Dataset.open(name)


def trained(datasets, name="model.onnx", epochs=12, augmentation=PLAIN, **options):
    train(datasets, Path(name), Recipe(epochs=epochs, batch=32, augmentation=augmentation), **options)
    return Pilot.load(name)


def test_each_hint_and_side_gets_its_own_head_and_mirroring_trains_the_mirrored_one():
    data = [stripes(), stripes("turning", bias=0.1, turn=1.0)]
    pilot = trained(data, epochs=16, augmentation=Augmentation(narrow_view=0))
    expected = {
        ("straight", "right"): 0.05,
        ("left", "right"): 0.15,
        ("straight", "left"): 0.05,
        ("right", "left"): -0.05,
    }
    assert set(pilot.info.trained_heads) == set(expected)
    for head, curvature in expected.items():
        command = pilot.step(stripe(50), *head)
        assert (command.curvature, command.speed_mps) == (
            pytest.approx(curvature, abs=0.015),
            pytest.approx(4, abs=0.4),
        )
    assert pilot.info.data_sha256 == tuple(dataset.info.sha256 for dataset in data)
    assert pilot.info.validation["curvature_mae"] < 0.015


def test_an_untrained_head_never_runs(caplog):
    pilot = trained([stripes()], epochs=1)
    assert pilot.step(stripe(50), "left") == pilot.step(stripe(50), "straight")
    assert "has not learnt the hint 'left'" in caplog.text
    with pytest.raises(LanekeepError, match="has not learnt to drive on the left"):
        pilot.step(stripe(50), side="left")


def test_data_without_hint_side_or_speed_still_trains_a_model_that_drives():
    pilot = trained([stripes(speed_mps=math.nan, turn=math.nan, side=math.nan)])
    assert len(pilot.info.trained_heads) == 6
    ahead, bend = pilot.step(stripe(80), "left", "left"), pilot.step(stripe(130), "right")
    assert bend.curvature == pytest.approx(-50 / 600, abs=0.015)
    assert ahead.speed_mps == Car().cruise_mps
    assert bend.speed_mps == pytest.approx(math.sqrt(Car().lateral_mps2 / -bend.curvature))


def test_the_seed_decides_the_model():
    data = [stripes(count=100)]
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        trained(data, name, epochs=2, augmentation=Augmentation(), seed=seed)
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert Pilot.load("a").step(stripe(50)) != Pilot.load("c").step(stripe(50))


def test_training_can_go_on_from_a_model():
    data = [stripes(count=100)]
    train(data, Path("tuned.onnx"), Recipe(epochs=1, learning_rate=1e-9), start_from="road")
    assert Pilot.load("tuned.onnx").step(stripe(50)) == pytest.approx(Pilot.load("road").step(stripe(50)), abs=1e-4)


def test_whole_stretches_are_held_out_with_a_gap():
    samples = Samples([stripes(count=2000)], Recipe())
    training, validation = (samples.labels["time_s"][part] for part in samples.split(0))
    assert len(validation) == 200
    assert not set(training // 10) & set(validation // 10)
    assert np.abs(training[:, None] - validation).min() >= 0.5


def test_an_export_that_differs_from_torch_is_not_written(monkeypatch):
    monkeypatch.setattr(export, "PIXEL_SCALE", 1 / 32)
    with pytest.raises(LanekeepError, match="differs from torch"):
        trained([stripes(count=100)], epochs=1)
    assert not Path("model.onnx").exists()


@pytest.mark.parametrize("recipe", ["default", "mask"])
def test_dagger_runs_its_rounds_by_itself(recipe):
    lanekeep(
        "dagger", "-o", "run", "--map", "highway", "--rounds", 2, "--frames", 300, "--epochs", 2, "--recipe", recipe
    )
    assert [entry["frames"] for entry in json.loads(Path("run/rounds.json").read_text())] == [300, 600]
    first, second = (Dataset.open(f"run/round-{number}/data-1").labels for number in (1, 2))
    assert np.isnan(first["policy_curvature"]).all()
    assert np.isfinite(second["policy_curvature"]).all()  # the first round's model drove
    assert Pilot.load("run/model.onnx").camera.sensor == ("rgb" if recipe == "default" else "segmentation")
