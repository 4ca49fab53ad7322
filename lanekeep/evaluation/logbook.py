"""What a report shows of a drive: the car's trail, and each departure with the frames that led to it."""

import math
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from lanekeep.driving.geometry import Pixels, Pose
from lanekeep.driving.images import data_url
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import Moment

MAX_TRAIL = 3000  # points; a longer drive keeps every second one, again and again
MAX_DEPARTURES = 12
FRAMES, FRAME_GAP_S = 5, 0.5


class Result(NamedTuple):
    score: dict[str, Any]
    logbooks: list[dict[str, Any]]


class Logbook:
    def __init__(self, name: str, scale: float) -> None:
        self._name, self._scale = name, scale
        self._trail: list[list[float]] = []
        self._gap_m, self._since_m = 1.5 * scale, 0.0
        self._frames: deque[tuple[float, Pixels]] = deque(maxlen=FRAMES)
        self._departures: list[dict[str, Any]] = []

    def position(self, middle: Pose, offset_m: float, step_m: float, teleports: int) -> None:
        self._since_m += step_m
        if self._since_m >= self._gap_m:
            self._since_m = 0.0
            self._trail.append([round(middle.x_m, 3), round(middle.y_m, 3), round(offset_m, 3), teleports])
            if len(self._trail) > MAX_TRAIL:
                self._trail, self._gap_m = self._trail[::2], 2 * self._gap_m

    def frame(self, time_s: float, rgb: Pixels) -> None:
        if not self._frames or time_s - self._frames[-1][0] > FRAME_GAP_S - 1e-6:
            self._frames.append((time_s, rgb))

    def frames(self, time_s: float) -> list[list[Any]]:
        """Each one's age, and its JPEG."""
        return [[round(time_s - taken_s, 2), data_url(rgb)] for taken_s, rgb in self._frames]

    def failure(self, middle: Pose, time_s: float, words: str) -> None:
        if len(self._departures) < MAX_DEPARTURES:
            self._departures.append({"x": middle.x_m, "y": middle.y_m, "words": words, "frames": self.frames(time_s)})
        self._frames.clear()

    def entry(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return {"map": self._name, "scale": self._scale, "trail": self._trail, "departures": self._departures}


def add_frames(logbooks: list[dict[str, Any]], recording: Iterable[tuple[Rig, Moment, Pixels]]) -> None:
    """For a vehicle whose referee sees no images, from the bag of that drive."""
    wanting = [each for book in logbooks for each in book["departures"] if not each["frames"]]
    recent = Logbook("", 1.0)
    for rig, moment, rgb in recording:
        recent.frame(time_s := moment.stamp_ns / 1e9, rgb)
        x_m, y_m, _ = moment.pose.moved(rig.car.wheelbase_m / 2)
        for each in wanting:
            if not each["frames"] and math.dist((x_m, y_m), (each["x"], each["y"])) < 0.5:
                each["frames"] = recent.frames(time_s)
