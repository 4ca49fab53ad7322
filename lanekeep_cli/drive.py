import gc
import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lanekeep.errors import LanekeepError
from lanekeep_cli import options as o
from lanekeep_nodes.graph import Graph, Placed


def drive(
    name: Annotated[o.VehicleName, Argument(metavar="VEHICLE", case_sensitive=False, help="sim, carla or picar")],
    model: o.Model = None,
    mode: Annotated[str | None, Option("--mode", metavar="MODE", help="autopilot (default), expert or dagger.")] = None,
    expert: Annotated[
        str | None, Option(metavar="WHO", help="route (default), joy or browser; CARLA also has manual, a PiCar tape.")
    ] = None,
    method: o.Method = None,
    map_name: o.Map = None,
    route: o.Route = None,
    side: o.Side = None,
    record: Annotated[Path | None, Option(metavar="BAG", help="Record into this new folder.")] = None,
    seconds: Annotated[
        float | None, Option(min=0.001, metavar="N", help="End after this much of the vehicle's time.")
    ] = None,
    km: o.Km = None,
    laps: o.Laps = None,
    speed: Annotated[str | None, Option(metavar="M/S", help="Cruise speed; 30km/h also works.")] = None,
    fast: Annotated[bool | None, Option("--fast", help="Lockstep, as fast as the graph can go.")] = None,
    seed: o.Seed = 0,
    start_in: o.StartIn = None,
    start_offset: o.StartOffset = None,
    start_heading: o.StartHeading = None,
    vehicle: o.Vehicle = None,
    json_file: o.Json = None,
    html: o.Html = None,
    video: o.Video = None,
    dashboard: Annotated[
        str | None, Option(metavar="WHERE", help="local (default), network, off, a port, or HOST:PORT.")
    ] = None,
    town: Annotated[
        str | None, Option("--town", metavar="TOWN", help="CARLA: the same as --map. Default: Town07.")
    ] = None,
    bridge: Annotated[str | None, Option(metavar="HOW", help="CARLA: auto (default), start or join.")] = None,
    host: o.Host = None,
    port: o.Port = None,
    role: o.Role = None,
    weather: Annotated[
        str | None, Option(metavar="NAMES", help="CARLA: keep (default), random, or clear,rain,...")
    ] = None,
    starts: Annotated[int | None, Option(metavar="N", help="CARLA: drives in a row, from new places.")] = None,
    write_objects: Annotated[
        Path | None, Option(metavar="FILE", help="CARLA: only write the spawner's file, for a bridge of your own.")
    ] = None,
    camera: o.Camera = None,
    board: o.Board = None,
    network: Annotated[bool | None, Option("--network", help="PiCar: let a laptop reach the graph.")] = None,
) -> None:
    """Drive through the ROS 2 graph, and print the score."""
    from lanekeep.files import scratch_folder, write_json
    from lanekeep_nodes.host import preload
    from lanekeep_nodes.supervisor import missing_ros, run_graph

    chosen = o.given(model=model, mode=mode, expert=expert, record=record, vehicle=vehicle, fast=fast, seed=seed)
    chosen |= o.given(map=map_name, route=route, side=side, seconds=seconds, km=km, laps=laps, speed=speed)
    chosen |= o.given(town=town, bridge=bridge, host=host, port=port, role=role, weather=weather, starts=starts)
    chosen |= o.given(start=o.given(place=start_in, offset_m=start_offset, heading_deg=start_heading) or None)
    chosen |= o.given(camera=camera, board=board, network=network, method=method, dashboard=dashboard)
    if write_objects:
        from lanekeep_nodes.carla.graph import carla_objects
        from lanekeep_nodes.options import CarlaOptions

        write_json(write_objects, carla_objects(CarlaOptions.parse(chosen, "")))
        return
    if missing := next(missing_ros(), None):
        raise LanekeepError(str(missing))
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from lanekeep.picar.terminal import terminal

    with scratch_folder() as scratch:
        score_file, logbook = scratch / "score.json", scratch / "logbook.json"
        bag = record or (scratch / "bag" if video else None)
        chosen |= o.given(score=score_file, logbook=logbook, record=bag)
        # Planning loads the model and may start DDS, neither of which the graph's processes should inherit.
        with ProcessPoolExecutor(1, get_context("fork")) as planner:
            planned = planner.submit(_plan, name.value, chosen)
            preload()
            graph = Placed(planned.result())
        print(f"Starting the graph in {graph.namespace}. Ctrl-C stops it.", flush=True)
        fault, interrupted = None, False
        try:
            with terminal():  # which a killed console cannot put back itself
                interrupted = run_graph(graph)
        except LanekeepError as error:
            fault = error  # the score so far comes first
        gc.enable()
        if score_file.exists():
            score = json.loads(score_file.read_bytes())
            if json_file:
                write_json(json_file, score)
            logbooks = json.loads(logbook.read_bytes()) if logbook.exists() else []
            _report(f"drive {name.value}", score, logbooks, None if fault else bag, html)
            if bag and video and not fault:
                from lanekeep_cli.video import video as save_video

                save_video(bag, video)
            if not (score["completed"] or interrupted):
                fault = fault or LanekeepError(f"the drive ended early: {score.get('ended_by')}")
    if fault:
        raise fault


def _report(title: str, score: dict[str, Any], logbooks: list[Any], bag: Path | None, html: Path | None) -> None:
    from lanekeep.reports.drive import Driven, write_report
    from lanekeep_cli.display import leave_report, print_score

    print_score(score)
    if bag and bag.exists() and any(not each["frames"] for book in logbooks for each in book["departures"]):
        from lanekeep.data.playback import playback
        from lanekeep.evaluation.logbook import add_frames

        add_frames(logbooks, playback(bag))
    driven = Driven(title, score, logbooks)
    leave_report(html, f"{title.replace(' ', '-')}.html", lambda file: write_report(file, title, driven))


def _plan(vehicle: str, chosen: dict[str, Any]) -> Graph:
    from lanekeep_nodes.vehicles import VEHICLES

    kind, build = VEHICLES[vehicle]
    if foreign := sorted(chosen.keys() - kind.model_fields.keys()):
        raise LanekeepError(f"`drive {vehicle}` has no use for --{foreign[0]}")
    return build(kind.parse(chosen, ""))
