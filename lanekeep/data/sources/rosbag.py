"""A bag from any other program: one topic of images, and one that steers."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanekeep.data.bag_reader import BagReader, Raw, decode
from lanekeep.data.labelling import STANDING
from lanekeep.data.sources.log import Log
from lanekeep.data.sources.source import ImportOptions, Load
from lanekeep.data.timing import usual_step_s
from lanekeep.data.topics import stamp_of
from lanekeep.driving.geometry import Floats, Pixels
from lanekeep.driving.images import to_rgb
from lanekeep.driving.units import CURVATURE, RIGHT_FRACTION, Unit
from lanekeep.errors import LanekeepError

IMAGES = ("Image", "CompressedImage")
STEERING = ("Twist", "TwistStamped", "AckermannDrive", "AckermannDriveStamped", "Joy", "CarlaEgoVehicleControl")
COMMAND_LASTS_S = 0.5
JOY_AXES = 8
_WIDTH = 2 + JOY_AXES  # a message's time of arrival, its stamp, and its values


def _values(kind: str, message: Any) -> list[float]:
    """The steering and the speed, or a gamepad's axes."""
    if kind == "Joy":
        return list(message.axes[:JOY_AXES])
    if kind.startswith("Twist"):
        twist = getattr(message, "twist", message)
        return [twist.angular.z, twist.linear.x]
    if kind.startswith("Ackermann"):
        drive = getattr(message, "drive", message)
        return [drive.steering_angle, drive.speed]
    return [message.steer, -1.0 if message.reverse or message.hand_brake else 1.0] if kind in STEERING else []


def _picture(raw: Raw) -> Pixels:
    return to_rgb(decode(raw))


