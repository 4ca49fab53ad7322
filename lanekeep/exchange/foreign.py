"""Somebody else's ONNX steering model, wrapped so that it takes and gives what ours do."""

import math
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper
from pydantic import Field

from lanekeep.driving.geometry import Car, Floats
from lanekeep.driving.model import HEADS, INPUT, METADATA_KEY, OUTPUTS, ModelInfo
from lanekeep.driving.pilot import MAX_MODEL_BYTES, open_session
from lanekeep.driving.units import Unit, UnitOptions
from lanekeep.errors import LanekeepError, one_line
from lanekeep.exchange.privacy import remove_homes
from lanekeep.exchange.steering import MAX_BINS, Steering, candidates, find_groups
from lanekeep.files import read_limited

Scale = Literal["0..1", "-1..1", "0..255", "imagenet"]
Colour = Literal["rgb", "bgr", "yuv", "grey", "mask", "mask_lines"]
# The network sees (pixel - mean) / spread.
SCALES: dict[Scale, tuple[Any, Any]] = {
    "0..1": (0.0, 255.0),
    "-1..1": (127.5, 127.5),
    "0..255": (0.0, 1.0),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}
MAX_LOCK = 1.1  # which keeps a wild answer from passing the tangent's pole
FLAT = np.array([-1], np.int64)


class AdoptOptions(UnitOptions):
    layout: Literal["nhwc", "nchw"] | None = None
    size: str = Field("", pattern=r"^(\d{1,4}x\d{1,4})?$")
    crop_top: float | None = Field(None, ge=0, le=0.9)
    crop_bottom: float | None = Field(None, ge=0, le=0.9)
    colour: Colour | None = None
    scale: Scale | None = None
    output_index: int | None = Field(None, ge=0)
    bins: int | None = Field(None, ge=2, le=MAX_BINS)
    vehicle: str = ""


def _in_a_row(outputs: list[Any]) -> Floats:
    """An output that is no array of numbers, such as a class's name, gives NaN."""
    arrays = map(np.ravel, outputs)
    return np.concatenate(
        [each if each.dtype.kind in "biuf" else np.full(each.size, np.nan) for each in arrays], dtype=float
    )


