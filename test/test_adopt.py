"""Foreign models, which are built here to steer towards a red stripe in the lower half of the frame."""

import math
from pathlib import Path

import numpy as np
import pytest
from logs import converted, write_log
from running import lanekeep, refusal, scored

from lanekeep import Pilot

onnx = pytest.importorskip("onnx")
from onnx import TensorProto, helper, numpy_helper

WIDTH, HEIGHT = 40, 12
COLUMNS = np.random.default_rng(0).integers(20, 141, 120)


def frame(column):
    """A blue stripe, and a red one in the top half, mislead any other colour order or crop."""
    image = np.zeros((120, 160, 3), np.uint8)
    image[60:, column - 8 : column + 8, 0] = 255
    image[:60, (column * 7) % 140 :][:, :16, 0] = 255
    image[:, (column * 3) % 140 :][:, :16, 2] = 255
    return image


def foreign(nchw=False, red=0, gain=1.0, bias=0.0, shift=0.0, opset=13, throttle_first=False):
    """Gives `bias` + `gain` x the stripe's place, from -1 at column 20 to 1 at 140, for pixels of 0 to 1 + `shift`."""
    weights = np.zeros((HEIGHT, WIDTH, 3), np.float32)
    weights[..., red] = ((np.arange(WIDTH) + 0.5) * 4 - 80) / 60 / (4 * HEIGHT) * gain / (1 - shift)
    weights = np.moveaxis(weights, 2, 0) if nchw else weights
    matrix = np.stack([0 * weights.ravel()] * throttle_first + [weights.ravel()], axis=1)
    constants = [numpy_helper.from_array(value, name) for name, value in (("w", matrix), ("b", np.float32([bias])))]
    nodes = [
        helper.make_node("Flatten", ["image"], ["flat"]),  # named as our own input and output are
        helper.make_node("MatMul", ["flat", "w"], ["sum"]),
        helper.make_node("Add", ["sum", "b"], ["curvature"]),
    ]
    inputs = [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1 if nchw else "n", *weights.shape])]
    inputs += [helper.make_tensor_value_info(c.name, TensorProto.FLOAT, c.dims) for c in constants] * (opset < 10)
    output = helper.make_tensor_value_info("curvature", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "foreign", inputs, [output], constants)
    versions = {"opset_imports": [helper.make_opsetid("", opset)], "ir_version": 3 if opset < 10 else 8}
    onnx.save(helper.make_model(graph, **versions), "foreign.onnx")
    return "adopt", "foreign.onnx", "-o", "model.onnx"


@pytest.fixture
def dataset():
    return converted(write_log("log", map(frame, COLUMNS), (COLUMNS - 80) / 60)).path


def left_share(column):
    pilot = Pilot.load("model.onnx")
    return pilot.info.rig.car.lock_fraction(pilot.step(frame(column)).curvature)


@pytest.mark.parametrize(
    ("build", "options"),
    [
        ({"gain": 45, "bias": 90}, "--colour rgb --scale 0..1 --unit servo"),
        ({"nchw": True, "red": 2, "shift": -1, "opset": 9}, "--colour BGR --scale -1..1 --unit lock --positive right"),
        ({"gain": -math.radians(40) / 255}, "--colour rgb --scale 0..255 --unit rad --positive left"),
        ({"throttle_first": True}, "--colour rgb --scale 0..1 --unit lock --positive right --output-index 1"),
    ],
)
def test_a_model_is_adopted_by_its_options(build, options):
    lanekeep(*foreign(**build), "--crop-top", 0.5, *options.split())
    assert (left_share(50), left_share(110)) == pytest.approx((0.5, -0.5), abs=0.01)


def test_what_is_not_given_is_found_on_a_dataset_and_the_model_then_scores_and_drives(dataset):
    shown = lanekeep(*foreign(nchw=True, red=2, gain=-45, bias=90), "--dataset", dataset)
    assert "nchw, 40x12, bgr, scaled to 0..1" in shown
    assert "servo degrees; 90 is straight, 135 is full left lock" in shown
    assert scored("evaluate", "model.onnx", "--dataset", dataset)["steer_mae"] < 0.02
    assert scored("evaluate", "model.onnx", "--map", "highway", "--km", 0.05)["km"] > 0.04


def test_it_asks_for_what_it_cannot_know_and_refuses_a_wrong_sign(dataset):
    command = foreign()
    assert "give --colour (rgb, bgr, yuv) and --scale" in refusal(*command)
    assert "give --unit" in refusal(*command, "--colour", "rgb", "--scale", "0..1")
    wrong = "--colour", "rgb", "--scale", "0..1", "--crop-top", 0.5, "--unit", "lock", "--positive", "left"
    assert "give the other --positive" in refusal(*command, *wrong, "--dataset", dataset)
    assert "`lanekeep adopt`" in refusal("evaluate", "foreign.onnx")
    assert "is not an ONNX file" in refusal("adopt", "log/0.bmp", "-o", "model.onnx")
    assert not Path("model.onnx").exists()
