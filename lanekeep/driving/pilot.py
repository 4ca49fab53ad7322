"""Runs a model: a frame in, a command out."""

import copy
import logging
import math
import os
import timeit
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from lanekeep.driving.geometry import Camera, Car, Pixels
from lanekeep.driving.history import History
from lanekeep.driving.model import INPUT, LOST, OUTPUTS, ModelInfo
from lanekeep.driving.preprocess import fit, prepare_cropped
from lanekeep.driving.records import NAMES, Command, Guidance
from lanekeep.errors import LanekeepError, one_line
from lanekeep.files import read_limited, shipped

MAX_MODEL_BYTES = 512 * 2**20
# Grey levels. Below this spread the input is blank: a covered lens.
MIN_CONTRAST = 2.0
MIN_HIGHLIGHTS = 35.0  # the mean and twice the spread. Below this it is dark, however noisy the sensor
# The log odds of no lane add up over the frames in a row that doubt. So a plain case stops the car at once, and a
# single odd frame does not.
MAX_DOUBT = 8.0

log = logging.getLogger(__name__)


def find_model(name: str | os.PathLike[str]) -> Path:
    """The user's file or, where there is none, the shipped model called `road` or `models/road.onnx`."""
    path = Path(name)
    if not path.is_file() and (path.parent == Path("models") or str(name) == path.stem):
        candidate = shipped(f"models/{path.stem}.onnx")
        if candidate.exists():
            return candidate
    return path


def open_session(model: bytes, name: str) -> Any:
    options = onnxruntime.SessionOptions()
    # A network this small gains little from threads, and their spinning would starve the other nodes.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        cause = one_line(error).split(" : ")[-1]
        raise LanekeepError(f"model {name} is not a usable ONNX file: {cause}") from None


class Pilot:
    def __init__(self, model: bytes, name: str, car: Car | None = None) -> None:
        self._session = open_session(model, name)
        self.name = name
        self.info = ModelInfo.from_metadata(self._session.get_modelmeta().custom_metadata_map, f"model {name}")
        self._car = car or self.info.rig.car
        self._history, self._teleports = History(self.info), 0
        self._doubt, self._rows = 0.0, self.info.preprocessing.rows(self.camera)
        self._outputs = [*OUTPUTS, *[LOST] * (LOST in self.info.outputs)]
        self._columns: dict[tuple[str, str], int] = {}

        inputs = {put.name: (put.type, tuple(put.shape[1:])) for put in self._session.get_inputs()}
        outputs = {put.name: put.shape[1:] for put in self._session.get_outputs()}
        if inputs != {INPUT: ("tensor(uint8)", self.info.input_shape)} or any(
            outputs.get(output) != [1 if output == LOST else len(self.info.heads)] for output in self._outputs
        ):
            raise LanekeepError(f"model {name} has other inputs or outputs than its metadata says")

    @classmethod
    def load(cls, path: str | os.PathLike[str], car: Car | None = None) -> "Pilot":
        """`car` gives the speed to a model that has learnt none."""
        return cls(read_limited(find_model(path), MAX_MODEL_BYTES, "model"), str(path), car)

    @property
    def camera(self) -> Camera:
        return self.info.rig.camera

    def step(self, rgb: Pixels, turn: str = "straight", side: str = "right") -> Command:
        return self.infer(prepare_cropped(fit(rgb, self.camera, self._rows), self.info.preprocessing), turn, side)

    def reset(self) -> None:
        """Forget earlier frames, as after a teleport."""
        self._history, self._doubt = History(self.info), 0.0

    def twin(self, car: Car | None = None) -> "Pilot":
        """For another drive at the same time: the same model, with a memory of its own."""
        other = copy.copy(self)
        other._car = car or self._car
        other.reset()
        return other

    def follow(self, prepared: Pixels, guidance: Guidance, time_s: float) -> Command:
        if guidance.teleports != self._teleports:
            self._teleports = guidance.teleports
            self.reset()
        return self.infer(prepared, NAMES.get(guidance.turn, "straight"), NAMES.get(guidance.side, "right"), time_s)

    def infer(self, prepared: Pixels, turn: str, side: str, time_s: float | None = None) -> Command:
        column = self.column(turn, side)
        curvatures, speeds, *odds = self.outputs(self._history.stacked(prepared, time_s)[None])
        curvature, speed_mps = curvatures.item(column), speeds.item(column)
        if not self.info.rig.is_absolute:
            curvature = self._car.curvature(min(max(self.info.rig.car.lock_fraction(curvature), -1.1), 1.1))
        if self.info.speed_known == "unknown":
            speed_mps = self._car.bend_speed_mps(curvature)
        elif (spare_mps := self._car.cruise_mps - (learnt_mps := self.info.rig.car.cruise_mps)) > 0:
            # A faster car uses its extra speed only where the model would have cruised.
            cruising = min(max((speed_mps / learnt_mps - 0.9) / 0.08, 0.0), 1.0)
            speed_mps = max(speed_mps, min(speed_mps + cruising * spare_mps, self._car.bend_speed_mps(curvature)))
        self._doubt = self._doubt + odds[0].item() if odds and odds[0].item() > 0 else 0.0
        lost = self._doubt > MAX_DOUBT or self._shows_nothing(prepared)
        return Command(curvature, max(speed_mps, 0.0), lost or not math.isfinite(curvature + speed_mps))

    def _shows_nothing(self, prepared: Pixels) -> bool:
        means, spreads = (each.ravel().tolist() for each in cv2.meanStdDev(prepared[::4]))
        lights = [mean + 2 * spread for mean, spread in zip(means, spreads, strict=True)]
        highlights = lights[0] if self.info.preprocessing.colour == "yuv" else max(lights)
        return max(spreads) < MIN_CONTRAST or highlights < MIN_HIGHLIGHTS

    def outputs(self, prepared: Pixels) -> list[NDArray[np.float32]]:
        """Curvatures and speeds, each frames x heads, and perhaps the odds of no lane, for prepared frames."""
        return list(self._session.run(self._outputs, {INPUT: prepared}))

    def latency_s(self) -> float:
        """The median time of a step on this machine."""
        frame = np.zeros((self.camera.height, self.camera.width, 3), np.uint8)
        return float(
            np.median(timeit.repeat(lambda: self.step(frame, *self.info.trained_heads[0]), number=1, repeat=50))
        )

    def column(self, turn: str, side: str) -> int:
        """The head that answers. An untrained one never does: a trained head of that side stands in."""
        if (turn, side) not in self._columns:
            if (turn, side) not in self.info.heads:
                raise LanekeepError(
                    f"turn must be straight, left or right, and side left or right, not {turn!r} and {side!r}"
                )
            trained = [head for head in self.info.heads if head in self.info.trained_heads and head[1] == side]
            if not trained:
                raise LanekeepError(f"model {self.name} has not learnt to drive on the {side}")
            head = next((head for head in trained if head[0] == turn), trained[0])
            if head[0] != turn:
                log.warning("model %s has not learnt the hint %r, and uses %r", self.name, turn, head[0])
            self._columns[turn, side] = self.info.heads.index(head)
        return self._columns[turn, side]
