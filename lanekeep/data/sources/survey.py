"""One pass over another program's bag, for what its topics hold and when."""

import math
import re
from array import array
from collections import defaultdict
from typing import Any

import numpy as np

from lanekeep.data.bag_reader import BagReader, decode
from lanekeep.data.sources.source import ImportOptions
from lanekeep.data.topics import stamp_of
from lanekeep.driving.geometry import Floats
from lanekeep.driving.images import to_rgb
from lanekeep.errors import LanekeepError, NoFrameError

IMAGES = ("Image", "CompressedImage")
STEERING = ("Twist", "TwistStamped", "AckermannDrive", "AckermannDriveStamped", "Joy", "CarlaEgoVehicleControl")
NUMBERS = ("Float32", "Float64", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)))
# The first two are measurements whatever their topic is called.
SPEEDS = ("CarlaEgoVehicleStatus", "Odometry", "TwistWithCovarianceStamped", "TwistStamped", "Twist", *NUMBERS)
JOY_AXES = 8
PICTURE_TRIES = 20
_WIDTH = 2 + JOY_AXES  # a message's time of arrival, its stamp, and its values
_SPEED_NAME = re.compile(r"speed|velocity|odom|(^|[/_])vel($|[/_])", re.IGNORECASE)
_MEASURED_NAME = re.compile(r"odom|measured|actual|current|feedback|estimat|vehicle/(twist|vel)", re.IGNORECASE)
_OTHER_NAME = re.compile(
    r"cmd|command|target|desired|set_?(point|speed)|limit|steer|angular|(^|[/_])(ref|max|min|fan|wind)($|[/_])",
    re.IGNORECASE,
)


def _values(kind: str, message: Any) -> list[float]:
    """The steering, the forward speed and the sideways speed; or a gamepad's axes."""
    if kind == "Joy":
        return list(message.axes[:JOY_AXES])
    if kind.startswith("Twist") or kind == "Odometry":
        while hasattr(message, "twist"):
            message = message.twist
        return [message.angular.z, message.linear.x, message.linear.y]
    if kind.startswith("Ackermann"):
        drive = getattr(message, "drive", message)
        return [drive.steering_angle, drive.speed]
    if kind == "CarlaEgoVehicleControl":
        return [message.steer, -1.0 if message.reverse or message.hand_brake else 1.0]
    if kind == "CarlaEgoVehicleStatus":
        return [0.0, message.velocity]
    return [message.data] * 2 if kind in NUMBERS else []


def _is_named(topic: str, given: str) -> bool:
    return topic.strip("/") == given.strip().strip("/")


class Survey:
    """`series` has a row for each message of a topic. That of a message that cannot be read has NaN for its stamp."""

    def __init__(self, bag: BagReader, options: ImportOptions) -> None:
        self._bag, self._options = bag, options
        self._no_picture: dict[str, str] = {}  # why, for each topic of images that has shown none
        series: dict[str, array[float]] = defaultdict(lambda: array("d"))
        wanted: dict[str, bool] = {}
        for raw in bag:
            topic, kind = raw.topic, self.kind(raw.topic)
            if topic not in wanted:
                given = _is_named(topic, options.steer_topic) or _is_named(topic, options.speed_topic)
                wanted[topic] = kind in (*IMAGES, *STEERING) or (kind in SPEEDS and given) or self._measures(topic)
                self._no_picture |= {topic: "no message can be read"} if kind in IMAGES else {}
            if not wanted[topic]:
                continue
            try:
                message = decode(raw)
                row = [stamp_of(message) / 1e9 if hasattr(message, "header") else 0.0, *_values(kind, message)]
            except LanekeepError:
                row = [math.nan]
            else:
                # A depth camera's topic is given up on, but a camera whose first frames are broken is tried again.
                if topic in self._no_picture and (bag.counts[topic] <= PICTURE_TRIES or bag.counts[topic] % 16 == 0):
                    self._try_picture(topic, message)
            series[topic].extend([raw.time_ns / 1e9, *row, *[0.0] * (_WIDTH - 1 - len(row))])
        self.series: dict[str, Floats] = {topic: np.array(rows).reshape(-1, _WIDTH) for topic, rows in series.items()}

    def kind(self, topic: str) -> str:
        return self._bag.types[topic].rpartition("/")[2]

    def image_topic(self) -> str:
        found = self._of(IMAGES, "images")
        pictures = [topic for topic in found if topic not in self._no_picture] or found
        # A camera's compressed topic shows the same frames again.
        likely = [topic for topic in pictures if topic.removesuffix("/compressed") not in set(pictures) - {topic}]
        topic = self._one(found, likely, self._options.image_topic, "images", "--image-topic")
        if topic in self._no_picture:
            raise LanekeepError(f"{self._bag.path} has no usable frame on {topic}: {self._no_picture[topic]}")
        return topic

    def steer_topic(self) -> str:
        given = self._options.steer_topic
        found = self._of((*STEERING, *NUMBERS) if given else STEERING, "steering")
        likely = [topic for topic in found if not (_MEASURED_NAME.search(topic) and self._measures(topic))] or found
        return self._one(found, likely, given, "steering", "--steer-topic")

    def speed_topics(self, steer_topic: str) -> list[str]:
        """Those that may have the measured speed, the likeliest first."""
        found = [topic for topic in self._bag.counts if self.kind(topic) in SPEEDS]
        if given := self._options.speed_topic:
            return [] if given.lower() == "none" else [self._one(found, [], given, "speed", "--speed-topic")]

        def shared(topic: str) -> int:
            return len(set(topic.strip("/").split("/")[:-1]) & set(steer_topic.strip("/").split("/")[:-1]))

        # A bag may have several cars, each in its own namespace.
        found = [topic for topic in found if topic != steer_topic and self._measures(topic)]
        nearest = max(map(shared, found), default=0)
        return sorted((t for t in found if shared(t) == nearest), key=lambda topic: SPEEDS.index(self.kind(topic)))

    def _measures(self, topic: str) -> bool:
        kind = self.kind(topic)
        if kind in SPEEDS[:2]:
            return True
        # A Twist that is only called vel or velocity is as often a command.
        name = _SPEED_NAME if kind in NUMBERS else _MEASURED_NAME
        named = name.search(topic) or (kind.endswith("Stamped") and re.search("speed|velocity", topic))
        return kind in SPEEDS and bool(named) and not _OTHER_NAME.search(topic)

    def _try_picture(self, topic: str, message: Any) -> None:
        try:
            to_rgb(message)
            del self._no_picture[topic]
        except LanekeepError as error:
            self._no_picture[topic] = str(error)

    def _of(self, kinds: tuple[str, ...], what: str) -> list[str]:
        if found := [topic for topic in self._bag.counts if self.kind(topic) in kinds]:
            return found
        advice = "; --steer-topic also takes a topic of plain numbers" * (kinds == STEERING)
        raise NoFrameError(
            f"{self._bag.path} has no {what} ({', '.join(kinds)}); its topics: {self._bag.topics()}{advice}"
        )

    def _one(self, found: list[str], likely: list[str], given: str, what: str, option: str) -> str:
        fitting = [topic for topic in found if _is_named(topic, given)] if given else likely
        if len(fitting) != 1:
            problem = f"no {what} on {given}" if given else f"{what} on several topics"
            raise LanekeepError(f"{self._bag.path} has {problem}; give {option}, from: {', '.join(found) or 'none'}")
        return fitting[0]
