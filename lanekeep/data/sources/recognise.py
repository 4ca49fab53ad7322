"""From the paths that a user names to the sources that they hold."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lanekeep.data.bag_files import by_recording, storage_files
from lanekeep.data.bag_reader import BagReader
from lanekeep.data.privacy import shared_name
from lanekeep.data.sources import table
from lanekeep.data.sources.donkey import Tub, is_tub
from lanekeep.data.sources.names import NamedFrames, picture_names, why_unlabelled
from lanekeep.data.sources.recording import Recording, is_ours
from lanekeep.data.sources.rosbag import ForeignBag
from lanekeep.data.sources.source import ImportOptions, Reader
from lanekeep.errors import LanekeepError, NoFrameError
from lanekeep.files import natural

MAX_FOLDERS = 100_000
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".7z", ".rar", ".db3.gz", ".mcap.gz", ".bag.gz")
_KINDS = "bag, Donkeycar tub, CSV log, or folder of PiCar frames with the angle in their names"


class _Found(NamedTuple):
    path: Path
    open: Callable[[ImportOptions], Reader]
    root: Path  # the path that the user named
    within: bool = False  # it lies in the folder of another source, and may be only a by-product of that
    is_pictures: bool = False  # a folder of them, with no log


class Sources:
    """All that the paths hold, at any depth. After the last reader, `skipped` says what else looked like data."""

    def __init__(self, paths: Sequence[Path], scratch: Path | None) -> None:
        if len({path.resolve() for path in paths}) < len(paths):
            raise LanekeepError("a source is named twice")
        self.skipped: list[str] = []
        self._scratch, self._visited = scratch, set[Path]()
        self._found: list[_Found] = []
        self._pictures: list[tuple[Path, Path]] = []  # folders that may be a log's, each with its root
        for path in paths:
            self._add(path)

    def __len__(self) -> int:
        return len(self._found)

    def readers(self, options: ImportOptions) -> Iterator[Reader]:
        """Each is opened when its turn comes. One that has the images of another is skipped."""
        images: dict[Path, set[str]] = {}  # by root
        folders = set[str]()
        for found in self._found:
            if found.is_pictures and str(found.path.resolve()) in folders:
                continue  # a log's images, whose names happen to look like PiCar frames'
            try:
                reader = found.open(options)
            except NoFrameError:
                if not found.within:
                    raise
                self._skip(found.path, found.root, "it has no images of its own")
                continue
            earlier = images.setdefault(found.root, set())
            if 2 * sum(file in earlier for file in reader.files) > sum(map(bool, reader.files)):
                self._skip(found.path, found.root, "an earlier source has the same images")
                continue
            folders |= {file.rpartition("/")[0] for file in reader.files} | reader.other_folders
            if found is not self._found[-1]:
                earlier.update(filter(None, reader.files))
            yield reader
        for folder, root in self._pictures:
            if str(folder.resolve()) not in folders:
                names = picture_names(folder)
                self._skip(folder, root, f"its {len(names):,} images are {why_unlabelled(names)}")

    def _skip(self, path: Path, root: Path, why: str) -> None:
        self.skipped.append(f"skipped {shared_name(path, len(path.relative_to(root).parts) + 1)}: {why}")

    def _add(self, path: Path) -> None:
        if not path.exists():
            raise LanekeepError(f"{path} does not exist")
        if _is_dataset(path):
            raise LanekeepError(f"{path} is a dataset already")
        before, pictures = len(self._found), len(self._pictures)
        if path.is_dir():
            known = path.resolve() in self._visited
            self._search(path, path, within=False)
            if known:  # as a part of a folder that was named before it
                return
        elif path.name.lower() in ("metadata.yaml", "manifest.json", "meta.json"):
            self._found += self._bags_and_tub(path.parent, path.parent)
        elif storage_files(path):
            self._found.append(_Found(path, partial(self._bag, path, [path]), path))
        elif path.suffix.lower() in table.SUFFIXES:
            self._found.append(_Found(path, partial(table.CsvLog, path), path))
        elif path.name.lower().endswith(_ARCHIVES):
            raise LanekeepError(f"{path} is an archive; unpack it first")
        if len(self._found) == before:
            held = [(picture_names(folder), folder) for folder, _ in self._pictures[pictures:]]
            names, folder = max(held, key=lambda each: len(each[0]), default=([], path))
            clue = f"; the images in {folder} are {why_unlabelled(names)}" if names else ""
            raise LanekeepError(f"{path} is no {_KINDS}{clue}")
        # A log may name the pictures in a folder that comes before its own.
        self._found[before:] = sorted(self._found[before:], key=lambda found: found.is_pictures)

    def _search(self, folder: Path, root: Path, within: bool) -> None:
        if folder.resolve() in self._visited:  # through a link
            return None
        self._visited.add(folder.resolve())
        if len(self._visited) > MAX_FOLDERS:
            raise LanekeepError(f"{root} has more than {MAX_FOLDERS:,} folders; name those to convert")
        if _is_dataset(folder):
            return self._skip(folder, root, "it is a dataset already")
        folders, files = _entries(folder)
        here = self._bags_and_tub(folder, root)
        logs = [file for file in files if file.suffix.lower() in table.SUFFIXES and table.is_log(file)]
        if len(logs) > 1 and not (here or within):  # one is often a cleaned copy of another
            raise LanekeepError(
                f"{folder} has several logs; name those to convert: {', '.join(log.name for log in logs)}"
            )
        here += [_Found(log, partial(table.CsvLog, log), root, within or bool(here)) for log in logs]
        if names := picture_names(folder):
            if why_unlabelled(names):
                self._pictures.append((folder, root))
            else:
                here.append(_Found(folder, partial(NamedFrames, folder), root, is_pictures=True))
        for file in files:
            if file.name.lower().endswith(_ARCHIVES):
                self._skip(file, root, "it is an archive")
            elif file.suffix.lower() in (".csv", ".tsv") and file not in logs:
                self._skip(file, root, "no column of images or steering was found in it")
        self._found += here
        for inner in folders:
            try:
                self._search(inner, root, within or bool(here))
            except PermissionError:
                self._skip(inner, root, "it may not be read")
        return None

    def _bags_and_tub(self, folder: Path, root: Path) -> list[_Found]:
        recordings = by_recording(storage_files(folder))
        paths = ((folder if len(recordings) == 1 else files[0], files) for files in recordings)
        bags = [_Found(path, partial(self._bag, path, files), root) for path, files in paths]
        return bags + [_Found(folder, partial(Tub, folder), root)] * is_tub(folder)

    def _bag(self, path: Path, files: list[Path], options: ImportOptions) -> Reader:
        bag = BagReader(path, self._scratch, files)
        return (Recording if is_ours(bag) else ForeignBag)(bag, options)


def _is_dataset(path: Path) -> bool:
    return (path / "dataset.json").is_file() and (path / "labels.npy").is_file()


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """Its folders, and the files that may be logs or archives. There can be a million others."""
    folders, files = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith((".", "__MACOSX")):
                continue
            if entry.is_dir():
                folders.append(folder / entry.name)
            elif entry.name.lower().endswith((*table.SUFFIXES, *_ARCHIVES)) and entry.is_file():
                files.append(folder / entry.name)
    return sorted(folders, key=lambda path: natural(path.name)), sorted(files, key=lambda path: natural(path.name))
