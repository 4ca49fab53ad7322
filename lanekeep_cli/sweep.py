from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def sweep(
    experiment: Annotated[str, Argument(metavar="EXPERIMENT", help="A YAML file, or a shipped one's name.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="It goes on from what this has.")],
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    processes: Annotated[
        int | None, Option(min=1, metavar="N", help="Jobs at a time here. Default: one a core.")
    ] = None,
) -> None:
    """Train and score each variant of an experiment with each seed, and compare them."""
    from lanekeep.experiments.comparison import Comparison
    from lanekeep.experiments.experiment import load_jobs
    from lanekeep.experiments.sweep import run_jobs
    from lanekeep_cli.display import print_table, say
    from lanekeep_cli.grounds import GROUNDS

    settings, jobs = load_jobs(experiment)
    comparison = Comparison(settings, jobs, run_jobs(jobs, output, GROUNDS, scheduler, processes, say))
    page = comparison.write(output, Path(experiment).stem)
    print_table(comparison.head, comparison.cells())
    say(comparison.verdict(), *comparison.notes, f"Report: {page}, with its CSV and JSON beside it")
