"""A vehicle's profile, which users write, and its rig, which travels with bags, datasets and models."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from lanekeep.driving.arbiter import ArbiterSettings
from lanekeep.driving.geometry import Camera, Car
from lanekeep.driving.guard import GuardSettings
from lanekeep.files import shipped
from lanekeep.settings import Settings

Known = Literal["measured", "nominal", "unknown"]


class Rig(Settings):
    """The car and camera that frames came from, and how well each is known."""

    car: Car = Car()
    camera: Camera = Camera()
    car_known: Known = "measured"
    camera_known: Known = "measured"


class SimSettings(Settings):
    rate_hz: float = Field(20.0, ge=5, le=200, description="Frames, and steps, per simulated second")
    delay_s: float = Field(0.05, ge=0, le=2, description="Time until a command reaches the actuators")
    steering_lag_s: float = Field(0.1, ge=0, description="Time constant of the steering")
    steering_rate_dps: float = Field(120.0, gt=0, description="Fastest turn of the front wheels")
    pitch_sway_deg: float = Field(1.0, ge=0, le=10, description="How far bumps and braking tilt the camera")
    restart_every_m: float = Field(150.0, ge=0, description="Dagger: mean gap of off-centre starts; 0 is none")


class Profile(Settings):
    format: Literal[1] = 1
    car: Car = Car()
    camera: Camera | None = None  # None is the model's own camera
    arbiter: ArbiterSettings = ArbiterSettings()
    guard: GuardSettings = GuardSettings()
    sim: SimSettings = SimSettings()

    def rig(self, model_camera: Camera | None) -> Rig:
        return Rig(car=self.car, camera=self.camera or model_camera or Camera())


def load_profile(vehicle: str, own: Path | None = None) -> Profile:
    """The shipped profile of a vehicle, with what the user's own file changes."""
    profile = Profile.load(shipped(f"config/{vehicle}.yaml"), "profile")
    return Profile.load(own, "profile").over(profile) if own else profile
