"""Progress on standard error, and results on standard output."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

from lanekeep.errors import printable


@contextmanager
def stages() -> Iterator[Callable[[str], Callable[[float], None]]]:
    """Gives a function that starts a stage, and returns the one that advances it by a share."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=1.0)

        def stage(name: str) -> Callable[[float], None]:
            progress.reset(task, description=name)
            return lambda share: progress.advance(task, share)

        yield stage


def say(*lines: str) -> None:
    """Names from other people's files are shown as text, and never reach the terminal as its own codes."""
    for line in lines:
        print(printable(line), flush=True)


def bars(counts: Sequence[int]) -> str:
    return "".join(" .:-=+*#"[math.ceil(7 * count / max(counts))] for count in counts)


def leave_report(asked: Path | None, name: str, write: Callable[[Path], None]) -> None:
    """One that nobody asked for is no reason to fail."""
    try:
        write(asked or Path(name))
    except OSError as error:
        if asked:
            raise
        say(f"No report was written ({error.strerror}); --html names another place.")
    else:
        say(f"Report: {asked or name}")


def print_table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*head, box=None)
    for column in table.columns[1:]:
        column.justify, column.overflow = "right", "fold"
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(markup=False, emoji=False)
    (console if console.is_terminal else Console(markup=False, emoji=False, width=200)).print(table)


def print_open_loop(score: dict[str, Any]) -> None:
    from lanekeep.reports import open_loop as report

    print_table(report.HEAD, report.rows(score))
    say(report.verdict(score), *report.unit_lines(score), *score["notes"])
    say("The worst frames:", *(f"  {report.frame_words(worst)}" for worst in score["worst"][:5]))


def print_score(score: dict[str, Any]) -> None:
    from lanekeep.reports import verdict

    if score["km"] is not None:
        if conditions := verdict.condition_rows(score):
            print_table(verdict.CONDITION_HEAD, conditions)
        print_table(*verdict.by_shape(score))
        say(*verdict.further_lines(score))
    if "starts" in score:
        from lanekeep.evaluation.metrics import headline

        print(f"CARLA's sensors: {score['collisions']} collisions, {score['lane_invasions']} lane invasions.")
        for number, start in enumerate(score["starts"] if len(score["starts"]) > 1 else [], 1):
            print(f"  start {number}, {start['weather']}: {headline(start)}")
    say(verdict.verdict(score))
