"""Options that several commands share. One that is not given is None, and the library's default holds."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

Map = Annotated[
    str | None,
    Option(
        "--map", metavar="MAP", help="country (default), town, highway, one layout such as town:7, or an .xodr file."
    ),
]
Route = Annotated[str | None, Option("--route", metavar="ROUTE", help="random (default), outer or outer-clockwise.")]
Side = Annotated[str | None, Option("--side", metavar="SIDE", help="Traffic side: right or left. Default: the map's.")]
Seed = Annotated[int, Option(min=0, max=2**32, metavar="N", help="The same seed gives the same result.")]
Km = Annotated[float | None, Option(min=0.001, metavar="N", help="Drive this distance, rather than a lap.")]
Laps = Annotated[int | None, Option(min=1, metavar="N", help="Drive this many laps. A random lap is 1 km.")]
Vehicle = Annotated[Path | None, Option("--vehicle", metavar="FILE", help="Your own vehicle profile (YAML).")]
Json = Annotated[Path | None, Option("--json", metavar="FILE", help="Also write the result here.")]
Recipe = Annotated[str, Option("--recipe", metavar="RECIPE", help="A shipped recipe's name, or a YAML file.")]
StartAt = Annotated[float | None, Option(metavar="M", help="Start this far along the route.")]
StartOffset = Annotated[float | None, Option(metavar="M", help="Start left (+) or right (-) of the lane's centre.")]
StartHeading = Annotated[float | None, Option(metavar="DEG", help="Start turned to the left (+) or right (-).")]
StartSpeed = Annotated[float | None, Option(metavar="M/S", help="Start at this speed, rather than at rest.")]


def given(**options: Any) -> dict[str, Any]:
    return {
        key: str(value) if isinstance(value, Path) else value for key, value in options.items() if value is not None
    }
