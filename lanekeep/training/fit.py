"""The training loop. Each epoch draws its own random numbers, so a resumed run ends where a whole one would."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from lanekeep.driving.geometry import Pixels
from lanekeep.errors import LanekeepError
from lanekeep.parallel import ahead
from lanekeep.process import keep_freed_memory
from lanekeep.training.held_out import mean_errors
from lanekeep.training.machine import Team
from lanekeep.training.network import for_each_head, normalised
from lanekeep.training.optimiser import optimisers
from lanekeep.training.recipe import Recipe, Sampling
from lanekeep.training.samples import Batch, Samples
from lanekeep.training.selection import Indices, epoch_order

WARM_UP_SHARE = 0.04
LOST_WEIGHT = 0.1


class Epoch(NamedTuple):
    number: int
    of: int
    loss: float
    validation: dict[str, float]  # empty where the data is too short to hold any out, and in the final epochs
    resumed: bool = False  # an earlier run did this epoch, and was killed later


class Fit:
    def __init__(
        self,
        network: nn.Sequential,
        recipe: Recipe,
        samples: Samples,
        split: tuple[Indices, Indices],
        seed: int,
        team: Team,
    ) -> None:
        self.network = network.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._recipe, self._samples, self._seed, self._team, self._car = recipe, samples, seed, team, samples.rig.car
        self._training, self._validation = split
        self._per_epoch = math.ceil(len(self._training) / recipe.batch)
        self.steps = recipe.steps or self._per_epoch * recipe.epochs
        joins = not recipe.patience and recipe.sampling.model_dump() == Sampling().model_dump()
        self._joins_at = math.ceil(self.steps * (1 - recipe.final_share * joins))
        # Where the CPU has no bf16 instructions, torch emulates them far more slowly than it runs float32.
        self._bf16 = team.device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
        self._kind = torch.bfloat16 if self._bf16 else torch.float32
        self._optimisers = optimisers(network, recipe, self._kind)
        self._measure = (
            nn.MSELoss(reduction="none")
            if recipe.loss == "mse"
            else nn.SmoothL1Loss(reduction="none", beta=recipe.huber_lock)
        )
        self._errors = torch.zeros(len(self._training))  # of each frame, when it was last seen
        self.epochs: list[Epoch] = []
        self._best: dict[str, Any] = {}
        torch.backends.cudnn.deterministic = True
        keep_freed_memory()

    @property
    def step(self) -> int:
        return min(len(self.epochs) * self._per_epoch, self.steps)

    @property
    def done(self) -> bool:
        stale = self._best and len(self.epochs) - self._best["number"] >= self._recipe.patience
        return self.step == self.steps or bool(stale)

    def state(self) -> dict[str, Any]:
        parts: dict[str, Any] = {"network": self.network.state_dict(), "best": self._best}
        parts["optimisers"] = [each.state_dict() for each in self._optimisers]
        return parts | {"errors": self._errors, "epochs": [list(epoch) for epoch in self.epochs]}

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self._best, self._errors = state["best"], state["errors"]
        self.epochs = [Epoch(*saved)._replace(resumed=True) for saved in state["epochs"]]

    def finish(self) -> Indices:
        """Leaves the weights that stay in the network. Returns the frames that these have not learnt from."""
        if self._best:
            self.network.load_state_dict(self._best["network"])
        self.network.cpu().eval()
        joined = (len(self.epochs) - 1) * self._per_epoch >= self._joins_at
        return self._validation[:0] if joined else self._validation

    def epoch(self, advance: Callable[[float], None]) -> Epoch:
        recipe, team, number = self._recipe, self._team, len(self.epochs) + 1
        final = self.step >= self._joins_at
        frames = np.concatenate([self._training, self._validation]) if final else self._training
        order = epoch_order(
            np.zeros(len(frames)) if final else self._errors.numpy(),
            recipe.sampling.hard_share,
            np.random.default_rng([self._seed, number]),
        )
        rng = np.random.default_rng([self._seed, number, 1 + team.rank])
        torch.manual_seed(int(rng.integers(2**31)))
        self.network.train()
        total, seen = torch.zeros(1, device=team.device), torch.zeros(2, len(self._training))
        batches = np.array_split(order, self._per_epoch)[: self.steps - self.step]
        shares = [batch[team.rank :: team.size] for batch in batches]
        augmented = ahead(lambda own: self._samples.batch(frames[own], rng) if len(own) else None, shares)
        for step, (batch, own, samples) in enumerate(zip(batches, shares, augmented, strict=True), self.step):
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = self._rate(step)
                optimiser.zero_grad(set_to_none=team.size == 1)
            if samples:
                steer, speed, lost, lock = self._losses(samples)
                others = recipe.speed_weight * speed + LOST_WEIGHT * lost
                loss = (steer * (1 + recipe.turn_weight * lock) + others).sum() / len(batch)
                loss.backward()
                total += loss.detach()
                if recipe.sampling.hard_share:
                    seen[0, own], seen[1, own] = steer.detach().cpu(), 1
            for weights in self.network.parameters():
                weights.grad = torch.zeros_like(weights) if weights.grad is None else weights.grad
            team.add_up([weights.grad for weights in self.network.parameters()])
            for optimiser in self._optimisers:
                optimiser.step()
            advance(1 / self.steps)
        team.add_up([total])
        team.add_up([seen])
        if not total.isfinite():
            raise LanekeepError(f"training diverged in epoch {number}; lower the recipe's learning_rate")
        self._errors = torch.where(seen[1] > 0, seen[0] / seen[1], self._errors)

        scores, of = (
            team.from_first(self._validate() if team.rank == 0 and not final else {}),
            math.ceil(self.steps / self._per_epoch),
        )
        self.epochs.append(Epoch(number, of, total.item() / len(batches), scores))
        if recipe.patience and scores and scores["curvature_mae"] < self._best.get("error", math.inf):
            self._best = {
                "number": number,
                "error": scores["curvature_mae"],
                "network": copy.deepcopy(self.network.state_dict()),
            }
        return self.epochs[-1]

    def _rate(self, step: int) -> float:
        share = min((step + 1) / (WARM_UP_SHARE * self.steps), (1 + math.cos(math.pi * step / self.steps)) / 2)
        return self._recipe.learning_rate * (share if self._recipe.schedule == "cosine" else 1)

    def _outputs(self, pixels: Pixels) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        with torch.autocast("cpu", torch.bfloat16, enabled=self._bf16):
            features = self.network[:-3](normalised(torch.from_numpy(pixels).to(self._team.device), self._kind))
        # bf16 has 8 bits, too few for the answer itself.
        return for_each_head(self.network[-3:](features.float()))

    def _losses(self, batch: Batch) -> tuple[torch.Tensor, ...]:
        """For each frame: of steering and speed, in shares of their tops; of lost; and how far its label turns."""
        curvature, speed_mps, heads = (torch.from_numpy(part).to(self._team.device) for part in batch[1:])
        steer, speed, odds = self._outputs(batch.pixels)
        count = heads.sum(dim=1, keepdim=True)
        lost = nn.functional.softplus(torch.where(count > 0, odds, -odds)).sum(1)
        weights, lock = heads / count.clamp(min=1), curvature / self._car.max_curvature
        speed_target = (speed_mps.nan_to_num() / self._car.cruise_mps)[:, None].expand_as(speed)
        speed_weights = weights * speed_mps.isfinite()[:, None] * self._recipe.network.heads
        steer_loss = self._measure(steer, lock[:, None].expand_as(steer)) * weights
        return steer_loss.sum(1), (self._measure(speed, speed_target) * speed_weights).sum(1), lost, lock.abs()

    @torch.no_grad()
    def _validate(self) -> dict[str, float]:
        def answer(pixels: Pixels) -> list[Any]:
            steer, speed, _ = (each.cpu().numpy() for each in self._outputs(pixels))
            return [steer * self._car.max_curvature, speed * self._car.cruise_mps]

        self.network.eval()
        return mean_errors(answer, self._samples.validation_batches(self._validation), self._recipe.network.heads)
