"""A bag from any other program: one topic of images, and one that steers."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lanekeep.data.bag_reader import BagReader, Raw, decode
from lanekeep.data.labelling import STANDING
from lanekeep.data.privacy import anonymised
from lanekeep.data.readings import is_standing, plausible_speeds, usual_speed
from lanekeep.data.sources.log import Log
from lanekeep.data.sources.pairing import COMMAND_LASTS_S, Pairs, is_stamped, pair, sent_on_change
from lanekeep.data.sources.source import ImportOptions, Load
from lanekeep.data.sources.survey import JOY_AXES, NUMBERS, Survey
from lanekeep.driving.geometry import Floats, Pixels
from lanekeep.driving.images import to_rgb
from lanekeep.driving.units import CURVATURE, RIGHT_FRACTION, SPEED_UNITS, UNIT_NAMES, Unit
from lanekeep.errors import LanekeepError

DAMAGED_COMMANDS = "damaged commands"
CREEP_MPS = 0.01  # what a speedometer shows of a car that stands


def _picture(raw: Raw) -> Pixels:
    return to_rgb(decode(raw))


def _readable(series: Floats) -> Floats:
    return series[~np.isnan(series[:, 1])]


class ForeignBag(Log):
    kind, is_small, read_in_order = "bag", None, True
    takes = "image_topic", "steer_topic", "speed_topic", "hold", "steer_column", "speed_unit"

    def __init__(self, bag: BagReader, options: ImportOptions) -> None:
        super().__init__(bag.path, options)
        self._bag, survey = bag, Survey(bag, options)
        self._image_topic, steer_topic = survey.image_topic(), survey.steer_topic()
        shown = [anonymised(topic) for topic in (self._image_topic, steer_topic)]
        self.notes += [f"images are from {shown[0]}, and steering from {shown[1]}", *bag.notes]
        images, commands = survey.series[self._image_topic], _readable(survey.series[steer_topic])
        if unread := len(survey.series[steer_topic]) - len(commands):
            self.damaged[DAMAGED_COMMANDS] = unread
        if not len(commands):
            raise LanekeepError(f"no message on {steer_topic} in {self.path} can be read")
        kind, pairs = survey.kind(steer_topic), pair(images, commands)
        steer, speed_mps, moving = self._read(kind, commands[:, 2:])
        self.notes.append(f"they are paired by {'stamp' if pairs.by_stamp else 'time of arrival'}")
        standing, measured_mps = self._measured(survey, steer_topic, images)
        # A stick stays where it is, and so does CARLA's control. Another car may stop when its commands do.
        holds = standing is not None or kind in ("Joy", "CarlaEgoVehicleControl")
        chosen = pairs.within(options.hold or self._lasts_s(pairs, commands[:, 0], moving, holds))
        time_s = images[:, int(is_stamped(images))]
        for row, at in enumerate(chosen.tolist()):
            cut = "without a recent command" if at < 0 else None if moving[at] else STANDING
            cut = STANDING if standing is not None and standing[row] else cut
            cut = cut or (DAMAGED_COMMANDS if not math.isfinite(steer[at]) else None)
            cut = "repeated" if row and time_s[row] == time_s[row - 1] else cut
            self.add("", steer[at], cut, time_s=time_s[row], speed_mps=speed_mps[at])
        self.set_column("measured_speed_mps", measured_mps)

    def pictures(self, order: list[int]) -> Iterator[Load]:
        return (partial(_picture, raw) for raw in self._bag if raw.topic == self._image_topic)

    def _lasts_s(self, pairs: Pairs, arrival_s: Floats, moving: NDArray[np.bool_], holds: bool) -> float:
        """How long a command is a label, where the user does not say."""
        in_doubt = np.isfinite(pairs.age_s) & (pairs.age_s > pairs.lasts_s) & moving[pairs.rows]
        if not (in_doubt.any() and sent_on_change(arrival_s, moving)):
            return pairs.lasts_s
        if holds:
            self.notes.append("commands come only when they change, so each holds until the next; --hold limits that")
            return math.inf
        if in_doubt.mean() > 0.05:
            raise LanekeepError(
                f"{self.path} has commands only when they change, as from a keyboard, and does not say whether the "
                f"car drove on between them; give --hold inf if it did, or --hold {COMMAND_LASTS_S} if it stopped"
            )
        return pairs.lasts_s

    def _measured(self, survey: Survey, steer_topic: str, images: Floats) -> tuple[NDArray[np.bool_] | None, Floats]:
        """For each image, whether the car stood, if any topic shows that; and its speed in m/s, or NaN."""
        for topic in survey.speed_topics(steer_topic):
            if not len(series := _readable(survey.series[topic])):
                continue
            in_si = survey.kind(topic) not in NUMBERS or topic.endswith("/speedometer")
            unit_mps = 1.0 if in_si else SPEED_UNITS.get(self.options.speed_unit or "")
            speeds = self.speeds(_along_the_car(series[:, 3], series[:, 4]), unit_mps)
            floor = CREEP_MPS / unit_mps if unit_mps else 0.0
            # Many odometries leave their twist at zero. CARLA's speed is always true.
            if not (usual_speed(speeds) > floor or self.options.speed_topic or self.is_small is False):
                self.notes.append(f"{anonymised(topic)} never shows the car moving, so it is not used")
                continue
            self.notes.append(f"standstill is read from {anonymised(topic)}")
            pairs = pair(images, series)
            rows = pairs.within(pairs.lasts_s)
            standing = is_standing(speeds) | (speeds <= floor)
            return standing[rows] & (rows >= 0), np.where(rows >= 0, speeds[rows] * (unit_mps or math.nan), math.nan)
        return None, np.full(len(images), math.nan)

    def _read(self, kind: str, values: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """The steering in `self.unit`, the speed in m/s, and whether the car goes forward."""
        steer, forward = values[:, 0], values[:, 1]
        unknown, always = np.full(len(values), math.nan), np.full(len(values), True)
        if kind == "Joy":
            self.unit, self.is_small = RIGHT_FRACTION.flipped(), True
            steer, axis = self._joy_axis(values)
            # Only a stick that is mostly forward is the throttle. On other cars a trigger or a button is.
            throttles = axis != 1 and np.mean(forward > 0.1) > 0.5
            return steer, unknown, forward > 0.02 if throttles else always
        if kind == "CarlaEgoVehicleControl":
            self.is_small = False
            return steer, unknown, forward > 0
        if kind in NUMBERS:
            if not (self.options.has_scale and self.options.positive):
                raise LanekeepError(
                    f"{self.path} steers by plain numbers; give --unit ({UNIT_NAMES}), and --positive left or right"
                )
            self.is_small = True
            return steer, unknown, always
        # Many model cars put their steering and throttle into a Twist as they are.
        as_they_are = kind.startswith("Twist") and self.options.has_scale
        forward = self.speeds(forward, None if as_they_are else 1.0)
        moving = ~(is_standing(forward) | (forward <= 0))
        if kind.startswith("Ackermann"):
            self.unit = Unit(name="radians")
            self.options = self.options if self.options.has_scale else self.options.changed(unit="rad")
            # The motor controller of F1TENTH and RACECAR, which are as fast as a car in town.
            self.is_small = any("vesc" in topic.split("/") for topic in self._bag.types) or None
            return (steer, forward, moving) if np.nan_to_num(forward).any() else (steer, unknown, always)
        if as_they_are:
            self.unit, self.is_small = RIGHT_FRACTION.flipped(), True
            return steer, unknown, moving
        self.unit = CURVATURE
        self.notes.append("angular.z is read as a yaw rate; if it is the steering itself, give its --unit")
        with np.errstate(invalid="ignore"):  # an infinite yaw rate at standstill
            return steer / np.where(moving, forward, math.inf), forward, moving

    def _joy_axis(self, axes: Floats) -> tuple[Floats, int]:
        given, both_ways = self.options.steer_column, np.flatnonzero((axes.min(0) < -0.1) & (axes.max(0) > 0.1))
        if given in map(str, range(JOY_AXES)) or (not given and np.ptp(axes[:, 0]) and not {2, 3} & set(both_ways)):
            self.notes.append(f"axis {given or 0} is read as the steering; --steer-column N reads another")
            return axes[:, int(given or 0)], int(given or 0)
        moved = ", ".join(map(str, np.flatnonzero(np.ptp(axes, axis=0)))) or "none"
        raise LanekeepError(
            f"{self.path} does not say which axis steers; give --steer-column, from those that move: {moved}"
        )


def _along_the_car(x: Floats, y: Floats) -> Floats:
    """The forward speed. Some simulators give the velocity in the map's axes, where only its size means anything."""
    size = np.hypot(x, y)
    moves = size > 0.1 * usual_speed(plausible_speeds(size))
    in_own_axes = not moves.any() or (np.mean(np.abs(y[moves]) > 0.5 * size[moves]) < 0.02 and np.median(x[moves]) > 0)
    return x if in_own_axes else size
