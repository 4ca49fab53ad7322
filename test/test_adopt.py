"""Foreign models, which are built here to steer towards a red stripe in the lower half of the frame."""

import math
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from logs import converted, write_log
from running import lanekeep, refusal, scored

from lanekeep import Dataset, Pilot
from lanekeep.errors import LanekeepError

onnx = pytest.importorskip("onnx")
from onnx import TensorProto, helper, numpy_helper

from lanekeep.exchange.adopt import adopt
from lanekeep.exchange.foreign import AdoptOptions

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


GIVEN = {"colour": "rgb", "scale": "0..1", "crop_top": 0.5}


def plain(gain=1.0, bias=0.0):
    return [gain], [bias], "Identity"


def binned(centres, operator="Softmax"):
    """The bin nearest to the stripe's place scores best. The scores are bounded, so that no single one tells it."""
    return np.ones(len(centres)), -np.array(centres), operator


def with_heads(joined=False, **heads):
    """`foreign`, with further layers on the stripe's place. `joined` makes one output of them."""
    foreign()
    model = onnx.load("foreign.onnx")
    graph = model.graph
    for name, (gains, biases, operator) in heads.items():
        for key, value in (("gains", [gains]), ("biases", biases), ("sharpness", -40)):
            graph.initializer.append(numpy_helper.from_array(np.float32(value), f"{name}.{key}"))
        steps = [("Gemm", f"{name}.gains", f"{name}.biases")]
        if operator != "Identity":
            steps += [("Abs",), ("Mul", f"{name}.sharpness"), (operator,)]
        value = "curvature"
        for number, (step, *constants) in enumerate(steps, 1):
            made = name if number == len(steps) else f"{name}.{number}"
            graph.node.append(helper.make_node(step, [value, *constants], [made]))
            value = made
    if joined:
        graph.node.append(helper.make_node("Concat", list(heads), ["all"], axis=1))
    del graph.output[:]
    graph.output.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ["all"] * joined or heads
    )
    graph.node[0].doc_string = 'File "/home/mcurie/net.py", line 3'
    onnx.save(model, "foreign.onnx")


def adopted(dataset=None, **options):
    data = Dataset.open(dataset) if dataset else None
    return adopt(Path("foreign.onnx"), Path("model.onnx"), AdoptOptions.parse(GIVEN | options, ""), data).notes


def steers():
    return [left_share(column) for column in (32, 56, 80, 104, 128)]


FOLLOWS = [0.8, 0.4, 0, -0.4, -0.8]
ELEVEN = np.linspace(-1, 1, 11)
THROTTLE_BINS = binned(np.linspace(3, 4, 20))


@pytest.mark.parametrize(
    ("gain", "bias", "name"),
    [
        (1, 0, "fraction of lock"),
        (-40, 0, "degrees"),
        (math.radians(40), 0, "radians"),
        (0.5, 0.5, "0 to 1"),
        (500, 1500, "microseconds"),
        (25, 0, "a unit fitted"),
        (-85, 375, "a unit fitted"),
        (0.01, 0, "a unit fitted"),
    ],
)
def test_the_unit_is_found_on_a_dataset(dataset, gain, bias, name):
    with_heads(out=plain(gain, bias))
    notes = adopted(dataset)
    assert steers() == pytest.approx(FOLLOWS, abs=0.02)
    assert f"as {name}" in notes[2]


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize(
    "heads",
    [
        {"one": plain(0, 0.3), "two": plain()},
        {"one": plain(0, 0.3), "two": plain(0, 0), "three": plain(-40), "four": plain(0, 1)},
        {"one": binned(ELEVEN), "two": THROTTLE_BINS},
        {"one": THROTTLE_BINS, "two": binned(-ELEVEN)},
        {"one": plain(0, 0.3), "two": binned(ELEVEN, "LogSoftmax")},
        {"one": binned(np.linspace(-1, 1, 101), "Sigmoid")},
        {"one": binned(np.linspace(-2, 2, 21))},
    ],
    ids=["second", "third of four", "bins", "bins second", "log odds", "scores", "bins beyond lock"],
)
def test_the_steering_is_found_among_the_outputs(dataset, heads, joined):
    with_heads(joined, **heads)
    adopted(dataset)
    assert steers() == pytest.approx(FOLLOWS, abs=0.03)


