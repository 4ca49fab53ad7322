"""A CSV log with an image column and a steering column."""

import math
import re
from collections.abc import Callable, Container
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np

from lanekeep.data.labelling import DAMAGED_ROWS, MANOEUVRES, STANDING
from lanekeep.data.readings import is_standing
from lanekeep.data.sources.cells import Table, is_image, number, plain
from lanekeep.data.sources.finder import Finder
from lanekeep.data.sources.log import Log
from lanekeep.data.sources.source import ImportOptions
from lanekeep.data.timing import usual_step_s
from lanekeep.driving.geometry import Floats
from lanekeep.driving.units import RIGHT_FRACTION, SERVO, SPEED_UNITS, UNIT_NAMES, Unit
from lanekeep.errors import LanekeepError, NoFrameError

SUFFIXES = (".csv", ".tsv", ".txt")
UDACITY = ["center", "left", "right", "steering", "throttle", "brake", "speed"]
MLIS, MLIS_UNIT = {"image_id", "angle", "speed"}, Unit(name="MLiS angle", straight=0.5, full_left=-0.0625)
STEERING_NAMES = ("steer", "steering", "steering_angle", "steer_angle", "angle", "wheel", "user_angle")
UNIT_SUFFIXES = {"": None, "_deg": "deg", "_degrees": "deg", "_rad": "rad", "_radians": "rad"}
HEADER_NAMES = {name + suffix for name in STEERING_NAMES for suffix in UNIT_SUFFIXES}
ID_NAMES = ("image_id", "image", "image_name", "frame", "frame_id", "img", "filename", "file_name", "file", "id")
SPEED_SUFFIXES = {"": None, "_mph": "mph"} | dict.fromkeys(("_mps", "_m_s", "_ms"), "m/s")
SPEED_SUFFIXES |= dict.fromkeys(("_kmh", "_km_h", "_kph", "_kmph"), "km/h")
SPEED_WORDS = ("speed", "velocity", "vel", *(f"{of}_speed" for of in ("vehicle", "car", "ego", "forward", "current")))
SPEED_NAMES = {word + suffix for word in SPEED_WORDS for suffix in SPEED_SUFFIXES}
TIME_NAMES = ("timestamp", "time_stamp", "time", "time_s", "stamp", "t", "ts", "timestamp_ms", "time_ms", "ts_micro")
_MANOEUVRE_WORDS = {"recta": "straight", "curva": "bend", "left_turn": "left", "right_turn": "right"}
_TIME_IN_NAME = re.compile(r"(\d{4})_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d{3})\.\w+$")


def is_log(file: Path) -> bool:
    with suppress(LanekeepError):
        table = Table(file, HEADER_NAMES)
        return any(map(is_image, table.first_rows[0])) or bool(HEADER_NAMES & set(table.header))
    return False


