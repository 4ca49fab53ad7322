"""Fits a network to datasets, and exports it."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from lanekeep.data.dataset import Dataset
from lanekeep.driving.geometry import Car
from lanekeep.driving.model import FULL_COVERAGE, HEADS, ModelInfo
from lanekeep.driving.pilot import Pilot
from lanekeep.errors import LanekeepError
from lanekeep.files import check_writable
from lanekeep.training.export import export, load_weights
from lanekeep.training.network import normalised, pilotnet
from lanekeep.training.recipe import Recipe
from lanekeep.training.samples import Batch, Indices, Samples

MIN_HEAD_FRAMES = 10  # a head that saw fewer counts as untrained
MAX_VALIDATION_FRAMES = 4096
WARM_UP_SHARE = 0.04


class Epoch(NamedTuple):
    number: int
    loss: float
    validation: dict[str, float]  # empty where the data is too short to hold any out


def train(
    datasets: Sequence[Dataset],
    output: Path,
    recipe: Recipe,
    seed: int = 0,
    start_from: str | None = None,
    advance: Callable[[float], None] = lambda _: None,
    on_epoch: Callable[[Epoch], None] = lambda _: None,
) -> ModelInfo:
    check_writable(output)
    samples = Samples(datasets, recipe)
    training, validation = samples.split(seed)
    validation = validation[:: math.ceil(len(validation) / MAX_VALIDATION_FRAMES) or 1]
    trained = {head for head, n in zip(HEADS, samples.frames_per_head(training), strict=True) if n >= MIN_HEAD_FRAMES}
    has_speed = bool(np.isfinite(samples.labels["speed_mps"][training]).any())

    torch.manual_seed(seed)
    network, hashes = pilotnet(recipe.network, recipe.preprocessing), [data.fingerprint for data in datasets]
    if start_from:
        earlier = Pilot.load(start_from).info
        if differing := earlier.preprocessing.differences(recipe.preprocessing):
            raise LanekeepError(f"the recipe prepares frames otherwise than model {start_from}: {differing}")
        load_weights(network, start_from)
        trained |= set(earlier.trained_heads)
        hashes = [*earlier.data_sha256, *hashes]
    if not trained:
        raise LanekeepError(f"{len(training)} training frames are too few: a head needs {MIN_HEAD_FRAMES}")

    scores = _Fit(network, recipe, samples).run(training, validation, seed, advance, on_epoch)
    info = ModelInfo(
        rig=samples.rig,
        preprocessing=recipe.preprocessing,
        trained_heads=tuple(head for head in HEADS if head in trained),
        min_coverage=recipe.augmentation.least_coverage if samples.views else FULL_COVERAGE,
        speed_known="measured" if has_speed else "unknown",
        recipe=recipe.model_dump(mode="json"),
        seed=seed,
        data_sha256=tuple(dict.fromkeys(hashes)),
        validation=scores,
    )
    export(network.cpu(), info, samples.batch(training[:: len(training) // 32 + 1]).pixels, output)
    return info


class _Fit:
    def __init__(self, network: nn.Sequential, recipe: Recipe, samples: Samples) -> None:
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._network = network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._recipe, self._samples = recipe, samples
        self._car: Car = samples.rig.car
        torch.backends.cudnn.deterministic = True
        # Where the CPU has no bf16 instructions, torch emulates them far more slowly than it runs float32.
        self._bf16 = self._device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()

    def run(
        self,
        training: Indices,
        validation: Indices,
        seed: int,
        advance: Callable[[float], None],
        on_epoch: Callable[[Epoch], None],
    ) -> dict[str, float]:
        recipe, rng = self._recipe, np.random.default_rng(seed)
        per_epoch = math.ceil(len(training) / recipe.batch)
        steps = per_epoch * recipe.epochs
        optimiser = torch.optim.AdamW(
            self._network.parameters(), recipe.learning_rate, (0.9, 0.99), weight_decay=recipe.weight_decay, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser,
            lambda step: min((step + 1) / (WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2),
        )
        for number in range(1, recipe.epochs + 1):
            total = torch.zeros((), device=self._device)
            for indices in np.array_split(rng.permutation(training), per_epoch):
                steer, speed = self._errors(
                    self._samples.batch(indices, rng), nn.SmoothL1Loss(reduction="none", beta=recipe.huber_lock)
                )
                loss = steer + recipe.speed_weight * speed
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
                total += loss.detach()
                advance(1 / steps)
            if not total.isfinite():
                raise LanekeepError(f"training diverged in epoch {number}; lower the recipe's learning_rate")
            scores = self._validate(validation)
            on_epoch(Epoch(number, total.item() / per_epoch, scores))
        return scores

    def _errors(self, batch: Batch, measure: nn.Module) -> tuple[torch.Tensor, torch.Tensor]:
        """Means over the frames, in shares of the top curvature and of the cruise speed."""
        pixels, curvature, speed_mps, heads = (torch.from_numpy(part).to(self._device) for part in batch)
        with torch.autocast("cpu", torch.bfloat16, enabled=self._bf16):
            features = self._network[:-3](normalised(pixels))
        # bf16 has 8 bits, too few for the answer itself.
        steer, speed = self._network[-3:](features.float()).chunk(2, dim=1)
        weights = heads / heads.sum(dim=1, keepdim=True) / len(heads)
        steer_target = (curvature / self._car.max_curvature)[:, None].expand_as(steer)
        speed_target = (speed_mps.nan_to_num() / self._car.cruise_mps)[:, None].expand_as(speed)
        speed_weights = weights * speed_mps.isfinite()[:, None]
        return (measure(steer, steer_target) * weights).sum(), (measure(speed, speed_target) * speed_weights).sum()

    @torch.no_grad()
    def _validate(self, indices: Indices) -> dict[str, float]:
        if not len(indices):
            return {}
        total = np.zeros(2)
        for part in np.array_split(indices, math.ceil(len(indices) / 64)):
            errors = self._errors(self._samples.batch(part), nn.L1Loss(reduction="none"))
            total += [error.item() * len(part) / len(indices) for error in errors]
        return {"curvature_mae": total[0] * self._car.max_curvature, "speed_mae_mps": total[1] * self._car.cruise_mps}
