"""PiCar frames with the servo's angle in their names: VIDEO_INDEX_ANGLE, or INDEX_ANGLE_SPEED."""

import os
import re
from pathlib import Path

from lanekeep.data.labelling import STANDING
from lanekeep.data.sources.log import Log
from lanekeep.data.sources.pictures import SUFFIXES
from lanekeep.data.sources.source import ImportOptions
from lanekeep.driving.units import SERVO
from lanekeep.errors import LanekeepError
from lanekeep.files import natural

_NAME = re.compile(rf"(?!\._)(.+)_(\d{{1,15}})_(-?\d{{1,4}})(?:{'|'.join(map(re.escape, SUFFIXES))})", re.IGNORECASE)
_NUMBERED = re.compile(r"(?:(.*)_)?(\d{1,19})")
MILLISECONDS_SINCE_1970 = range(10**12, 10**13)
# xy_X_Y_UUID from JetBot's road following, X_Y_UUID from JetRacer, and a bare UUID from collision avoidance.
_JETBOT = re.compile(r"xy_-?\d+_-?\d+[_.].*|(-?\d+_)*[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}\.\w+", re.IGNORECASE)
_DATED = re.compile(r"(19|20)\d\d(_\d\d){5}(_\d{3})?\.\w+$")  # it ends in numbers too, but none is an angle


def picture_names(folder: Path) -> list[str]:
    return [name for name in os.listdir(folder) if name.lower().endswith(SUFFIXES) and name[:2] != "._"]  # noqa: PTH208


def why_unlabelled(names: list[str]) -> str | None:
    """What these pictures are, unless they are PiCar frames."""
    if 2 * sum(map(bool, map(_JETBOT.fullmatch, names))) > len(names):
        return "named as JetBot and JetRacer do, with a clicked target point or a class but no steering"
    if not any(_NAME.fullmatch(name) and not _DATED.search(name) for name in names):
        return "with no angle in their names, and no log that names them"
    return None


class NamedFrames(Log):
    kind, is_small = "PiCar frames", True

    def __init__(self, path: Path, options: ImportOptions) -> None:
        super().__init__(path, options, SERVO)
        names = picture_names(path)
        fields = [(*found.groups(), name) for name in names if (found := _NAME.fullmatch(name))]
        if len(fields) < len(names):
            self.damaged["images without an angle in their name"] = len(names) - len(fields)
        # A speed looks like an angle, so the index has to show the layout: it is the field that never repeats.
        heads = {head for head, *_ in fields}
        index_first = 2 * len(heads) > len(fields) and all(map(_NUMBERED.fullmatch, heads))
        if not index_first and 2 * len({field[:2] for field in fields}) <= len(fields):
            raise LanekeepError(f"the names in {path} are neither VIDEO_INDEX_ANGLE nor INDEX_ANGLE_SPEED")
        self.notes.append(f"the names are read as {'INDEX_ANGLE_SPEED' if index_first else 'VIDEO_INDEX_ANGLE'}")

        fields.sort(key=lambda field: (natural(field[0]), int(field[1])))
        ever_moves = any(int(last) > 0 for _, _, last, _ in fields)
        for head, middle, last, name in fields:
            if index_first:
                index = int(head.rpartition("_")[2])
                when = {"time_s": index / 1000} if index in MILLISECONDS_SINCE_1970 else {"index": index}
                self.add(f"{path}/{name}", int(middle), STANDING if ever_moves and int(last) <= 0 else None, **when)
            else:
                self.add(f"{path}/{name}", int(last), index=int(middle))
