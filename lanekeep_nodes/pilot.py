"""The network's command for the newest frame, under that frame's stamp."""

import math
import time
from typing import Any

import numpy as np

from lanekeep.data import topics
from lanekeep.driving.geometry import Pixels
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.records import Guidance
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
        self.subscribe(topics.INPUT, self._on_input, depth=1)
        if self.settings.guided:
            self.subscribe_record(topics.GUIDANCE, Guidance, join.input("guidance"))

    def figures(self) -> dict[str, Any]:
        return {**self.counts, "inference_ms": round(self._inference_s * 1000, 2)}

    def _on_input(self, message: Any) -> None:
        shape = self._pilot.info.preprocessing.shape
        if (message.height, message.width, len(message.data)) != (*shape[:2], math.prod(shape)):
            raise BadMessageError(f"the model takes {shape[1]}x{shape[0]}x{shape[2]}; is preprocess using another?")
        self._add_image(topics.stamp_of(message), np.frombuffer(message.data, np.uint8).reshape(shape))

    def _drive(self, stamp_ns: int, prepared: Pixels, guidance: Guidance = UNGUIDED) -> None:
        started_s = time.perf_counter()
        command = self._pilot.follow(prepared, guidance, stamp_ns / 1e9)
        self._inference_s = time.perf_counter() - started_s
        self._publish(stamp_ns, command)
        self.counts["frames"] += 1


NODE = PilotNode
