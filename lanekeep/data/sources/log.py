"""Anybody else's data: a row for each frame, in that format's own unit. Here the rows become samples."""

import math
from array import array
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lanekeep.data.motion import Agreement, agreement, small_grey, telling_pairs
from lanekeep.data.readings import is_marker, plausible_speeds, plausible_times, usual_speed
from lanekeep.data.sources.pictures import read_picture
from lanekeep.data.sources.source import ImportOptions, Load, Reader, Sample
from lanekeep.data.timing import count_dropped, usual_step_s
from lanekeep.driving.geometry import Car, Floats, Pixels
from lanekeep.driving.history import USUAL_STEP_S
from lanekeep.driving.profile import Rig, described_rig
from lanekeep.driving.records import CODES
from lanekeep.driving.units import RIGHT_FRACTION, UNIT_NAMES, Unit
from lanekeep.errors import LanekeepError

NOMINAL_HZ = 1 / USUAL_STEP_S
MAX_HZ = 130.0  # times that are closer are those of a later copy, not of the drive
MAX_LOCK = 1.5  # some followers ask for more than the servo has
SIDE_CAMERA_LOCK = 0.2  # the usual correction, towards the middle
MODEL_CAR_MPS = 3.0
MAX_CURVATURE = 50.0  # a turn on the spot
# Frames that are watched for the sign: at first, where that leaves doubt, and in a source that is read only once.
GLANCE, LONG_LOOK, ONE_LOOK = 100, 800, 400
_LABELS = "speed_mps", "measured_speed_mps", "manoeuvre"
_FORMAT_OPTIONS = {"image_topic", "steer_topic", "speed_topic", "hold", "speed_unit", "images"}
_FORMAT_OPTIONS |= {"image_column", "steer_column", "speed_column"}


