"""Datasets as batches: the split, the heads that each frame trains, and augmentation."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanekeep.data.dataset import Dataset
from lanekeep.data.labelling import MANOEUVRES
from lanekeep.driving.geometry import Pixels
from lanekeep.driving.history import earlier
from lanekeep.driving.model import HEADS
from lanekeep.driving.preprocess import fit, prepare
from lanekeep.driving.records import CODES
from lanekeep.errors import LanekeepError
from lanekeep.training.augment import Augmenter, stacked
from lanekeep.training.blinding import blinded
from lanekeep.training.held_out import held_stretches
from lanekeep.training.recipe import Recipe
from lanekeep.training.rigs import common_rig
from lanekeep.training.selection import Indices, select

LOST_SHARE = 0.05  # of a batch is swapped for frames that show no lane
GAP_S = 0.5  # training frames this close to a held-out one would leak it
MAX_VALIDATION_FRAMES = 4096

Values = NDArray[np.float32]

_HEAD_TURNS, _HEAD_SIDES = np.array([[CODES[turn], CODES[side]] for turn, side in HEADS]).T


class Batch(NamedTuple):
    pixels: Pixels
    curvature: Values
    speed_mps: Values  # NaN is unknown
    heads: NDArray[np.bool_]  # frames x heads; a frame without a lane trains none


def heads_for(turn: Values, side: Values) -> NDArray[np.bool_]:
    """A frame trains the head of its hint and side, and where one is unknown, every head that it might be."""
    turn, side = turn[:, None], side[:, None]
    return np.asarray(((turn == _HEAD_TURNS) | np.isnan(turn)) & ((side == _HEAD_SIDES) | np.isnan(side)))


class Samples:
    def __init__(self, datasets: Sequence[Dataset], recipe: Recipe) -> None:
        self.rig, self._datasets, self._recipe = common_rig(datasets), datasets, recipe
        if self.rig.camera.sensor != recipe.preprocessing.sensor:
            raise LanekeepError(
                f"{datasets[0].path} has {self.rig.camera.sensor} frames, "
                f"which do not suit the recipe's colour {recipe.preprocessing.colour!r}"
            )
        self.labels = np.concatenate([data.labels for data in datasets])
        self._owner = np.concatenate([np.full(len(data), number) for number, data in enumerate(datasets)])
        self._row = np.concatenate([np.arange(len(data)) for data in datasets])
        self._laneless = self.labels["manoeuvre"] == MANOEUVRES.index("no lane")
        own = (data.info.rig.curvatures_on(self.rig, data.curvature.astype(float)) for data in datasets)
        self.labels["curvature"] = np.concatenate(list(own))
        if recipe.preprocessing.crop == "road" and self.rig.camera_known == "unknown":
            raise LanekeepError("a crop to the road needs the camera's tilt; give it with `convert --camera`")
        self.augmenter = Augmenter(self.rig, recipe, self.labels["side"][~self._laneless])
        self._no_lane = np.flatnonzero(self._laneless)

    def split(self, seed: int, learnt: Collection[str] = ()) -> tuple[Indices, Indices]:
        """Training and validation frames. Nothing is held out of a dataset whose hash is among those `learnt` before.

        A dataset's split depends on itself and the seed alone, so it holds while others are added.
        """
        training, validation = [], []
        for number, data in enumerate(self._datasets):
            time_s, own = data.labels["time_s"], np.flatnonzero(self._owner == number)
            if not (used := data.used & ~self._laneless[own]).any():
                continue
            time_s, own = time_s[used], own[used]
            rng = np.random.default_rng([seed, int(data.info.sha256[:8], 16)])
            share = 0 if data.info.sha256 in learnt else self._recipe.validation_share
            held = held_stretches(data.labels[used], data.info.rig.car, self._recipe.stretch_s, share, rng)
            near = np.searchsorted(time_s[held], time_s + GAP_S) > np.searchsorted(time_s[held], time_s - GAP_S)
            training.append(own[~near] if not near.all() else own[~held])
            validation.append(own[held])
        if not training:
            raise LanekeepError(f"{self._datasets[0].path} has only frames without a lane")
        chosen = np.concatenate(training)
        timeless = [data.path for data in self._datasets if any(s.time_known == "unknown" for s in data.info.sources)]
        if timeless and self._recipe.sampling.spacing_s:
            raise LanekeepError(f"{timeless[0]} has no times to space its frames by; give `convert --fps`")
        kept = select(self.labels[chosen], self.rig.car, self._recipe.sampling, np.random.default_rng(seed))
        return chosen[kept], np.concatenate(validation)

    def frames_per_head(self, indices: Indices) -> NDArray[np.float64]:
        labels = self.labels[indices]
        mirror, plain = self.augmenter.mirror_shares(labels["side"]), heads_for(labels["turn"], labels["side"])
        self.augmenter.mirrored(labels, np.ones(len(labels), bool))
        return np.asarray((1 - mirror) @ plain + mirror @ heads_for(labels["turn"], labels["side"]))

    def batch(self, indices: Indices, rng: np.random.Generator | None = None) -> Batch:
        """Augmented, where there is an `rng`."""
        lost = np.zeros(len(indices), bool)
        if rng and self._recipe.learns_lost:
            lost = rng.random(len(indices)) < LOST_SHARE
            if len(self._no_lane):
                drawn = lost & (rng.random(len(indices)) < 0.6)
                indices = np.where(drawn, rng.choice(self._no_lane, len(indices)), indices)
        labels, camera = self.labels[indices], self.rig.camera
        stacks = [
            self._stack(*place)
            for place in zip(self._owner[indices].tolist(), self._row[indices].tolist(), strict=True)
        ]
        if rng:
            for k in np.flatnonzero(lost & ~self._laneless[indices]):
                stacks[k] = [blinded(stacks[k][0], rng)] * len(stacks[k])
            pixels = self.augmenter(stacks, labels, rng)
        else:
            pixels = stacked(
                [[prepare(frame, camera, self._recipe.preprocessing) for frame in stack] for stack in stacks]
            )
        heads = heads_for(labels["turn"], labels["side"]) & ~lost[:, None]
        return Batch(pixels, labels["curvature"].copy(), labels["speed_mps"].copy(), heads)

    def validation_batches(self, indices: Indices) -> Iterator[Batch]:
        """As they were recorded, and spread evenly over `indices` where those are many."""
        indices = indices[:: len(indices) // MAX_VALIDATION_FRAMES + 1]
        return (self.batch(indices[first : first + 64]) for first in range(0, len(indices), 64))

    def _stack(self, owner: int, row: int) -> list[Pixels]:
        data, network, rows = self._datasets[owner], self._recipe.network, [row]
        if network.history > 1:
            time_s = data.labels["time_s"]
            near = np.arange(bisect_left(time_s, time_s[row] - network.history * network.history_gap_s), row + 1)
            near = near[data.labels["view"][near] == data.labels["view"][row]]
            rows = near[earlier(time_s[near].tolist(), network.history, network.history_gap_s)].tolist()
        return [fit(data.frame(each), self.rig.camera) for each in rows]
