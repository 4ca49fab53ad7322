"""Muon (Jordan et al., 2024) for the hidden layers, and AdamW for the rest.

torch's own Muon takes no convolutions, and always computes in bf16, which many CPUs only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from lanekeep.training.recipe import Recipe

MOMENTUM = 0.95
QUINTIC = 3.4445, -4.7750, 2.0315  # each pass of it draws a matrix's singular values towards 1
PASSES = 4
ADAMW_RMS = 0.2  # of its usual update; matching that lets both share a learning rate


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[torch.Tensor], rate: float, decay: float, kind: torch.dtype) -> None:
        super().__init__(weights, {"lr": rate, "weight_decay": decay})
        self._kind = kind

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,), (a, b, c) = self.param_groups, QUINTIC
        for weights in group["params"]:
            if not (state := self.state[weights]):
                state["mean"] = torch.zeros_like(weights)
            ahead = weights.grad.lerp_(state["mean"].lerp_(weights.grad, 1 - MOMENTUM), MOMENTUM)
            # In the order in which a channels-last kernel lies in memory, so that nothing is copied.
            target, ahead = (each.movedim(1, -1) for each in (weights, ahead))
            x = ahead.flatten(1).div_(ahead.norm() + 1e-12).to(self._kind)
            x = x.T if (tall := x.shape[0] > x.shape[1]) else x
            for _ in range(PASSES):
                gram = x @ x.T
                x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
            target.mul_(1 - group["lr"] * group["weight_decay"])
            target.sub_((x.T if tall else x).reshape(target.shape), alpha=group["lr"] * ADAMW_RMS * x.shape[1] ** 0.5)


def optimisers(network: nn.Sequential, recipe: Recipe, kind: torch.dtype) -> list[torch.optim.Optimizer]:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    hidden = {weights: None for weights in network[:-1].parameters() if weights.ndim > 1 and recipe.optimiser == "muon"}
    rest = [weights for weights in network.parameters() if weights not in hidden]
    adamw = torch.optim.AdamW(rest, rate, (0.9, 0.99), weight_decay=decay, fused=True)
    return [adamw, Muon(list(hidden), rate, decay, kind)] if hidden else [adamw]
