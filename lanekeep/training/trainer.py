"""Fits a network to datasets, and exports it. A run that was killed goes on from its last checkpoint."""

import hashlib
import logging
import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lanekeep.data.dataset import Dataset
from lanekeep.data.known import no_surer_than
from lanekeep.driving.model import FULL_COVERAGE, HEADS, LOST, OUTPUTS, ModelInfo
from lanekeep.driving.pilot import Pilot, find_model
from lanekeep.errors import LanekeepError
from lanekeep.files import check_writable, staged
from lanekeep.training.export import export, load_weights
from lanekeep.training.fit import Epoch, Fit
from lanekeep.training.held_out import mean_errors
from lanekeep.training.machine import team
from lanekeep.training.network import pilotnet
from lanekeep.training.recipe import Recipe
from lanekeep.training.samples import Samples

MIN_HEAD_FRAMES = 10  # a head that saw fewer counts as untrained
MIN_PROBES, MAX_PROBES = 128, 512  # frames that the export is calibrated and checked on
CHECKPOINT_S = 2.0  # at the end of an epoch, if this long has passed
log = logging.getLogger(__name__)


def train(
    datasets: Sequence[Dataset],
    output: Path,
    recipe: Recipe,
    seed: int = 0,
    start_from: str | None = None,
    advance: Callable[[float], None] = lambda _: None,
    on_epoch: Callable[[Epoch], None] = lambda _: None,
) -> ModelInfo | None:
    """`on_epoch` gets every epoch, those from before a kill too.

    Under `torchrun`, only the first process reports, writes the model and returns its metadata.
    """
    check_writable(output)
    samples = Samples(datasets, recipe)
    earlier = Pilot.load(start_from).info if start_from else None
    # A fingerprint is a hash, and then what was excluded.
    training, validation = samples.split(seed, {each.split()[0] for each in earlier.data_sha256} if earlier else ())
    if recipe.patience and not len(validation):
        log.warning("no frame could be held out, so the recipe's patience is skipped")
    trained = {head for head, n in zip(HEADS, samples.frames_per_head(training), strict=True) if n >= MIN_HEAD_FRAMES}
    trained = set(HEADS) if trained and not recipe.network.heads else trained
    has_speed = recipe.network.heads and bool(np.isfinite(samples.labels["speed_mps"][training]).any())

    torch.manual_seed(seed)
    network, hashes = pilotnet(recipe), [data.fingerprint for data in datasets]
    run = hashlib.sha256(f"{recipe.model_dump_json()} {seed} {hashes}".encode())
    if start_from and earlier:
        if differing := earlier.preprocessing.differences(recipe.preprocessing):
            raise LanekeepError(f"the recipe prepares frames otherwise than model {start_from}: {differing}")
        load_weights(network, start_from)
        trained |= set(earlier.trained_heads)
        hashes = [*earlier.data_sha256, *hashes]
        run.update(find_model(start_from).read_bytes())
    if not trained:
        raise LanekeepError(f"{len(training)} training frames are too few: a head needs {MIN_HEAD_FRAMES}")

    checkpoint = output.with_name(f"{output.name}.{run.hexdigest()[:8]}.checkpoint")
    with team() as processes:
        fit, first = Fit(network, recipe, samples, (training, validation), seed, processes), processes.rank == 0
        if state := processes.from_first(_saved(checkpoint) if first else None):
            fit.restore(state)
            log.warning("going on after epoch %d, from %s", len(fit.epochs), checkpoint)
            advance(fit.step / fit.steps)
        for epoch in fit.epochs if first else ():
            on_epoch(epoch)
        saved_s = time.monotonic()
        while not fit.done:
            epoch = fit.epoch(advance)
            if first and time.monotonic() - saved_s > CHECKPOINT_S:
                with staged(checkpoint) as scratch:
                    torch.save(fit.state(), scratch)
                saved_s = time.monotonic()
            if first:
                on_epoch(epoch)
    if not first:
        return None
    info = ModelInfo(
        rig=no_surer_than(samples.rig, [earlier.rig] if earlier else []),
        preprocessing=recipe.preprocessing,
        history=recipe.network.history,
        history_gap_s=recipe.network.history_gap_s,
        outputs=OUTPUTS + (LOST,) * recipe.learns_lost,
        trained_heads=tuple(head for head in HEADS if head in trained),
        min_coverage=recipe.augmentation.least_coverage if samples.augmenter.views else FULL_COVERAGE,
        speed_known="measured" if has_speed else "unknown",
        recipe=recipe.model_dump(mode="json"),
        seed=seed,
        data_sha256=tuple(dict.fromkeys(hashes)),
    )
    unseen = fit.finish()

    def validate(pilot: Pilot) -> dict[str, float]:
        return mean_errors(pilot.outputs, samples.validation_batches(unseen), has_speed)

    # Few frames are repeated, so that enough of the probes show no lane.
    spread = training[np.linspace(0, len(training) - 1, np.clip(len(training), MIN_PROBES, MAX_PROBES)).astype(int)]
    probes = samples.batch(spread, np.random.default_rng(seed)).pixels
    info = export(network, info, probes, output, recipe.int8 and recipe.network.activation == "relu", validate)
    checkpoint.unlink(missing_ok=True)
    return info


def _saved(checkpoint: Path) -> Any:
    with suppress(FileNotFoundError, RuntimeError, EOFError, pickle.UnpicklingError):  # then it starts anew
        return torch.load(checkpoint, "cpu", weights_only=True)
    return None
