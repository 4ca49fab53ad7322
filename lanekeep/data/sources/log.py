"""Anybody else's data: a row for each frame, in that format's own unit. Here the rows become samples."""

import math
from array import array
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lanekeep.data.motion import agreement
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


class Log(Reader):
    """A subclass sets what its format implies, and adds the rows."""

    is_small: bool | None = False  # a model car; None where only the speed can tell
    usual_car: dict[str, float] = {}
    sign_is_known = True

    def __init__(self, path: Path, options: ImportOptions, unit: Unit = RIGHT_FRACTION) -> None:
        super().__init__(path)
        self.options, self.unit = options, unit
        self.files: list[str] = []
        self.cuts: list[str | None] = []
        self.side_files: list[tuple[str, str]] = []
        self._columns = {name: array("d") for name in ("steer", "index", "time_s", "speed_mps", "manoeuvre")}

    def add(self, file: str, steer: float, cut: str | None = None, /, **known: float) -> None:
        """`index` is the frame's number, which serves where there is no `time_s`."""
        known = {"steer": steer, "index": len(self.files)} | known
        for name, column in self._columns.items():
            column.append(known.get(name, math.nan))
        self.files.append(file)
        self.cuts.append(cut)

    def column(self, name: str) -> Floats:
        return np.array(self._columns[name])

    def set_times(self, time_s: Floats) -> None:
        self._columns["time_s"] = array("d", time_s)

    def pictures(self, order: list[int]) -> Iterator[Load]:
        return (partial(read_picture, self.files[row], self.options.mask) for row in order)

    def __iter__(self) -> Iterator[Sample]:
        if not self.files:
            return
        rig = self._rig()
        order, time_s = self._times()
        self.dropped = count_dropped(time_s)
        car, speed_mps, manoeuvre = rig.car, self.column("speed_mps"), self.column("manoeuvre")
        self.unit = self.options.resolve(self.unit, car)
        usable = np.array([not self.cuts[row] for row in order])
        fractions = self._fractions(car, order, time_s, usable)
        self.notes.append(f"steering is read as {self.unit.describe()}")
        if self.options.stabilization is not None:
            self.notes.append("--stabilization is skipped: this source does not say when anybody intervened")

        self.rig = rig.changed(curvature_measured=self.unit.name == "curvature")
        side = CODES[self.options.side] if self.options.side else math.nan
        curvatures = car.curvatures(fractions)
        for place, (row, load) in enumerate(zip(order, self.pictures(order), strict=False)):
            self.share_read = place / len(order)
            beyond = None if abs(fractions[place]) <= MAX_LOCK else "steering far beyond full lock"
            cut = self.cuts[row] or beyond
            labels = {"time_s": time_s[place], "curvature": math.nan if cut else curvatures[place], "side": side}
            labels |= {"speed_mps": speed_mps[row], "manoeuvre": manoeuvre[row]}
            beside = zip((1.0, -1.0), self.side_files[row], strict=True) if self.side_files else ()
            views = tuple((view, partial(read_picture, file, False)) for view, file in beside if file)
            yield Sample(labels, load, cut, side_views=views)

    def _rig(self) -> Rig:
        options, small = self.options, self.is_small
        if small is None:
            speeds = self.column("speed_mps")
            small = bool((speeds > 0).any() and np.percentile(speeds[speeds > 0], 90) < 3)
        rig = described_rig(options.vehicle, options.camera, small)
        if not options.vehicle:
            rig = rig.changed(car=rig.car.changed(**self.usual_car))
            self.notes.append(
                f"the car is taken for a {'model' if small else 'full-size'} car; --vehicle says otherwise"
            )
        return rig.changed(camera=rig.camera.changed(sensor="segmentation" if options.mask else None))

    def _times(self) -> tuple[list[int], Floats]:
        """The rows in the order of the drive, and their times."""
        time_s, options = self.column("time_s"), self.options
        order, timed = np.arange(len(time_s)), np.isfinite(time_s)
        if timed.mean() > 0.9:
            time_s = np.interp(order, order[timed], time_s[timed])
            if np.sum(np.diff(time_s) < 0) > max(0.1 * len(order), 2):  # sorted by another column, or shuffled
                order = self.sorted_by(time_s)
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

    def sorted_by(self, time_s: Floats) -> NDArray[np.intp]:
        return np.argsort(time_s, kind="stable")

    def _fractions(self, car: Car, order: list[int], time_s: Floats, usable: NDArray[np.bool_]) -> Floats:
        values = self.column("steer")[order]
        fractions = self.unit.lock_fraction(values, car)
        # A car that turns on the spot is no misread unit.
        if self.unit.name != "curvature" and np.sum(np.abs(fractions[usable]) > MAX_LOCK) > max(0.02 * usable.sum(), 1):
            raise LanekeepError(
                f"{self.path} steers from {values[usable].min():g} to {values[usable].max():g}, which does not fit "
                f"{self.unit.describe()}; give --unit ({UNIT_NAMES}), or the size of --full-lock"
            )
        if self.sign_is_known or self.options.positive:
            return fractions

        def frame(place: int) -> Pixels | None:
            try:
                return next(self.pictures([order[place]]))()
            except (LanekeepError, OSError):
                return None

        seen = agreement(time_s, fractions, usable, frame, budget=800)
        if seen is None or not seen.sure or seen.at_once * seen.correlation <= 0:
            raise LanekeepError(
                f"{self.path} does not say which way its steering counts, and its images do not show it; "
                "give --positive left or --positive right"
            )
        self.notes.append(f"the sign is from the images' motion, which correlates at {abs(seen.correlation):.2f}")
        self.unit = self.unit if seen.correlation > 0 else self.unit.flipped()
        return fractions * np.sign(seen.correlation)
