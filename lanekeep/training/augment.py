"""Changes frames and their labels. A batch's chances and labels are drawn at once, and OpenCV changes its pixels."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.geometry import Camera, Floats, Pixels
from lanekeep.driving.preprocess import prepare_cropped
from lanekeep.driving.profile import Rig
from lanekeep.driving.warp import UNSEEN, Viewpoint, view_in
from lanekeep.training.recipe import Recipe
from lanekeep.training.viewpoint import moved_curvature

SHIFT_WIDTH = 320  # a gain for each pixel means something only with a width
MID_GREY = 90  # of a usual road
log = logging.getLogger(__name__)


def _narrow_views(camera: Camera, recipe: Recipe) -> list[Pixels]:
    """What other cameras see of this one's view. They let the model drive from a warped camera too."""
    uniform, views = np.random.default_rng(0).uniform, []
    narrowest, widest = sorted((recipe.augmentation.narrowest, recipe.augmentation.widest))
    for _ in range(48):
        other = camera.changed(
            fov_deg=max(camera.fov_deg * uniform(narrowest, widest), 10),
            forward_m=camera.forward_m + camera.up_m * uniform(-0.1, 0.4),
            up_m=camera.up_m * uniform(0.65, 1.0),
            pitch_deg=min(max(camera.pitch_deg - uniform(-3, 12), -45), 89),
        )
        inside = view_in(other, camera)[1]
        if inside[recipe.preprocessing.first_row(camera) :].mean() > 0.9 * recipe.augmentation.least_coverage:
            views.append(inside.astype(np.uint8))
    return views


class Augmenter:
    def __init__(self, rig: Rig, recipe: Recipe, sides: Floats) -> None:
        self._rig, self._steps, self._changes = rig, recipe.preprocessing, recipe.augmentation
        self._rows = recipe.preprocessing.rows(rig.camera)
        self.views = (
            _narrow_views(rig.camera, recipe) if self._changes.narrow_view and rig.camera_known == "measured" else []
        )
        self._viewpoint = Viewpoint(rig.camera) if rig.camera_known != "unknown" else None
        if self._changes.viewpoint and not self._viewpoint:
            log.warning("the camera's place is unknown, so frames are shifted rather than seen from other viewpoints")
        # On a road, a mirrored frame shows the oncoming lane, and only its side keeps it from teaching that.
        self._sideless = rig.car.is_small or self._changes.mirror_into == "same"
        if self._changes.mirror and not self.mirror_shares(sides).all():
            log.warning("frames without a traffic side are not mirrored; `convert --side` gives them one")

    def mirror_shares(self, sides: Floats) -> Floats:
        return np.where(np.isfinite(sides) | self._sideless, self._changes.mirror, 0.0)

    def mirrored(self, labels: NDArray[Any], chosen: NDArray[np.bool_]) -> None:
        for name in ("curvature", "turn", *["side"] * (self._changes.mirror_into == "mirrored")):
            labels[name][chosen] *= -1

    def __call__(self, stacks: Sequence[Sequence[Pixels]], labels: NDArray[Any], rng: np.random.Generator) -> Pixels:
        """Changes `labels` in place. A stack is a sample's frames, which all get the same changes."""
        changes, car, count = self._changes, self._rig.car, len(labels)
        photos = self._steps.sensor == "rgb"

        def chosen(share: float | Floats) -> NDArray[np.bool_]:
            return rng.random(count) < share

        # Beyond its own lane the expert's pursuit is too far from a steady bend's.
        moved = chosen(changes.viewpoint) & ~(np.abs(labels["offset_m"]) > car.track_m) & (labels["view"] == 0)
        # A posed sample has an offset and nobody driving. It was drawn off centre, which no warp improves on.
        moved &= ~(np.isfinite(labels["offset_m"]) & np.isnan(labels["phase"]))
        shifted = (chosen(changes.shift) & ~moved) | (moved & (self._viewpoint is None))
        moved &= ~shifted
        left_m, turn_rad = rng.normal(size=(2, count)).clip(-2.5, 2.5) * [
            [changes.viewpoint_tracks * car.track_m],
            [np.radians(changes.viewpoint_deg)],
        ]
        # From the next lane, the way back could not be told from staying there.
        offset_m = np.nan_to_num(labels["offset_m"])
        left_m = left_m.clip(-car.track_m - offset_m, car.track_m - offset_m)
        if moved.any():
            labels["curvature"][moved] = moved_curvature(labels[moved], car, left_m[moved], turn_rad[moved])
        shifts = np.rint(shifted * rng.uniform(-1, 1, count) * changes.shift_px * self._rig.camera.width / SHIFT_WIDTH)
        steering = (
            car.lock_fractions(labels["curvature"]) - changes.shift_gain * shifts * SHIFT_WIDTH / self._rig.camera.width
        )
        steering = steering.clip(-1.5, 1.5)
        steering = (changes.tangent * np.tan(steering)).clip(-1, 1) if changes.tangent else steering
        labels["curvature"] = car.curvatures((steering + rng.normal(0, changes.label_noise, count)).clip(-1.5, 1.5))
        self.mirrored(labels, flipped := chosen(self.mirror_shares(labels["side"])))

        gains = (1 + rng.uniform(-1, 1, (count, 1)) * changes.brightness) * (
            1 + rng.uniform(-1, 1, (count, 3)) * changes.colour
        )
        strength, spread = 1 + rng.uniform(-1, 1, (2, count, 1, 1)) * [[[[changes.saturation]]], [[[changes.contrast]]]]
        mixes = spread * (strength * np.eye(3) + (1 - strength) / 3)
        recolour = gains[:, :, None] * np.dstack([mixes, np.repeat(MID_GREY * (1 - spread), 3, axis=1)])
        recolours = photos and changes.brightness + changes.colour + changes.saturation + changes.contrast
        noisy = chosen(changes.noise * photos)
        shaded, blurred = chosen(changes.shadow * photos), chosen(changes.blur * photos)
        narrowed, masked = chosen(changes.narrow_view * bool(self.views)), chosen(changes.masking)
        draws = rng.random((count, 11))

        def changed(frame: Any, k: int) -> Any:
            if moved[k] and self._viewpoint:
                frame = self._viewpoint.view(frame, left_m[k], turn_rad[k])
            elif shifts[k]:
                frame = _shifted(frame, int(shifts[k]))
            frame = frame[self._rows]
            if recolours:
                frame = cv2.transform(frame, recolour[k])
            if shaded[k]:
                frame = _shaded(frame, *draws[k, :3])
            if blurred[k]:
                frame = cv2.GaussianBlur(frame, (0, 0), (0.4 + draws[k, 3]) * frame.shape[1] / 160)
            if noisy[k]:
                grain = _noise(frame.size)[int(draws[k, 9] * frame.size) :][: frame.size].reshape(frame.shape)
                frame = cv2.addWeighted(frame, 1, grain, draws[k, 10] / 3, -draws[k, 10] / 3 * 127.5)
            if narrowed[k]:
                view = self.views[int(draws[k, 4] * len(self.views))]
                frame = cv2.copyTo(frame, view[self._rows], np.full_like(frame, UNSEEN))
            image = prepare_cropped(frame, self._steps)
            image = _masked(image.copy(), draws[k, 5:9]) if masked[k] else image
            return cv2.flip(image, 1).reshape(self._steps.shape) if flipped[k] else image

        return stacked([[changed(frame, k) for frame in stack] for k, stack in enumerate(stacks)])


