"""What a model and its curves say about a training run is true."""

import math
import struct
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from running import lanekeep, refusal, started
from stripes import PLAIN, stripe, stripes

from lanekeep import Dataset, Pilot
from lanekeep.data.dataset import write_dataset
from lanekeep.driving.geometry import Camera, Car
from lanekeep.driving.profile import Rig
from lanekeep.training.recipe import Recipe
from lanekeep.training.samples import Samples

torch = pytest.importorskip("torch")
from lanekeep.training import export
from lanekeep.training.network import pilotnet
from lanekeep.training.trainer import train

QUICK = Recipe(augmentation=PLAIN, epochs=3)


def recorded(name, curvatures=(0.01,) * 40, **rig):
    with write_dataset(Path(name)) as writer:
        writer.use_rig(Rig(**rig), name)
        for number, curvature in enumerate(curvatures):
            writer.add(stripe(80), time_s=number, curvature=curvature)
        writer.end_source(name)
    return Dataset.open(name)


def test_the_held_out_error_is_the_saved_files_on_frames_that_it_never_learnt_from(monkeypatch):
    data, learnt, batch = stripes(), set(), Samples.batch

    def noting(self, indices, rng=None):
        learnt.update(indices.tolist() if rng else ())
        return batch(self, indices, rng)

    monkeypatch.setattr(Samples, "batch", noting)
    train([data], Path("model.onnx"), QUICK)
    pilot, held = Pilot.load("model.onnx"), Samples([data], QUICK).split(0)[1]
    errors = [abs(pilot.step(data.frame(i)).curvature - data.curvature[i]) for i in held]
    assert pilot.info.validation["curvature_mae"] == pytest.approx(np.mean(errors), rel=1e-3)
    assert not learnt & set(held.tolist())


def test_no_error_is_stored_for_frames_that_were_learnt_or_labels_that_are_unknown():
    data = [stripes(speed_mps=math.nan)]
    assert list(train(data, Path("first.onnx"), QUICK.changed(epochs=1)).validation) == ["curvature_mae"]
    assert not train(data, Path("again.onnx"), QUICK.changed(epochs=1), seed=1, start_from="first.onnx").validation
    assert not train(data, Path("all.onnx"), QUICK.changed(final_share=0.4)).validation


def test_the_only_pass_through_a_corner_is_never_held_out():
    samples = Samples([recorded("data", [0.0] * 52 + [0.1] * 5 + [0.0] * 43)], QUICK)
    for seed in range(40):
        training, validation = samples.split(seed)
        assert set(range(52, 57)) <= set(training)
        assert len(validation) == 10


def test_mixed_datasets_are_known_as_well_as_the_least_known_in_any_order():
    measured = recorded("measured", camera=Camera(fov_deg=90), car=Car(wheelbase_m=2.5))
    guessed = recorded("guessed", camera=Camera(fov_deg=90), camera_known="nominal", car_known="nominal")
    unplaced = recorded("unplaced", camera_known="unknown", car_known="nominal", curvature_measured=True)
    for datasets, expected in [
        ((measured, guessed), ("nominal", "nominal", False)),
        ((measured, unplaced), ("unknown", "nominal", True)),
        ((measured, guessed, unplaced), ("unknown", "nominal", False)),
    ]:
        for order in permutations(datasets):
            rig = Samples(order, QUICK).rig
            assert (rig.camera_known, rig.car_known, rig.is_absolute) == expected
            assert (rig.camera.fov_deg, rig.car.wheelbase_m) == (90, 2.5)


@pytest.mark.parametrize("names", [("known", "vague"), ("vague", "known")])
def test_going_on_from_a_model_does_not_make_its_geometry_known(names):
    data = {"known": recorded("known"), "vague": recorded("vague", camera_known="unknown", car_known="nominal")}
    train([data[names[0]]], Path("first.onnx"), QUICK.changed(epochs=1))
    rig = train([data[names[1]]], Path("second.onnx"), QUICK.changed(epochs=1), start_from="first.onnx").rig
    assert (rig.camera_known, rig.car_known, rig.is_absolute) == ("unknown", "nominal", False)


@pytest.mark.parametrize(("columns", "precision"), [([], "int8"), ([12], "float32"), (range(6, 12), "float32")])
def test_eight_bits_that_change_only_lost_or_only_the_speed_are_not_kept(columns, precision):
    info = train([stripes(count=40)], Path("model.onnx"), QUICK.changed(epochs=1, int8=False))
    torch.manual_seed(0)
    probes, network = np.repeat(np.full(info.input_shape, 200, np.uint8)[None], 4, axis=0), pilotnet(QUICK).eval()
    probes[0, :, :80] = 0
    with torch.no_grad():
        # These outputs magnify the rounding, and the others do not depend on the frame.
        network[-1].weight.zero_()
        network[-1].weight[list(columns)] = 10 * torch.randn(128, generator=torch.Generator().manual_seed(0))
        answers = network(export.normalised(torch.from_numpy(probes)))[-1]
        network[-1].bias[list(columns)] += 4 - answers[list(columns)]
    assert export.export(network, info, probes, Path("model.onnx"), int8=True).precision == precision


def test_a_model_is_replaced_only_with_overwrite():
    Path("model.onnx").write_text("a week of work")
    command = "train", "data", "--epochs", 1, "-o", "model.onnx"
    assert "--overwrite" in refusal(*command)  # before it looks for the data
    assert Path("model.onnx").read_text() == "a week of work"
    stripes(count=40)
    lanekeep(*command, "--overwrite")
    assert Pilot.load("model.onnx").info.recipe["epochs"] == 1
    lanekeep(*command, "--overwrite", "--from", "model.onnx", "--seed", 5)
    assert Pilot.load("model.onnx").info.seed == 5


def curves_in(file):
    from tensorboardX.proto.event_pb2 import Event

    content, points = file.read_bytes(), []
    while content:
        (size,) = struct.unpack_from("<Q", content)
        event = Event.FromString(content[12 : 12 + size])
        points += [(value.tag, event.step, value.simple_value) for value in event.summary.value]
        content = content[16 + size :]
    return points


def test_a_resumed_run_has_the_curves_of_a_whole_one_and_gives_no_warning():
    command = "train", stripes().path, "--epochs", 8, "-o", "model.onnx", "--tensorboard"
    eager = "import lanekeep.training.trainer as t, lanekeep_cli.__main__ as m; t.CHECKPOINT_S = 0; m.main()"
    python = sys.executable, "-W", "error", "-c", eager
    with started(*command, "killed", command=python) as process:
        assert process.stdout.readline().startswith("epoch 1/8")
        assert process.stdout.readline().startswith("epoch 2/8")
    with started(*command, "resumed", command=python) as process:
        assert "Warning" not in process.communicate()[0]
    page = Path("model.onnx.html").read_text()
    Path("model.onnx").unlink()
    lanekeep(*command, "whole")
    killed, resumed, whole = (curves_in(*Path(name).iterdir()) for name in ("killed", "resumed", "whole"))
    assert resumed == whole
    assert page == Path("model.onnx.html").read_text()
    for tag in ("loss", "curvature_mae"):
        assert [step for name, step, _ in whole if name == tag] == list(range(1, 9))
        assert [step for name, step, _ in killed if name == tag][:2] == [1, 2]
