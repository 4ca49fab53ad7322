"""Between a torch network and a self-describing ONNX file.

The graph is written layer by layer: that takes milliseconds, does not change with torch's exporters, and keeps
the weights under their own names, so that a model file is also the checkpoint to go on from.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from lanekeep.driving.geometry import Pixels
from lanekeep.driving.model import FEATURE_MAP, HEADS, INPUT, LOST, METADATA_KEY, ModelInfo
from lanekeep.driving.pilot import MAX_DOUBT, Pilot, find_model
from lanekeep.errors import LanekeepError
from lanekeep.files import staged
from lanekeep.training.network import PIXEL_MEAN, PIXEL_SCALE, for_each_head, normalised

# Old enough for every ONNX Runtime that a supported ROS release can install.
OPSET, IR_VERSION = 13, 8
TOLERANCE = 1e-4  # of full lock, and of the cruise speed
# What 8 bits may change on average.
INT8_TOLERANCE = 0.006  # of full lock
INT8_SPEED_TOLERANCE = 0.01  # of the cruise speed
INT8_DOUBT_TOLERANCE = 0.05  # of the doubt that stops the car, over the frames that raise any
# Seven bits: on x86 without VNNI, two products of a byte and a weight are added in 16 bits, and must not overflow.
MAX_WEIGHT = 63


def _units(info: ModelInfo) -> np.ndarray[Any, Any]:
    tops = np.repeat([info.rig.car.max_curvature, info.rig.car.cruise_mps], len(HEADS))
    return np.append(tops, [1] * (LOST in info.outputs)).astype(np.float32)


@torch.no_grad()
def export(
    network: nn.Sequential,
    info: ModelInfo,
    probes: Pixels,
    path: Path,
    int8: bool = False,
    validate: Callable[[Pilot], dict[str, float]] = lambda _: {},
) -> ModelInfo:
    """Writes the file only if ONNX Runtime and torch agree on the `probes`, which are prepared frames.

    The file's held-out errors are what `validate` finds for the model as it is written, in 8 bits or not.
    """
    tops: dict[str, float] = {}
    answers = []
    for part in torch.from_numpy(probes).split(64):
        values = normalised(part)
        for name, layer in network.named_children():
            values = layer(values)
            if isinstance(layer, nn.Conv2d):
                tops[name] = max(tops.get(name, 1e-6), values.max().item())
        answers.append(torch.hstack(for_each_head(values)).numpy())
    expected = np.concatenate(answers)

    def outputs(pilot: Pilot) -> np.ndarray[Any, Any]:
        return np.asarray(np.hstack(pilot.outputs(probes)) / _units(info))

    pilot = Pilot(_to_onnx(network, info, {}), str(path))
    if not (error := (np.abs(outputs(pilot) - expected) / np.abs(expected).clip(min=1)).max()) < TOLERANCE:
        raise LanekeepError(f"the exported model differs from torch's by {error:.2g}, so {path} was not written")
    if int8:
        small = Pilot(_to_onnx(network, info.changed(precision="int8"), tops), str(path))
        pilot = small if _changes_little(outputs(small), expected, info) else pilot
    info = info.changed(precision=pilot.info.precision, validation=validate(pilot))
    with staged(path) as scratch:
        scratch.write_bytes(_to_onnx(network, info, tops if info.precision == "int8" else {}))
    return info


def _changes_little(found: np.ndarray[Any, Any], expected: np.ndarray[Any, Any], info: ModelInfo) -> bool:
    """In every output that a drive uses. Both are frames x outputs, in the network's units."""
    steer, speed, odds = np.split(np.stack([found, expected]), [len(HEADS), 2 * len(HEADS)], axis=2)
    trained, doubt = [head in info.trained_heads for head in HEADS], odds.clip(0, MAX_DOUBT) / MAX_DOUBT
    checks = [(steer[..., trained], INT8_TOLERANCE), (doubt[:, doubt.any(axis=0)], INT8_DOUBT_TOLERANCE)]
    if info.speed_known != "unknown":
        checks.append((speed[..., trained], INT8_SPEED_TOLERANCE))
    return all(np.abs(both[0] - both[1]).mean() < tolerance for both, tolerance in checks if both.size)


