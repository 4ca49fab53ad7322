"""Which earlier frames a temporal model sees. Training and driving choose them by the same rule."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from lanekeep.driving.geometry import Pixels
from lanekeep.driving.model import ModelInfo

USUAL_STEP_S = 0.05  # between frames that come without a time


def earlier(times_s: Sequence[float], count: int, gap_s: float) -> list[int]:
    """Places in `times_s`, from its last back. Where no frame is near enough, the one after it is repeated."""
    chosen = [len(times_s) - 1]
    for back in range(1, count):
        wanted_s = times_s[-1] - back * gap_s
        nearest = min(range(len(times_s)), key=lambda i: round(abs(times_s[i] - wanted_s), 6))
        chosen.append(nearest if abs(times_s[nearest] - wanted_s) < 0.6 * gap_s else chosen[-1])
    return chosen


class History:
    def __init__(self, info: ModelInfo) -> None:
        self._count, self._gap_s = info.history, info.history_gap_s
        self._times_s: deque[float] = deque()
        self._frames: deque[Pixels] = deque()

    def stacked(self, prepared: Pixels, time_s: float | None) -> Pixels:
        if self._count == 1:
            return prepared
        times_s = self._times_s
        time_s = time_s if time_s is not None else times_s[-1] + USUAL_STEP_S if times_s else 0.0
        while times_s and (times_s[-1] >= time_s or times_s[0] < time_s - self._count * self._gap_s):
            times_s.popleft()
            self._frames.popleft()
        times_s.append(time_s)
        self._frames.append(prepared.copy())  # a camera may use its buffer again
        return np.concatenate([self._frames[i] for i in earlier(times_s, self._count, self._gap_s)], axis=2)