class CsvLog(Log):
    kind, takes = "CSV log", ("image_column", "steer_column", "speed_column", "speed_unit", "images")

    def __init__(self, path: Path, options: ImportOptions) -> None:
        super().__init__(path, options)
        self._table = table = Table(path, {*HEADER_NAMES, plain(options.steer_column)} - {""})
        self._header = table.header
        self._pictures = [i for i in range(max(map(len, table.first_rows))) if self._most(i, is_image)]
        self._cameras = self._three_cameras()
        if self._cameras:
            self.kind, self.usual_car = "Udacity log", {"lock_deg": 25.0}
        if self._cameras and not table.header:
            names = dict(zip(self._cameras, UDACITY, strict=False))
            self._header = [names.get(i, str(i + 1)) for i in range(max(self._cameras) + 1)] + UDACITY[3:]
        self._width = len(self._header) or round(np.median([len(row) for row in table.first_rows]))
        if self._most_rows(lambda row: len(row) > self._width, 0.1) or (not self._header and self._ragged()):
            raise LanekeepError(
                f"{path} has rows with more than {self._width} fields; if its numbers have decimal commas, "
                "save it with semicolons between the fields"
            )
        self._image, self._steer = self._image_column(), self._steer_column()
        self._choose_unit()
        self._read()

    def _three_cameras(self) -> list[int]:
        """The columns of the centre, left and right camera, by their names or else by their files'."""
        found = [i for i in self._pictures if i >= len(self._header) or not re.search("seg|mask", self._header[i])]
        if len(found) != 3:
            return []
        row = max(self._table.first_rows, key=len)
        for names in (self._header, [re.split(r"[/\\]", cell)[-1].lower() for cell in row]):
            left, right = ([i for i in found if side in "".join(names[i : i + 1])] for side in ("left", "right"))
            if len(left) == len(right) == 1 and left != right:
                return [*(set(found) - {*left, *right}), *left, *right]
        return [] if self._header else found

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
            columns = [i for i, name in enumerate(names) if plain(given).replace("_", "") == name.replace("_", "")]
            columns = columns or [i for i in range(self._width) if given.strip() == str(i + 1)]
        if len(columns) != 1:
            problem = f"no column {given!r}" if given else f"several {what} columns" if columns else f"no {what} column"
            choices = ", ".join(map(self._name, columns) if columns else names)
            error = NoFrameError if what == "image" and not (columns or given) else LanekeepError
            raise error(f"{self.path} has {problem}; give {option}, from: {choices}")
        return columns[0]

    def _named(self, names: Container[str], numeric: bool = True) -> list[int]:
        return [i for i, name in enumerate(self._header) if name in names and (not numeric or self._numeric(i))]

    def _image_column(self) -> int:
        found = self._cameras[:1] or [i for i in self._pictures if i < self._width]
        masks = [i for i in self._pictures if i < self._width and re.search("seg|mask", self._name(i))]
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
        found = self._named(HEADER_NAMES) or self._named([name for name in self._header if "steer" in name])
        found = found or self._named(["curvature"])
        if not self._header or (self._cameras and not found):
            others = {*UDACITY[4:], *SPEED_NAMES, *TIME_NAMES}
            found = [i for i in range(self._width) if self._numeric(i) and self._name(i) not in others]
        return self._one_of(found, self.options.steer_column, "steering", "--steer-column")

    def _choose_unit(self) -> None:
        """`steer` is CARLA's own word. Elsewhere a name may give the unit, and the images the sign."""
        name, options = self._name(self._steer), self.options
        said = next((unit for suffix, unit in UNIT_SUFFIXES.items() if suffix and name.endswith(suffix)), None)
        if (
            set(self._header) == MLIS
            and name == "angle"
            and not options.has_scale
            and self._most(self._steer, lambda c: 0 <= number(c) <= 1)
        ):
            self.kind, self.unit, self.is_small = "MLiS log", MLIS_UNIT, True
        elif self._cameras and not said and name != "curvature" and options.unit != "servo":
            self.unit = RIGHT_FRACTION
        elif name == "steer" and options.unit in (None, "lock"):
            self.kind = "CARLA log"
        elif options.unit == "servo":
            self.unit, self.is_small = SERVO, True
        elif options.has_scale or said or name in ("steering", "curvature"):
            self.unit, self.sign_is_known = RIGHT_FRACTION, False
            if not options.has_scale:
                self.options = options.changed(unit=said or ("curvature" if name == "curvature" else "lock"))
        else:
            raise LanekeepError(f"{self.path} does not say what unit column {name} has; give --unit: {UNIT_NAMES}")

    def _speed_column(self) -> tuple[int, float | None]:
        """Or -1; and its unit in m/s, where that is known."""

        def said(column: int) -> str | None:
            name = self._name(column)
            return next((unit for end, unit in SPEED_SUFFIXES.items() if end and name.endswith(end)), None)

        found = sorted(self._named(SPEED_NAMES), key=lambda column: not said(column))[:1]
        if not (found or self.options.speed_column):
            self.notes += ["--speed-unit is not used without a --speed-column"] * bool(self.options.speed_unit)
            return -1, None
        column = self._one_of(found, self.options.speed_column, "speed", "--speed-column")
        stamped = self._most(self._image, lambda cell: bool(_TIME_IN_NAME.search(cell)))
        from_simulator = self._cameras and (stamped or set(UDACITY) <= set(self._header))
        unit = self.options.speed_unit or said(column) or ("mph" if from_simulator else None)
        if not unit and self.kind != "MLiS log":
            self.notes.append(
                f"{self._name(column)} has no unit, so it only shows standstill; --speed-unit makes it a label"
            )
        return column, SPEED_UNITS[unit] if unit else None

    def _read(self) -> None:
        (speed, unit_mps), time = self._speed_column(), next(iter(self._named(TIME_NAMES, False)), -1)
        manoeuvre = next((i for i in range(self._width) if self._most(i, lambda cell: _manoeuvre(cell) >= 0)), -1)
        sides: dict[int, list[str]] = {i: [] for i in self._cameras[1:] if self._image == self._cameras[0]}
        speeds, times = [], []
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
            self.add(cells[self._image], steer, manoeuvre=_manoeuvre(cells[manoeuvre]))
            for column, names in sides.items():
                names.append(cells[column])
        if len(odd) > 0.05 * len(self.files) + 1:  # they may all be turns to one side
            raise LanekeepError(
                f"{self.path} has {len(odd):,} steering values such as {odd[0][:30]!r}, which are no numbers"
            )
        find = Finder(self.path.parent, self.options.images, self.options.mask)
        self.files, self.side_files = find(self.files), list(zip(*map(find, sides.values()), strict=True))
        for column in set(self._pictures) - {self._image}:
            named = [row[column] for row in self._table.first_rows if column < len(row)]
            with suppress(LanekeepError):
                self.other_folders |= {file.rpartition("/")[0] for file in find(named)}
        if self.files and not any(self.files):
            example = self._table.first_rows[0][self._image]
            raise NoFrameError(f"none of the images of {self.path}, such as {example}, was found; give --images FOLDER")
        readings = self.speeds(np.array(speeds), unit_mps)
        for number_of_row in np.flatnonzero(is_standing(readings)):
            self.cuts[number_of_row] = STANDING
        if unit_mps:
            self.set_column("speed_mps", readings * unit_mps)
        self.set_column("time_s", _in_seconds(np.array(times)))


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
