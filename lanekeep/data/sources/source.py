"""What every reader gives: a stream of samples, and what it knows about them."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from lanekeep.driving.geometry import Camera, Pixels
from lanekeep.driving.profile import Known, Rig
from lanekeep.driving.records import Moment
from lanekeep.driving.units import CURVATURE, UnitOptions

MAX_LAG_S = 2.0
Load = Callable[[], Pixels]  # raises LanekeepError, or FileNotFoundError


class ImportOptions(UnitOptions):
    stabilization: float | None = Field(None, ge=0)
    spacing: float = Field(0.0, ge=0)
    lag: float = Field(0.0, ge=-MAX_LAG_S, le=MAX_LAG_S)
    fps: float | None = Field(None, gt=0, le=1000)
    side: Literal["right", "left"] | None = None
    vehicle: str = ""
    camera: Camera | None = None
    image_topic: str = ""
    steer_topic: str = ""
    speed_topic: str = ""
    hold: float | None = Field(None, gt=0, allow_inf_nan=True)
    image_column: str = ""
    steer_column: str = ""
    speed_column: str = ""
    speed_unit: Literal["m/s", "km/h", "mph"] | None = None
    images: Path | None = None
    mask: bool = False
    check_sign: bool = True  # False takes a format's usual sign, whatever the images show


class Sample(NamedTuple):
    labels: dict[str, float]  # with time_s, and a curvature that is NaN where there is no label
    load: Load
    cut: str | None = None  # why it is left out
    recovery: bool = False
    side_views: tuple[tuple[float, Load], ...] = ()  # 1 for the left camera and -1 for the right, with its picture
    moment: Moment | None = None  # of a lanekeep bag


class Reader:
    """`rig` holds from the first sample on, and `dropped` and `notes` are whole after the last."""

    kind: str
    rig: Rig

    def __init__(self, path: Path) -> None:
        self.path, self.unit = path, CURVATURE
        self.time_known: Known = "measured"
        self.damaged: Counter[str] = Counter()  # records that gave no sample, by cause
        self.dropped = 0  # frames that the camera took, and the source lacks
        self.notes: list[str] = []
        self.files: list[str] = []  # each row's image file, or nothing
        self.other_folders: set[str] = set()  # with images that it names too: masks, or other cameras'
        self.share_read = 0.0

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError
