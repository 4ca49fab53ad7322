"""When a control goes to the bridge: once for each of its ticks, whatever else happens."""

import math

from lanekeep.carla.control import BRAKE, Control

SAME_TICK_NS = 1_000_000  # the sensors of one tick round its time apart
DEADLINE_S = 0.9  # after the guard's, and before the bridge's 1 s


class Ticks:
    """Any control releases a waiting bridge, so a second one would skip a frame and a missing one costs 1 s."""

    def __init__(self, paced: bool) -> None:
        self.stamp_ns = -(10**18)
        self._paced, self._bridge_waits = paced, True
        self._open = False
        self._opened_s = self._due_s = -math.inf
        self._held: Control | None = None

    def tick(self, stamp_ns: int, steady_s: float) -> None:
        step_s = (stamp_ns - self.stamp_ns) / 1e9
        if self._held and steady_s - self._opened_s < DEADLINE_S:
            self._paced = self._bridge_waits = False  # holding a control back would only make it late
        # Real time is kept on average: a tick that was slow lets the next one go at once.
        self._due_s = max(self._due_s + step_s, steady_s) if self._paced and 0 < step_s < DEADLINE_S else steady_s
        self.stamp_ns, self._opened_s, self._open = stamp_ns, steady_s, True

    def answer(self, control: Control) -> None:
        if self._open:
            self._held = control

    def can_wait(self, steady_s: float) -> bool:
        return self._bridge_waits and steady_s - self._opened_s < DEADLINE_S / 2

    def due(self, steady_s: float) -> Control | None:
        """The control to send now, if there is one."""
        if self._open and self._held is None and steady_s - self._opened_s >= DEADLINE_S:
            self._held = BRAKE
        if self._held is None or steady_s < self._due_s:
            return None
        control, self._held, self._open = self._held, None, False
        return control
