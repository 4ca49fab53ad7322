from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanekeep.errors import LanekeepError
from lanekeep_cli import options as o


def evaluate(
    model: Annotated[str, Argument(metavar="MODEL", help="An ONNX file, a shipped model such as road, or expert.")],
    map_name: o.Map = None,
    dataset: Annotated[
        Path | None, Option("--dataset", metavar="DATASET", help="Score it against these labels instead, open loop.")
    ] = None,
    route: o.Route = None,
    side: o.Side = None,
    km: o.Km = None,
    laps: o.Laps = None,
    seed: o.Seed = 0,
    start_at: o.StartAt = None,
    start_in: o.StartIn = None,
    start_offset: o.StartOffset = None,
    start_heading: o.StartHeading = None,
    start_speed: o.StartSpeed = None,
    vehicle: o.Vehicle = None,
    json_file: o.Json = None,
    html: o.Html = None,
) -> None:
    """Score a model without ROS: in closed loop in the built-in simulator, or on a dataset."""
    if dataset:
        if o.given(map=map_name, route=route, side=side, km=km, laps=laps, vehicle=vehicle):
            raise LanekeepError("--dataset goes without the options of a drive, such as --map")
        _on_dataset(model, dataset, json_file, html)
        return
    if html:
        raise LanekeepError("--html goes with --dataset")
    from lanekeep.driving.pilot import Pilot
    from lanekeep.driving.profile import load_profile
    from lanekeep.evaluation import closed_loop
    from lanekeep.evaluation.scenario import Scenario
    from lanekeep.files import check_writable, write_json
    from lanekeep.sim.names import map_for, profile_for
    from lanekeep_cli.display import print_score, stages

    start = o.given(station_m=start_at, offset_m=start_offset, heading_deg=start_heading, speed_mps=start_speed)
    start |= o.given(place=start_in)
    map_name = map_name or map_for(None if model == "expert" else Pilot.load(model).info.rig.car)
    scenario = Scenario.parse(
        o.given(map=map_name, route=route, side=side, km=km, laps=laps, seed=seed, start=start), ""
    )
    profile = load_profile(profile_for(map_name), vehicle)
    pilot = None if model == "expert" else Pilot.load(model, profile.car)
    if json_file:
        check_writable(json_file)
    with stages() as stage:
        score = closed_loop.evaluate(pilot, scenario, profile, stage("drive"))
    print_score(score)
    if json_file:
        write_json(json_file, score)


def _on_dataset(model: str, dataset: Path, json_file: Path | None, html: Path | None) -> None:
    from lanekeep.data.dataset import Dataset
    from lanekeep.driving.pilot import Pilot
    from lanekeep.evaluation import open_loop
    from lanekeep.files import check_writable, write_json
    from lanekeep.reports.open_loop import write_report
    from lanekeep_cli.display import leave_report, print_open_loop, stages

    pilot, data = Pilot.load(model), Dataset.open(dataset)
    for file in filter(None, (json_file, html)):
        check_writable(file)
    with stages() as stage:
        score = open_loop.evaluate(pilot, data, stage("score"))
    print_open_loop(score)
    if json_file:
        write_json(json_file, score)
    names = Path(model).stem, dataset.resolve().name
    leave_report(html, f"{'-on-'.join(names)}.html", lambda file: write_report(file, " on ".join(names), data, score))
