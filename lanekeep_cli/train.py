import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanekeep_cli import options as o


def train(
    datasets: Annotated[list[Path], Argument(metavar="DATASET...", help="Folders that `convert` made.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The ONNX file to write.")],
    recipe: o.Recipe = None,
    start_from: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Go on from this model's weights.")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, metavar="N", help="Instead of the recipe's.")] = None,
    seed: o.Seed = 0,
) -> None:
    """Fit PilotNet, and export it as ONNX."""
    from lanekeep.data.dataset import Dataset
    from lanekeep.training.recipe import load_recipe, recipe_for
    from lanekeep_cli.display import stages

    started_s = time.monotonic()
    chosen, opened = recipe and load_recipe(recipe), [Dataset.open(path) for path in datasets]
    rig = opened[0].info.rig
    settings = (chosen or load_recipe(recipe_for(rig))).changed(epochs=epochs)

    from lanekeep.training import trainer  # torch takes seconds to load, so the inputs are checked first

    def show(epoch: trainer.Epoch) -> None:
        line = f"epoch {epoch.number}/{settings.epochs}: loss {epoch.loss:.4f}"
        if epoch.validation:
            line += f", held-out error {epoch.validation['curvature_mae']:.4f} 1/m"
        print(line, flush=True)

    with stages() as stage:
        info = trainer.train(opened, output, settings, seed, start_from, stage("train"), show)
    if not info.validation:
        print("The data is too short to hold any of it out.")
    if untrained := [f"{turn} on the {side}" for turn, side in info.heads if (turn, side) not in info.trained_heads]:
        print(f"No data for: {', '.join(untrained)}. These heads never run.")
    print(f"{output}: trained in {time.monotonic() - started_s:.0f} s, and checked against torch")
