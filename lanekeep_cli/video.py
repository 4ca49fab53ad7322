from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def video(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A bag, a dataset, or anything that `convert` reads.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="An .mp4, .webm or .avi file.")],
) -> None:
    """Save a recording as a video, with the model's and the expert's paths and who drives."""
    from lanekeep.data.playback import playback
    from lanekeep.files import scratch_folder
    from lanekeep.reports.overlay import overlaid
    from lanekeep.reports.video import video as writing
    from lanekeep_cli.display import say, stages

    with stages() as stage, writing(output) as add, scratch_folder(output.parent) as scratch:
        for rig, moment, rgb in playback(source, scratch, stage("draw")):
            add(moment.stamp_ns / 1e9, overlaid(rgb, rig.camera, rig.car, moment))
    say(str(output))
