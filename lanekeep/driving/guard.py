"""The last stage before every vehicle: stale means stop."""

import math

from pydantic import Field

from lanekeep.driving.geometry import Car
from lanekeep.driving.records import Command, Reason, Verdict
from lanekeep.errors import LanekeepError
from lanekeep.settings import Settings

Stamped = tuple[int, Verdict]


class GuardSettings(Settings):
    max_age_s: float = Field(0.25, gt=0, description="A command for a frame older than this is a stop")
    timeout_s: float = Field(0.25, gt=0, description="Free-running: silence of this length is a stop")
    # CARLA's bridge waits 1 s for a command, and then moves on without one.
    deadline_s: float = Field(0.8, gt=0, description="Lockstep: a frame unanswered this long gets a stop")
    top_speed_mps: float = Field(28.0, gt=0, le=70, description="The vehicle's own, which no option of a drive raises")
    reverse_mps: float = Field(0.0, ge=0, description="Top speed backwards")
    start_armed: bool = Field(True, description="False for a real car, which waits for the arm service")
    latch_faults: bool = Field(False, description="True for a real car: after any fault, wait to be armed")


class Guard:
    """Stamps are in the vehicle's time, which may pause or restart; `steady_s` never does."""

    def __init__(self, settings: GuardSettings, car: Car, lockstep: bool) -> None:
        self._settings, self._car, self._lockstep = settings, car, lockstep
        self._latched = Reason.NONE if settings.start_armed else Reason.DISARMED
        self._frame_ns = self._answered_ns = self._waiting_since_ns = -1
        self._waiting_since_s: float | None = None
        self._fault = Reason.NONE, -math.inf
        self._early: tuple[int, Command] | None = None
        self.last = Verdict(0.0, 0.0, self._latched or Reason.MISSING_COMMAND)

    def refit(self, settings: GuardSettings, car: Car) -> None:
        """Takes the limits of a vehicle that has just made itself known. A stop that somebody asked for holds."""
        if settings.start_armed != self._settings.start_armed and self._latched in (Reason.NONE, Reason.DISARMED):
            self._latched = Reason.NONE if settings.start_armed else Reason.DISARMED
        self._settings, self._car = settings, car

    def frame(self, stamp_ns: int, steady_s: float) -> Stamped | None:
        """The camera has taken a frame. Gives a stop if a lockstep vehicle has moved on without waiting."""
        if stamp_ns < self._frame_ns:  # the clock restarted
            self._answered_ns = min(self._answered_ns, stamp_ns - 1)
        self._frame_ns = stamp_ns
        if stamp_ns > self._answered_ns and self._waiting_since_s is None:
            self._waiting_since_s, self._waiting_since_ns = steady_s, stamp_ns
        early, self._early = self._early, None
        if early and early[0] == stamp_ns:
            return self.command(*early, stamp_ns, steady_s)
        if (
            self._lockstep
            and stamp_ns - max(self._waiting_since_ns, self._answered_ns) > self._settings.max_age_s * 1e9
        ):
            return self.tick(math.inf)
        return None

    def command(self, stamp_ns: int, command: Command, now_ns: int, steady_s: float) -> Stamped | None:
        """What to apply, or None where this frame has had its answer."""
        if stamp_ns <= self._answered_ns:
            return None
        # A stamp far in the future is from another clock. Remembering it would shut out every later one.
        if abs(max(now_ns, self._frame_ns) - stamp_ns) > self._settings.max_age_s * 1e9:
            if not self._lockstep:
                return self._halt(Reason.OLD_COMMAND)
            # After a gap in the frames, a command can overtake the news of its own frame.
            self._early = stamp_ns, command
            return None
        self._answered_ns = stamp_ns
        self._waiting_since_s = None if self._lockstep and stamp_ns >= self._frame_ns else steady_s

        if not math.isfinite(command.curvature + command.speed_mps):
            return stamp_ns, self._halt(Reason.NON_FINITE_COMMAND)[1]
        if self._latched or command.lost:
            reason, told_s = self._fault
            unmanned = reason is Reason.CONTROLLER_LOST and steady_s - told_s < self._settings.timeout_s
            return stamp_ns, self._halt(reason if unmanned else Reason.LOST)[1]
        lock, top_mps = self._car.max_curvature, self._settings.top_speed_mps
        self.last = Verdict(
            min(max(command.curvature, -lock), lock),
            min(max(command.speed_mps, -self._settings.reverse_mps, -top_mps), self._car.cruise_mps, top_mps) + 0.0,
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

    def fault(self, reason: Reason, steady_s: float) -> Stamped | None:
        """Another node's fault. It stops only a real car, for which it also stands in the way of arming."""
        self._fault = reason, steady_s
        return None if self._latched or not self._settings.latch_faults else self._halt(reason)

    def arm(self, steady_s: float = math.inf) -> None:
        reason, told_s = self._fault
        if self._settings.latch_faults and steady_s - told_s < self._settings.timeout_s:
            raise LanekeepError(f"not armed: {reason.text}")
        self._latched = Reason.NONE

    def _halt(self, reason: Reason) -> Stamped:
        if self._settings.latch_faults:
            self._latched = self._latched or reason
        # The steering holds, so that a car braking in a bend stays on its arc.
        self.last = Verdict(self.last.curvature, 0.0, self._latched or reason)
        return max(self._frame_ns, self._answered_ns, 0), self.last
