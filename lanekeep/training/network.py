"""PilotNet, with a curvature and a speed for each head."""

import torch
from torch import nn

from lanekeep.driving.model import HEADS
from lanekeep.driving.preprocess import Preprocessing
from lanekeep.training.recipe import NetworkSettings

# The network sees (pixel - PIXEL_MEAN) * PIXEL_SCALE.
PIXEL_MEAN = 112.0
PIXEL_SCALE = 1 / 64
ACTIVATIONS: dict[str, type[nn.ReLU | nn.ELU | nn.SELU]] = {"relu": nn.ReLU, "elu": nn.ELU, "selu": nn.SELU}


def pilotnet(settings: NetworkSettings, steps: Preprocessing) -> nn.Sequential:
    """Its output is each head's share of the top curvature, then each head's share of the cruise speed."""
    height, width, channels = steps.shape
    channels *= settings.history
    layers: list[nn.Module] = []
    for number, (wider, (kernel, stride)) in enumerate(
        zip(settings.channels, [(5, 2)] * 3 + [(3, 1)] * 2, strict=True)
    ):
        layers += [nn.Conv2d(channels, wider, kernel, stride), ACTIVATIONS[settings.activation](inplace=True)]
        layers += [nn.Dropout2d(settings.dropout)] if settings.dropout and number == 2 else []
        height, width, channels = (height - kernel) // stride + 1, (width - kernel) // stride + 1, wider
    layers.append(nn.Flatten())
    units = height * width * channels
    for number, fewer in enumerate(settings.dense):
        layers += [nn.Dropout(settings.dropout)] if settings.dropout and number < 3 else []
        layers += [nn.Linear(units, fewer), ACTIVATIONS[settings.dense_activation](inplace=True)]
        units = fewer
    for layer in layers:
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.kaiming_normal_(layer.weight, a=1.0)
            nn.init.zeros_(layer.bias)

    heads = nn.Linear(units, 2 * len(HEADS) if settings.heads else 1)
    with torch.no_grad():  # it starts out driving straight on
        heads.weight.mul_(0.1)
        heads.bias.copy_(torch.tensor([0.0, 0.8]).repeat_interleave(len(HEADS))[: heads.out_features])
    return nn.Sequential(*layers, heads)


def for_each_head(outputs: torch.Tensor) -> torch.Tensor:
    """A single output answers for every head, and stands in for a speed that nobody reads."""
    return outputs.expand(-1, 2 * len(HEADS))


def normalised(pixels: torch.Tensor) -> torch.Tensor:
    """From uint8 N x H x W x C. The result stays channels-last in memory, which is what CPUs are fastest at."""
    return pixels.permute(0, 3, 1, 2).float().sub_(PIXEL_MEAN).mul_(PIXEL_SCALE)
