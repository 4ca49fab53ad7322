from pathlib import Path
from typing import Annotated

from typer import Option

from lanekeep_cli import options as o


def dagger(
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="It gets model.onnx.")],
    maps: Annotated[
        list[str] | None,
        Option("--map", metavar="MAP", help="May be repeated. Default: new generated maps of every kind."),
    ] = None,
    route: o.Route = None,
    side: o.Side = None,
    rounds: Annotated[int | None, Option(metavar="N", help="Default: 2.")] = None,
    frames: Annotated[int | None, Option(metavar="N", help="Samples that each round adds. Default: 40000.")] = None,
    epochs: Annotated[
        int | None, Option(min=1, metavar="N", help="Passes over all the data, each round. Default: --recipe's, or 10.")
    ] = None,
    method: o.Method = None,
    recipe: o.Recipe = None,
    start_from: o.StartFrom = None,
    carla: Annotated[bool, Option("--carla", help="Collect and score in CARLA. --map is then a town.")] = False,
    km: Annotated[
        float | None, Option(min=0.001, metavar="N", help="Scored on each map. Default: 1, or 0.1 on tape.")
    ] = None,
    seed: o.Seed = 0,
    vehicle: o.Vehicle = None,
) -> None:
    """From nothing to a model: rounds of collect, train and evaluate. The same command again resumes a run."""
    from lanekeep.driving.profile import Method, load_profile
    from lanekeep.evaluation.metrics import headline
    from lanekeep.experiments.dagger import REPORT, Rounds, run_dagger
    from lanekeep.experiments.held_out import shared_maps
    from lanekeep.sim.names import is_tape, profile_for
    from lanekeep.training.recipe import choose_recipe
    from lanekeep_cli.display import stages
    from lanekeep_cli.grounds import GROUNDS

    chosen = o.given(maps=maps or (["Town07"] if carla else None), rounds=rounds, frames=frames, start_from=start_from)
    plan = Rounds.parse(chosen | {"scenario": o.given(route=route, side=side, seed=seed)}, "")
    profile, ground = (
        load_profile("carla" if carla else profile_for(plan.maps[0]), vehicle),
        GROUNDS["carla" if carla else "sim"],
    )
    settings = choose_recipe(recipe, profile.rig(None), start_from)
    if epochs or not (recipe and "epochs" in settings.model_fields_set):
        settings = settings.changed(epochs=epochs or 10, steps=epochs and 0)
    how, km = Method.named(method or "default", "method"), km or (0.1 if is_tape(plan.maps[0]) else 1)
    with stages() as stage:
        for result in run_dagger(output, plan, how, profile, settings, ground, km, stage):
            print(f"round {result['round']}: {result['frames']:,} frames")
            for name, score in result["scores"].items():
                print(f"  {name}: {headline(score)}", flush=True)
    if seen := shared_maps(plan.maps, plan.maps):
        print(f"These scores are on layouts that it collected on: {', '.join(seen)}. Test it on another map too.")
    print(f"Report: {output / REPORT}")
    print(output / "model.onnx")
