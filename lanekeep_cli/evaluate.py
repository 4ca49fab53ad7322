from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lanekeep.errors import LanekeepError
from lanekeep_cli import options as o

if TYPE_CHECKING:
    from lanekeep.evaluation.conditions import Condition
    from lanekeep.evaluation.scenario import Scenario
    from lanekeep.reports.drive import Driven


def _several(metavar: str, text: str) -> Any:
    return Option(metavar=f"{metavar},...", help=text)


def evaluate(
    model: Annotated[str, Argument(metavar="MODEL", help="An ONNX file, a shipped model such as road, or expert.")],
    map_name: o.Map = None,
    dataset: Annotated[
        Path | None, Option("--dataset", metavar="DATASET", help="Score it against these labels instead, open loop.")
    ] = None,
    replay: Annotated[bool, Option("--replay", help="With --dataset: closed loop, on re-projected frames.")] = False,
    against: Annotated[str | None, Option(metavar="MODEL", help="Give this one the same drive, and compare.")] = None,
    route: o.Route = None,
    side: o.Side = None,
    km: o.Km = None,
    laps: o.Laps = None,
    seed: o.Seed = 0,
    starts: Annotated[
        int | None, Option(min=1, max=10_000, metavar="N", help="Drives, each from its own place.")
    ] = None,
    start_at: o.StartAt = None,
    start_in: o.StartIn = None,
    start_offset: Annotated[list[str] | None, _several("M", "Start left (+) or right (-) of the centre.")] = None,
    start_heading: Annotated[list[str] | None, _several("DEG", "Start turned left (+) or right (-).")] = None,
    start_speed: o.StartSpeed = None,
    speed: Annotated[list[str] | None, _several("M/S", "Cruise speed; 30km/h also works.")] = None,
    delay: Annotated[list[str] | None, _several("S", "From a frame to its command at the wheels.")] = None,
    mount: Annotated[
        list[str] | None,
        Option(metavar="KEY=CHANGE", help="Move the camera unknown to the model: pitch_deg=2,up_m=-0.1. Repeatable."),
    ] = None,
    disturb: Annotated[str | None, Option(metavar="HOW", help="Push the steering: soft, medium or hard.")] = None,
    disturb_every: Annotated[float | None, Option(metavar="S", help="Between pushes. Default: 8.")] = None,
    vehicle: o.Vehicle = None,
    json_file: o.Json = None,
    html: o.Html = None,
    video: o.Video = None,
) -> None:
    """Score a model without ROS: in the built-in simulator, or on a dataset. Lists of values are all combined."""
    from lanekeep.files import write_json
    from lanekeep_cli.display import leave_report, print_score, print_table, say

    where = o.given(map=map_name, route=route, side=side, km=km, laps=laps)
    start = o.given(station_m=start_at, speed_mps=start_speed, place=start_in)
    lists = {"offset_m": start_offset, "heading_deg": start_heading, "speed_mps": speed, "delay_s": delay}
    if dataset and (where or start or any((*lists.values(), mount, disturb, starts, vehicle, video))):
        raise LanekeepError("--dataset goes without the options of a drive, such as --map")
    if (replay and not dataset) or (dataset and against and not replay):
        raise LanekeepError("--replay goes with --dataset, and --against with a drive or a replay")
    if disturb_every is not None and not disturb:
        raise LanekeepError("--disturb-every goes with --disturb")
    if dataset and not replay:
        _on_dataset(model, dataset, json_file, html)
        return

    from lanekeep.reports import verdict
    from lanekeep.reports.drive import write_report

    models = [model, *filter(None, [against])]
    if dataset:
        drives, place = _replays(models, dataset), f"{dataset.resolve().name}-replayed"
    else:
        choices: dict[str, Any] = {key: " ".join(words or ()).replace(",", " ").split() for key, words in lists.items()}
        choices["mount"] = [o.pairs(each) for each in mount or ()]
        scenario = _scenario(model, where | {"seed": seed, "start": start})
        conditions = _conditions(choices, scenario, vehicle, disturb, disturb_every)
        drives, place = _drives(models, scenario, vehicle, starts or 1, conditions, video), Path(scenario.map).stem

    if against:
        print_table(["", *(each.name for each in drives)], verdict.rows(*(each.score for each in drives)))
        say(*(f"{each.name}: {verdict.verdict(each.score)}" for each in drives))
    else:
        print_score(drives[0].score)
    if json_file:
        write_json(json_file, drives[0].score | ({"against": drives[1].score} if against else {}))
    title = f"{' against '.join(Path(each).stem for each in models)} on {place}"
    name = title.replace(" ", "-").replace(":", "-")
    leave_report(html, f"{name}.html", lambda file: write_report(file, title, *drives))


