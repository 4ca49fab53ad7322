"""The pages of `lanekeep train` and `lanekeep dagger`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from lanekeep.driving.model import ModelInfo
from lanekeep.reports import charts, drive
from lanekeep.reports import verdict as words
from lanekeep.reports.page import Markup, figure, gallery, table, tag, write_page


class Epoch(Protocol):
    @property
    def loss(self) -> float: ...

    @property
    def validation(self) -> dict[str, float]: ...


def verdict(info: ModelInfo, epochs: Sequence[Epoch]) -> str:
    errors = [epoch.validation["curvature_mae"] for epoch in epochs if epoch.validation]
    if "curvature_mae" not in info.validation:
        return "It has learnt from all of the data, so only a drive can tell how good the model is."
    text = f"Its mean error is {info.rig.car.lock_fraction(info.validation['curvature_mae']):.1%} of full lock"
    text += " on frames that it had not seen."
    if info.recipe.get("patience") and errors and errors[-1] > min(errors):
        return f"{text} It has the weights of epoch {errors.index(min(errors)) + 1}, which was the best."
    if len(errors) > 2 and errors[-1] > 1.15 * min(errors):
        return f"{text} That error had begun to rise: it needs more data, or fewer epochs."
    if len(errors) > 2 and errors[-1] < 0.9 * errors[-3]:
        return f"{text} That error was still falling, so more epochs would help."
    return f"{text} Only a drive shows whether it keeps its lane."


def _curves(epochs: Sequence[Epoch]) -> list[Markup]:
    losses = [(number, epoch.loss) for number, epoch in enumerate(epochs, 1)]
    errors = [(number, each.validation["curvature_mae"]) for number, each in enumerate(epochs, 1) if each.validation]
    captions = "Training loss", "Held-out error, 1/m"
    both = zip((losses, errors), captions, strict=True)
    return [figure(charts.curve(points, "epoch", len(epochs)), caption) for points, caption in both if points]


def write_training(path: Path, name: str, info: ModelInfo, epochs: Sequence[Epoch]) -> None:
    facts = tag("div", table(("", ""), info.facts().items()), class_="facts")
    curves = gallery(_curves(epochs), "charts")
    write_page(path, name, verdict(info, epochs), tag("h2", "Learning"), curves, tag("h2", "The model"), facts)


def write_dagger(
    path: Path, name: str, rounds: Sequence[dict[str, Any]], last: Sequence[drive.Driven], epochs: Sequence[Epoch]
) -> None:
    """`rounds` are as in rounds.json, and `last` is the last one's drive on each map."""
    rows = ([each["round"], f"{each['frames']:,}", *map(words.brief, each["scores"].values())] for each in rounds)
    write_page(
        path,
        name,
        "\n".join(f"{each.name}: {words.verdict(each.score)}" for each in last),
        tag("h2", "Round by round"),
        table(["round", "frames", *(each.name for each in last)], rows),
        tag("p", "Each map has its mean absolute offset, and its departures.", class_="note"),
        gallery(_curves(epochs), "charts"),
        *drive.sections(*last),
    )
