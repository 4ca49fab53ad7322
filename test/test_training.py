import json
import math
import os
import re
import socket
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from running import lanekeep, started
from stripes import PLAIN, stripe, stripes

from lanekeep import Dataset, LanekeepError, Pilot
from lanekeep.data.dataset import write_dataset
from lanekeep.driving.geometry import Car
from lanekeep.driving.profile import Rig
from lanekeep.training.recipe import Augmentation, Recipe, load_recipe
from lanekeep.training.samples import Samples

torch = pytest.importorskip("torch")
from lanekeep.training import export, machine
from lanekeep.training.network import pilotnet
from lanekeep.training.trainer import train


def trained(datasets, name="model.onnx", epochs=12, augmentation=PLAIN, **options):
    train(datasets, Path(name), Recipe(epochs=epochs, batch=32, augmentation=augmentation), **options)
    return Pilot.load(name)


def test_each_hint_and_side_gets_its_own_head_and_mirroring_trains_the_mirrored_one():
    data = [stripes(), stripes("turning", bias=0.1, turn=1.0)]
    pilot = trained(data, epochs=16, augmentation=PLAIN.changed(mirror=0.5))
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
    train(data, Path("tuned.onnx"), load_recipe("road").changed(epochs=1, learning_rate=1e-9), start_from="road")
    before, after = (pilotnet(load_recipe("road")) for _ in range(2))
    export.load_weights(before, "road")
    export.load_weights(after, "tuned.onnx")
    assert all(torch.allclose(*pair, atol=1e-6) for pair in zip(before.parameters(), after.parameters(), strict=True))


def test_eight_bits_are_kept_only_where_they_change_little(monkeypatch):
    data = [stripes(count=100)]
    small = trained(data, epochs=4)
    monkeypatch.setattr(export, "INT8_TOLERANCE", 0)
    exact = trained(data, epochs=4)
    assert (small.info.precision, exact.info.precision) == ("int8", "float32")
    assert small.step(stripe(50)).curvature == pytest.approx(exact.step(stripe(50)).curvature, abs=0.002)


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
    sizes = "--rounds", 2, "--frames", 300, "--epochs", 2, "--km", 0.1
    lanekeep("dagger", "-o", "run", "--map", "highway", *sizes, "--recipe", recipe)
    assert [entry["frames"] for entry in json.loads(Path("run/rounds.json").read_text())] == [300, 600]
    first, second = (Dataset.open(f"run/round-{number}/data-1").labels for number in (1, 2))
    assert np.isnan(first["policy_curvature"]).all()
    assert np.isfinite(second["policy_curvature"]).all()  # the first model drove
    assert np.abs(Dataset.open("run/round-2/posed-1").labels["offset_m"]).max() > 1
    assert Path("run/round-2/no-lane").exists() == (recipe == "default")
    assert "Round by round" in Path("run/report.html").read_text()
    assert Pilot.load("run/model.onnx").camera.sensor == ("rgb" if recipe == "default" else "segmentation")


@pytest.mark.parametrize(
    ("name", "least", "most"), [("pilotnet", 252_219, 252_219), ("picar-course", 269_000, 271_000)]
)
def test_the_published_networks_have_their_sizes(name, least, most):
    recipe = load_recipe(name)
    assert least <= sum(each.numel() for each in pilotnet(recipe).parameters()) <= most


def test_the_picar_courses_network_has_its_layers():
    recipe = load_recipe("picar-course")
    kinds = [type(layer).__name__ for layer in pilotnet(recipe)]
    assert [kinds.count(kind) for kind in ("Conv2d", "ELU", "Linear", "SELU", "Dropout2d", "Dropout")] == [
        5,
        5,
        5,
        4,
        1,
        3,
    ]


@pytest.mark.parametrize("name", ["pilotnet", "picar-course", "shift", "temporal"])
def test_a_named_recipe_trains_a_model_that_runs(name):
    train([stripes(count=100)], Path("model.onnx"), load_recipe(name).changed(epochs=1))
    assert math.isfinite(Pilot.load("model.onnx").step(stripe(50), "straight", "right").curvature)


@pytest.mark.parametrize(
    ("changes", "expected"), [({"loss": "huber"}, 0), ({"loss": "mse"}, 0.25), ({"turn_weight": 20}, 1)]
)
def test_each_loss_settles_where_it_should(changes, expected):
    """On one picture whose label is a turn in a quarter of the frames: the median, the mean, and the turn."""
    with write_dataset(Path("data")) as writer:
        writer.use_rig(Rig(), "data")
        for number in range(64):
            writer.add(stripe(80), time_s=number, curvature=0.1 * (number % 4 == 0))
        writer.end_source("data")
    recipe = Recipe(augmentation=PLAIN.changed(brightness=0, colour=0), validation_share=0, turn_weight=0, steps=60)
    train([Dataset.open("data")], Path("model.onnx"), recipe.changed(**changes))
    assert Pilot.load("model.onnx").step(stripe(80)).curvature == pytest.approx(0.1 * expected, abs=0.008)


