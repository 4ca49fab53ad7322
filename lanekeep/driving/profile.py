"""A vehicle's profile, which users write, and its rig, which travels with bags, datasets and models."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from lanekeep.driving.arbiter import ArbiterSettings
from lanekeep.driving.geometry import Camera, Car, Floats
from lanekeep.driving.guard import GuardSettings
from lanekeep.driving.hardware import Capture, Hardware, TwistOutput
from lanekeep.driving.human import GamepadSettings
from lanekeep.driving.units import SPEED_UNITS
from lanekeep.errors import LanekeepError
from lanekeep.files import shipped
from lanekeep.settings import Settings

Known = Literal["measured", "nominal", "unknown"]
_KNOWN: Known = Field("measured", description="measured, nominal (an estimate) or unknown")


def _in_mps(speed: Any) -> Any:
    text = str(speed).lower().strip()
    unit = next((unit for unit in SPEED_UNITS if text.endswith(unit)), None)
    return float(text.removesuffix(unit)) * SPEED_UNITS[unit] if unit else text


Speed = Annotated[float, BeforeValidator(_in_mps)]  # in m/s, or such as 30km/h


class Rig(Settings):
    """The car and camera that frames came from, and how well each is known."""

    car: Car = Car()
    camera: Camera = Camera()
    car_known: Known = _KNOWN
    camera_known: Known = _KNOWN
    curvature_measured: bool = Field(False, description="Though the car is not, as with a yaw rate and a speed")

    @property
    def is_absolute(self) -> bool:
        """Whether a curvature means what it says. Otherwise only its share of full lock does."""
        return self.car_known == "measured" or self.curvature_measured

    def facts(self) -> dict[str, str]:
        camera, car = self.camera, self.car
        place = (
            "its place is unknown" if self.camera_known == "unknown" else f"{camera.describe()} ({self.camera_known})"
        )
        return {
            "Camera": f"{camera.width}x{camera.height}, {camera.sensor}; {place}",
            "Car": f"wheelbase {car.wheelbase_m:g} m, full lock {car.lock_deg:g} deg ({self.car_known})",
            "Steering": "path curvature in 1/m, positive to the left",
        }

    def curvatures_on(self, other: "Rig", curvatures: Floats) -> Floats:
        """What this rig's steering is on another."""
        same = (self.is_absolute and other.is_absolute) or self.car == other.car
        return curvatures if same else other.car.curvatures(self.car.lock_fractions(curvatures))

    def check_same_camera(self, other: "Rig", ours: str, theirs: str) -> None:
        """Where a camera's place is unknown, its frames' shape is all that can differ."""
        mine, camera = self.camera, other.camera
        if "unknown" in (self.camera_known, other.camera_known):
            camera = mine.changed(width=camera.width, height=camera.height, sensor=camera.sensor)
        if not mine.same_view(camera):
            raise LanekeepError(f"{theirs} has another camera than {ours}: {mine.differences(camera)}")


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
    timeout_s: float = Field(
        90.0, gt=0, description="For the bridge to appear or load a town; a tick may take a third of it"
    )
    rgb_id: str = Field("rgb_front", pattern=r"^\w+$", description="The id of the colour camera")
    segmentation_id: str = Field("semantic_segmentation_front", pattern=r"^\w+$", description="... the semantic one")

    def camera_id(self, camera: Camera) -> str:
        return self.rgb_id if camera.sensor == "rgb" else self.segmentation_id


class CarlaSettings(CarlaLink):
    blueprint: str = Field("vehicle.tesla.model3", description="The car to spawn")
    lock_deg: float = Field(63.0, gt=0, lt=80, description="What a steer of 1 gives, for a model that knows no more")
    mount: Mount | None = None  # of a running bridge's camera


class Profile(Settings):
    format: int = Field(1, ge=1, le=1)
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

    def customised(self, own: "Profile") -> "Profile":
        """With what a user's file changes. Where that gives only one of cruise and top speed, the other yields."""
        profile = own.over(self)
        cruise_mps, top_mps = profile.car.cruise_mps, profile.guard.top_speed_mps
        if "top_speed_mps" not in own.guard.model_fields_set:
            return profile.changed(guard=profile.guard.changed(top_speed_mps=max(cruise_mps, top_mps)))
        if "cruise_mps" not in own.car.model_fields_set:
            return profile.changed(car=profile.car.changed(cruise_mps=min(cruise_mps, top_mps)))
        return profile

    def check_speed(self, speed_mps: float) -> None:
        """Refuses a speed above the vehicle's top speed."""
        top_mps = self.guard.top_speed_mps
        if speed_mps > top_mps * (1 + 1e-9):  # a speed in km/h has been rounded on its way here
            raise LanekeepError(
                f"a speed of {speed_mps:.4g} m/s ({3.6 * speed_mps:.4g} km/h) is above this vehicle's top speed of "
                f"{top_mps:.4g} m/s ({3.6 * top_mps:.4g} km/h), which is guard.top_speed_mps in its profile"
            )

    def at_speed(self, cruise_mps: float) -> "Profile":
        """Zero keeps the profile's own. A speed above the top speed is refused."""
        self.check_speed(cruise_mps or self.car.cruise_mps)
        return self.changed(car=self.car.changed(cruise_mps=cruise_mps or None))

    def rig(self, model_camera: Camera | None) -> Rig:
        camera = self.camera.over(self.default_camera) if self.camera else model_camera or self.default_camera
        return Rig(car=self.car, camera=camera, car_known=self.car_known, camera_known=self.camera_known)


class Method(Settings):
    """A way to collect DAgger data. Only `arbiter` bears on a single drive."""

    format: int = Field(1, ge=1, le=1)
    arbiter: ArbiterSettings = ArbiterSettings()
    keep: Literal["all", "takeovers"] = Field("all", description="Which frames count once a model drives")
    share_decay: float = Field(1.0, gt=0, le=1, description="The expert's share shrinks by this factor each round")
    posed_share: float = Field(0.0, ge=0, le=1, description="Samples that the simulator draws from chosen poses")

    def applied_to(self, profile: Profile) -> Profile:
        return profile.changed(arbiter=self.arbiter.over(profile.arbiter))


def load_profile(vehicle: str, own: Path | None = None) -> Profile:
    """The shipped profile of a vehicle, with what the user's own file changes."""
    profile = Profile.load(shipped(f"config/{vehicle}.yaml"), "profile")
    return profile.customised(Profile.load(own, "profile")) if own else profile


def described_rig(vehicle: str, camera: Camera | None, small: bool) -> Rig:
    """Of data or a model that does not say. `vehicle` is a profile, a shipped one's name, or nothing."""
    own = Profile()
    if vehicle.strip().lower() in ("picar", "sim", "carla"):
        small = vehicle.strip().lower() == "picar"
    elif vehicle:
        own = Profile.load(Path(vehicle), "profile")
        small = own.car.is_small if "wheelbase_m" in own.car.model_fields_set else small or own.picar.board != "auto"
    own = Profile(camera=camera).over(own) if camera else own
    placed = own.camera is not None and {"fov_deg", "up_m", "pitch_deg"} <= own.camera.model_fields_set
    if camera and not placed:
        raise LanekeepError("--camera needs at least fov_deg, up_m and pitch_deg")
    rig = own.over(load_profile("picar" if small else "sim")).rig(None)
    sized = {"wheelbase_m", "lock_deg"} <= own.car.model_fields_set
    return rig.changed(
        car_known=own.car_known if sized else "nominal", camera_known=own.camera_known if placed else "unknown"
    )
