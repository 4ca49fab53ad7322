"""The network's command for the newest frame, under that frame's stamp."""

import math
import time
from typing import Any

import numpy as np

from lanekeep.data import topics
from lanekeep.driving.geometry import Pixels
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.records import CODES, Guidance
from lanekeep.picar.saved import read_calibration
from lanekeep_nodes.base import BadMessageError, Join, LanekeepNode
from lanekeep_nodes.parameters import PilotParameters

UNGUIDED = Guidance()


class PilotNode(LanekeepNode[PilotParameters]):
    def __init__(self) -> None:
        super().__init__("pilot", PilotParameters)
        self._pilot = Pilot.load(self.settings.model, self.settings.car)
        self._publish = self.record_publisher(topics.POLICY)
        self._inference_s = 0.0
        join = Join(["prepared", *["guidance"] * self.settings.guided], self._drive)
        self._add_image = join.input("prepared")
        if not self.hear_directly(topics.INPUT, self._on_prepared):
            self.subscribe(topics.INPUT, self._on_input, depth=1)
        self._hint: float | None = None
        self.subscribe(topics.HINT, self._on_hint)
        if self.settings.guided and not self.hear_directly(topics.GUIDANCE, join.input("guidance")):
            self.subscribe_record(topics.GUIDANCE, Guidance, join.input("guidance"))

    def completed(self, given: PilotParameters) -> PilotParameters:
        """Alone, it takes the model's own car, and for a model car what this one's calibration says."""
        if given.car.is_whole:
            return given
        car = Pilot.load(given.model).info.rig.car
        return given.changed(car=given.car.over(read_calibration().car.over(car) if car.is_small else car))

    def figures(self) -> dict[str, Any]:
        return {**self.counts, "inference_ms": round(self._inference_s * 1000, 2)}

    def _on_hint(self, message: Any) -> None:
        self._hint = CODES.get(message.data)

    def _on_input(self, message: Any) -> None:
        pixels, size = np.frombuffer(message.data, np.uint8), (message.height, message.width)
        whole = pixels.size and math.prod(size) and not pixels.size % math.prod(size)
        self._on_prepared(topics.stamp_of(message), pixels.reshape(*size, -1) if whole else pixels)

    def _on_prepared(self, stamp_ns: int, prepared: Pixels) -> None:
        if prepared.shape != (shape := self._pilot.info.preprocessing.shape):
            raise BadMessageError(f"the model takes {shape[1]}x{shape[0]}x{shape[2]}; is preprocess using another?")
        self._add_image(stamp_ns, prepared)

    def _drive(self, stamp_ns: int, prepared: Pixels, guidance: Guidance = UNGUIDED) -> None:
        guidance = guidance if self._hint is None else guidance._replace(turn=self._hint)
        started_s = time.perf_counter()
        command = self._pilot.follow(prepared, guidance, stamp_ns / 1e9)
        self._inference_s = time.perf_counter() - started_s
        self._publish(stamp_ns, command)
        self.counts["frames"] += 1


NODE = PilotNode
