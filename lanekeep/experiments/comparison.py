"""An experiment's results as one table: for each variant, the mean over its seeds and a 95 % confidence interval."""

import csv
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lanekeep.evaluation.confidence import interval
from lanekeep.experiments.experiment import Experiment, Job
from lanekeep.files import staged, write_json
from lanekeep.reports import charts
from lanekeep.reports.page import figure, gallery, table, tag, write_page

Scores = Sequence[dict[str, Any]]  # of one seed, on one or more maps
ALL_MAPS = "all"


def _mean(key: str, weight: str = "km") -> Callable[[Scores], float | None]:
    def mean(scores: Scores) -> float | None:
        known = [score for score in scores if score.get(key) is not None and score[weight]]
        return (
            statistics.fmean([s[key] * s[weight] for s in known]) / statistics.fmean([s[weight] for s in known])
            if known
            else None
        )

    return mean


def _rate(key: str, per: str) -> Callable[[Scores], float | None]:
    return lambda scores: sum(s[key] for s in scores) / total if (total := sum(s[per] for s in scores)) else None


class Metric(NamedTuple):
    title: str
    value: Callable[[Scores], float | None]
    form: str


METRICS = {
    "in_lane": Metric("time in lane", _mean("in_lane", "seconds"), ".0%"),
    "offset_mean_m": Metric("signed offset, m", _mean("offset_mean_m"), ".2f"),
    "offset_abs_mean_m": Metric("absolute offset, m", _mean("offset_abs_mean_m"), ".2f"),
    "departures_per_km": Metric("departures a km", _rate("departures", "km"), ".1f"),
    "divider_crossings_per_km": Metric("divider crossings a km", _rate("divider_crossings", "km"), ".1f"),
    "kerb_contacts_per_turn": Metric(
        "kerb contacts a sharp turn", _rate("kerb_contacts_in_sharp_turns", "sharp_turns"), ".2f"
    ),
    "returns_from_divider": Metric("returns from the divider", _mean("returns_from_divider"), ".0%"),
    "returns_from_oncoming": Metric("returns from the oncoming lane", _mean("returns_from_oncoming"), ".0%"),
}


class Comparison:
    def __init__(
        self,
        experiment: Experiment,
        jobs: Mapping[tuple[str, int], Job],
        results: Mapping[tuple[str, int], dict[str, Any]],
    ) -> None:
        self.question, self.rows, self.notes = experiment.question, list[dict[str, Any]](), list[str]()
        maps = [Path(name).name for name in dict.fromkeys(experiment.scoring.maps)]
        for variant in experiment.variants:
            runs = [results[variant, seed] for seed in experiment.seeds]
            for name, chosen in [(ALL_MAPS, slice(None)), *((name, slice(i, i + 1)) for i, name in enumerate(maps))]:
                row = {
                    "variant": variant,
                    "map": name,
                    "seeds": len(runs),
                    "jobs": " ".join(run["job"] for run in runs),
                }
                for key, metric in METRICS.items():
                    values = [value for run in runs if (value := metric.value(run["scores"][chosen])) is not None]
                    row[key], row[f"{key}_ci95"] = interval(values)
                self.rows.append(row)
            if foreign := jobs[variant, experiment.seeds[0]].foreign_sources:
                self.notes.append(
                    f"{variant} learnt from {', '.join(foreign)}, "
                    f"and is scored on another source: {experiment.scoring.place}."
                )
            if slow := sum(not (s["completed"] and s["fast_enough"]) for run in runs for s in run["scores"]):
                self.notes.append(
                    f"{slow} of the drives of {variant} do not count: they ended early, or were too slow."
                )
        self.notes.append(f"Means over {len(experiment.seeds)} seeds, with 95 % confidence intervals.")

    def cells(self, map_name: str = ALL_MAPS) -> list[list[str]]:
        def cell(row: dict[str, Any], key: str) -> str:
            mean, half, form = row[key], row[f"{key}_ci95"], METRICS[key].form
            return (
                "-"
                if mean is None
                else format(mean, form) + ("" if half is None else f" ±{format(half, form).rstrip('%')}")
            )

        return [[row["variant"], *(cell(row, key) for key in METRICS)] for row in self.rows if row["map"] == map_name]

    @property
    def head(self) -> list[str]:
        return ["", *(metric.title for metric in METRICS.values())]

    def verdict(self) -> str:
        key = "in_lane"
        best, *others = sorted((row for row in self.rows if row["map"] == ALL_MAPS), key=lambda row: -(row[key] or 0))
        low = (best[key] or 0) - (best[f"{key}_ci95"] or math.inf)
        close = [row["variant"] for row in others if (row[key] or 0) + (row[f"{key}_ci95"] or 0) >= low]
        doubt = f" Its interval overlaps that of {', '.join(close)}." * bool(close)
        return f"{best['variant']} spends the most time in its lane: {best[key] or 0:.0%}.{doubt}"

    def write(self, folder: Path, name: str) -> Path:
        """As CSV, JSON and a page, which is returned."""
        with staged(folder / f"{name}.csv") as scratch, scratch.open("w", newline="", encoding="utf-8-sig") as file:
            writer = csv.writer(file)
            writer.writerows([self.rows[0], *([_as_text(value) for value in row.values()] for row in self.rows)])
        write_json(folder / f"{name}.json", {"question": self.question, "rows": self.rows, "notes": self.notes})
        whole = [row for row in self.rows if row["map"] == ALL_MAPS]
        plots = (
            figure(
                charts.intervals([(row["variant"], row[key], row[f"{key}_ci95"]) for row in whole], metric.form),
                metric.title,
            )
            for key, metric in METRICS.items()
            if all(row[key] is not None for row in whole)
        )
        maps = list(dict.fromkeys(row["map"] for row in self.rows))[1:]
        write_page(
            folder / f"{name}.html",
            self.question or name,
            self.verdict(),
            table(self.head, self.cells()),
            *(tag("p", note, class_="note") for note in self.notes),
            gallery(plots, "charts"),
            *(
                tag("div", tag("h2", f"On {each}"), table(self.head, self.cells(each)))
                for each in maps
                if len(maps) > 1
            ),
        )
        return folder / f"{name}.html"


def _as_text(value: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
