from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from lanekeep.errors import LanekeepError
from lanekeep_cli import options as o


def inspect(
    path: Annotated[Path, Argument(metavar="PATH", help="A dataset, a model, or a bag or other source.")],
    json_file: o.Json = None,
    html: o.Html = None,
) -> None:
    """Say what a dataset, bag or model holds, and what is wrong with it."""
    from lanekeep.driving.pilot import find_model
    from lanekeep.files import write_json

    if not path.is_dir() and find_model(path).suffix.lower() == ".onnx":
        summary = _model(path)
    elif (path / "dataset.json").is_file():
        summary = _dataset(path, path, html)
    else:
        summary = _source(path, html)
    if json_file:
        write_json(json_file, summary)


def _model(path: Path) -> dict[str, Any]:
    from lanekeep.driving.pilot import Pilot
    from lanekeep_cli.display import say

    pilot = Pilot.load(path)
    latency_ms = pilot.latency_s() * 1000
    say(*(f"{key}: {value}" for key, value in pilot.info.facts().items()), f"Latency here: {latency_ms:.2f} ms")
    return {"kind": "model", **pilot.info.model_dump(mode="json"), "latency_ms": latency_ms}


def _source(path: Path, html: Path | None) -> dict[str, Any]:
    """It is judged as the dataset that it would become."""
    from lanekeep.data.bag_files import storage_files
    from lanekeep.data.bag_reader import BagReader
    from lanekeep.data.convert import convert
    from lanekeep.data.sources.source import ImportOptions
    from lanekeep.exchange.privacy import without_login
    from lanekeep.files import scratch_folder
    from lanekeep_cli.display import say, stages

    about: dict[str, Any] = {"kind": "source"}
    if path.exists() and storage_files(path):
        bag = BagReader(path)
        sum(1 for _ in bag)
        topics = {name: {"type": kind, "messages": bag.counts[name]} for name, kind in bag.types.items()}
        about = {"kind": "bag", "topics": topics, "notes": bag.notes}
        say(*(f"{each['messages']:9,}  {name}  {each['type']}" for name, each in topics.items()), *bag.notes)
    with scratch_folder() as scratch:
        try:
            with stages() as stage:
                # A wrong sign is one of the findings.
                convert([path], scratch / "data", ImportOptions(check_sign=False), stage("read"))
        except LanekeepError as error:
            if about["kind"] != "bag":
                raise
            say(f"It does not convert as it is: {error}")
            return about | {"frames": 0, "findings": [], "refusal": without_login(str(error))}
        return _dataset(scratch / "data", path, html) | about


def _dataset(folder: Path, named: Path, html: Path | None) -> dict[str, Any]:
    from lanekeep.audit.evidence import Evidence
    from lanekeep.audit.summary import summarise
    from lanekeep.data.dataset import Dataset
    from lanekeep.data.privacy import anonymised
    from lanekeep.reports import dataset as report
    from lanekeep_cli.display import bars, leave_report, say, stages

    data, name = Dataset.open(folder), anonymised(named.resolve().name)
    with stages() as stage:
        summary = summarise(Evidence(data, stage("inspect")))
    say(report.verdict(summary), f"  left {bars(summary['histograms']['all']['all']['all'])} right")
    say(*(f"  {group}: {shares}" for group, shares in report.composition(summary) if shares != "unknown 100%"))
    for found in summary["findings"]:
        say("", f"{found['kind']}: {found['problem']}", f"  {found['evidence']}")
        say(*[f"  Frames {report.stretch_words(found['stretches'])}"] * bool(found["stretches"]), f"  {found['fix']}")
    say("", *(f"Not checked for {each['kind']}: {each['reason']}." for each in summary["unchecked"]))
    leave_report(html, f"{name}.inspect.html", lambda file: report.write_report(file, name, data, summary))
    return summary
