"""PilotNet, with a curvature and a speed for each head."""

import math

import torch
from torch import nn

from lanekeep.driving.model import HEADS
from lanekeep.training.recipe import Recipe

# The network sees (pixel - PIXEL_MEAN) * PIXEL_SCALE.
PIXEL_MEAN = 112.0
PIXEL_SCALE = 1 / 64
ACTIVATIONS: dict[str, type[nn.ReLU | nn.ELU | nn.SELU]] = {"relu": nn.ReLU, "elu": nn.ELU, "selu": nn.SELU}


def pilotnet(recipe: Recipe) -> nn.Sequential:
    """Its output is each head's share of the top curvature, then of the cruise speed, then the log odds of no lane."""
    settings, channels = recipe.network, recipe.preprocessing.shape[2] * recipe.network.history
    layers: list[nn.Module] = []
    for number, (wider, kernel, stride) in enumerate(
        zip(settings.channels, settings.kernels, settings.strides, strict=True)
    ):
        layers += [nn.Conv2d(channels, wider, kernel, stride), ACTIVATIONS[settings.activation](inplace=True)]
        layers += [nn.Dropout2d(settings.dropout)] if settings.dropout and number == 2 else []
        channels = wider
    layers.append(nn.Flatten())
    units = math.prod(settings.features(recipe.preprocessing)) * channels
    for number, fewer in enumerate(settings.dense):
        layers += [nn.Dropout(settings.dropout)] if settings.dropout and number < 3 else []
        layers += [nn.Linear(units, fewer), ACTIVATIONS[settings.dense_activation](inplace=True)]
        units = fewer
    for layer in layers:
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.kaiming_normal_(layer.weight, a=1.0)
            nn.init.zeros_(layer.bias)

    heads = nn.Linear(units, 2 * len(HEADS) + recipe.learns_lost if settings.heads else 1)
    with torch.no_grad():  # it starts out driving straight on, and not lost
        heads.weight.mul_(0.1)
        heads.bias.copy_(torch.tensor([0.0, 0.8, -4.0]).repeat_interleave(len(HEADS))[: heads.out_features])
    return nn.Sequential(*layers, heads)


def for_each_head(outputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Steering, speed and lost, which may have no column. A single output answers for every head, and for speed."""
    count = len(HEADS)
    outputs = outputs.expand(-1, 2 * count) if outputs.shape[1] == 1 else outputs
    return outputs[:, :count], outputs[:, count : 2 * count], outputs[:, 2 * count :]


def normalised(pixels: torch.Tensor, kind: torch.dtype = torch.float32) -> torch.Tensor:
    """From uint8 N x H x W x C. The result stays channels-last in memory, which is what CPUs are fastest at."""
    return pixels.permute(0, 3, 1, 2).to(kind).sub_(PIXEL_MEAN).mul_(PIXEL_SCALE)
