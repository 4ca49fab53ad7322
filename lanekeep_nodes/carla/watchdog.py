"""Brakes the car, from a process of its own, when the adapter hangs or dies."""

from typing import Any

from lanekeep.carla.control import BRAKE
from lanekeep.data.topics import stamp_of
from lanekeep_nodes.base import LanekeepNode
from lanekeep_nodes.carla.bridge import Ego
from lanekeep_nodes.carla.controls import Controls
from lanekeep_nodes.parameters import CarlaWatchdogParameters


class CarlaWatchdogNode(LanekeepNode[CarlaWatchdogParameters]):
    def __init__(self) -> None:
        super().__init__("carla_watchdog", CarlaWatchdogParameters)
        ego = Ego(self.settings.role, "unused")
        self._controls = Controls(self, ego)
        self._now_ns = self._answered_ns = 0
        self._commanded = False
        self.subscribe(ego.control, self._on_control)
        self.subscribe(ego.status, self._on_tick)

    def close(self, failed: bool) -> None:
        if self._commanded:
            self._controls.leave_braked(self._now_ns)

    def _on_control(self, message: Any) -> None:
        if message.header.frame_id != self.get_name():
            self._answered_ns, self._commanded = stamp_of(message), True

    def _on_tick(self, status: Any) -> None:
        """In simulated time: a world that stands still needs no brake."""
        self._now_ns = stamp_of(status)
        self._answered_ns = min(self._answered_ns, self._now_ns)
        silent = self._commanded and self._now_ns - self._answered_ns > self.settings.timeout_s * 1e9
        self.problem = "the adapter is silent; braking" if silent else ""
        if silent:
            self._controls.clear_override()
            self._controls.send(self._now_ns, BRAKE)


NODE = CarlaWatchdogNode
