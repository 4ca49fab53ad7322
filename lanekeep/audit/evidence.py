"""What the checks go by: the labels, and one pass over the frames."""

import zlib
from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from lanekeep.data.dataset import Dataset
from lanekeep.data.labelling import TURN_LOCK
from lanekeep.data.motion import Agreement, agreement
from lanekeep.driving.records import Phase

THUMBNAIL = 20, 15
STILL_FRAMES = 10
MOTION_BUDGET = 2500  # frames, for all the sources together
Flags = NDArray[np.bool_]


class Evidence:
    """Of the frames that are not excluded. `numbers` gives each one's place in the dataset."""

    def __init__(self, data: Dataset, advance: Callable[[float], None] = lambda _: None) -> None:
        self.data, self.car, self.numbers = data, data.info.rig.car, np.flatnonzero(data.used)
        self.labels = data.labels[self.numbers]
        self.steering = self.car.lock_fractions(self.labels["curvature"])
        self.central: Flags = self.labels["view"] == 0
        self.left, self.right = self.steering > TURN_LOCK, self.steering < -TURN_LOCK
        self._advance = advance

    @cached_property
    def pictures(self) -> NDArray[np.void]:
        """For each central frame: a checksum, its brightness, and how much it differs from half a second before."""
        numbers = self.numbers[self.central]
        found = np.zeros(len(numbers), [("checksum", "u8"), ("brightness", "f4"), ("change", "f4")])
        recent = np.zeros((STILL_FRAMES, *THUMBNAIL[::-1]), np.uint8)
        for i, number in enumerate(numbers.tolist()):
            frame = self.data.frame(number)
            small = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), THUMBNAIL, interpolation=cv2.INTER_AREA)
            change = cv2.norm(small, recent[i % STILL_FRAMES], cv2.NORM_INF) if i >= STILL_FRAMES else 255
            # Two checksums, since one of 32 bits is shared by chance among some 100,000 frames.
            found[i] = zlib.crc32(frame.data) << 32 | zlib.crc32(small.data), cv2.mean(small)[0], change
            recent[i % STILL_FRAMES] = small
            if i % 256 == 255:
                self._advance(256 / len(numbers))
        return found

    @cached_property
    def agreements(self) -> dict[int, Agreement | None]:
        """By source. Only where the labeller drove does the picture follow the labels."""
        sources = np.unique(self.labels["source"]).tolist()
        found: dict[int, Agreement | None] = {}
        for source in sources:
            own = np.flatnonzero(self.central & (self.labels["source"] == source))
            labels, numbers = self.labels[own], self.numbers[own].tolist()
            followed = ~np.isin(labels["phase"], (Phase.POLICY, Phase.DISTURBANCE))
            # A model that does as the expert would counts too, for each stretch in which it does.
            miss = np.abs(self.car.lock_fractions(labels["policy_curvature"]) - self.steering[own])
            followed |= (labels["phase"] == Phase.POLICY) & (miss < 0.1)
            found[source] = agreement(
                labels["time_s"],
                self.steering[own],
                followed,
                lambda i, numbers=numbers: self.data.frame(numbers[i]),  # type: ignore[misc]
                max(MOTION_BUDGET // len(sources), 300),
            )
        return found
