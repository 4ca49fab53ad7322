"""Options that several commands share. One that is not given is None, and the library's default holds."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option


class VehicleName(StrEnum):
    sim = "sim"
    carla = "carla"
    picar = "picar"


Model = Annotated[str | None, Option("--model", metavar="MODEL", help="An ONNX file, a shipped model's name, or none.")]
Host = Annotated[str | None, Option("--host", metavar="HOST", help="CARLA: the server. Default: localhost.")]
Port = Annotated[int | None, Option("--port", metavar="PORT", help="CARLA: the server's port. Default: 2000.")]
Role = Annotated[str | None, Option("--role", metavar="ROLE", help="CARLA: the car's role name. Default: hero.")]
Board = Annotated[
    str | None,
    Option("--board", metavar="BOARD", help="PiCar: auto (default), picar-v, hat-v4, hat-v5, twist or none."),
]
Camera = Annotated[
    str | None, Option("--camera", metavar="SOURCE", help="PiCar: usb, csi, /dev/videoN, a video file or a /topic.")
]
Map = Annotated[
    str | None,
    Option(
        "--map",
        metavar="MAP",
        help="country (default), village, town, highway, motorway, tape, one layout such as town:7, or an .xodr file.",
    ),
]
Route = Annotated[str | None, Option("--route", metavar="ROUTE", help="random (default), outer or outer-clockwise.")]
Side = Annotated[str | None, Option("--side", metavar="SIDE", help="Traffic side: right or left. Default: the map's.")]
Seed = Annotated[int, Option(min=0, max=2**32, metavar="N", help="The same seed gives the same result.")]
Km = Annotated[float | None, Option(min=0.001, metavar="N", help="Drive this distance, rather than a lap.")]
Laps = Annotated[int | None, Option(min=1, metavar="N", help="Drive this many laps. A random lap is 1 km.")]
Vehicle = Annotated[Path | None, Option("--vehicle", metavar="FILE", help="Your own vehicle profile (YAML).")]
Json = Annotated[Path | None, Option("--json", metavar="FILE", help="Also write the result here.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the model if it exists.")]
Recipe = Annotated[
    str | None, Option("--recipe", metavar="RECIPE", help="A shipped one's name, or a YAML file. Default: what suits.")
]
StartFrom = Annotated[str | None, Option("--from", metavar="MODEL", help="Go on from this model's weights.")]
Method = Annotated[
    str | None,
    Option("--method", metavar="METHOD", help="How DAgger collects: weak, strong, drunk-soft, ... or a YAML file."),
]
StartIn = Annotated[str | None, Option(metavar="PLACE", help="Start on the divider, or in the oncoming lane.")]
StartAt = Annotated[float | None, Option(metavar="M", help="Start this far along the route.")]
StartOffset = Annotated[float | None, Option(metavar="M", help="Start left (+) or right (-) of the lane's centre.")]
StartHeading = Annotated[float | None, Option(metavar="DEG", help="Start turned to the left (+) or right (-).")]
StartSpeed = Annotated[float | None, Option(metavar="M/S", help="Start at this speed, rather than at rest.")]
Unit = Annotated[
    str | None,
    Option("--unit", metavar="UNIT", help="Of the steering: lock (-1 to 1), deg, rad, servo (45 to 135) or curvature."),
]
Positive = Annotated[str | None, Option(metavar="SIDE", help="Where a larger value steers: left or right.")]
Straight = Annotated[float | None, Option(metavar="VALUE", help="The value for straight on, if it is not the unit's.")]
FullLock = Annotated[float | None, Option(metavar="VALUE", help="How far full lock is from that, in the same unit.")]
AnyVehicle = Annotated[
    str | None,
    Option("--vehicle", metavar="FILE", help="The car and camera as a profile, or only its size: picar or sim."),
]
Html = Annotated[Path | None, Option("--html", metavar="FILE", help="Where the report goes. Default: here, by name.")]
Video = Annotated[Path | None, Option("--video", metavar="FILE", help="Also save it as an .mp4, .webm or .avi.")]


def pairs(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (pair.partition("=") for pair in text.replace(",", " ").split())}


def given(**options: Any) -> dict[str, Any]:
    return {
        key: str(value) if isinstance(value, Path) else value for key, value in options.items() if value is not None
    }