def test_a_temporal_model_sees_motion_that_no_single_frame_shows_and_forgets_it_at_a_reset():
    def columns(count):
        return 30 + np.abs(np.arange(count) * 5 % 200 - 100)

    with write_dataset(Path("data")) as writer:
        writer.use_rig(Rig(), "data")
        for number, (column, way) in enumerate(zip(columns(401)[1:], np.sign(np.diff(columns(401))), strict=True)):
            writer.add(stripe(column), time_s=number / 20, curvature=0.05 * way)
        writer.end_source("data")
    train(
        [Dataset.open("data")],
        Path("model.onnx"),
        load_recipe("temporal").changed(augmentation=PLAIN, epochs=8, batch=32),
    )
    pilot, fresh = Pilot.load("model.onnx"), Pilot.load("model.onnx")
    for way in (1, -1):
        pilot.reset()
        assert [pilot.step(stripe(80 + 5 * way * n)) for n in range(-5, 1)][-1].curvature * way > 0.03
    pilot.reset()
    assert pilot.step(stripe(80)) == fresh.step(stripe(80))


def test_a_killed_run_resumes_and_ends_where_a_whole_one_does():
    Path("recipe.yaml").write_text("{epochs: 12, sampling: {hard_share: 0.5}, network: {dropout: 0.1}}")
    command = "train", stripes(count=200).path, "--recipe", "recipe.yaml", "-o"
    lanekeep(*command, "whole.onnx")
    eager = "import lanekeep.training.trainer as t, lanekeep_cli.__main__ as m; t.CHECKPOINT_S = 0; m.main()"
    with started(*command, "resumed.onnx", command=(sys.executable, "-c", eager)) as process:
        assert "epoch 1/12" in process.stdout.readline()
    assert not Path("resumed.onnx").exists()
    assert "epoch 1/12" not in lanekeep(*command, "resumed.onnx")
    assert Path("resumed.onnx").read_bytes() == Path("whole.onnx").read_bytes()
    assert not list(Path().glob("*.checkpoint"))


def test_early_stopping_keeps_the_best_epoch():
    epochs, recipe = [], Recipe(augmentation=PLAIN, epochs=60, patience=2, schedule="constant", learning_rate=0.003)
    info = train([stripes()], Path("model.onnx"), recipe, on_epoch=epochs.append)
    assert len(epochs) < 60
    errors = [epoch.validation["curvature_mae"] for epoch in epochs]
    assert errors[-3] == min(errors)
    assert info.validation["curvature_mae"] == pytest.approx(errors[-3], rel=0.1)


def test_two_torchrun_processes_take_the_steps_of_one_and_write_one_set_of_curves():
    from tensorboardX.proto.event_pb2 import Event

    Path("plain.yaml").write_text("augmentation: {mirror: 0, viewpoint: 0, brightness: 0, colour: 0, narrow_view: 0}")
    arguments = "train", stripes().path, "--recipe", "plain.yaml", "--epochs", 3, "-o"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    torchrun += f"--master-port={port}", "-m", "lanekeep_cli"
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    with started(*arguments, "two.onnx", "--tensorboard", "curves", command=torchrun, env=loopback) as both:
        shown = both.communicate(timeout=300)[0]
    assert both.returncode == 0, shown
    two, one = (
        [float(x) for x in re.findall(r"loss ([\d.]+)", out)] for out in (shown, lanekeep(*arguments, "one.onnx"))
    )
    assert two == pytest.approx(one, rel=0.1)
    assert Pilot.load("two.onnx").step(stripe(50)) == pytest.approx(Pilot.load("one.onnx").step(stripe(50)), rel=0.1)

    (content,), losses = (file.read_bytes() for file in Path("curves").iterdir()), []
    while content:
        (size,) = struct.unpack_from("<Q", content)
        losses += [v.simple_value for v in Event.FromString(content[12 : 12 + size]).summary.value if v.tag == "loss"]
        content = content[16 + size :]
    assert losses == pytest.approx(two, abs=1e-4)


def test_a_gpu_that_torch_cannot_use_is_named(monkeypatch, tmp_path, caplog):
    (tmp_path / "0000:01:00.0").mkdir()
    monkeypatch.setattr(machine, "NVIDIA_GPUS", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", bool)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert machine.choose_device().type == "cpu"
    assert "has an NVIDIA GPU that torch" in caplog.text
