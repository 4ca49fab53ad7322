from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanekeep_cli import options as o


def adopt(
    foreign: Annotated[Path, Argument(metavar="FOREIGN.onnx", help="A model that takes one image, and steers.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="A new ONNX file.")],
    dataset: Annotated[
        Path | None, Option("--dataset", metavar="DATASET", help="Check it on this, and find what is not given.")
    ] = None,
    layout: Annotated[str | None, Option(metavar="ORDER", help="nhwc or nchw. Default: by the input's shape.")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="Of the input, where the model takes any.")] = None,
    crop_top: Annotated[float | None, Option(metavar="SHARE", help="Of the frame's height, such as 0.5.")] = None,
    crop_bottom: Annotated[float | None, Option(metavar="SHARE", help="Likewise.")] = None,
    colour: Annotated[
        str | None, Option("--colour", "--color", metavar="COLOUR", help="rgb, bgr, yuv, grey, mask or mask_lines.")
    ] = None,
    scale: Annotated[
        str | None, Option(metavar="RANGE", help="Of the pixels: 0..1, -1..1, 0..255 or imagenet.")
    ] = None,
    output_index: Annotated[
        int | None, Option(metavar="N", help="Which of all its output values steers, from 0.")
    ] = None,
    bins: Annotated[int | None, Option(metavar="N", help="It scores this many even bins, from lock to lock.")] = None,
    unit: o.Unit = None,
    positive: o.Positive = None,
    straight: o.Straight = None,
    full_lock: o.FullLock = None,
    vehicle: o.AnyVehicle = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Make somebody else's ONNX steering model drivable and scorable."""
    from lanekeep.data.dataset import Dataset
    from lanekeep.exchange.adopt import adopt as adopt_model
    from lanekeep.exchange.foreign import AdoptOptions
    from lanekeep.files import refuse_unasked_overwrite
    from lanekeep_cli.display import print_open_loop, say, stages

    refuse_unasked_overwrite(output, overwrite)
    chosen = o.given(layout=layout, size=size, crop_top=crop_top, crop_bottom=crop_bottom, colour=colour, scale=scale)
    chosen |= o.given(unit=unit, positive=positive, straight=straight, full_lock=full_lock)
    options = AdoptOptions.parse(chosen | o.given(output_index=output_index, bins=bins, vehicle=vehicle), "")
    with stages() as stage:
        notes, score = adopt_model(foreign, output, options, Dataset.open(dataset) if dataset else None, stage("try"))
    say(*notes)
    if score:
        print_open_loop(score)
    say(f"{output}: adopted{'' if score else ', and not checked; --dataset checks it'}")