def load_weights(network: nn.Sequential, path: str) -> None:
    stored = {tensor.name: tensor for tensor in onnx.load(find_model(path)).graph.initializer}
    for name, weights in network.state_dict().items():
        if name not in stored or tuple(stored[name].dims) != weights.shape:
            raise LanekeepError(f"model {path} has another network or input size than the recipe")
        weights.copy_(torch.tensor(numpy_helper.to_array(stored[name])))


def _to_onnx(network: nn.Sequential, info: ModelInfo, tops: dict[str, float]) -> bytes:
    """The convolutions that have the top of their output's range in `tops` run in 8 bits."""
    constants: dict[str, Any] = {name: weights.numpy() for name, weights in network.state_dict().items()}
    nodes: list[onnx.NodeProto] = []
    maps = 0

    def constant(value: Any) -> str:
        constants[name := f"c{len(constants)}"] = value
        return name

    def then(operator: str, *weights: str, **attributes: Any) -> None:
        before = next((node.output[0] for node in reversed(nodes) if node.op_type != "QuantizeLinear"), INPUT)
        nodes.append(helper.make_node(operator, [before, *weights], [f"t{len(nodes)}"], **attributes))

    then("Transpose", perm=[0, 3, 1, 2])
    step, zero = PIXEL_SCALE, PIXEL_MEAN  # of the bytes that go into the next layer
    if not tops:
        then("Cast", to=TensorProto.FLOAT)
        then("Sub", constant(np.float32(PIXEL_MEAN)))
        then("Mul", constant(np.float32(PIXEL_SCALE)))
    for name, layer in network.named_children():
        weights, bias, coding = f"{name}.weight", f"{name}.bias", (np.float32(step), np.uint8(zero))
        if name in tops:
            # ONNX Runtime rounds the weights as it loads them, so the file keeps them whole to train on from.
            steps = np.abs(constants[weights]).max(axis=(1, 2, 3)).clip(min=1e-6) / MAX_WEIGHT
            rounding = constant(steps), constant(np.zeros(len(steps), np.int8))
            nodes.append(helper.make_node("QuantizeLinear", [weights, *rounding], [f"q{name}"], axis=0))
            bias = constant(np.rint(constants[bias] / (steps * step)).clip(-(2**30), 2**30).astype(np.int32))
            step, zero = tops[name] / 255, 0  # bytes from zero up are a relu already
            result = constant(np.float32(step)), constant(np.uint8(zero))
            then("QLinearConv", *map(constant, coding), f"q{name}", *rounding, *result, bias, strides=layer.stride)
        elif isinstance(layer, nn.Conv2d):
            then("Conv", weights, bias, strides=layer.stride)
        elif isinstance(layer, nn.Linear):
            then("Gemm", weights, bias, transB=1)
        elif isinstance(layer, nn.Flatten):
            if tops:
                then("DequantizeLinear", *map(constant, coding))
            then("Flatten")
        elif not isinstance(layer, nn.Dropout | nn.Dropout2d) and nodes[-1].op_type != "QLinearConv":
            then({nn.ReLU: "Relu", nn.ELU: "Elu", nn.SELU: "Selu"}[type(layer)])
        if isinstance(layer, nn.ReLU | nn.ELU | nn.SELU) and maps < len(info.recipe["network"]["kernels"]):
            nodes[-1].output[0], maps = FEATURE_MAP.format(maps), maps + 1
    then("Mul", constant(_units(info)))
    widths = [1 if name == LOST else len(HEADS) for name in info.outputs]
    nodes.append(helper.make_node("Split", [*nodes[-1].output, constant(np.array(widths))], info.outputs, axis=1))

    graph = helper.make_graph(
        nodes,
        "lanekeep",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, ["frames", *info.input_shape])],
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["frames", width])
            for name, width in zip(info.outputs, widths, strict=True)
        ],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="lanekeep")
    helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    return model.SerializeToString()
