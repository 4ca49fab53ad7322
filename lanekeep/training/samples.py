"""Datasets as batches: the split, the heads that each frame trains, and augmentation."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lanekeep.data.dataset import Dataset
from lanekeep.driving.geometry import Camera, Pixels
from lanekeep.driving.model import HEADS
from lanekeep.driving.preprocess import fit, prepare
from lanekeep.driving.records import CODES
from lanekeep.driving.warp import UNSEEN, view_in
from lanekeep.errors import LanekeepError
from lanekeep.training.recipe import Recipe

GAP_S = 0.5  # training frames this close to a held-out one would leak it

Indices = NDArray[np.intp]
Values = NDArray[np.float32]

_HEAD_TURNS, _HEAD_SIDES = np.array([[CODES[turn], CODES[side]] for turn, side in HEADS]).T


log = logging.getLogger(__name__)


class Batch(NamedTuple):
    pixels: Pixels
    curvature: Values
    speed_mps: Values  # NaN is unknown
    heads: NDArray[np.bool_]  # frames x heads


def heads_for(turn: Values, side: Values) -> NDArray[np.bool_]:
    """A frame trains the head of its hint and side, and where one is unknown, every head that it might be."""
    turn, side = turn[:, None], side[:, None]
    return np.asarray(((turn == _HEAD_TURNS) | np.isnan(turn)) & ((side == _HEAD_SIDES) | np.isnan(side)))


def _narrow_views(camera: Camera, recipe: Recipe) -> list[Pixels]:
    """What other cameras see of this one's view. They let the model drive from a warped camera too."""
    uniform, views = np.random.default_rng(0).uniform, []
    for _ in range(48):
        other = camera.changed(
            fov_deg=max(camera.fov_deg * uniform(recipe.augmentation.narrowest, 1.0), 10),
            forward_m=camera.forward_m + camera.up_m * uniform(-0.1, 0.4),
            up_m=camera.up_m * uniform(0.65, 1.0),
            pitch_deg=min(max(camera.pitch_deg - uniform(-3, 12), -45), 89),
        )
        inside = view_in(other, camera)[1]
        if inside[recipe.preprocessing.first_row(camera) :].mean() > 0.9 * recipe.augmentation.least_coverage:
            views.append(inside.astype(np.uint8))
    return views


class Samples:
    def __init__(self, datasets: Sequence[Dataset], recipe: Recipe) -> None:
        best = max(datasets, key=lambda data: (data.info.rig.camera_known != "unknown", data.info.rig.is_absolute))
        self.rig, self._datasets, self._recipe = best.info.rig, datasets, recipe
        for data in datasets:
            self.rig.check_same_camera(data.info.rig, str(best.path), str(data.path))
        if self.rig.camera.sensor != recipe.preprocessing.sensor:
            raise LanekeepError(
                f"{datasets[0].path} has {self.rig.camera.sensor} frames, "
                f"which do not suit the recipe's colour {recipe.preprocessing.colour!r}"
            )
        self.labels = np.concatenate([data.labels for data in datasets])
        self._owner = np.concatenate([np.full(len(data), number) for number, data in enumerate(datasets)])
        self._row = np.concatenate([np.arange(len(data)) for data in datasets])
        own = (data.info.rig.curvatures_on(self.rig, data.curvature.astype(float)) for data in datasets)
        self.labels["curvature"] = np.concatenate(list(own))
        narrowed = recipe.augmentation.narrow_view and self.rig.camera_known == "measured"
        self.views = _narrow_views(self.rig.camera, recipe) if narrowed else []
        # On a road, a mirrored frame shows the oncoming lane, and only its side keeps it from teaching that.
        self._mirror = recipe.augmentation.mirror * (np.isfinite(self.labels["side"]) | self.rig.car.is_small)
        if recipe.augmentation.mirror and not self._mirror.all():
            log.warning("frames without a traffic side are not mirrored; `convert --side` gives them one")

    def split(self, seed: int) -> tuple[Indices, Indices]:
        """Training and validation frames. Neighbouring frames look alike, so whole stretches are held out.

        A dataset's split depends on itself and the seed alone, so it holds while others are added.
        """
        training, validation = [], []
        for number, data in enumerate(self._datasets):
            time_s, own = data.labels["time_s"], np.flatnonzero(self._owner == number)
            time_s, own = time_s[data.used], own[data.used]
            stretches, stretch = np.unique(time_s // self._recipe.stretch_s, return_inverse=True)
            rng = np.random.default_rng([seed, int(data.info.sha256[:8], 16)])
            count = min(int(len(stretches) * self._recipe.validation_share + rng.random()), len(stretches) - 1)
            held = np.isin(stretch, rng.choice(len(stretches), count, replace=False))
            near = np.searchsorted(time_s[held], time_s + GAP_S) > np.searchsorted(time_s[held], time_s - GAP_S)
            training.append(own[~near] if not near.all() else own[~held])
            validation.append(own[held])
        return np.concatenate(training), np.concatenate(validation)

    def frames_per_head(self, indices: Indices) -> NDArray[np.float64]:
        turn, side, mirror = self.labels["turn"][indices], self.labels["side"][indices], self._mirror[indices]
        return np.asarray((1 - mirror) @ heads_for(turn, side) + mirror @ heads_for(-turn, -side))

    def batch(self, indices: Indices, rng: np.random.Generator | None = None) -> Batch:
        """Augmented, where there is an `rng`."""
        steps, changes = self._recipe.preprocessing, self._recipe.augmentation
        sign, recolour = np.ones(len(indices), np.float32), None
        if rng:
            sign[rng.random(len(indices)) < self._mirror[indices]] = -1
        if rng and steps.sensor == "rgb" and changes.brightness + changes.colour:
            gain = 1 + rng.uniform(-1, 1, (len(indices), 1)) * changes.brightness
            gains = gain * (1 + rng.uniform(-1, 1, (len(indices), 3)) * changes.colour)
            recolour = gains[:, :, None] * np.eye(3)

        pixels = np.empty((len(indices), *steps.shape), np.uint8)
        for k, (owner, row) in enumerate(zip(self._owner[indices], self._row[indices], strict=True)):
            frame = fit(self._datasets[owner].frame(row), self.rig.camera)
            if recolour is not None:
                frame = np.asarray(cv2.transform(frame, recolour[k]))
            if rng and self.views and rng.random() < changes.narrow_view:
                view = self.views[rng.integers(len(self.views))]
                frame = np.asarray(cv2.copyTo(frame, view, np.full_like(frame, UNSEEN)))
            image = prepare(frame, self.rig.camera, steps)
            pixels[k] = image if sign[k] > 0 else cv2.flip(image, 1).reshape(steps.shape)
        labels = self.labels[indices]
        heads = heads_for(labels["turn"] * sign, labels["side"] * sign)
        return Batch(pixels, labels["curvature"] * sign, labels["speed_mps"].copy(), heads)
