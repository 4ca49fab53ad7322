"""A dataset that is quick to learn."""

from pathlib import Path

import numpy as np

from lanekeep.data.dataset import Dataset, write_dataset
from lanekeep.driving.profile import Rig
from lanekeep.training.recipe import Augmentation

PLAIN = Augmentation(mirror=0, viewpoint=0, narrow_view=0)


def stripe(column):
    frame = np.full((120, 160, 3), 60, np.uint8)
    frame[:, column - 4 : column + 4] = 230
    return frame


def stripes(name="data", count=400, bias=0.0, **labels):
    """The label steers towards a white stripe."""
    labels = {"speed_mps": 4.0, "turn": 0.0, "side": -1.0} | labels
    with write_dataset(Path(name)) as writer:
        writer.use_rig(Rig(), name)
        for number, column in enumerate(np.random.default_rng(0).integers(20, 141, count)):
            writer.add(stripe(column), time_s=number / 4, curvature=(80 - column) / 600 + bias, **labels)
        writer.end_source(name)
    return Dataset.open(name)
