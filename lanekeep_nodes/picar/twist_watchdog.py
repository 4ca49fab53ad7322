"""Stops a Twist car, from a process of its own, when the adapter hangs or dies. Many drivers have no timeout."""

import time
from typing import Any

from lanekeep.driving.hardware import TwistOutput
from lanekeep_nodes.bare import this_car
from lanekeep_nodes.base import LanekeepNode
from lanekeep_nodes.picar.adapter import COMMAND_LASTS_S, TICK_S
from lanekeep_nodes.picar.twist import Twists


class TwistWatchdogNode(LanekeepNode[TwistOutput]):
    def __init__(self) -> None:
        super().__init__("twist_watchdog", TwistOutput)
        self._twists, self._stop_at_s = Twists(self, self.settings), float("inf")
        self.subscribe(self._twists.topic, self._on_twist)
        self.every(TICK_S, self._tick)

    def completed(self, given: TwistOutput) -> TwistOutput:
        return given if given.is_whole else given.over(this_car().twist)

    def close(self, failed: bool) -> None:
        self._twists.leave_stopped()

    def _tick(self) -> None:
        if time.monotonic() > self._stop_at_s:
            self._twists.send(0.0)

    def _on_twist(self, message: Any) -> None:
        moving = getattr(message, "twist", message).linear.x != 0
        self._stop_at_s = time.monotonic() + COMMAND_LASTS_S if moving else float("inf")


NODE = TwistWatchdogNode
