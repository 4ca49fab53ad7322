from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def convert(
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help="Bags that lanekeep recorded.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DATASET", help="A new folder.")],
    stabilization: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Cut frames this soon after an intervention. Default: as it was driven."),
    ] = None,
) -> None:
    """Cut bags into a dataset."""
    from lanekeep.data.convert import convert as convert_sources
    from lanekeep.data.labelling import WINDOW
    from lanekeep_cli.display import stages

    with stages() as stage:
        dataset = convert_sources(sources, output, stabilization, stage("convert"))
    for source in dataset.info.sources:
        print(f"{source.name}: {source.frames:,} frames kept")
        for cause, count in source.cut.items():
            detail = f", of which {source.cut_recoveries:,} recovery frames" if cause == WINDOW else ""
            print(f"  cut {count:,} {cause}{detail}")
        for note in source.notes:
            print(f"  {note}")
    print(f"{output}: {len(dataset):,} frames")
