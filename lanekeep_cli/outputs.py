"""Checks what a command is about to write, before it starts: an output replaces only an earlier one of its kind."""

import json
import os
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from typer.core import TyperCommand

from lanekeep.errors import LanekeepError
from lanekeep.files import check_video_name, check_writable, file_start, refuse_existing

MAX_RESULT_BYTES = 2**26
RECORDING_FILES = ("dataset.json", "metadata.yaml", "manifest.json", "meta.json")  # of a dataset, a bag and two tubs


class Kind(NamedTuple):
    name: str
    recognises: Callable[[Path], bool] | None = None  # an earlier output. Nothing replaces a folder, which has None


def _has_key(*keys: str) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        try:
            content = json.loads(file_start(path, MAX_RESULT_BYTES))
        except (ValueError, RecursionError):
            return False
        return isinstance(content, dict) and (not content or any(key in content for key in keys))

    return recognises


def _is_page(path: Path) -> bool:
    from lanekeep.reports.page import is_page

    return is_page(path)


def _is_video(path: Path) -> bool:
    from lanekeep.reports.video import is_our_video

    return is_our_video(path)


def _is_preview(path: Path) -> bool:
    import cv2

    from lanekeep.training.preview import COLUMNS, ROWS, TILE

    picture = cv2.imread(str(path))
    # Each tile has a margin, and a caption below.
    return picture is not None and picture.shape[:2] == (ROWS * (TILE[1] + 28), COLUMNS * (TILE[0] + 8))


_is_comparison = _has_key("question")
RESULT = Kind("a result", _has_key("departures", "ended_by", "steer_mae", "findings", "latency_ms"))
PAGE, VIDEO = Kind("a report", _is_page), Kind("a video", _is_video)
# Whether a model may be replaced at all is the business of --overwrite.
MODEL = Kind("a model", lambda path: path.resolve().suffix.lower() == ".onnx" or file_start(path, 1) == b"\x08")
MODEL_OR_DATASET = MODEL._replace(name="a model or a dataset")
NEW_FOLDER, FOLDER = Kind("a new folder"), Kind("a folder")
OPTIONS = {
    "--json": RESULT,
    "--html": PAGE,
    "--video": VIDEO,
    "--write-objects": Kind("a spawner's file", _has_key("objects")),
    "--preview": Kind("a preview", _is_preview),
    "--sheet": Kind("a sheet", lambda path: b">lanekeep: " in file_start(path, 2**16)),
    "--record": NEW_FOLDER,
    "--tensorboard": FOLDER,
}
OUTPUT_OF = {
    "train": MODEL,
    "adopt": MODEL,
    "pull": MODEL_OR_DATASET,
    "video": VIDEO,
    "convert": NEW_FOLDER,
}  # their -o
SWEEP_FILES = {
    ".html": PAGE,
    ".json": Kind("a comparison", _is_comparison),
    ".csv": Kind("a comparison", lambda path: (twin := path.with_suffix(".json")).is_file() and _is_comparison(twin)),
}


class Output(NamedTuple):
    option: str
    path: Path
    kind: Kind


class CheckedCommand(TyperCommand):
    """Knows its outputs by the names of its options. Whatever else names a file is an input."""

    def invoke(self, ctx: Any) -> Any:
        outputs: list[Output] = []
        inputs: list[Path] = []
        kinds = OPTIONS | {"--output": OUTPUT_OF.get(self.name or "", FOLDER)}
        for parameter in self.params:
            option, value = parameter.opts[0], ctx.params.get(parameter.name)
            words = value if isinstance(value, list | tuple) else [value]
            paths = [Path(word) for word in words if isinstance(word, str | Path)]
            if option in kinds:
                outputs += (Output(option, path, kinds[option]) for path in paths)
            elif not (option == "--from" and ctx.params.get("overwrite")):  # a model may be fine-tuned in its place
                inputs += paths
        if self.name == "sweep":
            outputs += _sweep_files(Path(ctx.params["experiment"]), Path(ctx.params["output"]))
        check_outputs(outputs, inputs)
        return super().invoke(ctx)


def _sweep_files(experiment: Path, folder: Path) -> Iterator[Output]:
    for suffix, kind in SWEEP_FILES.items():
        yield Output("--output", folder / f"{experiment.stem}{suffix}", kind)


def check_outputs(outputs: list[Output], inputs: list[Path]) -> None:
    """Refuses outputs that would replace each other, an input, or anything but an earlier output of their kind."""
    for pair in combinations(outputs, 2):
        for one, other in (pair, pair[::-1]):
            here, there = (Path(os.path.realpath(output.path)) for output in (one, other))
            if here == there:
                raise LanekeepError(f"{one.option} and {other.option} both name {one.path}; choose another name")
            if one.kind is not FOLDER and here in there.parents:
                raise LanekeepError(f"{other.option} {other.path} lies inside {one.option} {one.path}; move one")
    for option, path, kind in outputs:
        if not kind.recognises:
            continue
        if path.is_dir() and kind is MODEL_OR_DATASET:
            refuse_existing(path)
        if path.is_file():
            if any(os.path.exists(each) and path.samefile(each) for each in inputs):  # noqa: PTH110 - any word is safe
                raise LanekeepError(f"{option} would replace {path}, which this command reads; choose another name")
            if not (kind.recognises(path) if path.stat().st_size else not _in_recording(path)):
                raise LanekeepError(
                    f"{option} would replace {path}, which is not {kind.name} from lanekeep; choose another name"
                )
        if kind is VIDEO:
            check_video_name(path)
        check_writable(path)


def _in_recording(path: Path) -> bool:
    return any((folder / name).is_file() for folder in path.resolve().parents[:2] for name in RECORDING_FILES)
