"""Frames that show no lane, made from ones that do. Any dataset can so teach a model when it is lost."""

import cv2
import numpy as np

from lanekeep.driving.geometry import Pixels


def blinded(frame: Pixels, rng: np.random.Generator) -> Pixels:
    height, width, _ = frame.shape
    kind = rng.integers(4)
    if kind == 0:  # darkness
        image = frame * rng.uniform(0, 0.08) + rng.uniform(0, 12)
    elif kind == 1:  # a finger, a cap or a cloth, too near to be sharp
        blots = (
            rng.uniform(0, 230) * rng.uniform(0.3, 1.1, 3) * rng.uniform(rng.random(), 1, (*rng.integers(1, 6, 2), 1))
        )
        image = cv2.resize(blots, (width, height), interpolation=cv2.INTER_CUBIC)
    elif kind == 2:  # a wall or a bush just ahead: some of what lies above the road
        rows, columns = (np.array([height, width]) * rng.uniform(0.1, 0.3)).astype(int) + 1
        left = rng.integers(width - columns)
        image = cv2.resize(frame[:rows, left : left + columns], (width, height)).astype(float)
    else:  # a cable that has come loose, or mud
        specks = rng.normal(
            0, rng.uniform(3, 70), (*np.array([height, width]) // rng.choice([1, 1, 3, 8]), rng.choice([1, 3]))
        )
        image = np.atleast_3d(cv2.resize(specks, (width, height))) + rng.uniform(20, 200) * rng.uniform(0.7, 1.2, 3)
    # A sensor turns its gain up in the dark, and its noise is then in colour.
    grain = rng.standard_normal((height, width, rng.choice([1, 3])), np.float32) * max(rng.uniform(-4, 10), 0)
    return (image + grain).clip(0, 255).astype(np.uint8)
