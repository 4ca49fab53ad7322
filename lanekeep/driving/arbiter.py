"""Who drives: the policy, the expert, or a disturbance that makes recovery data."""

import math
import random
from typing import NamedTuple

from pydantic import Field, model_validator

from lanekeep.driving.geometry import Car
from lanekeep.driving.records import Command, Decision, Guidance, Mode, Phase
from lanekeep.settings import Settings


class ArbiterSettings(Settings):
    stabilization_s: float = Field(1.5, ge=0, description="Frames this soon after an intervention are marked")
    takeover_offset_m: float = Field(0.7, gt=0, description="The expert takes over beyond this offset")
    takeover_heading_deg: float = Field(25.0, gt=0, description="... or beyond this heading error")
    handback_offset_m: float = Field(0.25, gt=0, description="The expert hands back within this offset")
    handback_heading_deg: float = Field(8.0, gt=0, description="... and within this heading error")
    handback_s: float = Field(0.3, ge=0, description="... once both have held for this long")
    disturbance_lock: float = Field(0.3, ge=0, le=1, description="Peak disturbance, of full lock; 0 is none")
    disturbance_s: float = Field(6.0, gt=0, description="Longest disturbance")
    disturbance_gap_s: float = Field(3.0, gt=0, description="Mean time of calm driving between disturbances")
    disturbance_offset_m: float = Field(1.1, gt=0, description="A disturbance ends early beyond this offset")
    restart_every_m: float = Field(150.0, ge=0, description="Mean gap between off-centre restarts; 0 is none")

    @model_validator(mode="after")
    def _has_hysteresis(self) -> "ArbiterSettings":
        if self.handback_offset_m >= self.takeover_offset_m:
            raise ValueError("handback_offset_m must be below takeover_offset_m")
        if self.handback_heading_deg >= self.takeover_heading_deg:
            raise ValueError("handback_heading_deg must be below takeover_heading_deg")
        return self


def inside_window(since_s: float, window_s: float) -> bool:
    # Differences of stamps carry rounding, which must not decide the frame at the window's very end.
    return since_s < window_s - 1e-6


class _Weave(NamedTuple):
    """A disturbance. It swings to both sides, so the car is seen coming back as well as leaving.

    A one-sided push would show the way back only inside the stabilization window, which is cut.
    """

    start_s: float
    end_s: float
    period_s: float
    lock_fraction: float

    def at(self, time_s: float) -> float:
        return self.lock_fraction * math.sin(math.tau * (time_s - self.start_s) / self.period_s)


class Arbiter:
    def __init__(self, settings: ArbiterSettings, car: Car, mode: Mode, seed: int = 0, human: bool = False) -> None:
        """A `human` expert decides when to take over, by giving a command, and is never disturbed."""
        self.mode, self._human = mode, human
        self.takeovers = 0
        self._settings, self._car = settings, car
        self._random = random.Random(seed)
        self._phase = Phase.IDLE
        self._time_s = -math.inf
        self._teleports = 0
        self._intervened_s = self._disturbed_s = self._unsettled_s = -math.inf
        self._weave: _Weave | None = None  # the one under way, or the next

    def step(self, time_s: float, policy: Command | None, expert: Command | None, guidance: Guidance) -> Decision:
        """Decide one frame. None means that this driver gives no command."""
        expert_lost = expert is not None and expert.lost and self.mode != "autopilot"
        if expert is not None and (expert.lost or not math.isfinite(expert.curvature)):
            expert = None
        if expert_lost:  # nobody could take over, so nobody drives
            policy = None
        teleported = guidance.teleports != self._teleports or time_s < self._time_s
        if time_s < self._time_s:  # a restarted clock: nothing timed by the old one still holds
            self._disturbed_s = self._unsettled_s = -math.inf
        if teleported:
            self._intervened_s, self._weave = time_s, None
        self._time_s, self._teleports = time_s, guidance.teleports

        before, phase = self._phase, self._next_phase(policy, expert, guidance)
        self._phase = phase
        if before is Phase.DISTURBANCE and phase is not Phase.DISTURBANCE:
            self._disturbed_s, self._weave = time_s, None
        if (phase is Phase.TAKEOVER and before not in (Phase.TAKEOVER, Phase.EXPERT)) or (
            phase is Phase.EXPERT and before is Phase.POLICY
        ):
            self._intervened_s = self._unsettled_s = time_s
            self.takeovers += 1

        driver = expert if phase in (Phase.EXPERT, Phase.TAKEOVER) else policy or expert
        if phase is Phase.IDLE or driver is None:
            driver = Command(0.0, 0.0)
        weave = self._weave if phase is Phase.DISTURBANCE else None
        disturbance = self._car.curvature(weave.at(time_s)) if weave else 0.0
        since_s = time_s - self._intervened_s, time_s - self._disturbed_s
        return Decision(
            driver.curvature + disturbance,
            min(driver.speed_mps, guidance.speed_limit_mps),
            driver.lost or expert_lost,
            phase,
            *since_s,
            disturbance,
            inside_window(min(since_s), self._settings.stabilization_s),
        )

    def _next_phase(self, policy: Command | None, expert: Command | None, guidance: Guidance) -> Phase:
        if self.mode == "expert":
            self._weave = None
            return Phase.EXPERT if expert else Phase.IDLE
        if self.mode == "autopilot" or expert is None:
            self._weave = None
            return Phase.POLICY if policy else Phase.IDLE

        if self._human:
            return Phase.TAKEOVER

        limits = self._settings
        offset_m, heading_deg = abs(guidance.offset_m), abs(math.degrees(guidance.heading_error_rad))
        failed = policy is not None and (policy.lost or not math.isfinite(policy.curvature + policy.speed_mps))
        strayed = offset_m > limits.takeover_offset_m or heading_deg > limits.takeover_heading_deg
        if failed or offset_m > limits.handback_offset_m or heading_deg > limits.handback_heading_deg:
            self._unsettled_s = self._time_s

        if self._phase is Phase.DISTURBANCE and self._weave:
            if self._time_s < self._weave.end_s and offset_m <= limits.disturbance_offset_m and not failed:
                return Phase.DISTURBANCE
            self._weave = None
        held = self._phase is Phase.TAKEOVER and self._time_s - self._unsettled_s <= limits.handback_s
        if failed or strayed or held:
            self._weave = None
            return Phase.TAKEOVER
        if limits.disturbance_lock > 0:
            self._weave = self._weave or self._plan_weave()
            if self._time_s >= self._weave.start_s:
                return Phase.DISTURBANCE
        # Without a model, as in a first round, the expert stands in for the policy.
        return Phase.POLICY if policy else Phase.EXPERT

    def _plan_weave(self) -> _Weave:
        limits, uniform = self._settings, self._random.uniform
        start_s = self._time_s + uniform(0.5, 1.5) * limits.disturbance_gap_s
        return _Weave(
            start_s,
            end_s=start_s + uniform(0.5, 1.0) * limits.disturbance_s,
            period_s=uniform(0.2, 0.8) * limits.disturbance_s,
            lock_fraction=self._random.choice((-1, 1)) * uniform(0.25, 1.0) * limits.disturbance_lock,
        )
