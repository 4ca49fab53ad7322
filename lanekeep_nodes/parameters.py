"""Each node's ROS parameters. No ROS is imported here, so that a graph is checked before anything starts."""

from typing import Any

from pydantic import Field

from lanekeep.driving.arbiter import ArbiterSettings
from lanekeep.driving.geometry import Camera, Car
from lanekeep.driving.guard import GuardSettings
from lanekeep.driving.hardware import Capture, Hardware, TwistOutput
from lanekeep.driving.human import GamepadSettings
from lanekeep.driving.profile import CarlaLink, Mount, RecorderSettings, Rig, SimSettings
from lanekeep.driving.records import Mode
from lanekeep.evaluation.scenario import Scenario
from lanekeep.settings import Settings

_MODEL = Field("road", description="An ONNX file, or the name of a shipped model")
_ROLE = Field("hero", description="The car's role name")


class CameraTopic(Settings):
    topic: str = Field("camera/image", description="Where the camera publishes")
    compressed: bool = Field(False, description="The topic has CompressedImage rather than Image")
    reliable: bool = Field(False, description="Ask for every frame; a best-effort camera then does not match")

    @classmethod
    def of(cls, topic: str) -> "CameraTopic":
        """By image_transport's convention."""
        return cls(topic=topic, compressed=topic.endswith("/compressed"))


class FrameReaderParameters(Settings):
    """Of a node that must not miss the camera's first frames."""

    image: CameraTopic = CameraTopic()
    wait_for_frame: bool = Field(False, description="Be ready only once a frame has come, which can take DDS 3 s")


class PreprocessParameters(FrameReaderParameters):
    model: str = _MODEL
    wait_for_rig: bool = Field(False, description="Skip frames until the vehicle has said which camera it has")
    shares_reader: bool = Field(False, description="With a recorder in this process, which suits large frames")


class PilotParameters(Settings):
    model: str = _MODEL
    guided: bool = Field(False, description="Wait for each frame's turn hint and traffic side")
    car: Car = Car()


class ExpertParameters(Settings):
    commands: bool = Field(True, description="False gives only the guidance, while a person is the expert")


class HumanParameters(GamepadSettings):
    commands: bool = Field(True, description="False leaves only the buttons that arm and stop")
    required: bool = Field(True, description="False misses a gamepad only once one has been heard")
    car: Car = Car()


class ArbiterParameters(ArbiterSettings):
    mode: Mode = Field("autopilot", description="At the start: autopilot, expert or dagger")
    seed: int = Field(0, description="Decides the disturbances")
    has_policy: bool = Field(True, description="Wait for the pilot's command for each frame")
    has_expert: bool = Field(False, description="Wait for the expert's command for each frame")
    human: bool = Field(False, description="The expert is a person, who decides when to take over")
    guided: bool = Field(False, description="Wait for each frame's guidance")
    car: Car = Car()


class GuardParameters(GuardSettings):
    lockstep: bool = Field(False, description="The vehicle waits for one command after each frame")
    car: Car = Car()


class RecorderParameters(RecorderSettings, FrameReaderParameters):
    bag: str = Field("", description="Record from the start, into this new folder")
    folder: str = Field("bags", description="Where a recording goes that the service starts, if no bag is named")
    session: str = Field("{}", description="JSON that is stored in each bag: the run's options and profile")


class DashboardParameters(Settings):
    listen: str = Field("local", description="local, network, a port, or HOST:PORT")
    model: str = Field("", description="The pilot's, for what it sees; empty is none")
    image: CameraTopic = CameraTopic()
    modes: str = Field("autopilot", description="Those that this graph can be in, with spaces between")
    can_steer: bool = Field(False, description="The expert is a person")
    real_car: bool = Field(False, description="Arming needs a page that stays in control")
    stabilization_s: float = Field(1.5, ge=0, description="The arbiter's")


class RefereeParameters(Settings):
    """Of a vehicle that knows where it is."""

    fast: bool = Field(False, description="Lockstep, without pacing to real time")
    restart_every_m: float = Field(0.0, ge=0, description="Mean gap between off-centre restarts; 0 is none")
    score_file: str = Field("", description="Where the score is written at the end, as JSON")
    logbook_file: str = Field("", description="... and the trail and the departures")
    scenario: Scenario = Scenario()
    car: Car = Car()
    camera: Camera = Camera()


class SimParameters(RefereeParameters):
    sim: SimSettings = SimSettings()


class CarlaParameters(RefereeParameters):
    role: str = _ROLE
    town: str = Field("", description="The town that the bridge must serve; empty takes any")
    joining: bool = Field(True, description="The bridge was running before, so its faults are refused soon")
    weather: str = Field("keep", description="Names of weathers, which the starts take in turn")
    starts: int = Field(1, ge=1, description="Drives in a row")
    manual_expert: bool = Field(False, description="The bridge's manual override is the expert")
    mount_known: bool = Field(False, description="Whether `mount` holds, or the camera's lens has to tell")
    mount: Mount = Mount()
    carla: CarlaLink = CarlaLink()


class CarlaWatchdogParameters(Settings):
    role: str = _ROLE
    timeout_s: float = Field(
        0.5, gt=0, description="Simulated time without a control from the adapter, until it brakes"
    )


class RealCarParameters(Settings):
    top_speed_mps: float = Field(0.5, gt=0, le=70, description="Whatever a command asks for; the profile's")
    seconds: float = Field(0.0, ge=0, description="End after this long; 0 is no limit")
    score_file: str = Field("", description="Where the summary is written at the end, as JSON")


class PicarParameters(RealCarParameters):
    car: Car = Car()
    picar: Hardware = Hardware()


class TwistParameters(RealCarParameters):
    twist: TwistOutput = TwistOutput()


class CameraParameters(Settings):
    capture: Capture = Capture()
    rig: Rig = Rig()


class ConsoleParameters(Settings):
    link_timeout_s: float = Field(0.2, gt=0, description="Over ssh, a terminal that is silent for this long is lost")


def flattened(settings: Settings, prefix: str = "") -> dict[str, tuple[Any, str]]:
    """Dotted name: value and description."""
    flat: dict[str, tuple[Any, str]] = {}
    for key, field in type(settings).model_fields.items():
        value = getattr(settings, key)
        if isinstance(value, Settings):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value, field.description or ""
    return flat


def nested(flat: dict[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, value in sorted(flat.items(), reverse=True):
        *parents, key = name.split(".")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[key] = value
    return tree
