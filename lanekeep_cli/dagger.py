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
    recipe: o.Recipe = None,
    seed: o.Seed = 0,
    vehicle: o.Vehicle = None,
) -> None:
    """From nothing to a model: rounds of collect, train and evaluate in the built-in simulator."""
    from lanekeep.driving.profile import load_profile
    from lanekeep.evaluation.metrics import headline
    from lanekeep.experiments.dagger import DaggerPlan, run_dagger
    from lanekeep.sim.names import profile_for
    from lanekeep.training.recipe import load_recipe, recipe_for
    from lanekeep_cli.display import stages

    def show(result: dict[str, Any]) -> None:
        print(f"round {result['round']}: {result['frames']:,} frames")
        for name, score in result["scores"].items():
            print(f"  {name}: {headline(score)}", flush=True)

    chosen = o.given(maps=maps or None, rounds=rounds, frames=frames, epochs=epochs)
    plan = DaggerPlan.parse(chosen | {"scenario": o.given(route=route, side=side, seed=seed)}, "")
    profile = load_profile(profile_for(plan.maps[0]), vehicle)
    with stages() as stage:
        print(run_dagger(output, plan, profile, load_recipe(recipe or recipe_for(profile.rig(None))), stage, show))
