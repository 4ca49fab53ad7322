"""What a source's times show, and the cuts that go by them."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from lanekeep.data.sources.source import Sample
from lanekeep.driving.geometry import Floats

PAUSE_FRAMES = 20  # a longer gap is a pause in the recording
MAX_MISS_S = 0.1


def usual_step_s(time_s: Floats) -> float:
    steps_s = np.diff(time_s)
    return float(np.median(steps_s[steps_s >= 0])) if (steps_s >= 0).any() else math.nan


def count_dropped(time_s: Floats) -> int:
    if not (step_s := usual_step_s(time_s)) > 0:
        return 0
    steps = np.diff(time_s) / step_s
    # A frame that only came late is followed by one that is early.
    late = np.minimum(steps, steps + np.append(steps[1:], 1).clip(0, 1) - 1)
    return int((np.rint(late[(late > 1.7) & (late < PAUSE_FRAMES)]) - 1).sum())


def far_enough(time_s: float, kept_s: float, spacing_s: float) -> bool:
    return not 0 <= time_s - kept_s < spacing_s - 1e-4


def spaced(samples: Iterable[Sample], spacing_s: float) -> Iterator[Sample]:
    kept_s = -math.inf
    for sample in samples:
        time_s = sample.labels["time_s"]
        if not sample.cut and not far_enough(time_s, kept_s, spacing_s):
            sample = sample._replace(cut="too soon after the frame before")
        elif not sample.cut:
            kept_s = time_s
        yield sample


def shifted(samples: Iterable[Sample], lag_s: float) -> Iterator[Sample]:
    """Each frame gets the label that was recorded `lag_s` after it."""
    waiting: deque[Sample] = deque()
    near: deque[dict[str, float]] = deque()  # the labels that a waiting frame may get

    def relabelled() -> Sample:
        sample = waiting.popleft()
        wanted_s = sample.labels["time_s"] + lag_s
        while len(near) > 2 and near[2]["time_s"] < wanted_s:
            near.popleft()
        at = bisect_left(near, wanted_s, key=lambda labels: labels["time_s"])
        around = [near[i] for i in (at - 1, at) if 0 <= i < len(near)]
        found = min(around, key=lambda labels: abs(labels["time_s"] - wanted_s))
        # Between two frames the nearer one will do, but nothing does beyond the first or the last.
        if abs(found["time_s"] - wanted_s) > (MAX_MISS_S if len(around) == 2 else 0.02) or math.isnan(
            found["curvature"]
        ):
            return sample._replace(cut=sample.cut or "without a label at the shifted time")
        return sample._replace(labels=sample.labels | {key: found[key] for key in ("curvature", "speed_mps")})

    for sample in samples:
        time_s = sample.labels["time_s"]
        if near and time_s < near[-1]["time_s"]:  # another run, or a restarted clock
            yield from (relabelled() for _ in range(len(waiting)))
            near.clear()
        waiting.append(sample)
        near.append(sample.labels)
        while waiting and waiting[0].labels["time_s"] + lag_s <= time_s:
            yield relabelled()
    yield from (relabelled() for _ in range(len(waiting)))
