"""When a control goes to the bridge, so that it acts on the tick after its frame.

The bridge ticks, publishes, and then waits for a control. One that comes before that wait has begun releases two waits.
The bridge is then a tick ahead, and stays so, since every later control is early too. The cure is to send nothing until
it stands still.
"""

import math
from collections import deque

from lanekeep.carla.control import BRAKE, Control

SAME_TICK_NS = 1_000_000  # the sensors of one tick round its time apart
DEADLINE_S = 0.9  # after the guard's, and before the bridge's 1 s
# From a frame's answer until it is sent, for the bridge to begin its wait. It doubles whenever that was too short.
PACED_MARGIN_S, FAST_MARGIN_S, MAX_MARGIN_S = 0.008, 0.001, 0.2
MIN_QUIET_S, MAX_QUIET_S = 0.15, 0.6  # without a tick, until the bridge counts as standing still
MAX_LEAD_TICKS = 3  # a bridge that goes further without a control does not wait for any
CATCH_UP_S = 0.2  # of real time that slow ticks have lost
MAX_FALSE_ALARMS = 3  # in a row, until the server's report of its control counts as lagging


class Ticks:
    """Releases at most one control for each tick, and notices and takes back a lead of the bridge."""

    def __init__(self, paced: bool) -> None:
        self.stamp_ns = -(10**18)
        self.sent: deque[Control] = deque([BRAKE], maxlen=40)
        self.bridge_waits = True
        self.overridden = False  # the manual controls release the bridge, and ours are dropped
        self.syncing = False  # controls are held back until the bridge stands still
        self.leads = 0  # that arose while driving
        self._paced, self._margin_s = paced, PACED_MARGIN_S if paced else FAST_MARGIN_S
        self._open = False
        self._opened_s = self._answered_s = self._sent_s = self._due_s = -math.inf
        self._held: Control | None = None
        self._skipped = self._false_alarms = 0
        self._tick_times_s = deque([0.0], maxlen=8)

    @property
    def in_lockstep(self) -> bool:
        return self.bridge_waits and not self.overridden

    def tick(self, stamp_ns: int, steady_s: float) -> None:
        """The first message of a new tick has come."""
        if not self._open and steady_s - self._sent_s < DEADLINE_S:
            self._tick_times_s.append(steady_s - self._sent_s)
        if self._open and self.in_lockstep and steady_s - self._opened_s < DEADLINE_S:
            self._skipped += 1
            self.syncing = self.bridge_waits = self._skipped <= MAX_LEAD_TICKS
        step_s = (stamp_ns - self.stamp_ns) / 1e9
        paced = self._paced and 0 < step_s < DEADLINE_S
        self._due_s = max(self._due_s + step_s, steady_s - CATCH_UP_S) if paced else steady_s
        self.stamp_ns, self._opened_s, self._open, self._held = stamp_ns, steady_s, True, None

    def sync(self) -> None:
        """Finds out anew whether the bridge waits, and takes back any lead. The car must be braked meanwhile."""
        self.bridge_waits = self.syncing = True
        self._skipped = 0

    def read_back(self, applied: Control) -> None:
        """Takes the control that this tick ran with. On a slow server, that is the only sign of a lead."""
        stale = len(self.sent) > 1 and applied.equals(self.sent[-2]) and not applied.equals(self.sent[-1])
        if stale and self._open and self.in_lockstep and self._false_alarms < MAX_FALSE_ALARMS:
            self.syncing = True

    def answer(self, control: Control, steady_s: float) -> None:
        """Takes the control for the present tick."""
        if self._open:
            self._answered_s = self._answered_s if self._held else steady_s
            self._held = control

    def due(self, steady_s: float, recorder_lags: bool = False) -> Control | None:
        """The control to send now, if there is one."""
        if not self._open or steady_s < min(self._release_s(recorder_lags), self._opened_s + DEADLINE_S):
            return None
        if self.syncing:
            self._end_sync(steady_s)
        self.sent.append(self._held or BRAKE)
        self._held, self._open, self._sent_s, self._skipped = None, False, steady_s, 0
        return self.sent[-1]

    def _release_s(self, recorder_lags: bool) -> float:
        if self._held is None:
            return math.inf
        if not self.in_lockstep:  # holding a control back would only make it late
            return -math.inf
        quiet_s = min(max(3 * max(self._tick_times_s), MIN_QUIET_S), MAX_QUIET_S) * self.syncing
        for_recorder_s = self._opened_s + DEADLINE_S / 2 * recorder_lags
        return max(self._answered_s + max(self._margin_s, quiet_s), self._due_s, for_recorder_s)

    def _end_sync(self, steady_s: float) -> None:
        self.syncing, self._due_s = False, steady_s
        if self.sent[-1] == BRAKE:  # before a drive, when a lead may be left from spawning
            return
        self._false_alarms = 0 if self._skipped else self._false_alarms + 1
        if self._skipped:
            self.leads += 1
            self._margin_s = min(max(2 * self._margin_s, PACED_MARGIN_S), MAX_MARGIN_S)
