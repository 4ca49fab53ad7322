"""Who drives: the policy, the expert, or a disturbance that makes recovery data."""

import math
import random
from typing import Literal

from pydantic import Field, model_validator

from lanekeep.driving.disturbance import Disturbance, Kind, plan
from lanekeep.driving.geometry import Car
from lanekeep.driving.records import Command, Decision, Guidance, Mode, Phase
from lanekeep.settings import Settings


class ArbiterSettings(Settings):
    stabilization_s: float = Field(1.5, ge=0, description="Frames this soon after an intervention are marked")
    takeover: Literal["offset", "steering", "share"] = Field(
        "offset", description="What gives a scripted expert control: the car's offset, its own steering, or chance"
    )
    takeover_lock: float = Field(
        0.3, gt=0, le=1, description="steering: it takes over beyond this, and hands back at half"
    )
    expert_share: float = Field(0.5, ge=0, le=1, description="share: the share of the frames that it drives")
    takeover_offset_m: float = Field(0.7, gt=0, description="The expert takes over beyond this offset")
    takeover_heading_deg: float = Field(25.0, gt=0, description="... or beyond this heading error")
    handback_offset_m: float = Field(0.25, gt=0, description="The expert hands back within this offset")
    handback_heading_deg: float = Field(8.0, gt=0, description="... and within this heading error")
    handback_s: float = Field(0.3, ge=0, description="... once both have held for this long")
    disturbance: Kind = Field("weave", description="weave; drunk is a steady push; actions replace the steering")
    disturbance_lock: float = Field(0.3, ge=0, le=1, description="Peak disturbance, of full lock; 0 is none")
    disturbance_s: float = Field(6.0, gt=0, description="Longest disturbance")
    disturbance_gap_s: float = Field(3.0, gt=0, description="Mean time of calm driving between disturbances")
    disturbance_offset_m: float = Field(1.1, gt=0, description="A disturbance ends early beyond this offset")
    disturb_people: bool = Field(False, description="Also while a person is the expert")
    noise_lock: float = Field(0.0, ge=0, le=1, description="Deviation of Gaussian noise on the steering, of full lock")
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


class Arbiter:
    def __init__(self, settings: ArbiterSettings, car: Car, mode: Mode, seed: int = 0, human: bool = False) -> None:
        """A `human` expert decides when to take over, by giving a command."""
        self.mode, self._human = mode, human
        self.takeovers, self._may_disturb = 0, settings.disturb_people or not human
        self._settings, self._car = settings, car
        self._random = random.Random(seed)
        self._phase = Phase.IDLE
        self._time_s = -math.inf
        self._teleports = 0
        self._intervened_s = self._disturbed_s = self._unsettled_s = -math.inf
        self._disturbance: Disturbance | None = None  # the one under way, or the next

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
            self._intervened_s, self._disturbance = time_s, None
        self._time_s, self._teleports = time_s, guidance.teleports

        before, phase = self._phase, self._next_phase(policy, expert, guidance)
        self._phase = phase
        if before is Phase.DISTURBANCE and phase is not Phase.DISTURBANCE:
            self._disturbed_s, self._disturbance = time_s, None
        if (phase is Phase.TAKEOVER and before not in (Phase.TAKEOVER, Phase.EXPERT)) or (
            phase is Phase.EXPERT and before is Phase.POLICY and self.mode == "expert"
        ):
            self._intervened_s = self._unsettled_s = time_s
            self.takeovers += 1

        driver = expert if phase in (Phase.EXPERT, Phase.TAKEOVER) else policy or expert
        if phase is Phase.IDLE or driver is None:
            driver = Command(0.0, 0.0)
        disturbance = 0.0 if phase is Phase.IDLE else self._push(driver)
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

    def _push(self, driver: Command) -> float:
        """The curvature that is added to the driver's."""
        push, noise = self._disturbance if self._phase is Phase.DISTURBANCE else None, self._settings.noise_lock
        added = self._car.curvature(push.at(self._time_s)) - driver.curvature * push.replaces_steering if push else 0.0
        if noise and self.mode == "dagger" and self._may_disturb:
            added += self._car.curvature(min(max(self._random.gauss(0, noise), -1), 1))
        return added

    def _next_phase(self, policy: Command | None, expert: Command | None, guidance: Guidance) -> Phase:
        limits, push = self._settings, self._disturbance
        self._disturbance = None  # unless calm driving goes on
        if self.mode == "expert":
            return Phase.EXPERT if expert else Phase.IDLE
        if self.mode == "autopilot" or (expert is None and not (self._human and policy)):
            return Phase.POLICY if policy else Phase.IDLE
        failed = policy is not None and (policy.lost or not math.isfinite(policy.curvature + policy.speed_mps))
        if self._human:  # who corrects a model always wins over a disturbance
            needed = interrupts = expert is not None and (policy is not None or not self._may_disturb)
        else:
            assert expert, "a scripted expert without a command has been dealt with"
            needed = self._needs_expert(expert, guidance, failed)
            interrupts = abs(guidance.offset_m) > limits.disturbance_offset_m

        if self._phase is Phase.DISTURBANCE and push:
            if self._time_s < push.end_s - 1e-6 and not (interrupts or failed):
                self._disturbance = push
                return Phase.DISTURBANCE
            push = None
        if needed:
            return Phase.TAKEOVER
        if limits.disturbance_lock > 0 and self._may_disturb and not failed:
            if push is None:
                start_s = self._time_s + self._random.uniform(0.5, 1.5) * limits.disturbance_gap_s
                push = plan(limits.disturbance, start_s, limits.disturbance_s, limits.disturbance_lock, self._random)
            self._disturbance = push
            if self._time_s >= push.start_s:
                return Phase.DISTURBANCE
        its_turn = expert and limits.takeover == "share" and self._random.random() < limits.expert_share
        # Without a model, as in a first round, the expert stands in for the policy.
        return Phase.POLICY if policy and not its_turn else Phase.EXPERT

    def _needs_expert(self, expert: Command, guidance: Guidance, failed: bool) -> bool:
        limits, strayed, unsettled = self._settings, False, False
        if limits.takeover == "offset":
            offset_m, heading_deg = abs(guidance.offset_m), abs(math.degrees(guidance.heading_error_rad))
            strayed = offset_m > limits.takeover_offset_m or heading_deg > limits.takeover_heading_deg
            unsettled = offset_m > limits.handback_offset_m or heading_deg > limits.handback_heading_deg
        elif limits.takeover == "steering":
            steering = abs(self._car.lock_fraction(expert.curvature))
            strayed, unsettled = steering > limits.takeover_lock, steering > limits.takeover_lock / 2
        if failed or unsettled:
            self._unsettled_s = self._time_s
        held = self._phase is Phase.TAKEOVER and self._time_s - self._unsettled_s <= limits.handback_s
        return failed or strayed or held
