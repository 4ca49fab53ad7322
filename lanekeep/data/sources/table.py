"""A CSV log with an image column and a steering column."""

import math
import re
from collections.abc import Callable, Container
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np

from lanekeep.data.labelling import DAMAGED_ROWS, MANOEUVRES, STANDING
from lanekeep.data.sources.cells import Table, is_image, number, plain
from lanekeep.data.sources.log import Log
from lanekeep.data.sources.pictures import Finder
from lanekeep.data.sources.source import ImportOptions
from lanekeep.data.timing import usual_step_s
from lanekeep.driving.geometry import Floats
from lanekeep.driving.units import RIGHT_FRACTION, SERVO, SPEED_UNITS, UNIT_NAMES, Unit
from lanekeep.errors import LanekeepError

SUFFIXES = (".csv", ".tsv", ".txt")
UDACITY = ["center", "left", "right", "steering", "throttle", "brake", "speed"]
MLIS, MLIS_UNIT = {"image_id", "angle", "speed"}, Unit(name="MLiS angle", straight=0.5, full_left=-0.0625)
STEERING_NAMES = ("steer", "steering", "steering_angle", "steer_angle", "angle", "wheel", "user_angle")
UNIT_SUFFIXES = {"": None, "_deg": "deg", "_degrees": "deg", "_rad": "rad", "_radians": "rad"}
HEADER_NAMES = {name + suffix for name in STEERING_NAMES for suffix in UNIT_SUFFIXES}
ID_NAMES = ("image_id", "image", "image_name", "frame", "frame_id", "img", "filename", "file", "id")
SPEED_SUFFIXES = {"": None, "_mps": "m/s", "_m_s": "m/s", "_kmh": "km/h", "_km_h": "km/h", "_mph": "mph"}
TIME_NAMES = ("timestamp", "time", "time_s", "stamp", "t", "ts", "timestamp_ms", "time_ms", "ts_micro")
_MANOEUVRE_WORDS = {"recta": "straight", "curva": "bend", "left_turn": "left", "right_turn": "right"}
_TIME_IN_NAME = re.compile(r"(\d{4})_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d{3})\.\w+$")


def is_log(file: Path) -> bool:
    with suppress(LanekeepError):
        table = Table(file, HEADER_NAMES)
        return any(map(is_image, table.first_rows[0])) or bool(HEADER_NAMES & set(table.header))
    return False


