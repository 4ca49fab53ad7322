"""Where among a foreign model's outputs its steering may be. The values of all outputs are counted in a row."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import onnx

from lanekeep.driving.geometry import Floats
from lanekeep.errors import LanekeepError

MAX_BINS = 1000
MAX_PLAIN_VALUES = 8  # in one output, that are each tried as the steering
STEERING_NAME, OTHER_NAME = re.compile("steer|angle", re.IGNORECASE), re.compile("thrott|speed|brak", re.IGNORECASE)


class Steering(NamedTuple):
    """One value, or several that score a bin each. The best bin wins, as in Donkeycar."""

    first: int
    bins: tuple[float, ...] = ()  # what each stands for

    @classmethod
    def evenly(cls, first: int, count: int) -> "Steering":
        return cls(first, tuple(np.linspace(-1, 1, count).tolist()))

    def winners(self, values: Floats) -> Any:
        return values[:, self.first : self.first + len(self.bins)].argmax(axis=1)

    def read(self, values: Floats) -> Floats:
        """From frames x values."""
        return np.asarray(np.array(self.bins)[self.winners(values)] if self.bins else values[:, self.first])

    def describe(self, total: int) -> str:
        if not self.bins:
            return f"value {self.first} of {total}"
        where = f"the best of values {self.first} to {self.first + len(self.bins) - 1} of {total}"
        if self == self.evenly(self.first, len(self.bins)):
            return f"{where}, which are even bins from -1 to 1"
        return f"{where}, which are classes for {', '.join(f'{value:.2f}' for value in self.bins)}"


class Group(NamedTuple):
    """Values that belong together: an output, or one of the parts that it was joined from."""

    name: str
    span: range
    odds: bool  # they are probabilities that add up to 1

    def __str__(self) -> str:
        where = f"values {self.span[0]} to {self.span[-1]}" if len(self.span) > 1 else f"value {self.span[0]}"
        return f"{self.name[:40]}: {where}{', the probabilities of classes' * self.odds}"


def find_groups(model: onnx.ModelProto, shapes: list[tuple[int, ...]], probes: Floats) -> list[Group]:
    """`shapes` are those of the outputs, and `probes` all their values for a few images."""
    groups, first = [], 0
    for output, shape in zip(model.graph.output, shapes, strict=True):
        for size in _parts(model, output.name, shape):
            part = probes[:, first : first + size]
            odds = size > 1 and bool((part >= 0).all() and np.allclose(part.sum(axis=1), 1, atol=0.01))
            groups += [Group(output.name, range(first, first + size), odds)] * (size > 0)
            first += size
    return groups


def _parts(model: onnx.ModelProto, name: str, shape: tuple[int, ...]) -> list[int]:
    size, makers = math.prod(shape), {made: node for node in model.graph.node for made in node.output}
    while name in makers and makers[name].op_type == "Identity":
        name = makers[name].input[0]
    if size > 2 and name in makers and makers[name].op_type == "Concat":
        known = onnx.shape_inference.infer_shapes(model).graph
        sizes = {
            each.name: math.prod(dim.dim_value or 1 for dim in each.type.tensor_type.shape.dim)
            for each in (*known.value_info, *known.output)
        }
        parts = [sizes.get(part, 0) for part in makers[name].input]
        if sum(parts) == size and max(parts) > 1:
            return parts
    return [shape[-1]] * 2 if shape[-2:-1] == (2,) and size == 2 * shape[-1] > 2 else [size]


def candidates(groups: list[Group], index: int | None, bins: int | None, can_try: bool, name: str) -> list[Steering]:
    """What the user's `index` and `bins` leave open. Unless each can be tried, that must be a single one."""
    gives = f"{name} gives {'; '.join(map(str, groups[:8]))}" if groups else f"{name} gives no value"
    if index is not None:
        groups = [group for group in groups if index in group.span]
        if not groups or index + (bins or 1) > groups[0].span.stop:
            raise LanekeepError(f"{gives}, and --output-index{' and --bins' * bool(bins)} must lie within one of these")
        if bins:
            return [Steering.evenly(index, bins)]
        if groups[0].odds and index != groups[0].span[0]:
            raise LanekeepError(f"{gives}; --output-index counts values, and must name the first of the classes")
    else:
        groups = [group for group in groups if len(group.span) == (bins or len(group.span))]
        groups = [group for group in groups if STEERING_NAME.search(group.name) or not OTHER_NAME.search(group.name)]
        if not can_try:
            groups = [group for group in groups if STEERING_NAME.search(group.name)] or groups

    def within(group: Group) -> Iterator[Steering]:
        first, size = group.span[0], len(group.span)
        if not (group.odds or bins):
            yield from map(Steering, [index] if index is not None else group.span if size <= MAX_PLAIN_VALUES else ())
        if (bins or can_try) and 1 < size <= MAX_BINS and index in (None, first):
            yield Steering.evenly(first, size)

    found = [steering for group in groups for steering in within(group)]
    if not found or (not can_try and (len(found) > 1 or len(groups) > 1)):
        how = "--output-index for the steering's value, with --bins if it is the first of even bins or classes"
        raise LanekeepError(f"{gives}. Give {how}{'' if can_try else ', or a --dataset to find them on'}")
    return found
