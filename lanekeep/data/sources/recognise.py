"""From a path that a user names to the sources that it holds."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from lanekeep.data.bag_reader import BagReader, storage_files
from lanekeep.data.sources import table
from lanekeep.data.sources.donkey import Tub, is_tub
from lanekeep.data.sources.names import NamedFrames, has_named_frames
from lanekeep.data.sources.recording import Recording, is_ours
from lanekeep.data.sources.rosbag import ForeignBag
from lanekeep.data.sources.source import ImportOptions, Reader
from lanekeep.errors import LanekeepError
from lanekeep.files import natural

MAX_DEPTH = 2
Opener = Callable[[ImportOptions], Reader]


def sources_in(path: Path, scratch: Path | None) -> list[Opener]:
    """A folder that is no source itself gives all that are below it."""
    if not path.exists():
        raise LanekeepError(f"{path} does not exist")
    if (path / "dataset.json").is_file() and (path / "labels.npy").is_file():
        raise LanekeepError(f"{path} is a dataset already")
    if path.is_file() and path.name.lower() in ("metadata.yaml", "manifest.json", "meta.json"):
        path = path.parent
    if found := _search(path, scratch, MAX_DEPTH):
        return found
    raise LanekeepError(
        f"{path} is no bag, Donkeycar tub, CSV log, or folder of PiCar frames with the angle in their names"
    )


def _search(path: Path, scratch: Path | None, depth: int) -> list[Opener]:
    if storage_files(path):
        return [partial(_bag, BagReader(path, scratch))]
    if path.is_file():
        return [partial(table.CsvLog, path)] if path.suffix.lower() in table.SUFFIXES else []
    if is_tub(path):
        return [partial(Tub, path)]
    inside = [entry for entry in path.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    if logs := sorted(file for file in inside if file.name.lower().endswith(table.SUFFIXES) and table.is_log(file)):
        if len(logs) > 1:  # one is often a cleaned copy of another
            raise LanekeepError(
                f"{path} has several logs; name those to convert: {', '.join(log.name for log in logs)}"
            )
        return [partial(table.CsvLog, logs[0])]
    if has_named_frames(path):
        return [partial(NamedFrames, path)]
    folders = sorted(filter(Path.is_dir, inside), key=lambda folder: natural(folder.name)) if depth else []
    return [opener for folder in folders for opener in _search(folder, scratch, depth - 1)]


def _bag(bag: BagReader, options: ImportOptions) -> Reader:
    return (Recording if is_ours(bag) else ForeignBag)(bag, options)
