"""Finds the image files that a log names: by the paths of another machine, in any letter case, or by a number alone."""

import os
import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lanekeep.data.sources.pictures import SUFFIXES
from lanekeep.errors import LanekeepError

_USUAL_FOLDERS = {False: ("img", "images", "rgb"), True: ("mask", "masks", "seg", "segmentation", "semantic")}
_LOG_FOLDER = re.compile(r"(logs?|labels?|csvs?|annotations?|meta(data)?|splits?)", re.IGNORECASE)
_NUMBER = re.compile(r"0*(\d+)(?:\.0+)?")


def _folded(name: str) -> str:
    """The same for names that a Mac or Windows takes for one."""
    return unicodedata.normalize("NFKC", name).casefold()


def _stem_key(stem: str) -> str:
    """A spreadsheet writes 007 as 7, and pandas as 7.0. No file's name has a slash, so the key is no name."""
    return f"/{number[1] if (number := _NUMBER.fullmatch(stem)) else stem}"


class _Listing:
    def __init__(self, folder: str) -> None:
        try:
            self.names = set(os.listdir(folder))  # noqa: PTH208
        except (OSError, ValueError):
            self.names = set()
        self._loose: dict[str, str] | None = None

    def find(self, name: str) -> str:
        if name in self.names:
            return name
        if self._loose is None:
            self._loose = {}
            for each in sorted(self.names):
                self._loose.setdefault(folded := _folded(each), each)
                if folded.endswith(SUFFIXES):
                    self._loose.setdefault(_stem_key(folded.rpartition(".")[0]), each)
        return self._loose.get(folded := _folded(name)) or self._loose.get(_stem_key(folded), "")


class _Place(NamedTuple):
    folders: list[str]
    matched: int  # how many parts of the written folder lead there


class Finder:
    """A folder in the log stands for one place here. Other drives have the same names, so no other is looked in."""

    def __init__(self, log_folder: Path, images: Path | None = None, mask: bool = False) -> None:
        if images and not images.is_dir():
            raise LanekeepError(f"--images {images} is not a folder")
        self._base, self._told, self._mask = (images or log_folder).resolve(), bool(images), mask
        self._listing = cache(_Listing)

    def __call__(self, written: Sequence[str]) -> list[str]:
        """Each one's path, or nothing."""
        rows: dict[str, array[int]] = defaultdict(lambda: array("L"))
        names = []
        for row, path in enumerate(written):
            folder, _, name = path.replace("\\", "/").rpartition("/")
            rows[folder.removeprefix("./")].append(row)
            names.append(name)
        places = {folder: self._place(folder, [names[row] for row in own]) for folder, own in rows.items()}
        for folder in self._outdone(places, {folder: map(names.__getitem__, own) for folder, own in rows.items()}):
            places[folder] = _Place([], 0)
        for folder, place in places.items():
            for row in rows[folder]:
                found = self._files(place.folders, names[row])
                if len(found) > 1:
                    raise LanekeepError(f"{written[row]} may be {' or '.join(found)}; name the folder with --images")
                names[row] = found[0] if found else ""
        return names

    def _outdone(self, places: dict[str, _Place], names: Mapping[str, Iterable[str]]) -> set[str]:
        """The log's folders that lead to the files of another, which fits better: lap1/ is no stand-in for lap2/."""
        rivals = Counter(path for place in places.values() for path in place.folders)
        owners: dict[str, str] = {}
        outdone = set[str]()
        for folder in sorted(set(places) - {"", "."}, key=lambda folder: (-places[folder].matched, folder)):
            contested = [path for path in places[folder].folders if rivals[path] > 1]
            for file in (
                file for name in (names[folder] if contested else ()) for file in self._files(contested, name)
            ):
                if _folded(owner := owners.setdefault(file, folder)) == _folded(folder):
                    continue
                if places[owner].matched == places[folder].matched:
                    raise LanekeepError(f"{file} may be the one in {owner} or that in {folder}; keep those folders")
                outdone.add(folder)
                break
        return outdone

    def _files(self, folders: list[str], name: str) -> list[str]:
        return [f"{folder}/{found}" for folder in folders if name and (found := self._listing(folder).find(name))]

    def _below(self, start: Path, parts: list[str]) -> str:
        for part in parts:
            start = start.parent if part == ".." else start / (self._listing(str(start)).find(part) or part)
        return str(start)

    def _place(self, folder: str, names: list[str]) -> _Place:
        parts = [part for part in folder.split("/") if part not in ("", ".")]
        tails = [parts[i:] for i in range(len(parts))]
        ways = [(self._base, tail) for tail in tails]
        if not self._told:
            ways += [(Path("/"), parts)] * folder.startswith("/")
            # The folder above holds other drives. A name as short as images/ means it only from a folder of logs.
            above = [(self._base.parent, t) for t in tails if len(t) > 1 or _LOG_FOLDER.fullmatch(self._base.name)]
            if len(parts) > 1 and not re.match(r"/|\w:|\.\.", folder):
                ways.insert(1, above[0])
            ways += above
        for start, tail in ways:
            if Path(path := self._below(start, tail)).is_dir():
                return _Place([path], len(tail))
        sample = names[:: max(len(names) // 200, 1)]
        # A stray file or two, such as a plot, does not make a folder the log's.
        hits = [(paths, sum(bool(self._files(paths, name)) for name in sample)) for paths in self._guesses()]
        most = max(count for _, count in hits)
        return _Place(next(paths for paths, count in hits if count >= 0.1 * most), 0)

    def _guesses(self) -> list[list[str]]:
        """The likeliest first. Folders that share a list are equally likely."""
        if self._told:
            return [[str(self._base)]]
        inside = sorted(entry.path for entry in os.scandir(self._base) if entry.is_dir())
        usual = [path for path in inside if Path(path).name.lower() in _USUAL_FOLDERS[self._mask]]
        # A mask has the name of its picture, so it must never be taken from the picture's folder, nor the reverse.
        other = [path for path in inside if Path(path).name.lower() not in _USUAL_FOLDERS[not self._mask]]
        return [usual, [str(self._base)], [path for path in other if not self._has_log(path)]]

    def _has_log(self, folder: str) -> bool:
        return any(name.lower().endswith((".csv", ".catalog", "meta.json")) for name in self._listing(folder).names)
