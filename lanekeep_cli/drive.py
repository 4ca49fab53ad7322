import json
import sys
import tempfile
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanekeep.errors import LanekeepError
from lanekeep_cli import options as o


class VehicleName(str, Enum):
    sim = "sim"


def drive(
    name: Annotated[VehicleName, Argument(metavar="VEHICLE", case_sensitive=False, help="sim")],
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="An ONNX file, a shipped model (default: road), or none.")
    ] = None,
    mode: Annotated[str | None, Option("--mode", metavar="MODE", help="autopilot (default), expert or dagger.")] = None,
    map_name: o.Map = None,
    route: o.Route = None,
    side: o.Side = None,
    record: Annotated[Path | None, Option(metavar="BAG", help="Record into this new folder.")] = None,
    seconds: Annotated[
        float | None, Option(min=0.001, metavar="N", help="End after this much of the vehicle's time.")
    ] = None,
    km: o.Km = None,
    laps: o.Laps = None,
    fast: Annotated[bool, Option("--fast", help="Lockstep, as fast as the graph can go.")] = False,
    seed: o.Seed = 0,
    start_offset: o.StartOffset = None,
    start_heading: o.StartHeading = None,
    vehicle: o.Vehicle = None,
    json_file: o.Json = None,
) -> None:
    """Drive through the ROS 2 graph, and print the score."""
    if sys.platform != "linux":
        raise LanekeepError("driving needs ROS 2 on Linux; `lanekeep evaluate` drives the simulator without it")
    from lanekeep.files import check_writable
    from lanekeep_cli.display import print_score, write_json
    from lanekeep_nodes.graph import DriveOptions, build_graph
    from lanekeep_nodes.supervisor import run_graph

    if json_file:
        check_writable(json_file)
    chosen = o.given(model=model, mode=mode, map=map_name, route=route, side=side, record=record, vehicle=vehicle)
    chosen |= o.given(seconds=seconds, km=km, laps=laps, fast=fast, seed=seed)
    chosen["start"] = o.given(offset_m=start_offset, heading_deg=start_heading)
    with tempfile.TemporaryDirectory() as scratch:
        score_file = Path(scratch) / "score.json"
        graph = build_graph(name.value, DriveOptions.parse(chosen | {"score": str(score_file)}, ""))
        print(f"Starting the graph in {graph.namespace}. Ctrl-C stops it.", flush=True)
        interrupted = run_graph(graph)
        if not score_file.exists():
            return
        score = json.loads(score_file.read_bytes())
    print_score(score)
    if json_file:
        write_json(json_file, score)
    if not score["completed"] and not interrupted:
        raise LanekeepError(f"the drive ended early: {score['ended_by']}")