class Foreign:
    def __init__(self, path: Path, options: AdoptOptions, can_try: bool) -> None:
        """`can_try` says whether there are labels to tell several possible steering outputs apart."""
        read_limited(path, MAX_MODEL_BYTES, "model")
        try:
            self._model = onnx.load(path, format="protobuf")  # with its weights, where they lie in a file beside it
        except Exception as error:  # protobuf's and onnx's errors share no base class
            raise LanekeepError(
                f"{path} is not an ONNX file ({one_line(error)}); docs/sharing.md shows the export"
            ) from None
        if any(entry.key == METADATA_KEY for entry in self._model.metadata_props):
            raise LanekeepError(f"{path} is a lanekeep model already")
        self.path, self._session = path, open_session(self._model.SerializeToString(), str(path))
        if len(inputs := self._session.get_inputs()) != 1 or len(inputs[0].shape) != 4:
            shapes = ", ".join(f"{put.name} {put.shape}" for put in inputs)
            raise LanekeepError(f"{path} must take one image and nothing else, and takes {shapes}")
        self._input = next(put for put in self._model.graph.input if put.name == inputs[0].name)
        self._type = self._input.type.tensor_type.elem_type
        self.takes_bytes = self._type == TensorProto.UINT8
        self._read_shape([size if isinstance(size, int) and size > 0 else 0 for size in inputs[0].shape[1:]], options)
        self._find_steering(options, can_try)

    def _read_shape(self, sizes: list[int], options: AdoptOptions) -> None:
        fitting = [layout for layout, at in (("nhwc", 2), ("nchw", 0)) if sizes[at] in (1, 3)]
        self.layout = options.layout or (fitting[0] if len(fitting) == 1 else None)
        if self.layout not in fitting:
            raise LanekeepError(f"{self.path} takes {sizes}, which is no {options.layout or 'RGB or grey'} image")
        self.channels, height, width = sizes if self.layout == "nchw" else (sizes[2], *sizes[:2])
        self.width, self.height = map(int, options.size.split("x")) if options.size else (width, height)
        if not self.width or not self.height:
            raise LanekeepError(f"{self.path} takes images of any size; give the one that it learnt on, as --size WxH")

    def _find_steering(self, options: AdoptOptions, can_try: bool) -> None:
        shape, scale = (
            (self.height, self.width, self.channels),
            options.scale or ("0..255" if self.takes_bytes else "0..1"),
        )
        noise = np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)
        try:
            probes = [self._run(image, scale) for image in (np.full(shape, 128, np.uint8), *noise)]
            self.probes = np.array([_in_a_row(outputs) for outputs in probes])
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise LanekeepError(f"{self.path} does not run on one image: {one_line(error)}") from None
        self._sizes = [int(np.size(output)) for output in probes[0]]
        self.values = sum(self._sizes)
        groups = find_groups(self._model, [np.shape(output) for output in probes[0]], self.probes)
        self.steerings = candidates(groups, options.output_index, options.bins, can_try, str(self.path))
        if options.unit not in (None, "lock"):
            self.steerings = [steering for steering in self.steerings if not steering.bins]
        if not self.steerings:
            raise LanekeepError(f"{self.path} gives bins or classes, which count from -1 to 1; leave out --unit")

    def _run(self, prepared: Any, scale: Scale) -> list[Any]:
        mean, spread = SCALES[scale]
        image = ((prepared - np.float32(mean)) / np.float32(spread)).astype(helper.tensor_dtype_to_np_dtype(self._type))
        return self._session.run(
            None, {self._input.name: (np.moveaxis(image, 2, 0) if self.layout == "nchw" else image)[None]}
        )

    def answer(self, prepared: Any, scale: Scale) -> Floats:
        """Its values, up to the last that may be steering."""
        last = max(steering.first + len(steering.bins) for steering in self.steerings)
        return _in_a_row(self._run(prepared, scale))[: last + 1].copy()

    def wrapped(self, scale: Scale, steering: Steering, unit: Unit, car: Car, info: ModelInfo) -> bytes:
        """With operators that every opset from 8 on has, in the same form."""
        model = compose.add_prefix(self._model, "foreign/", rename_functions=False)
        graph, nodes = model.graph, list[onnx.NodeProto]()
        for opset in model.opset_import:
            if opset.domain in ("", "ai.onnx") and opset.version < 8:
                raise LanekeepError(f"{self.path} has opset {opset.version}; export it again with 8 or later")

        def named(given: Any) -> str:
            """Of a value in the graph, or of a new constant."""
            if isinstance(given, str):
                return given
            array = given if isinstance(given, np.ndarray) else np.array(given, np.float32)
            nodes.append(
                helper.make_node("Constant", [], [f"constant{len(nodes)}"], value=numpy_helper.from_array(array))
            )
            return nodes[-1].output[0]

        def then(value: Any, operator: str, *others: Any, to_name: str = "", **attributes: Any) -> str:
            names = [named(each) for each in (value, *others)]
            nodes.append(helper.make_node(operator, names, [to_name or f"step{len(nodes)}"], **attributes))
            return nodes[-1].output[0]

        mean, spread = SCALES[scale]
        value = then(then(then(INPUT, "Cast", to=TensorProto.FLOAT), "Sub", mean), "Div", spread)
        value = then(value, "Transpose", perm=[0, 3, 1, 2]) if self.layout == "nchw" else value
        then(value, "Cast", to=self._type, to_name=f"foreign/{self._input.name}")
        nodes += graph.node

        output = int(np.searchsorted(np.cumsum(self._sizes), steering.first, side="right"))
        at = steering.first - sum(self._sizes[:output])
        value = then(then(graph.output[output].name, "Cast", to=TensorProto.FLOAT), "Reshape", FLAT)
        value = then(value, "Gather", at + np.arange(len(steering.bins) or 1, dtype=np.int64))
        if steering.bins:
            best = then(value, "ArgMax", axis=0)
            # A score that is no number must not become a steering that is one.
            value = then(then(steering.bins, "Gather", best), "Add", then(then(value, "Gather", best), "Mul", 0.0))
        value = then(value, "Gather", np.zeros((1, len(HEADS)), np.int64))
        then(value, "Mul", 0.0, to_name=OUTPUTS[1])
        if unit.name == "curvature":
            then(value, "Mul", math.copysign(1, unit.full_left), to_name=OUTPUTS[0])
        else:
            value = then(then(value, "Sub", unit.straight), "Div", unit.full_left - unit.straight)
            value = then(then(then(value, "Min", MAX_LOCK), "Max", -MAX_LOCK), "Mul", math.radians(car.lock_deg))
            then(then(value, "Tan"), "Div", car.wheelbase_m, to_name=OUTPUTS[0])

        weights = [
            put for put in graph.input if put.name != f"foreign/{self._input.name}"
        ]  # as old exporters list them
        image = helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [1, *info.preprocessing.shape])
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, len(HEADS)]) for name in OUTPUTS]
        graph.CopyFrom(helper.make_graph(nodes, "lanekeep", [image, *weights], outputs, list(graph.initializer)))
        remove_homes(model)
        model.metadata_props.add(key=METADATA_KEY, value=info.model_dump_json())
        return model.SerializeToString()
