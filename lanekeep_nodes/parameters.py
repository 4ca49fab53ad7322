"""Each node's ROS parameters. No ROS is imported here, so that a graph is checked before anything starts."""

from typing import Any

from pydantic import Field

from lanekeep.driving.arbiter import ArbiterSettings
from lanekeep.driving.geometry import Camera, Car
from lanekeep.driving.guard import GuardSettings
from lanekeep.driving.profile import SimSettings
from lanekeep.driving.records import Mode
from lanekeep.evaluation.scenario import Scenario
from lanekeep.settings import Settings

_MODEL = Field("road", description="An ONNX file, or the name of a shipped model")
_LOCKSTEP = Field(False, description="The vehicle waits for one command after each frame")


class CameraTopic(Settings):
    topic: str = Field("camera/image", description="Where the camera publishes")
    compressed: bool = Field(False, description="The topic has CompressedImage rather than Image")
    reliable: bool = Field(False, description="Ask for every frame; a best-effort camera then does not match")


class PreprocessParameters(Settings):
    model: str = _MODEL
    image: CameraTopic = CameraTopic()


class PilotParameters(Settings):
    model: str = _MODEL
    guided: bool = Field(False, description="Wait for each frame's turn hint and traffic side")
    car: Car = Car()


class ExpertParameters(Settings):
    car: Car = Car()


class ArbiterParameters(ArbiterSettings):
    mode: Mode = Field("autopilot", description="At the start: autopilot, expert or dagger")
    seed: int = Field(0, description="Decides the disturbances")
    has_policy: bool = Field(True, description="Wait for the pilot's command for each frame")
    has_expert: bool = Field(False, description="Wait for the expert's command for each frame")
    guided: bool = Field(False, description="Wait for each frame's guidance")
    car: Car = Car()


class GuardParameters(GuardSettings):
    lockstep: bool = _LOCKSTEP
    car: Car = Car()


class RecorderParameters(Settings):
    bag: str = Field("", description="Record from the start, into this new folder")
    folder: str = Field("bags", description="Where a recording goes that the service starts, if no bag is named")
    image: CameraTopic = CameraTopic()
    session: str = Field("{}", description="JSON that is stored in each bag: the run's options and profile")


class RefereeParameters(Settings):
    """Of a vehicle that knows where it is."""

    lockstep: bool = _LOCKSTEP
    collecting: bool = Field(False, description="Restart off centre now and then, each time in a new light")
    score_file: str = Field("", description="Where the score is written at the end, as JSON")
    scenario: Scenario = Scenario()
    car: Car = Car()
    camera: Camera = Camera()


class SimParameters(RefereeParameters):
    sim: SimSettings = SimSettings()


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
