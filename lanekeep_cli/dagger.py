from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lanekeep_cli import options as o


def dagger(
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="A new folder; it gets model.onnx.")],
    maps: Annotated[
        list[str] | None,
        Option("--map", metavar="MAP", help="May be repeated. Default: new generated maps of every kind."),
    ] = None,
    route: o.Route = None,
    side: o.Side = None,
    rounds: Annotated[int | None, Option(metavar="N", help="Default: 3.")] = None,
    frames: Annotated[int | None, Option(metavar="N", help="Samples that each round adds. Default: 12000.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Passes over all the data, each round. Default: 6.")] = None,
    recipe: o.Recipe = "default",
    seed: o.Seed = 0,
    vehicle: o.Vehicle = None,
) -> None:
    """From nothing to a model: rounds of collect, train and evaluate in the built-in simulator."""
    from lanekeep.driving.profile import load_profile
    from lanekeep.evaluation.metrics import headline
    from lanekeep.experiments.dagger import DaggerPlan, run_dagger
    from lanekeep.training.recipe import load_recipe
    from lanekeep_cli.display import stages

    def show(result: dict[str, Any]) -> None:
        print(f"round {result['round']}: {result['frames']:,} frames")
        for name, score in result["scores"].items():
            print(f"  {name}: {headline(score)}", flush=True)

    chosen = o.given(maps=maps or None, rounds=rounds, frames=frames, epochs=epochs)
    plan = DaggerPlan.parse(chosen | {"scenario": o.given(route=route, side=side, seed=seed)}, "")
    with stages() as stage:
        print(run_dagger(output, plan, load_profile("sim", vehicle), load_recipe(recipe), stage, show))
