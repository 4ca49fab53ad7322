"""The page of `lanekeep evaluate --dataset`."""

from pathlib import Path
from typing import Any

from lanekeep.data.dataset import Dataset
from lanekeep.reports.page import gallery, picture, steering_words, table, tag, write_page

HEAD = ("", "all", "straight", "left turns", "right turns")


def verdict(score: dict[str, Any]) -> str:
    ours, constant, left, right = (score[k] for k in ("steer_mae", "constant_mae", "steer_mae_left", "steer_mae_right"))
    text = f"The mean error is {ours:.1%} of full lock, and a constant's is {constant:.1%}."
    if score["correlation"] is not None and score["correlation"] < -0.3:
        return f"{text} It steers the wrong way: check the sign."
    if ours >= constant:
        return f"{text} It is no better than the constant."
    if left and right and max(left, right) > 1.3 * min(left, right):
        return f"{text} It is worse at {'left' if left > right else 'right'} turns."
    return text


def rows(score: dict[str, Any]) -> list[list[str]]:
    def row(title: str, key: str, form: str) -> list[str]:
        values = (score[key + end] for end in ("", "_straight", "_left", "_right"))
        return [title, *("-" if value is None else format(value, form) for value in values)]

    return [
        row("frames", "frames", ","),
        row("mean error, of full lock", "steer_mae", ".3f"),
        row("a constant's", "constant_mae", ".3f"),
    ]


def unit_lines(score: dict[str, Any]) -> list[str]:
    fit = [
        f"Correlation {score['correlation']:.2f}, slope {score['slope']:.2f}, bias {steering_words(score['bias'])}"
        for _ in range(score["correlation"] is not None)
    ]
    return fit + [
        f"MSE in {each['unit']}: {each['mse']:.4g}, and a constant's {each['constant_mse']:.4g}"
        for each in score["source_units"]
    ]


def frame_words(worst: dict[str, Any]) -> str:
    return f"frame {worst['frame']}: label {steering_words(worst['label'])}, model {steering_words(worst['model'])}"


def write_report(path: Path, title: str, data: Dataset, score: dict[str, Any]) -> None:
    write_page(
        path,
        title,
        verdict(score),
        table(HEAD, rows(score)),
        *(tag("p", line, class_="note") for line in (*unit_lines(score), *score["notes"])),
        tag("h2", "The worst frames"),
        gallery(picture(data.frame(worst["frame"]), frame_words(worst)) for worst in score["worst"]),
    )
