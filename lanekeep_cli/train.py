import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanekeep.errors import LanekeepError
from lanekeep_cli import options as o


def train(
    datasets: Annotated[list[Path], Argument(metavar="DATASET...", help="Folders that `convert` made.")],
    output: Annotated[Path | None, Option("--output", "-o", metavar="MODEL", help="The ONNX file to write.")] = None,
    overwrite: o.Overwrite = False,
    recipe: o.Recipe = None,
    start_from: o.StartFrom = None,
    epochs: Annotated[int | None, Option(min=1, metavar="N", help="Instead of the recipe's.")] = None,
    seed: o.Seed = 0,
    preview: Annotated[
        Path | None, Option(metavar="FILE.png", help="Write a picture of augmented frames. Without -o, only that.")
    ] = None,
    tensorboard: Annotated[Path | None, Option(metavar="FOLDER", help="Write curves for TensorBoard.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Where the report goes. Default: by the model.")] = None,
) -> None:
    """Fit PilotNet, and export it as ONNX. The same command again resumes a run that was killed."""
    from lanekeep.data.dataset import Dataset
    from lanekeep.files import refuse_unasked_overwrite
    from lanekeep.training.recipe import choose_recipe, load_recipe
    from lanekeep.training.rigs import common_rig
    from lanekeep_cli.display import leave_report, say, stages

    started_s = time.monotonic()
    if not (output or preview):
        raise LanekeepError("give the model's file with -o")
    if output:
        refuse_unasked_overwrite(output, overwrite)
    if recipe:
        load_recipe(recipe)
    opened = [Dataset.open(path) for path in datasets]
    settings = choose_recipe(recipe, common_rig(opened), start_from).changed(epochs=epochs, steps=epochs and 0)
    if preview:
        from lanekeep.training.preview import write_preview
        from lanekeep.training.samples import Samples

        write_preview(preview, Samples(opened, settings), settings, seed)
    if not output:
        return
    from lanekeep.reports import learning
    from lanekeep.training.fit import Epoch  # torch takes seconds to load, so the inputs are checked first
    from lanekeep.training.trainer import train as fit_and_export

    seen: list[Epoch] = []
    with ExitStack() as stack:
        if os.environ.get("RANK", "0") != "0":  # under torchrun, the first process reports
            tensorboard = None
        if tensorboard:
            from lanekeep.training.curves import curves

            add_to_curves = stack.enter_context(curves(tensorboard))

        def show(epoch: Epoch) -> None:
            seen.append(epoch)
            if tensorboard:
                add_to_curves(epoch.number, {"loss": epoch.loss, **epoch.validation})
            held_out = f", held-out error {epoch.validation['curvature_mae']:.4f} 1/m" if epoch.validation else ""
            if not epoch.resumed:
                print(f"epoch {epoch.number}/{epoch.of}: loss {epoch.loss:.4f}{held_out}", flush=True)

        info = fit_and_export(opened, output, settings, seed, start_from, stack.enter_context(stages())("train"), show)
    if info is None:
        return
    say(learning.verdict(info, seen))
    leave_report(html, f"{output}.html", lambda file: learning.write_training(file, output.name, info, seen))
    if untrained := [f"{turn} on the {side}" for turn, side in info.heads if (turn, side) not in info.trained_heads]:
        print(f"No data for: {', '.join(untrained)}. These heads never run.")
    print(f"{output}: trained in {time.monotonic() - started_s:.0f} s, and checked against torch")
