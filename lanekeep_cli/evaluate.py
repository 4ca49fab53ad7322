from typing import Annotated

from typer import Argument

from lanekeep_cli import options as o


def evaluate(
    model: Annotated[str, Argument(metavar="MODEL", help="An ONNX file, a shipped model such as road, or expert.")],
    map_name: o.Map = None,
    route: o.Route = None,
    side: o.Side = None,
    km: o.Km = None,
    laps: o.Laps = None,
    seed: o.Seed = 0,
    start_at: o.StartAt = None,
    start_offset: o.StartOffset = None,
    start_heading: o.StartHeading = None,
    start_speed: o.StartSpeed = None,
    vehicle: o.Vehicle = None,
    json_file: o.Json = None,
) -> None:
    """Score a model in closed loop, in the built-in simulator and without ROS."""
    from lanekeep.driving.pilot import Pilot
    from lanekeep.driving.profile import load_profile
    from lanekeep.evaluation import closed_loop
    from lanekeep.evaluation.scenario import Scenario
    from lanekeep.files import check_writable, write_json
    from lanekeep.sim.names import map_for, profile_for
    from lanekeep_cli.display import print_score, stages

    start = o.given(station_m=start_at, offset_m=start_offset, heading_deg=start_heading, speed_mps=start_speed)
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
