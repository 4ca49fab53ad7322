"""A picture of what the network is shown."""

from pathlib import Path

import cv2
import numpy as np

from lanekeep.driving.geometry import Pixels
from lanekeep.errors import LanekeepError
from lanekeep.files import staged
from lanekeep.reports.page import steering_words
from lanekeep.training.recipe import Recipe
from lanekeep.training.samples import Samples

ROWS, COLUMNS = 6, 5
TILE = 300, 120
_TO_BGR = {"rgb": cv2.COLOR_RGB2BGR, "yuv": cv2.COLOR_YUV2BGR, "bgr": cv2.COLOR_BGRA2BGR}


def write_preview(path: Path, samples: Samples, recipe: Recipe, seed: int) -> None:
    """Each row is one frame: first as it is, and then augmented. Each tile has its label."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise LanekeepError(f"the preview {path} must be a .png or .jpg file")
    training, rng = samples.split(seed)[0], np.random.default_rng(seed)
    frames = training[np.linspace(0, len(training) - 1, ROWS + 2)[1:-1].astype(int)]
    columns: list[Pixels] = []
    for batch in (samples.batch(frames, rng if column else None) for column in range(COLUMNS)):
        tiles = []
        for pixels, steering in zip(batch.pixels, samples.rig.car.lock_fractions(batch.curvature), strict=True):
            newest = np.ascontiguousarray(pixels[..., : recipe.preprocessing.shape[2]])
            bgr = cv2.resize(cv2.cvtColor(newest, _TO_BGR.get(recipe.preprocessing.colour, cv2.COLOR_GRAY2BGR)), TILE)
            tile = cv2.copyMakeBorder(bgr, 4, 24, 4, 4, cv2.BORDER_CONSTANT, value=(255, 255, 255))
            text = steering_words(steering) + ", as recorded" * (not columns)
            tiles.append(
                cv2.putText(tile, text, (4, TILE[1] + 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (40, 40, 40), 1, cv2.LINE_AA)
            )
        columns.append(np.vstack(tiles))
    with staged(path) as scratch:
        scratch.write_bytes(cv2.imencode(path.suffix.lower(), np.hstack(columns))[1].tobytes())
