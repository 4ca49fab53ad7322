"""What can drive in the fast loop: a model's `Pilot`, or any object of the user's with the same three members."""

from collections.abc import Callable
from typing import Protocol, TypeGuard

from lanekeep.driving.geometry import Camera, Pixels
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import NAMES, Command, Guidance
from lanekeep.driving.warp import Warp
from lanekeep.errors import LanekeepError

type Steering = Callable[[Pixels, Guidance, float], Command]  # from a frame, its guidance and its time in seconds


class Policy(Protocol):
    """Turns the frames of its camera into commands."""

    @property
    def camera(self) -> Camera:
        """The camera whose frames it wants."""

    def step(self, rgb: Pixels, turn: str, side: str) -> Command:
        """Gives the command for a frame of uint8, height x width x 3."""

    def reset(self) -> None:
        """Forgets earlier frames. It is called before a drive, and after each teleport."""


def check_policy(policy: object) -> None:
    """Refuses an object that is no `Policy`, and says what it lacks."""
    if missing := [name for name in ("camera", "step", "reset") if not hasattr(policy, name)]:
        raise LanekeepError(f"a policy needs camera, step and reset, and {type(policy).__name__} lacks {missing[0]}")
    if not isinstance(getattr(policy, "camera", None), Camera):
        raise LanekeepError("a policy's camera must be a lanekeep.Camera")


def steering_by(policy: Policy, rig: Rig) -> Steering:
    """Starts one drive of a policy on a rig. A `Pilot` can be on several at once, and any other policy on one."""
    if is_shareable(policy):
        pilot, warp = policy.twin(rig.car), Warp(rig.camera, policy.info)
        return lambda rgb, guidance, time_s: pilot.follow(warp.prepared(rgb), guidance, time_s)
    if differences := policy.camera.differences(rig.camera):
        raise LanekeepError(f"the vehicle has another camera than the policy: {differences}")
    teleports = None

    def steer(rgb: Pixels, guidance: Guidance, _time_s: float) -> Command:
        nonlocal teleports
        if guidance.teleports != teleports:
            teleports = guidance.teleports
            policy.reset()
        turn, side = NAMES.get(guidance.turn, "straight"), NAMES.get(guidance.side, "right")
        given = policy.step(rgb.copy(), turn=turn, side=side)  # it may draw on the frame, which the report shows too
        try:
            return Command(float(given.curvature), float(given.speed_mps), bool(getattr(given, "lost", False)))
        except (AttributeError, TypeError, ValueError):
            raise LanekeepError(f"a policy's step must return a lanekeep.Command, not {given!r:.60}") from None

    return steer


def is_shareable(policy: Policy) -> TypeGuard[Pilot]:
    """Whether several drives can use it at once. A subclass of `Pilot` may have a `step` and a memory of its own."""
    return type(policy) is Pilot
