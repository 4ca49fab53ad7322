"""Which frames a model never learns from, and its errors on them."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.geometry import Car, Pixels

TURN_LOCKS = (-0.3, -0.1, 0.1, 0.3)  # shares of full lock that part sharp turns, gentle ones and straight driving
RARE_SHARE = 0.05  # of one kind of frame; a stretch with less than this can always be spared


def held_stretches(
    labels: NDArray[Any], car: Car, stretch_s: float, share: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """The frames to hold out. Neighbouring frames look alike, so they are whole stretches.

    In a short drive, a stretch with over twice its part of some kind of turn may be the only pass through a corner.
    The model has to take that corner, so such a stretch is never held out.
    """
    _, stretch = np.unique(labels["time_s"] // stretch_s, return_inverse=True)
    sizes = np.bincount(stretch)
    steering = np.digitize(car.lock_fractions(labels["curvature"]), TURN_LOCKS)
    _, kind = np.unique(3 * steering + np.nan_to_num(labels["turn"]), return_inverse=True)
    counts = np.zeros((len(sizes), kind.max() + 1))
    np.add.at(counts, (stretch, kind), 1)
    spare = np.flatnonzero((counts / counts.sum(0)).max(1) <= np.maximum(2 * sizes / len(labels), RARE_SHARE))
    count = min(math.floor(len(sizes) * share + rng.random()), len(sizes) - 1, len(spare))
    return np.isin(stretch, rng.choice(spare, count, replace=False))


def mean_errors(
    answer: Callable[[Pixels], Sequence[NDArray[Any]]], batches: Iterable[Sequence[NDArray[Any]]], has_speed: bool
) -> dict[str, float]:
    """`answer` gives curvatures and speeds, each frames x heads. An error that no frame has a label for is left out."""
    errors: dict[str, list[float]] = {"curvature_mae": []} | ({"speed_mae_mps": []} if has_speed else {})
    for pixels, curvature, speed_mps, heads in batches:
        for found, answers, labels in zip(errors.values(), answer(pixels), (curvature, speed_mps), strict=False):
            of_frames = (np.abs(answers - labels[:, None]) * heads).sum(1) / heads.sum(1)
            found.extend(of_frames[np.isfinite(labels)].tolist())
    return {name: float(np.mean(found)) for name, found in errors.items() if found}
