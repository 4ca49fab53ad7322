"""The page of a drive, or of two models on the same drive."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lanekeep.reports import charts
from lanekeep.reports import verdict as words
from lanekeep.reports.page import Markup, figure, gallery, image, table, tag, write_page

MAX_MAPS, MAX_FAILURES = 6, 24
FULL_COLOUR_M = 0.5  # on a road


class Driven(NamedTuple):
    name: str
    score: dict[str, Any]
    logbooks: Sequence[dict[str, Any]]


def sections(*drives: Driven) -> Iterator[Markup]:
    first = drives[0]
    if first.score["km"] is None:
        return
    maps: dict[str, list[list[dict[str, Any]]]] = defaultdict(lambda: [[] for _ in drives])
    for number, drive in enumerate(drives):
        for book in drive.logbooks:
            maps[book["map"]][number].append(book)
    # The maps with failures come first, since those are what one looks for.
    shown = sorted(maps, key=lambda name: -sum(len(book["departures"]) for books in maps[name] for book in books))
    failures: list[list[dict[str, Any]]] = [[] for _ in drives]
    routes = []
    for place, name in enumerate(shown):
        for drive, books, found in zip(drives, maps[name], failures, strict=True):
            marks = list(enumerate((each for book in books for each in book["departures"]), len(found) + 1))
            found += [each for _, each in marks]
            if place < MAX_MAPS and (trails := [book["trail"] for book in books if book["trail"]]):
                spots = [(str(number), each["x"], each["y"]) for number, each in marks]
                chart = charts.route(trails, spots, FULL_COLOUR_M * drive.score["scale"])
                routes.append(
                    figure(
                        chart, name if len(drives) == 1 or name.startswith(drive.name) else f"{drive.name} on {name}"
                    )
                )
    if routes:
        yield tag("h2", "The route, coloured by offset")
        yield gallery(routes, "maps")

    for drive in drives:
        yield tag("h2", f"Score of {drive.name}" if len(drives) > 1 else "Score")
        yield table(*words.by_shape(drive.score))
        yield tag("p", " ".join(words.further_lines(drive.score)), class_="note")
        if conditions := words.condition_rows(drive.score):
            yield table(words.CONDITION_HEAD, conditions)
    for drive, found in zip(drives, failures, strict=True):
        if found:
            yield tag("h2", f"Failures of {drive.name}" if len(drives) > 1 else "Failures")
        for number, each in enumerate(found[:MAX_FAILURES], 1):
            frames = [figure(image(url, "the camera"), f"{ago_s:.1f} s before") for ago_s, url in each["frames"]]
            yield tag("div", tag("h3", f"{number}. {each['words']}"), gallery(frames), class_="finding")
        if len(found) > MAX_FAILURES:
            yield tag("p", f"Only the first {MAX_FAILURES} are shown.", class_="note")


def write_report(path: Path, title: str, *drives: Driven) -> None:
    verdict, beside = words.verdict(drives[0].score), []
    if len(drives) > 1:
        verdict = "\n".join(f"{drive.name}: {words.verdict(drive.score)}" for drive in drives)
        beside = [table(["", *(drive.name for drive in drives)], words.rows(*(drive.score for drive in drives)))]
    write_page(path, title, verdict, *beside, *sections(*drives))
