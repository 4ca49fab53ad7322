"""Small SVG charts. Steering to the left is blue, and is drawn on the left or above."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from lanekeep.driving.geometry import Floats
from lanekeep.reports.page import Markup, tag

COLUMNS = 900
SHADES = 5  # of each side's colour


def _box(kind: str, x: float, y: float, width: float, height: float, *inner: Markup) -> Markup:
    return tag("rect", *inner, class_=kind, x=f"{x:.1f}", y=f"{y:.1f}", width=f"{width:.1f}", height=f"{height:.1f}")


def histogram(counts: Sequence[int]) -> Markup:
    """From full left lock to full right."""
    step, top, middle = 280 / len(counts), max(*counts, 1), len(counts) // 2
    bars = []
    for i, count in enumerate(counts):
        height = max(100 * count / top, 1) if count else 0
        kind = "straight" if i == middle else "left" if i < middle else "right"
        bars.append(_box(kind, 10 + i * step, 118 - height, step - 1, height, tag("title", f"{count:,} frames")))
    places = ("full left", 10, "start"), ("straight", 150, "middle"), ("full right", 290, "end")
    words = (tag("text", text, x=x, y=132, text_anchor=anchor) for text, x, anchor in places)
    return tag("svg", *bars, *words, tag("text", f"highest bar: {top:,}", x=10, y=12), viewBox="0 0 300 138")


def timeline(steering: Floats, shaded: Iterable[tuple[str, int, int]], starts: Iterable[int]) -> Markup:
    """Each column spans the extremes of its frames. `shaded` gives a class, and a first and last frame."""
    parts = np.array_split(steering.clip(-1, 1), min(len(steering), COLUMNS))
    width, scale = COLUMNS / len(parts), COLUMNS / len(steering)
    reach = 48 / max(float(np.abs(steering).clip(max=1).max()), 0.05)
    spans = {(kind, round(first * scale), max(round((last + 1 - first) * scale), 2)) for kind, first, last in shaded}
    shapes = [_box(kind, x, 0, length, 100) for kind, x, length in sorted(spans)]
    for kind, ends in (("left", [max(p.max(), 0) for p in parts]), ("right", [min(p.min(), 0) for p in parts])):
        steps = "".join(f"V{50 - reach * end:.1f}H{(i + 1) * width:.1f}" for i, end in enumerate(ends))
        shapes.append(tag("path", class_=kind, d=f"M0 50{steps}V50Z"))
    rules = "".join(f"M{x} 0V100" for x in sorted({round(start * scale) for start in starts}))
    shapes.append(tag("path", class_="rule", d=f"M0 50H{COLUMNS}{rules}"))
    return tag("svg", *shapes, viewBox=f"0 0 {COLUMNS} 100", preserveAspectRatio="none", class_="timeline")


def intervals(rows: Sequence[tuple[str, float, float | None, float | None]], form: str) -> Markup:
    """A dot for each name's mean, on a line that joins the ends of its interval, if it has one."""
    values = [value for row in rows for value in row[1:] if value is not None]
    low, high = min(0, *values), 1 if form.endswith("%") else max(1e-9, *values)
    height = 16 * len(rows) + 26

    def x(value: float) -> float:
        return round(120 + 165 * (value - low) / (high - low), 1)

    shapes = [tag("path", class_="rule", d=f"M{x(0)} 4V{height - 18}M120 {height - 18}H285")]
    for i, (name, mean, start, end) in enumerate(rows):
        y = 14 + 16 * i
        shapes += [tag("text", name if len(name) < 21 else f"{name[:19]}…", x=114, y=y + 3, text_anchor="end")]
        if start is not None and end is not None:
            shapes += [_box("straight", x(start), y - 0.6, x(end) - x(start), 1.2)]
        shapes += [tag("circle", tag("title", format(mean, form)), class_="left", cx=x(mean), cy=y, r=3.5)]
    ends = (tag("text", format(value, form), x=x(value), y=height - 6, text_anchor="middle") for value in (low, high))
    return tag("svg", *shapes, *ends, viewBox=f"0 0 300 {height}")


def curve(points: Sequence[tuple[int, float]], step: str, last: int) -> Markup:
    """From zero up, over steps 1 to `last`."""
    top = max(1e-9, *(value for _, value in points))
    places = [(round(48 + 237 * (n - 1) / max(last - 1, 1), 1), round(130 - 115 * v / top, 1)) for n, v in points]
    dots = (
        tag("circle", tag("title", f"{step} {number}: {value:.4g}"), class_="left", cx=x, cy=y, r=2.2)
        for (x, y), (number, value) in list(zip(places, points, strict=True))[:: len(points) // 60 + 1]
    )
    labels = (
        (f"{top:.3g}", 42, 18, "end"),
        ("0", 42, 133, "end"),
        (f"{step} 1", 48, 144, "start"),
        (last, 285, 144, "end"),
    )
    return tag(
        "svg",
        tag("path", class_="rule", d="M48 10V130M48 130H285"),
        tag("polyline", class_="curve", points=" ".join(f"{x},{y}" for x, y in places)),
        *dots,
        *(tag("text", text, x=x, y=y, text_anchor=anchor) for text, x, y, anchor in labels),
        viewBox="0 0 300 150",
    )


def route(
    trails: Sequence[Sequence[Sequence[float]]], marks: Sequence[tuple[str, float, float]], full_m: float
) -> Markup:
    """A trail's points are x, y, the offset, and a number that changes where the car was moved."""
    points = np.concatenate([np.array(trail) for trail in trails])
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    zoom = min(370 / max(high[0] - low[0], 1e-3), 260 / max(high[1] - low[1], 1e-3))

    def place(xy: Floats) -> Floats:
        return np.round((xy - (low + high) / 2) * (zoom, -zoom) + (200, 145), 1)

    pieces: dict[int, dict[str, None]] = defaultdict(dict)  # a road that is driven again is drawn once
    for trail in map(np.array, trails):
        xy, levels = place(trail[:, :2]).tolist(), np.rint((trail[:, 2] / full_m).clip(-1, 1) * SHADES).astype(int)
        for i in np.flatnonzero(np.diff(trail[:, 3]) == 0).tolist():
            pieces[levels[i]]["M{:g} {:g}L{:g} {:g}".format(*xy[i], *xy[i + 1])] = None

    def line(level: int, path: str) -> Markup:
        side, share = "left" if level > 0 else "right", round(100 * abs(level) / SHADES)
        return tag(
            "path", class_="trail", d=path, style=f"stroke:color-mix(in oklab,var(--{side}) {share}%,var(--calm))"
        )

    shapes = [line(level, "".join(pieces[level])) for level in sorted(pieces, key=abs)]
    shapes += [line(level, f"M{194 - 12 * level} 296h12") for level in range(-SHADES, SHADES + 1)]
    shapes += [tag("text", f"{full_m:.2g} m left", x=188 - 12 * SHADES, y=299, text_anchor="end")]
    shapes += [tag("text", f"{full_m:.2g} m right", x=212 + 12 * SHADES, y=299)]
    for label, x_m, y_m in [("S", *points[0, :2]), *marks]:
        x, y = place(np.array([x_m, y_m]))
        dot = tag("circle", class_="straight" if label == "S" else "fault", cx=x, cy=y, r=7)
        shapes += [dot, tag("text", label, x=x, y=y + 3.5, text_anchor="middle", class_="on-dot")]
    return tag("svg", *shapes, viewBox="0 0 400 310")
