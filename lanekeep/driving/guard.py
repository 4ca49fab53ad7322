"""The last stage before every vehicle: stale means stop."""

import math

from pydantic import Field

from lanekeep.driving.geometry import Car
from lanekeep.driving.records import Command, Reason, Verdict
from lanekeep.settings import Settings

Stamped = tuple[int, Verdict]


class GuardSettings(Settings):
    max_age_s: float = Field(0.25, gt=0, description="A command for a frame older than this is a stop")
    timeout_s: float = Field(0.25, gt=0, description="Free-running: silence of this length is a stop")
    # CARLA's bridge waits 1 s for a command, and then moves on without one.
    deadline_s: float = Field(0.8, gt=0, description="Lockstep: a frame unanswered this long gets a stop")
    reverse_mps: float = Field(0.0, ge=0, description="Top speed backwards")
    start_armed: bool = Field(True, description="False for a real car, which waits for the arm service")
    latch_faults: bool = Field(False, description="True for a real car: after any fault, wait to be armed")


class Guard:
    """Stamps are in the vehicle's time, which may pause or restart; `steady_s` never does."""

    def __init__(self, settings: GuardSettings, car: Car, lockstep: bool) -> None:
        self._settings, self._car, self._lockstep = settings, car, lockstep
        self._latched = Reason.NONE if settings.start_armed else Reason.DISARMED
        self._frame_ns = self._answered_ns = -1
        self._waiting_since_s: float | None = None
        self.last = Verdict(0.0, 0.0, self._latched or Reason.MISSING_COMMAND)

    def frame(self, stamp_ns: int, steady_s: float) -> None:
        """The camera has taken a frame."""
        if stamp_ns < self._frame_ns:  # the clock restarted
            self._answered_ns = min(self._answered_ns, stamp_ns - 1)
        self._frame_ns = stamp_ns
        if stamp_ns > self._answered_ns and self._waiting_since_s is None:
            self._waiting_since_s = steady_s

    def command(self, stamp_ns: int, command: Command, now_ns: int, steady_s: float) -> Stamped | None:
        """What to apply, or None where this frame has had its answer."""
        if stamp_ns <= self._answered_ns:
            return None
        # A stamp far in the future is from another clock. Remembering it would shut out every later one.
        if abs(max(now_ns, self._frame_ns) - stamp_ns) > self._settings.max_age_s * 1e9:
            return None if self._lockstep else self._halt(Reason.OLD_COMMAND)
        self._answered_ns = stamp_ns
        if not self._lockstep:
            self._waiting_since_s = steady_s
        elif stamp_ns >= self._frame_ns:
            self._waiting_since_s = None

        if not math.isfinite(command.curvature + command.speed_mps):
            return stamp_ns, self._halt(Reason.NON_FINITE_COMMAND)[1]
        if self._latched or command.lost:
            return stamp_ns, self._halt(Reason.LOST)[1]
        lock = self._car.max_curvature
        self.last = Verdict(
            min(max(command.curvature, -lock), lock),
            min(max(command.speed_mps, -self._settings.reverse_mps), self._car.cruise_mps) + 0.0,
        )
        return stamp_ns, self.last

    def tick(self, steady_s: float) -> Stamped | None:
        """Call often. Gives a stop when a command is overdue."""
        patience_s = self._settings.deadline_s if self._lockstep else self._settings.timeout_s
        if self._waiting_since_s is None or steady_s - self._waiting_since_s < patience_s:
            return None
        if self._lockstep:
            self._answered_ns, self._waiting_since_s = self._frame_ns, None
        else:
            self._waiting_since_s = steady_s
        return self._halt(Reason.MISSING_COMMAND)

    def latch(self, reason: Reason) -> Stamped | None:
        """Stop until armed. In lockstep the stop goes out as the next frame's one command."""
        stop = self.shut_down(reason)
        return None if self._lockstep else stop

    def shut_down(self, reason: Reason) -> Stamped:
        """No next frame will be answered, so this stop goes out at once."""
        self._latched = reason
        return self._halt(reason)

    def arm(self) -> None:
        self._latched = Reason.NONE

    def _halt(self, reason: Reason) -> Stamped:
        if self._settings.latch_faults:
            self._latched = self._latched or reason
        # The steering holds, so that a car braking in a bend stays on its arc.
        self.last = Verdict(self.last.curvature, 0.0, self._latched or reason)
        return max(self._frame_ns, self._answered_ns, 0), self.last
