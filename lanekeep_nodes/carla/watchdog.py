"""Brakes the car, from a process of its own, when the adapter hangs or dies."""

import time
from typing import Any

from lanekeep.carla.control import BRAKE
from lanekeep.data.topics import stamp_of
from lanekeep_nodes.base import LanekeepNode
from lanekeep_nodes.carla.bridge import Ego
from lanekeep_nodes.carla.controls import Controls
from lanekeep_nodes.parameters import CarlaWatchdogParameters

CONFIRM_S = 5.0
PAUSED_S = 2.0  # without a tick: the bridge has ended, or stands still


class CarlaWatchdogNode(LanekeepNode[CarlaWatchdogParameters]):
    def __init__(self) -> None:
        super().__init__("carla_watchdog", CarlaWatchdogParameters)
        ego = Ego(self.settings.role, "unused")
        self._controls = Controls(self, ego)
        self._now_ns = self._answered_ns = 0
        self._commanded = self._closing = False
        self._braked_ticks, self._ticked_s = 0, 0.0  # while closing; and on the steady clock
        self.subscribe(ego.control, self._on_control)
        self.subscribe(ego.status, self._on_tick)

    def close(self, failed: bool) -> None:
        """A process that is killed while it sends can block Fast DDS's shared memory for seconds.

        So the brake is sent until the car reports it.
        """
        if not self._commanded:
            return
        self._closing, self._ticked_s = True, time.monotonic()
        give_up_s = self._ticked_s + CONFIRM_S
        self._controls.leave_braked(self._now_ns)
        while self._braked_ticks < 2 and time.monotonic() < min(give_up_s, self._ticked_s + PAUSED_S):
            self.executor.spin_once(timeout_sec=0.02)

    def _on_control(self, message: Any) -> None:
        if message.header.frame_id != self.get_name():
            self._answered_ns, self._commanded = stamp_of(message), True

    def _on_tick(self, status: Any) -> None:
        """In simulated time: a world that stands still needs no brake."""
        self._now_ns, self._ticked_s = stamp_of(status), time.monotonic()
        self._braked_ticks = self._braked_ticks + 1 if self._closing and status.control.brake > 0.99 else 0
        self._answered_ns = min(self._answered_ns, self._now_ns)
        silent = self._commanded and self._now_ns - self._answered_ns > self.settings.timeout_s * 1e9
        self.problem = "the adapter is silent; braking" if silent else ""
        if silent or self._closing:
            self._controls.clear_override()
            self._controls.send(self._now_ns, BRAKE)


NODE = CarlaWatchdogNode
