"""The options of `lanekeep drive`, which are also the launch arguments."""

from typing import Literal

from pydantic import Field

from lanekeep.carla.weather import WEATHERS
from lanekeep.driving.hardware import Board
from lanekeep.driving.profile import Speed
from lanekeep.driving.records import Mode
from lanekeep.evaluation.scenario import Scenario
from lanekeep.settings import Settings

NO_MODEL = "none"


class RunOptions(Settings):
    """Of every vehicle."""

    model: str = Field("", description=f"An ONNX file, a shipped model's name, or {NO_MODEL}. Default: road, or picar")
    mode: Mode = Field("autopilot", description="autopilot, expert or dagger")
    method: str = Field("", description="How dagger mode collects: weak, drunk-soft, ... or a YAML file")
    record: str = Field("", description="A new folder to record a bag into")
    vehicle: str = Field("", description="Your own profile, with what differs from the shipped one")
    speed: Speed = Field(
        0.0, ge=0, description="Cruise speed in m/s, or such as 30km/h, up to the top speed; 0 is the profile's"
    )
    seed: int = Field(0, ge=0, lt=2**53, description="Decides the disturbances, and in simulation the world")
    seconds: float = Field(0.0, ge=0, description="End after this much of the vehicle's time; 0 is no such limit")
    score: str = Field("", description="A file for the score, as JSON")
    logbook: str = Field("", description="A file for the trail and the departures, as JSON")
    dashboard: str = Field("local", description="local, network, off, a port, or HOST:PORT")


class PicarOptions(RunOptions):
    expert: Literal["auto", "joy", "browser", "tape", "none"] = Field(
        "auto", description="joy is a gamepad, browser the dashboard, and tape the tape follower. auto is joy if needed"
    )
    camera: str = Field("", description="usb, csi, a /dev/video device, a video file, or a topic. Default: the kit's")
    board: Board = Field("auto", description="auto, picar-v, hat-v4, hat-v5, twist for another car, or none")
    network: bool = Field(False, description="Let other hosts reach the graph. It then needs a gamepad on /joy")


class DriveOptions(RunOptions, Scenario):
    map: str = Field(
        "", description="country, village, town, highway, motorway, tape (add :N for one layout), or an .xodr file"
    )
    expert: Literal["route", "joy", "browser"] = Field(
        "route", description="route follows the map; joy is a gamepad or wheel; browser is the dashboard"
    )
    fast: bool = Field(False, description="Lockstep, as fast as the graph can go")

    @property
    def scenario(self) -> Scenario:
        return Scenario(**{key: getattr(self, key) for key in Scenario.model_fields})


class CarlaOptions(DriveOptions):
    expert: Literal["route", "joy", "browser", "manual"] = Field(  # type: ignore[assignment]
        "route", description="route follows the map; joy or browser is a person; manual is the bridge's override"
    )
    map: str = Field("", description="The same as town")
    town: str = Field("", description="A town or an .xodr file. Default: the running bridge's, or else Town07")
    bridge: Literal["auto", "start", "join"] = Field("auto", description="auto starts a bridge unless one runs")
    host: str = Field("localhost", description="Of the CARLA server")
    port: int = Field(2000, ge=1, le=65535, description="Of the CARLA server")
    role: str = Field("hero", pattern=r"^[A-Za-z_]\w*$", description="The car's role name")
    weather: str = Field("keep", description=f"keep, random, {', '.join(WEATHERS)}, or several with commas")
    starts: int = Field(
        1, ge=1, le=10_000, description="Drives in a row, each from a new place and in the next weather"
    )
