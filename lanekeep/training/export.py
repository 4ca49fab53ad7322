"""Between a torch network and a self-describing ONNX file.

The graph is written layer by layer: that takes milliseconds, does not change with torch's exporters, and keeps
the weights under their own names, so that a model file is also the checkpoint to go on from.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from lanekeep.driving.geometry import Car, Pixels
from lanekeep.driving.model import HEADS, INPUT, METADATA_KEY, OUTPUTS, ModelInfo
from lanekeep.driving.pilot import Pilot, find_model
from lanekeep.errors import LanekeepError
from lanekeep.files import staged
from lanekeep.training.network import PIXEL_MEAN, PIXEL_SCALE, for_each_head, normalised

# Old enough for every ONNX Runtime that a supported ROS release can install.
OPSET, IR_VERSION = 13, 8
TOLERANCE = 1e-4  # of full lock, and of the cruise speed


def output_units(car: Car) -> np.ndarray[Any, Any]:
    return np.repeat([car.max_curvature, car.cruise_mps], len(HEADS)).astype(np.float32)


def export(network: nn.Sequential, info: ModelInfo, probes: Pixels, path: Path) -> None:
    """Writes the file only if ONNX Runtime and torch agree on the `probes`, which are prepared frames."""
    model = _to_onnx(network, info).SerializeToString()
    with torch.no_grad():
        expected = for_each_head(network(normalised(torch.from_numpy(probes)))).numpy()
    found = np.hstack(Pilot(model, str(path)).outputs(probes)) / output_units(info.rig.car)
    if not (error := np.abs(found - expected).max()) < TOLERANCE:
        raise LanekeepError(f"the exported model differs from torch's by {error:.2g}, so {path} was not written")
    with staged(path) as scratch:
        scratch.write_bytes(model)


def load_weights(network: nn.Sequential, path: str) -> None:
    stored = {tensor.name: tensor for tensor in onnx.load(find_model(path)).graph.initializer}
    for name, weights in network.state_dict().items():
        if name not in stored or tuple(stored[name].dims) != weights.shape:
            raise LanekeepError(f"model {path} has another network or input size than the recipe")
        weights.copy_(torch.tensor(numpy_helper.to_array(stored[name])))


def _to_onnx(network: nn.Sequential, info: ModelInfo) -> onnx.ModelProto:
    constants = {name: weights.numpy() for name, weights in network.state_dict().items()} | {
        "pixel_mean": np.float32(PIXEL_MEAN),
        "pixel_scale": np.float32(PIXEL_SCALE),
        "units": output_units(info.rig.car),
    }
    nodes: list[onnx.NodeProto] = []

    def then(operator: str, *weights: str, **attributes: Any) -> None:
        before = nodes[-1].output[0] if nodes else INPUT
        nodes.append(helper.make_node(operator, [before, *weights], [f"t{len(nodes)}"], **attributes))

    then("Transpose", perm=[0, 3, 1, 2])
    then("Cast", to=TensorProto.FLOAT)
    then("Sub", "pixel_mean")
    then("Mul", "pixel_scale")
    for name, layer in network.named_children():
        if isinstance(layer, nn.Conv2d):
            then("Conv", f"{name}.weight", f"{name}.bias", strides=layer.stride)
        elif isinstance(layer, nn.Linear):
            then("Gemm", f"{name}.weight", f"{name}.bias", transB=1)
        elif not isinstance(layer, nn.Dropout | nn.Dropout2d):
            then({nn.ReLU: "Relu", nn.ELU: "Elu", nn.SELU: "Selu", nn.Flatten: "Flatten"}[type(layer)])
    then("Mul", "units")
    nodes.append(helper.make_node("Split", nodes[-1].output, OUTPUTS, axis=1))

    graph = helper.make_graph(
        nodes,
        "lanekeep",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, ["frames", *info.input_shape])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["frames", len(HEADS)]) for name in OUTPUTS],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="lanekeep")
    helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    return model