def _scenario(model: str, given: dict[str, Any]) -> "Scenario":
    from lanekeep.driving.pilot import Pilot
    from lanekeep.evaluation.scenario import Scenario
    from lanekeep.sim.names import map_for

    name = given.get("map") or map_for(None if model == "expert" else Pilot.load(model).info.rig.car)
    return Scenario.parse(given | {"map": name}, "")


def _conditions(
    choices: dict[str, Any], scenario: "Scenario", vehicle: Path | None, disturb: str | None, every_s: float | None
) -> "list[Condition]":
    from lanekeep.driving.profile import load_profile
    from lanekeep.evaluation.conditions import Pushes, grid
    from lanekeep.sim.names import profile_for

    pushes = [Pushes.like(disturb, load_profile(profile_for(scenario.map), vehicle), every_s)] if disturb else []
    return grid(choices | {"pushes": pushes})


def _drives(
    models: list[str],
    scenario: "Scenario",
    vehicle: Path | None,
    starts: int,
    conditions: "list[Condition]",
    video: Path | None,
) -> "list[Driven]":
    from lanekeep.driving.pilot import Pilot
    from lanekeep.driving.profile import load_profile
    from lanekeep.evaluation.closed_loop import examine
    from lanekeep.reports.drive import Driven
    from lanekeep.reports.overlay import overlaid
    from lanekeep.reports.video import video as writing
    from lanekeep.sim.names import profile_for
    from lanekeep_cli.display import stages

    profile, drives = load_profile(profile_for(scenario.map), vehicle), list[Driven]()
    pilots = [None if model == "expert" else Pilot.load(model, profile.car) for model in models]
    with stages() as stage, ExitStack() as stack:
        add = stack.enter_context(writing(video)) if video else None

        def film(drive: Any, moment: Any, rgb: Any) -> None:
            if add and not drives:
                add(moment.stamp_ns / 1e9, overlaid(rgb, drive.rig.camera, drive.rig.car, moment))

        for model, pilot in zip(models, pilots, strict=True):
            result = examine(pilot, scenario, profile, stage("drive"), starts, conditions, film if add else None)
            drives.append(Driven(model, *result))
    return drives


def _replays(models: list[str], dataset: Path) -> "list[Driven]":
    from lanekeep.data.dataset import Dataset
    from lanekeep.driving.pilot import Pilot
    from lanekeep.evaluation.replay import replay
    from lanekeep.reports.drive import Driven
    from lanekeep_cli.display import stages

    data = Dataset.open(dataset)
    with stages() as stage:
        return [Driven(model, *replay(Pilot.load(model), data, stage("replay"))) for model in models]


def _on_dataset(model: str, dataset: Path, json_file: Path | None, html: Path | None) -> None:
    from lanekeep.data.dataset import Dataset
    from lanekeep.driving.pilot import Pilot
    from lanekeep.evaluation import open_loop
    from lanekeep.files import write_json
    from lanekeep.reports.open_loop import write_report
    from lanekeep_cli.display import leave_report, print_open_loop, stages

    pilot, data = Pilot.load(model), Dataset.open(dataset)
    with stages() as stage:
        score = open_loop.evaluate(pilot, data, stage("score"))
    print_open_loop(score)
    if json_file:
        write_json(json_file, score)
    names = Path(model).stem, dataset.resolve().name
    leave_report(html, f"{'-on-'.join(names)}.html", lambda file: write_report(file, " on ".join(names), data, score))
