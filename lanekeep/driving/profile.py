"""A vehicle's profile, which users write, and its rig, which travels with bags, datasets and models."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from lanekeep.driving.arbiter import ArbiterSettings
from lanekeep.driving.geometry import Camera, Car
from lanekeep.driving.guard import GuardSettings
from lanekeep.driving.hardware import Capture, Hardware, TwistOutput
from lanekeep.driving.human import GamepadSettings
from lanekeep.files import shipped
from lanekeep.settings import Settings

Known = Literal["measured", "nominal", "unknown"]
_KNOWN: Known = Field("measured", description="measured, nominal (an estimate) or unknown")


class Rig(Settings):
    """The car and camera that frames came from, and how well each is known."""

    car: Car = Car()
    camera: Camera = Camera()
    car_known: Known = _KNOWN
    camera_known: Known = _KNOWN


class SimSettings(Settings):
    rate_hz: float = Field(20.0, ge=5, le=200, description="Frames, and steps, per simulated second")
    delay_s: float = Field(0.05, ge=0, le=2, description="Time until a command reaches the actuators")
    steering_lag_s: float = Field(0.1, ge=0, description="Time constant of the steering")
    steering_rate_dps: float = Field(120.0, gt=0, description="Fastest turn of the front wheels")
    pitch_sway_deg: float = Field(1.0, ge=0, le=10, description="How far bumps and braking tilt the camera")


class RecorderSettings(Settings):
    queue_mib: float = Field(256.0, gt=0, description="Frames that may wait for a slow disk; later ones are dropped")
    keep_free_mib: float = Field(200.0, ge=0, description="A recording ends, whole, when the disk has only this left")


class FollowerSettings(Settings):
    colour: Literal["auto", "blue", "black", "white", "yellow", "red", "green"] = Field(
        "auto", description="Of the tape; auto takes any thin line that stands out from the floor"
    )
    lane_m: float = Field(0.3, ge=0.15, le=0.6, description="Between the lines; a third more or less is still found")
    contrast: float = Field(8.0, gt=0, description="How far tape differs from the floor at least, in Lab units")


class Mount(Settings):
    """Where a camera is, as CARLA's objects files say it. The default is the stock front camera."""

    x_m: float = Field(2.0, description="Ahead of the car's origin, which is near mid-body")
    z_m: float = Field(2.0, gt=0, description="Above the road")
    pitch_deg: float = Field(0.0, description="Down is positive")


class CarlaLink(Settings):
    timeout_s: float = Field(90.0, gt=0, description="How long the bridge may take to appear or to load a town")
    rgb_id: str = Field("rgb_front", pattern=r"^\w+$", description="The id of the colour camera")
    segmentation_id: str = Field("semantic_segmentation_front", pattern=r"^\w+$", description="... the semantic one")

    def camera_id(self, camera: Camera) -> str:
        return self.rgb_id if camera.sensor == "rgb" else self.segmentation_id


class CarlaSettings(CarlaLink):
    blueprint: str = Field("vehicle.tesla.model3", description="The car to spawn")
    mount: Mount | None = None  # of a running bridge's camera


class Profile(Settings):
    format: Literal[1] = 1
    car: Car = Car()
    camera: Camera | None = None  # None is the model's own camera
    default_camera: Camera = Camera()  # without a model, and for what `camera` leaves out
    car_known: Known = _KNOWN
    camera_known: Known = _KNOWN
    arbiter: ArbiterSettings = ArbiterSettings()
    guard: GuardSettings = GuardSettings()
    gamepad: GamepadSettings = GamepadSettings()
    recorder: RecorderSettings = RecorderSettings()
    sim: SimSettings = SimSettings()
    carla: CarlaSettings = CarlaSettings()
    picar: Hardware = Hardware()
    twist: TwistOutput = TwistOutput()
    capture: Capture = Capture()
    follower: FollowerSettings = FollowerSettings()

    def at_speed(self, cruise_mps: float) -> "Profile":
        """Zero keeps the profile's own."""
        return self.changed(car=self.car.changed(cruise_mps=cruise_mps or None))

    def rig(self, model_camera: Camera | None) -> Rig:
        camera = self.camera.over(self.default_camera) if self.camera else model_camera or self.default_camera
        return Rig(car=self.car, camera=camera, car_known=self.car_known, camera_known=self.camera_known)


def load_profile(vehicle: str, own: Path | None = None) -> Profile:
    """The shipped profile of a vehicle, with what the user's own file changes."""
    profile = Profile.load(shipped(f"config/{vehicle}.yaml"), "profile")
    return Profile.load(own, "profile").over(profile) if own else profile
