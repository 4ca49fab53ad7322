"""An experiment's results as one table: for each variant, the mean over its seeds and a 95 % confidence interval."""

import csv
import statistics
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lanekeep.evaluation.confidence import ANY, POSITIVE, SHARE, Estimate, Span, count_interval, mean_of, share_interval
from lanekeep.experiments.experiment import Experiment, Job
from lanekeep.files import staged, write_json
from lanekeep.reports import charts
from lanekeep.reports.page import figure, gallery, table, tag, write_page
from lanekeep.reports.verdict import cell

Scores = Sequence[dict[str, Any]]  # of one seed, on one or more maps
Estimator = Callable[[Sequence[Scores]], Estimate]  # over the seeds
ALL_MAPS = "all"


def _means(runs: Sequence[Scores], key: str, weight: str) -> list[float]:
    known = ([score for score in scores if score.get(key) is not None and score[weight]] for scores in runs)
    return [statistics.fmean([s[key] for s in each], [s[weight] for s in each]) for each in known if each]


def _mean(key: str, possible: Span, weight: str = "km") -> Estimator:
    return lambda runs: mean_of(_means(runs, key, weight), possible)


# Seeds can agree on a count by chance, so the next two are never surer than the count of all seeds together allows.
def _rate(key: str, per: str) -> Estimator:
    def estimate(runs: Sequence[Scores]) -> Estimate:
        pairs = [(sum(s[key] for s in scores), total) for scores in runs if (total := sum(s[per] for s in scores))]
        rate = mean_of([count / total for count, total in pairs], POSITIVE)
        if len(pairs) < 2:
            return rate
        count, total = map(sum, zip(*pairs, strict=True))
        fewest, most = count_interval(count)
        return rate.covering((fewest / total, most / total))

    return estimate


def _returns(key: str) -> Estimator:
    def estimate(runs: Sequence[Scores]) -> Estimate:
        share = mean_of(shares := _means(runs, key, "return_starts"), SHARE)
        if len(shares) < 2:
            return share
        starts = sum(score.get("return_starts", 0) for scores in runs for score in scores)
        return share.covering(share_interval(statistics.fmean(shares) * starts, starts))

    return estimate


class Metric(NamedTuple):
    title: str
    estimate: Estimator
    form: str


METRICS = {
    "in_lane": Metric("time in lane", _mean("in_lane", SHARE, "seconds"), ".0%"),
    "offset_mean_m": Metric("signed offset, m", _mean("offset_mean_m", ANY), "z.2f"),
    "offset_abs_mean_m": Metric("absolute offset, m", _mean("offset_abs_mean_m", POSITIVE), ".2f"),
    "departures_per_km": Metric("departures a km", _rate("departures", "km"), ".1f"),
    "divider_crossings_per_km": Metric("divider crossings a km", _rate("divider_crossings", "km"), ".1f"),
    "kerb_contacts_per_turn": Metric(
        "kerb contacts a sharp turn", _rate("kerb_contacts_in_sharp_turns", "sharp_turns"), ".2f"
    ),
    "returns_from_divider": Metric("returns from the divider", _returns("returns_from_divider"), ".0%"),
    "returns_from_oncoming": Metric("returns from the oncoming lane", _returns("returns_from_oncoming"), ".0%"),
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
                    row |= metric.estimate([run["scores"][chosen] for run in runs]).fields(key)
                self.rows.append(row)
            job = jobs[variant, experiment.seeds[0]]
            if seen := job.seen_maps:
                self.notes.append(
                    f"{variant} was collected on {', '.join(seen)}, which also scores it, "
                    "so its score says little about roads that it has not seen."
                )
            if foreign := job.foreign_sources:
                self.notes.append(
                    f"{variant} learnt from {', '.join(foreign)}, "
                    f"and is scored on another source: {experiment.scoring.place}."
                )
            if slow := sum(not (s["completed"] and s["fast_enough"]) for run in runs for s in run["scores"]):
                self.notes.append(
                    f"{slow} of the drives of {variant} do not count: they ended early, or were too slow."
                )
        self.notes.append(
            f"Means over {len(experiment.seeds)} seeds, with 95 % confidence intervals."
            if len(experiment.seeds) > 1
            else "One seed cannot show how much of a difference is chance; give the experiment three or more."
        )

    def cells(self, map_name: str = ALL_MAPS) -> list[list[str]]:
        chosen = (row for row in self.rows if row["map"] == map_name)
        return [[row["variant"], *(cell(row, key, metric.form) for key, metric in METRICS.items())] for row in chosen]

    @property
    def head(self) -> list[str]:
        return ["", *(metric.title for metric in METRICS.values())]

    def verdict(self) -> str:
        scored = [row for row in self.rows if row["map"] == ALL_MAPS and row["in_lane"] is not None]
        if not scored:
            return "No variant drove far enough to be scored."
        best, *others = sorted(scored, key=lambda row: -row["in_lane"])
        text = f"{best['variant']} spends the most time in its lane: {best['in_lane']:.0%}."
        if any(row["in_lane_low"] is None for row in scored):
            return text + " Without an interval for each variant, that may be chance." * bool(others)
        close = [row["variant"] for row in others if row["in_lane_high"] >= best["in_lane_low"]]
        return text + f" Its interval overlaps that of {', '.join(close)}." * bool(close)

    def write(self, folder: Path, name: str) -> Path:
        """As CSV, JSON and a page, which is returned."""
        with staged(folder / f"{name}.csv") as scratch, scratch.open("w", newline="", encoding="utf-8-sig") as file:
            writer = csv.writer(file)
            writer.writerows([self.rows[0], *([_as_text(value) for value in row.values()] for row in self.rows)])
        write_json(folder / f"{name}.json", {"question": self.question, "rows": self.rows, "notes": self.notes})
        whole = [row for row in self.rows if row["map"] == ALL_MAPS]
        plots = (
            figure(
                charts.intervals(
                    [(row["variant"], row[key], row[f"{key}_low"], row[f"{key}_high"]) for row in whole], metric.form
                ),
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
