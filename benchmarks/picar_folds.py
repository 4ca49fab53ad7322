"""Open-loop error in servo degrees over five contiguous folds: `picar_folds.py FRAMES_FOLDER [RECIPE...]`."""

import logging
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import rig

from lanekeep import Dataset, Pilot
from lanekeep.data.convert import convert
from lanekeep.evaluation.open_loop import predictions
from lanekeep.training.recipe import load_recipe

FOLDS, GAP_FRAMES = 5, 20


def held_out_steering(recipe, fold):
    import torch

    from lanekeep.training.trainer import train

    torch.set_num_threads(1)
    data = Dataset.open(path)
    held = np.array_split(np.arange(len(data)), FOLDS)[fold]
    data.info = data.info.changed(excluded=[(max(int(held[0]) - GAP_FRAMES, 0), int(held[-1]) + GAP_FRAMES)])
    model = path.with_name(f"{Path(recipe).stem}-{fold}.onnx")
    train([data], model, load_recipe(recipe), seed=fold)
    return predictions(Pilot.load(model), data, held, lambda _: None)


logging.disable()
path = Path(rig.SCRATCH.name, "data")
dataset = convert([Path(sys.argv[1])], path)
labels = dataset.info.rig.car.lock_fractions(dataset.curvature)
with ProcessPoolExecutor() as pool:
    recipes = sys.argv[2:] or ["picar-course", "picar"]
    runs = {recipe: pool.map(held_out_steering, [recipe] * FOLDS, range(FOLDS)) for recipe in recipes}
    for recipe, folds in runs.items():
        errors = 45 * np.abs(np.concatenate(list(folds)) - labels)
        left, right = errors[labels > 0.2].mean(), errors[labels < -0.2].mean()
        print(f"{recipe:14} all {errors.mean():.1f}, left {left:.1f}, right {right:.1f}", flush=True)
