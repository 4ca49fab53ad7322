"""Which frames a model learns from."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanekeep.data.labelling import MANOEUVRES
from lanekeep.data.timing import far_enough
from lanekeep.driving.geometry import Car, Floats
from lanekeep.errors import LanekeepError
from lanekeep.training.recipe import Sampling

Indices = NDArray[np.intp]
BINS = 41


def select(labels: NDArray[Any], car: Car, sampling: Sampling, rng: np.random.Generator) -> Indices:
    """Places in `labels`, which are in time order within each dataset."""
    steering = car.lock_fractions(labels["curvature"])
    kept = _spaced(labels["time_s"], sampling.spacing_s) if sampling.spacing_s else np.arange(len(labels))

    def some(indices: Indices, count: int) -> Indices:
        return rng.permutation(indices)[:count]

    if sampling.peak:
        bins = np.rint(steering[kept].clip(-1, 1) * (BINS // 2))
        most = math.ceil(sampling.peak * len(kept) / len(np.unique(bins)))
        kept = np.concatenate([some(kept[bins == each], most) for each in np.unique(bins)])
    left, right = steering > sampling.turn_lock, steering < -sampling.turn_lock
    if sampling.balance:
        sides = kept[left[kept]], kept[right[kept]]
        if not (fewer := min(map(len, sides))):
            raise LanekeepError(f"{len(sides[0]):,} left and {len(sides[1]):,} right turns cannot be balanced")
        kept = np.concatenate([kept[~(left | right)[kept]], *(some(side, fewer) for side in sides)])

    recovery = (labels["manoeuvre"] == MANOEUVRES.index("recovering")) | (labels["view"] != 0)
    ordinary = {"straight": ~left & ~right, "left": left, "right": right, "turns": left | right, "nominal": True}
    classes = {name: holds & ~recovery for name, holds in ordinary.items()} | {"recovery": recovery}
    shares = sampling.composition.shares or {"any": 1.0}
    pools = {name: kept[classes[name][kept]] if name in classes else kept for name in shares}
    possible = int(min(len(pools[name]) / share for name, share in shares.items()) + 1e-6)
    if not 0 < (frames := sampling.frames or possible) <= possible:
        needs = (
            f"{name} needs {max(round(share * frames), 1):,} and has {len(pools[name]):,}"
            for name, share in shares.items()
        )
        raise LanekeepError(f"the training data can fill {possible:,} frames of that composition: {'; '.join(needs)}")
    return np.sort(np.concatenate([some(pools[name], round(share * frames)) for name, share in shares.items()]))


def _spaced(times_s: Floats, spacing_s: float) -> Indices:
    kept, kept_s = [], -math.inf
    for index, time_s in enumerate(times_s.tolist()):
        if time_s == kept_s or far_enough(time_s, kept_s, spacing_s):  # a side camera goes with its moment
            kept.append(index)
            kept_s = time_s
    return np.array(kept, np.intp)


def epoch_order(errors: Floats, hard_share: float, rng: np.random.Generator) -> Indices:
    """With a `hard_share`, two passes over half of the frames each, drawn by their latest errors."""
    count = len(errors)
    if not hard_share or not errors.any():
        return rng.permutation(count)
    chances = (1 - hard_share) + hard_share * errors / errors.mean() + 1e-9
    halves = (
        rng.choice(count, size, replace=False, p=chances / chances.sum()) for size in (count // 2, count - count // 2)
    )
    return np.concatenate([rng.permutation(half) for half in halves])