class Log(Reader):
    """A subclass sets what its format implies, and adds the rows."""

    is_small: bool | None = False  # a model car; None where only the speed can tell
    usual_car: dict[str, float] = {}
    sign_is_known = True
    read_in_order = False  # its pictures can only be read from the first to the last
    takes: tuple[str, ...] = ()  # of the options that suit only some formats

    def __init__(self, path: Path, options: ImportOptions, unit: Unit = RIGHT_FRACTION) -> None:
        super().__init__(path)
        self.options, self.unit = options, unit
        self.cuts: list[str | None] = []
        self.side_files: list[tuple[str, ...]] = []
        self._columns = {name: array("d") for name in ("steer", "index", "time_s", *_LABELS)}
        for name in sorted(_FORMAT_OPTIONS - set(self.takes)):
            if getattr(options, name):
                self.notes.append(f"--{name.replace('_', '-')} is not used for a source of this kind")

    def add(self, file: str, steer: float, cut: str | None = None, /, **known: float) -> None:
        """`index` is the frame's number, which serves where there is no `time_s`."""
        known = {"steer": steer, "index": len(self.files)} | known
        for name, column in self._columns.items():
            column.append(known.get(name, math.nan))
        self.files.append(file)
        self.cuts.append(cut)

    def column(self, name: str) -> Floats:
        return np.array(self._columns[name])

    def set_column(self, name: str, values: Floats) -> None:
        self._columns[name] = array("d", values)

    def speeds(self, written: Floats, unit_mps: float | None) -> Floats:
        """With NaN for those that are no readings, which a note counts."""
        readings = plausible_speeds(written, unit_mps)
        if len(absurd := written[np.isnan(readings) & ~np.isnan(written)]):
            self.notes.append(f"{len(absurd):,} speeds such as {absurd[0]:g} are no readings, and count as unknown")
        return readings

    def pictures(self, order: list[int]) -> Iterator[Load]:
        return (partial(read_picture, self.files[row], self.options.mask) for row in order)

    def __iter__(self) -> Iterator[Sample]:
        if not self.files:
            return
        rig = self._rig()
        order, time_s = self._times()
        self.dropped = count_dropped(time_s)
        car, columns = rig.car, {name: self.column(name) for name in _LABELS}
        self.unit = self.options.resolve(self.unit, car)
        usable = np.array([not self.cuts[row] for row in order])
        fractions = self._fractions(car, self.column("steer")[order], usable)
        usable &= ~np.isnan(fractions)
        seen: dict[int, Pixels | None] = {}

        def watch(budget: int) -> Agreement | None:
            frame = seen.get if self.read_in_order else lambda place: _grey(next(self.pictures([order[place]])))
            return agreement(time_s, fractions, usable, frame, budget)

        if not (self.sign_is_known or self.options.positive):
            fractions *= self._sign_from(watch(LONG_LOOK))
        elif self.options.check_sign and self.read_in_order:
            firsts, _ = telling_pairs(time_s, fractions, usable, ONE_LOOK)
            seen = dict.fromkeys(first + i for first in firsts for i in (0, 1))
        elif self.options.check_sign and not ((first_look := watch(GLANCE)) and first_look.clear_sign > 0):
            self._check_sign(watch(LONG_LOOK))
        self.notes.append(f"steering is read as {self.unit.describe()}")
        if self.options.stabilization is not None:
            self.notes.append("--stabilization is skipped: this source does not say when anybody intervened")

        self.rig = rig.changed(curvature_measured=self.unit.name == "curvature")
        side = CODES[self.options.side] if self.options.side else math.nan
        curvatures = car.curvatures(fractions)
        for place, (row, load) in enumerate(zip(order, self.pictures(order), strict=False)):
            self.share_read = place / len(order)
            if place in seen:
                seen[place] = _grey(load)
            cut = self.cuts[row] or (None if usable[place] else "steering far beyond full lock")
            labels = {"time_s": time_s[place], "curvature": math.nan if cut else curvatures[place], "side": side}
            labels |= {name: column[row] for name, column in columns.items()}
            beside = zip((1.0, -1.0), self.side_files[row], strict=True) if self.side_files else ()
            views = tuple((view, partial(read_picture, file, False)) for view, file in beside if file)
            yield Sample(labels, load, cut, side_views=views)
        if seen:
            self._check_sign(watch(ONE_LOOK))

    def _looks_small(self) -> bool:
        speeds = self.column("speed_mps")
        if (self.options.unit or self.unit.name) == "curvature":
            # A model car may be fast. But at speed, it takes bends that are beyond a full-size car's lock.
            at_speed = ~(speeds < usual_speed(speeds) / 2) & np.array([not cut for cut in self.cuts])
            sharpness = np.abs(self.column("steer")[at_speed])
            too_sharp = (sharpness > 1.1 * Car().max_curvature) & (sharpness < MAX_CURVATURE) & ~is_marker(sharpness)
            if too_sharp.sum() > max(0.01 * len(sharpness), 2):
                return True
        return usual_speed(speeds) < MODEL_CAR_MPS if self.is_small is None else self.is_small

    def _rig(self) -> Rig:
        options, small = self.options, self._looks_small()
        rig = described_rig(options.vehicle, options.camera, small)
        if not options.vehicle:
            rig = rig.changed(car=rig.car.changed(**self.usual_car))
            self.notes.append(
                f"the car is taken for a {'model' if small else 'full-size'} car; --vehicle says otherwise"
            )
        return rig.changed(camera=rig.camera.changed(sensor="segmentation" if options.mask else None))

    def _times(self) -> tuple[list[int], Floats]:
        """The rows in the order of the drive, and their times."""
        time_s, options = plausible_times(self.column("time_s")), self.options
        order, timed = np.arange(len(time_s)), np.isfinite(time_s)
        if timed.mean() > 0.9:
            time_s = np.interp(order, order[timed], time_s[timed])
            if np.sum(np.diff(time_s) < 0) > max(0.1 * len(order), 2) and not self.read_in_order:
                order = np.argsort(time_s, kind="stable")  # it was sorted by another column, or shuffled
            if not options.fps and not usual_step_s(time_s[order]) <= 1 / MAX_HZ:
                return order.tolist(), time_s[order]
        self.time_known = "measured" if options.fps else "unknown"
        if not options.fps and (options.spacing or options.lag):
            raise LanekeepError(f"{self.path} does not say when its frames were taken; give --fps")
        if not options.fps:
            self.notes.append(
                f"it has no usable times, so {NOMINAL_HZ:g} frames a second are taken; --fps gives the rate"
            )
        index = self.column("index")[order]
        return order.tolist(), index / max(np.nan_to_num(usual_step_s(index)), 1) / (options.fps or NOMINAL_HZ)

    def _fractions(self, car: Car, values: Floats, usable: NDArray[np.bool_]) -> Floats:
        """Of full lock, to the left. NaN for those far beyond it."""
        fractions = self.unit.lock_fraction(values, car)
        beyond = ~(np.abs(fractions) <= MAX_LOCK)
        if self.unit.name == "curvature":  # a car that turns on the spot is no misread unit
            return np.where(beyond | (np.abs(values) > MAX_CURVATURE), math.nan, fractions)
        misfits = beyond & usable
        # Nor are a sensor's markers, unless they are all that it steers with, as the ends of a raw axis can be.
        if misfits.sum() < usable.sum() / 2 and len(np.unique(values[usable & ~beyond])) > 1:
            misfits &= ~is_marker(values)
        if misfits.sum() > max(0.02 * usable.sum(), 1):
            raise LanekeepError(
                f"{self.path} steers from {values[usable].min():g} to {values[usable].max():g}, which does not fit "
                f"{self.unit.describe()}; give --unit ({UNIT_NAMES}), or the size of --full-lock"
            )
        return np.where(beyond, math.nan, fractions)

    def _sign_from(self, seen: Agreement | None) -> int:
        if seen is None or not seen.sure or seen.at_once * seen.correlation <= 0:
            raise LanekeepError(
                f"{self.path} does not say which way its steering counts, and its images do not show it; "
                "give --positive left or --positive right"
            )
        self.notes.append(f"the sign is from the images' motion, which correlates at {abs(seen.correlation):.2f}")
        self.unit = self.unit if seen.correlation > 0 else self.unit.flipped()
        return 1 if seen.correlation > 0 else -1

    def _check_sign(self, seen: Agreement | None) -> None:
        if seen is None or seen.clear_sign >= 0:
            return
        taken, shown = self.unit.positive, self.unit.flipped().positive
        evidence = f"the images turn {shown} where the values rise (correlation {-seen.correlation:.2f})"
        if not self.options.positive:
            raise LanekeepError(
                f"the steering of {self.path} is reversed: {evidence}, and its format has {taken}; "
                f"convert it with --positive {shown}"
            )
        self.notes.append(f"--positive {taken} is obeyed, though it looks reversed: {evidence}")


def _grey(load: Load) -> Pixels | None:
    try:
        return small_grey(load())
    except (LanekeepError, OSError):
        return None