@pytest.mark.parametrize("operator", ["Softmax", "Sigmoid"])
@pytest.mark.parametrize("centres", list(permutations((-0.7, 0, 0.7))))
def test_classes_in_any_order_steer_as_their_frames_are_labelled(dataset, centres, operator):
    with_heads(out=binned(centres, operator))
    adopted(dataset)
    assert steers()[::2] == pytest.approx([0.7, 0, -0.7], abs=0.12)


def test_classes_that_the_labels_do_not_explain_are_refused(dataset):
    with_heads(out=binned((-0.7, 0.7, 0)))
    with pytest.raises(LanekeepError, match="classes do not run from lock to lock"):
        adopted(dataset, positive="right")
    rightwards = COLUMNS[COLUMNS > 70]
    one_way = converted(write_log("rightwards", map(frame, rightwards), (rightwards - 80) / 60)).path
    with pytest.raises(LanekeepError, match="only 2 of its 3 classes"):
        adopted(one_way)


def test_a_weak_model_keeps_its_usual_unit():
    labels = np.where(np.arange(len(COLUMNS)) % 3, 0, (COLUMNS - 80) / 60)  # as a keyboard steers
    with_heads(out=plain(0.5))
    adopted(converted(write_log("log", map(frame, COLUMNS), labels)).path)
    assert steers() == pytest.approx(np.multiply(FOLLOWS, 0.5), abs=0.02)


@pytest.mark.parametrize(
    ("heads", "options"),
    [
        ({"throttle": plain(0, 0.3), "steering": plain()}, {"unit": "lock"}),
        ({"one": THROTTLE_BINS, "two": binned(ELEVEN)}, {"bins": 11}),
        ({"one": binned(ELEVEN), "two": binned(ELEVEN[::-1] + 5)}, {"bins": 11, "output_index": 0}),
    ],
)
def test_without_a_dataset_names_and_options_say_where_the_steering_is(heads, options):
    with_heads(**heads)
    adopted(positive="right", **options)
    assert steers() == pytest.approx(FOLLOWS, abs=0.02)


@pytest.mark.parametrize(
    ("heads", "options", "cause"),
    [
        ({"one": plain(0, 0.3), "two": plain()}, {}, "one: value 0; two: value 1. Give --output-index"),
        ({"one": binned((-1, 0, 1))}, {}, "probabilities of classes"),
        ({"one": binned((-1, 0, 1))}, {"output_index": 0}, "--bins"),
        ({"one": THROTTLE_BINS, "two": binned(ELEVEN)}, {"output_index": 1}, "counts values"),
        ({"one": plain(45, 90)}, {}, "far beyond full lock"),
    ],
)
def test_without_a_dataset_nothing_is_guessed(heads, options, cause):
    with_heads(**heads)
    with pytest.raises(LanekeepError, match=cause):
        adopted(unit="lock", positive="right", **options)


@pytest.mark.parametrize(("gain", "unit"), [(40, "lock"), (1, "deg")])
def test_a_unit_that_the_labels_contradict_is_refused(dataset, gain, unit):
    with_heads(out=plain(gain))
    with pytest.raises(LanekeepError, match=f"full left lock at -{gain}[.;]"):
        adopted(dataset, unit=unit)
    assert not Path("model.onnx").exists()


def test_an_adopted_model_names_no_home_folder_and_replaces_another_only_when_asked(dataset):
    with_heads(out=plain())
    Path("model.onnx").write_text("a week of work")
    command = "adopt", "foreign.onnx", "-o", "model.onnx", "--dataset", dataset, "--colour", "rgb", "--crop-top", 0.5
    assert "--overwrite" in refusal(*command)
    lanekeep(*command, "--overwrite")
    assert steers() == pytest.approx(FOLLOWS, abs=0.02)
    assert b"mcurie" not in Path("model.onnx").read_bytes()
