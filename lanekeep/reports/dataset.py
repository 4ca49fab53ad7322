"""The page of `lanekeep inspect`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from lanekeep.data.dataset import Dataset
from lanekeep.reports import charts
from lanekeep.reports.page import Markup, figure, gallery, picture, steering_words, table, tag, write_page

MOST = 12  # of anything that a dataset may have hundreds of


def verdict(summary: dict[str, Any]) -> str:
    count = len(summary["findings"])
    return (
        f"{summary['frames']:,} frames"
        + f" ({summary['excluded']:,} more are excluded)" * bool(summary["excluded"])
        + f": {summary['left_share']:.0%} turn left, and {summary['right_share']:.0%} turn right. "
        + (f"{count} finding{'s' * (count > 1)}." if count else "Nothing was found wrong.")
    )


def stretch_words(stretches: list[tuple[int, int]]) -> str:
    shown = " ".join(f"{first}-{last}" if last > first else str(first) for first, last in stretches[:MOST])
    return shown + f" and {len(stretches) - MOST:,} more" * (len(stretches) > MOST)


def composition(summary: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        (group, ", ".join(f"{name} {count / summary['frames']:.0%}" for name, count in list(parts.items())[:MOST]))
        for group, parts in summary["composition"].items()
    ]


def write_report(path: Path, name: str, data: Dataset, summary: dict[str, Any]) -> None:
    steering, used = data.info.rig.car.lock_fractions(data.curvature), np.flatnonzero(data.used)

    def frames(numbers: Iterable[int]) -> Markup:
        return gallery(picture(data.frame(i), f"frame {i}: {steering_words(steering[i])}") for i in numbers)

    def finding(found: dict[str, Any]) -> Markup:
        parts = [
            tag("h3", found["problem"]),
            tag("p", found["evidence"]),
            tag("p", tag("b", "What to do: "), found["fix"]),
        ]
        if stretches := found["stretches"]:
            parts += [tag("p", f"Frames {stretch_words(stretches)}", class_="note")]
            parts += [frames((first + last) // 2 for first, last in stretches[:5])]
        return tag("div", *parts, class_="finding")

    def histograms(which: str) -> Markup:
        shown = {
            "all frames" if by == "all" else f"{by}: {part}": counts[which]
            for by, parts in summary["histograms"].items()
            for part, counts in list(parts.items())[:MOST]
            if by == "all" or len(parts) > 1
        }
        figures = (figure(charts.histogram(counts), f"{title} ({sum(counts):,})") for title, counts in shown.items())
        return gallery(figures, f"charts {'with-turns' if which == 'all' else 'without-turns'}")

    shaded = [("marked", first, last) for found in summary["findings"] for first, last in found["stretches"]]
    shaded += [("excluded", *stretch) for stretch in data.info.excluded]
    starts = np.cumsum([source.frames for source in data.info.sources])[:-1]
    caption = (
        f"Steering from frame 0 to {len(data) - 1:,}, with left above the line. "
        "Red marks findings, grey is excluded, and a line starts another source."
    )
    by_steering = used[np.argsort(-steering[used], kind="stable")]
    sources = (source.lines() for source in data.info.sources[: 4 * MOST])
    write_page(
        path,
        name,
        verdict(summary),
        *map(finding, summary["findings"]),
        *(
            tag("p", f"Not checked for {each['kind']}: {each['reason']}.", class_="note")
            for each in summary["unchecked"]
        ),
        tag("h2", "Steering"),
        tag("input", type="checkbox", id="without"),
        tag("label", " without turns", for_="without"),
        histograms("all"),
        histograms("without_turns"),
        tag("h2", "Timeline"),
        figure(charts.timeline(steering, shaded, starts.tolist()), caption),
        tag("h2", "Sample frames, from left to right"),
        frames(dict.fromkeys(by_steering[np.linspace(0, len(used) - 1, MOST).astype(int)].tolist())),
        tag("h2", "Composition"),
        table(("By", "Shares"), composition(summary)),
        tag("h2", "Sources"),
        *(tag("div", tag("h3", first), tag("ul", *(tag("li", line) for line in rest))) for first, *rest in sources),
    )
