import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanekeep.errors import LanekeepError


def exclude(
    dataset: Annotated[Path, Argument(metavar="DATASET")],
    frames: Annotated[
        list[str] | None, Argument(metavar="[FIRST-LAST]...", help="Frames, as `inspect` numbers them.")
    ] = None,
    finding: Annotated[
        list[str] | None, Option(metavar="KIND", help="The frames of a finding, such as dark. May be repeated.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Take these frames back in, or without any, all of them.")] = False,
) -> None:
    """Leave stretches of a dataset out of training and scoring. Nothing is deleted."""
    from lanekeep.data.dataset import Dataset
    from lanekeep.reports.dataset import stretch_words

    data, stretches = Dataset.open(dataset), []
    for word in " ".join(frames or ()).replace(",", " ").split():
        if not (found := re.fullmatch(r"(\d{1,12})(?:(?:-|:|\.\.)(\d{1,12}))?", word)):
            raise LanekeepError(f"{word!r} is neither a frame's number nor FIRST-LAST")
        stretches.append((int(found[1]), int(found[2] or found[1])))
    if finding:
        from lanekeep.audit.checks import CHECKS, Fault
        from lanekeep.audit.evidence import Evidence

        evidence = Evidence(data)
        marked = {
            f.kind: f.stretches for check in CHECKS for f in check(evidence) if isinstance(f, Fault) and f.stretches
        }
        for kind in finding:
            if kind.lower() not in marked:
                raise LanekeepError(
                    f"no finding {kind!r} marks frames here; those that do: {', '.join(marked) or 'none'}"
                )
            stretches += marked[kind.lower()]
    if stretches or undo:
        data.exclude(stretches or [(0, len(data) - 1)], undo)
    print(f"{(~data.used).sum():,} of {len(data):,} frames are excluded. {stretch_words(list(data.info.excluded))}")