def stacked(stacks: Sequence[Sequence[Pixels]]) -> Pixels:
    return np.stack([stack[0] if len(stack) == 1 else np.concatenate(stack, axis=2) for stack in stacks])


@cache
def _noise(size: int) -> Pixels:
    """Twice a frame's worth, from which each sample takes a stretch: new numbers would cost more than the network."""
    return np.random.default_rng(0).normal(128, 30, 2 * size).clip(0, 255).astype(np.uint8)


def _shifted(frame: Pixels, right_px: int) -> Any:
    kept = frame[:, : frame.shape[1] - right_px] if right_px > 0 else frame[:, -right_px:]
    return cv2.copyMakeBorder(kept, 0, 0, max(right_px, 0), max(-right_px, 0), cv2.BORDER_REPLICATE)


def _shaded(frame: Pixels, top: float, bottom: float, depth: float) -> Any:
    """All that is to one side of a slanting line."""
    height, width, _ = frame.shape
    edge = width * (int(depth * 1000) % 2)
    gain = np.full_like(frame, 255)
    corners = np.array([(edge, 0), (top * width, 0), (bottom * width, height), (edge, height)], np.int32)
    return cv2.multiply(frame, cv2.fillConvexPoly(gain, corners, [255 * (0.4 + 0.4 * depth)] * 3), scale=1 / 255)


def _masked(image: Pixels, draws: Floats) -> Pixels:
    size = ((0.15 + 0.3 * draws[:2]) * image.shape[:2]).astype(int)
    top, left = (draws[2:] * (image.shape[:2] - size)).astype(int)
    image[top : top + size[0], left : left + size[1]] = UNSEEN
    return image
