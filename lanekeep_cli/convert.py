from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanekeep_cli import options as o


def convert(
    sources: Annotated[
        list[Path], Argument(metavar="SOURCE...", help="Bags, Donkeycar tubs, CSV logs or folders of PiCar frames.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="DATASET", help="A new folder.")],
    stabilization: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Cut frames this soon after an intervention. Default: as it was driven."),
    ] = None,
    spacing: Annotated[float | None, Option(metavar="SECONDS", help="Keep frames at least this far apart.")] = None,
    lag: Annotated[
        float | None, Option(metavar="SECONDS", help="Give each frame the label that was recorded this much later.")
    ] = None,
    vehicle: o.AnyVehicle = None,
    camera: Annotated[
        str | None, Option(metavar="KEY=VALUE,...", help="Such as fov_deg=90,up_m=2,pitch_deg=0,forward_m=3.4.")
    ] = None,
    fps: Annotated[float | None, Option(metavar="N", help="Frames a second, for a source without times.")] = None,
    side: Annotated[str | None, Option("--side", metavar="SIDE", help="The traffic side: right or left.")] = None,
    unit: o.Unit = None,
    positive: o.Positive = None,
    straight: o.Straight = None,
    full_lock: o.FullLock = None,
    image_topic: Annotated[str | None, Option(metavar="TOPIC", help="Bags: where there are several.")] = None,
    steer_topic: Annotated[str | None, Option(metavar="TOPIC", help="Bags: where there are several.")] = None,
    speed_topic: Annotated[
        str | None, Option(metavar="TOPIC", help="Bags: the measured speed, which shows standstill; or none.")
    ] = None,
    hold: Annotated[
        float | None, Option(metavar="SECONDS", help="Bags: how long the car obeys a command; inf is until the next.")
    ] = None,
    image_column: Annotated[str | None, Option(metavar="NAME", help="CSV: its name, or its number from 1.")] = None,
    steer_column: Annotated[str | None, Option(metavar="NAME", help="CSV: likewise. Joy: the axis.")] = None,
    speed_column: Annotated[str | None, Option(metavar="NAME", help="CSV: likewise.")] = None,
    speed_unit: Annotated[str | None, Option(metavar="UNIT", help="CSV: m/s, km/h or mph.")] = None,
    images: Annotated[Path | None, Option(metavar="FOLDER", help="CSV: where the images are.")] = None,
    mask: Annotated[bool | None, Option("--mask", help="CSV: read the road masks rather than the pictures.")] = None,
) -> None:
    """Make a dataset from any driving data. Its kind is recognised."""
    from lanekeep.data.convert import convert as convert_sources
    from lanekeep.data.sources.source import ImportOptions
    from lanekeep_cli.display import say, stages

    chosen = o.given(stabilization=stabilization, spacing=spacing, lag=lag, vehicle=vehicle, fps=fps, side=side)
    chosen |= o.given(unit=unit, positive=positive, straight=straight, full_lock=full_lock, speed_unit=speed_unit)
    chosen |= o.given(image_topic=image_topic, steer_topic=steer_topic, images=images, mask=mask)
    chosen |= o.given(image_column=image_column, steer_column=steer_column, camera=camera and o.pairs(camera))
    chosen |= o.given(speed_topic=speed_topic, speed_column=speed_column, hold=hold)
    options = ImportOptions.parse(chosen, "")
    with stages() as stage:
        dataset = convert_sources(sources, output, options, stage("convert"))
    for source in dataset.info.sources:
        say(*source.lines())
    say(f"{output}: {len(dataset):,} frames")