class ForeignBag(Log):
    kind, is_small = "bag", None

    def __init__(self, bag: BagReader, options: ImportOptions) -> None:
        super().__init__(bag.path, options)
        self._bag = bag
        series = self._survey()
        self._image_topic = self._choose(IMAGES, options.image_topic, "images", "--image-topic")
        steer_topic = self._choose(STEERING, options.steer_topic, "steering", "--steer-topic")
        self.notes += [f"images are from {self._image_topic}, and steering from {steer_topic}", *bag.notes]
        images, commands = series[self._image_topic], series[steer_topic]
        if unread := int(np.isnan(commands[:, 1]).sum()):
            self.damaged["damaged commands"] = unread
        if not len(commands := commands[~np.isnan(commands[:, 1])]):
            raise LanekeepError(f"no message on {steer_topic} in {self.path} can be read")
        steer, speed_mps, moving = self._read(self._kind(steer_topic), commands[:, 2:])
        time_s, chosen = self._pair(images, commands)
        for row, at in enumerate(chosen.tolist()):
            cut = "without a recent command" if at < 0 else None if moving[at] else STANDING
            cut = cut or ("damaged commands" if not math.isfinite(steer[at]) else None)
            cut = "repeated" if row and time_s[row] == time_s[row - 1] else cut
            self.add("", steer[at], cut, time_s=time_s[row], speed_mps=speed_mps[at])

    def pictures(self, order: list[int]) -> Iterator[Load]:
        return (partial(_picture, raw) for raw in self._bag if raw.topic == self._image_topic)

    def sorted_by(self, time_s: Floats) -> NDArray[np.intp]:
        return np.arange(len(time_s))  # the images can only be read in the order of the file

    def _kind(self, topic: str) -> str:
        return self._bag.types[topic].rpartition("/")[2]

    def _survey(self) -> dict[str, Floats]:
        series: dict[str, array[float]] = defaultdict(lambda: array("d"))
        for raw in self._bag:
            if (kind := raw.type.rpartition("/")[2]) in (*IMAGES, *STEERING):
                try:
                    message = decode(raw)
                    row = [stamp_of(message) / 1e9 if hasattr(message, "header") else 0.0, *_values(kind, message)]
                except LanekeepError:
                    row = [math.nan]
                series[raw.topic].extend([raw.time_ns / 1e9, *row, *[0.0] * (_WIDTH - 1 - len(row))])
        return {topic: np.array(values).reshape(-1, _WIDTH) for topic, values in series.items()}

    def _choose(self, kinds: tuple[str, ...], given: str, what: str, option: str) -> str:
        found = [topic for topic in self._bag.counts if self._kind(topic) in kinds]
        if not found:
            raise LanekeepError(f"{self.path} has no {what} ({', '.join(kinds)}); its topics: {self._bag.topics()}")
        fitting = [topic for topic in found if topic.strip("/") == given.strip("/")]
        if not given:  # a camera's compressed topic shows the same frames again
            fitting = [topic for topic in found if topic.removesuffix("/compressed") not in set(found) - {topic}]
        if len(fitting) != 1:
            problem = f"no {what} on {given}" if given else f"{what} on several topics"
            raise LanekeepError(f"{self.path} has {problem}; give {option}, from: {', '.join(found)}")
        return fitting[0]

    def _read(self, kind: str, values: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """The steering in `self.unit`, the speed in m/s, and whether the car goes forward."""
        steer, forward, unknown = values[:, 0], values[:, 1], np.full(len(values), math.nan)
        if kind == "Joy":
            self.unit, self.is_small = RIGHT_FRACTION.flipped(), True
            steer, axis = self._joy_axis(values)
            # Only a stick that is mostly forward is the throttle. On other cars a trigger or a button is.
            throttles = axis != 1 and np.mean(forward > 0.1) > 0.5
            return steer, unknown, forward > 0.02 if throttles else np.full(len(values), True)
        if kind == "CarlaEgoVehicleControl":
            self.is_small = False
            return steer, unknown, forward > 0
        moving = forward > 0.02 * np.percentile(forward[forward > 0], 90) if (forward > 0).any() else forward > 0
        if kind.startswith("Ackermann"):
            self.unit = Unit(name="radians")
            self.options = self.options if self.options.has_scale else self.options.changed(unit="rad")
            return (steer, forward, moving) if forward.any() else (steer, unknown, ~moving)
        if self.options.has_scale:  # many model cars put their steering and throttle into a Twist as they are
            self.unit, self.is_small = RIGHT_FRACTION.flipped(), True
            return steer, unknown, moving
        self.unit = CURVATURE
        self.notes.append("angular.z is read as a yaw rate; if it is the steering itself, give its --unit")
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

    def _pair(self, images: Floats, commands: Floats) -> tuple[Floats, NDArray[np.intp]]:
        """Each image's time, and the command that holds for it, or -1."""

        def clock_offset_s(series: Floats) -> float:
            stamped = series[series[:, 1] > 0]
            usable = len(stamped) > 0.9 * len(series) and (len(series) == 1 or np.ptp(stamped[:, 1]) > 0)
            return float(np.median(stamped[:, 0] - stamped[:, 1])) if usable else math.nan

        stamped = not math.isnan(clock_offset_s(images))
        # A simulator's clock drifts from the recorder's, so the two offsets are compared at the same moments.
        image_offsets = np.interp(commands[:, 0], images[:, 0], np.nan_to_num(images[:, 0] - images[:, 1]))
        apart_s = abs(np.median(commands[:, 0] - commands[:, 1] - image_offsets))
        by_stamp = stamped and not math.isnan(clock_offset_s(commands)) and bool(apart_s < 2)
        by_stamp = by_stamp and not (np.diff(commands[:, 1]) < -1).any()  # a restarted clock repeats its stamps
        self.notes.append(f"they are paired by {'stamp' if by_stamp else 'time of arrival'}")
        image_s, command_s = images[:, int(by_stamp)], commands[:, int(by_stamp)]
        order = np.argsort(command_s, kind="stable")
        command_s = command_s[order]
        # The latest command, unless one follows so closely that it is the answer to this frame.
        latest = np.searchsorted(command_s, image_s + 1e-6) - 1
        following = np.minimum(latest + 1, len(order) - 1)
        age_s = np.where(latest < 0, math.inf, image_s - command_s[latest])
        soon_s = np.abs(command_s[following] - image_s)
        answers = soon_s < np.minimum(age_s, np.nan_to_num(usual_step_s(image_s), nan=0.05) / 2)
        fresh = age_s <= max(COMMAND_LASTS_S, 3 * np.nan_to_num(usual_step_s(command_s)))
        return images[:, int(stamped)], np.where(answers, order[following], np.where(fresh, order[latest], -1))