class CsvLog(Log):
    kind = "CSV log"

    def __init__(self, path: Path, options: ImportOptions) -> None:
        super().__init__(path, options)
        self._table = table = Table(path, {*HEADER_NAMES, plain(options.steer_column)} - {""})
        self._header = table.header
        cameras = [i for i in range(3) if self._most(i, is_image)]
        if len(cameras) == 3 and (not table.header or table.header[1:3] == UDACITY[1:3]):
            self._header, self.kind, self.usual_car = UDACITY, "Udacity log", {"lock_deg": 25.0}
        self._width = len(self._header) or round(np.median([len(row) for row in table.first_rows]))
        if self._most_rows(lambda row: len(row) > self._width, 0.1) or (not self._header and self._ragged()):
            raise LanekeepError(
                f"{path} has rows with more than {self._width} fields; if its numbers have decimal commas, "
                "save it with semicolons between the fields"
            )
        self._image, self._steer = self._image_column(), self._steer_column()
        self._choose_unit()
        self._read()

    def _most_rows(self, holds: Callable[[list[str]], bool], share: float = 0.5) -> bool:
        return sum(map(holds, self._table.first_rows)) > share * len(self._table.first_rows)

    def _most(self, column: int, holds: Callable[[str], bool]) -> bool:
        return self._most_rows(lambda row: column < len(row) and holds(row[column]))

    def _ragged(self) -> bool:
        return self._most_rows(lambda row: len(row) != self._width, 0.1)

    def _numeric(self, column: int) -> bool:
        return self._most(column, lambda cell: not math.isnan(number(cell)))

    def _name(self, column: int) -> str:
        return self._header[column] if self._header else str(column + 1)

    def _one_of(self, columns: list[int], given: str, what: str, option: str) -> int:
        names = [self._name(column) for column in range(self._width)]
        if given:
            columns = [i for i, name in enumerate(names) if plain(given) in (name, str(i + 1))]
        if len(columns) != 1:
            problem = f"no column {given!r}" if given else f"several {what} columns" if columns else f"no {what} column"
            choices = ", ".join(map(self._name, columns) if columns else names)
            raise LanekeepError(f"{self.path} has {problem}; give {option}, from: {choices}")
        return columns[0]

    def _named(self, names: Container[str], numeric: bool = True) -> list[int]:
        return [i for i, name in enumerate(self._header) if name in names and (not numeric or self._numeric(i))]

    def _image_column(self) -> int:
        found = [0] if self._header == UDACITY else [i for i in range(self._width) if self._most(i, is_image)]
        masks = [i for i in found if re.search("seg|mask", self._name(i))]
        if self.options.mask or (masks and masks == found and not self.options.image_column):
            found, self.options = masks or found, self.options.changed(mask=True)
        else:
            found = [i for i in found if i not in masks]
            self.notes += [f"--mask reads {self._name(i)} instead of the pictures" for i in masks[:1]]
        found = found or next(filter(None, (self._named([name], False) for name in ID_NAMES)), [])
        column = self._one_of(found, self.options.image_column, "image", "--image-column")
        if column in masks:
            self.options = self.options.changed(mask=True)
        return column

    def _steer_column(self) -> int:
        found = self._named(HEADER_NAMES) or self._named(["curvature"])
        if not self._header:
            found = [i for i in range(self._width) if self._numeric(i)]
        return self._one_of(found, self.options.steer_column, "steering", "--steer-column")

    def _choose_unit(self) -> None:
        """`steer` is CARLA's own word. Elsewhere a name may give the unit, and the images the sign."""
        name, options = self._name(self._steer), self.options
        said = next((unit for suffix, unit in UNIT_SUFFIXES.items() if suffix and name.endswith(suffix)), None)
        if (
            set(self._header) == MLIS
            and not options.has_scale
            and self._most(self._steer, lambda c: 0 <= number(c) <= 1)
        ):
            self.kind, self.unit, self.is_small = "MLiS log", MLIS_UNIT, True
        elif self._header == UDACITY or (name == "steer" and options.unit in (None, "lock")):
            self.kind = "CARLA log" if name == "steer" else self.kind
        elif options.unit == "servo":
            self.unit, self.is_small = SERVO, True
        elif options.has_scale or said or name in ("steering", "curvature"):
            self.unit, self.sign_is_known = RIGHT_FRACTION, False
            if not options.has_scale:
                self.options = options.changed(unit=said or ("curvature" if name == "curvature" else "lock"))
        else:
            raise LanekeepError(f"{self.path} does not say what unit column {name} has; give --unit: {UNIT_NAMES}")

    def _read(self) -> None:
        options, header, udacity = self.options, self._header, self._header == UDACITY
        speed_names = {word + end: unit for word in ("speed", "velocity") for end, unit in SPEED_SUFFIXES.items()}
        speed, time = (next(iter(found), -1) for found in (self._named(speed_names), self._named(TIME_NAMES, False)))
        speed_unit = speed >= 0 and (options.speed_unit or ("mph" if udacity else speed_names[header[speed]]))
        if speed >= 0 and not speed_unit and self.kind != "MLiS log":
            self.notes.append(
                f"{header[speed]} has no unit, so it only shows standstill; --speed-unit makes it a label"
            )
        manoeuvre = next((i for i in range(self._width) if self._most(i, lambda cell: _manoeuvre(cell) >= 0)), -1)
        find, speeds, times = Finder(self.path.parent, options.images, options.mask), [], []
        odd: list[str] = []  # steering that is written in a form that is not read
        for row in self._table:
            cells = [*row, *[""] * (self._width + 1 - len(row))]  # so that a column of -1 is empty
            steer = number(cells[self._steer])
            if math.isnan(steer) or not cells[self._image] or len(row) > self._width:
                self.damaged[DAMAGED_ROWS] += 1
                if math.isnan(steer) and re.search(r"\d", cells[self._steer]):
                    odd.append(cells[self._steer])
                continue
            speeds.append(number(cells[speed]))
            times.append(_time(cells[time], cells[self._image]))
            known = {"speed_mps": speeds[-1] * SPEED_UNITS[speed_unit]} if speed_unit else {}
            self.add(find(cells[self._image]), steer, manoeuvre=_manoeuvre(cells[manoeuvre]), **known)
            if udacity:
                self.side_files.append((find(cells[1]), find(cells[2])))
        if len(odd) > 0.05 * len(self.files) + 1:  # they may all be turns to one side
            raise LanekeepError(
                f"{self.path} has {len(odd):,} steering values such as {odd[0][:30]!r}, which are no numbers"
            )
        if self.files and not any(self.files):
            example = self._table.first_rows[0][self._image]
            raise LanekeepError(
                f"none of the images of {self.path}, such as {example}, was found; give --images FOLDER"
            )
        self._cut_standstill(np.array(speeds))
        self.set_times(_in_seconds(np.array(times)))

    def _cut_standstill(self, speeds: Floats) -> None:
        if (speeds > 0).any():
            for row in np.flatnonzero(speeds < 0.02 * np.percentile(speeds[speeds > 0], 90)):
                self.cuts[row] = STANDING


def _manoeuvre(cell: str) -> float:
    """It comes from the steering itself, so it is no turn hint: a model that had it would not need to look."""
    word = plain(cell) if cell else ""
    word = _MANOEUVRE_WORDS.get(word, word)
    return MANOEUVRES.index(word) if word in MANOEUVRES[:-1] else math.nan


def _time(cell: str, image: str) -> float:
    with suppress(ValueError, OverflowError):
        if cell:
            return number(cell) if not math.isnan(number(cell)) else datetime.fromisoformat(cell).timestamp()
        if found := _TIME_IN_NAME.search(image):
            *whole, milliseconds = map(int, found.groups())
            return (datetime(*whole) - datetime.min).total_seconds() + milliseconds / 1000  # type: ignore[arg-type]
    return math.nan


def _in_seconds(times: Floats) -> Floats:
    """Only one of seconds, milli-, micro- and nanoseconds puts frames between 5 ms and 5 s apart."""
    step = usual_step_s(np.sort(times[np.isfinite(times)]))
    return times / 1000.0 ** min(max(math.floor(math.log(step / 0.005, 1000)), 0), 3) if step > 0 else times
