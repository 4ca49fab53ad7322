"""Donkeycar's tubs: version 2 with its catalogs, and the legacy one with a file for each record."""

import io
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from lanekeep.data.labelling import DAMAGED_RECORDS, STANDING
from lanekeep.data.privacy import anonymised
from lanekeep.data.readings import is_marker
from lanekeep.data.salvage import text_lines
from lanekeep.data.sources.cells import plain
from lanekeep.data.sources.finder import Finder
from lanekeep.data.sources.log import Log
from lanekeep.data.sources.source import ImportOptions
from lanekeep.driving.geometry import Floats
from lanekeep.errors import LanekeepError
from lanekeep.files import natural

_NOT_JSON = (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError)
MAX_LINE, MAX_TEXT = 2**22, 2**26  # letters
_LEGACY = "record_[0-9]*.json"


def _files(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern, case_sensitive=False), key=lambda file: natural(file.name))


def _text(file: Path) -> str:
    """Without the zeros of a power cut."""
    text = io.StringIO()
    for line in text_lines(file, MAX_LINE):
        text.write(line.rstrip("\0"))
        if text.tell() > MAX_TEXT:
            raise LanekeepError(f"{file} is larger than the limit of {MAX_TEXT // 2**20} MiB")
    return text.getvalue()


def is_tub(folder: Path) -> bool:
    return bool(_files(folder, "[!.]*.catalog") or _files(folder, _LEGACY))


class Tub(Log):
    kind, is_small, takes = "Donkeycar tub", True, ("images", "image_column", "steer_column")

    def __init__(self, path: Path, options: ImportOptions) -> None:
        super().__init__(path, options)
        self._deleted: set[int] = set()
        self._may_be_stale = False
        throttles, last = [], {}
        catalogs = _files(path, "[!.]*.catalog")
        for text, index in self._catalogs(catalogs) if catalogs else self._legacy():
            try:
                last = record = dict(json.loads(text))
                index = int(record.get("_index", index))
                key = options.steer_column or ("user/angle" if "user/angle" in record else "user/steering")
                steer, file = float(record[key]), record[options.image_column or "cam/image_array"]
                throttle = float(math.nan if record.get("user/throttle") is None else record["user/throttle"])
                if not (math.isfinite(steer) and isinstance(file, str)):
                    raise ValueError
            except _NOT_JSON:
                self.damaged[DAMAGED_RECORDS] += 1
                continue
            by_hand = plain(str(record.get("user/mode") or "user")) == "user" or not key.startswith("user/")
            cut = "deleted" if index in self._deleted else None if by_hand else "steered by a model"
            self.add(file, steer, cut, index=index, time_s=_time_s(record))
            throttles.append(throttle if key.startswith("user/") else math.nan)
        if last and not self.files:
            raise LanekeepError(
                f"no record of {path} has an image and a steering value; "
                f"give --image-column and --steer-column, from: {', '.join(map(str, last))}"
            )
        if self._may_be_stale:
            self._cut_stale()
        self.files = Finder(path, options.images)(self.files)
        self._cut_standstill(np.array(throttles))

    def _cut_stale(self) -> None:
        """A tub that was begun anew writes over its images, so each belongs to the latest record that names it."""
        latest = {self.files[row]: row for row in np.argsort(np.nan_to_num(self.column("time_s")), kind="stable")}
        for row, file in enumerate(self.files):
            self.cuts[row] = self.cuts[row] if latest[file] == row else "of a stale catalog"

    def _cut_standstill(self, throttles: Floats) -> None:
        forward = np.where(is_marker(throttles), math.nan, throttles)
        if (forward < 0).sum() > 2 * (forward > 0).sum():
            forward = -forward
            self.notes.append("the throttle is mostly negative, so that is taken for forward")
        for row in np.flatnonzero(forward <= 0) if (forward > 0).any() else ():
            self.cuts[row] = self.cuts[row] or STANDING

    def _live_names(self) -> list[str]:
        """Of the catalogs, or none if the manifest has lost them. A manifest that was cut short gives what it has."""
        text = "".join(map(_text, _files(self.path, "manifest.json")))
        deleted = re.search(r'"deleted_indexes":\s*\[([\d,\s]*)(\]?)', text)
        if deleted:  # the last number of a list that was cut short may have lost digits
            self._deleted = set(map(int, re.findall(r"(\d{1,18})\s*[,\]]", deleted[1] + deleted[2])))
        if not (deleted and deleted[2]):
            self.notes.append("manifest.json is missing or damaged, so records that were deleted may be back")
        with suppress(*_NOT_JSON, IndexError):
            return [Path(name).name for name in json.loads(re.findall(r'"paths":\s*(\[[^\]]*\])', text)[-1])]
        return []

    def _catalogs(self, found: list[Path]) -> Iterator[tuple[str, int]]:
        """Stale catalogs lie beside the live ones, and only the manifest tells them apart."""
        here, live = {file.name.lower(): file for file in found}, [name.lower() for name in self._live_names()]
        self._may_be_stale = not live
        for name in sorted(set(here) - set(live or here), key=natural):
            self.notes.append(f"{anonymised(name)} is left out as stale, since manifest.json does not list it")
        if legacy := _files(self.path, _LEGACY):
            self.notes.append(f"{len(legacy):,} record files of a legacy tub beside the catalogs are left out")
        for name in live or here:
            if name not in here:
                self.notes.append(f"{anonymised(name)} is missing")
                continue
            if not here[name].stat().st_size:
                self.notes.append(f"{anonymised(name)} is empty")
            for line in text_lines(here[name], MAX_LINE):
                # After a power cut, the next record follows the broken one on its line.
                texts = re.split(r'(?=\{"_index")', line.rstrip("\0") or line)
                yield from ((text, -1) for text in texts if text.strip())

    def _legacy(self) -> Iterator[tuple[str, int]]:
        for file in _files(self.path, "exclude.json"):
            if not (text := _text(file)):
                self.notes.append("exclude.json is empty, so records that were deleted may be back")
            try:
                self._deleted = set(map(int, json.loads(text or "[]")))
            except _NOT_JSON:
                raise LanekeepError(f"{file} is not a list of record numbers") from None
        for file in _files(self.path, _LEGACY):
            if (number := file.stem[len("record_") :]).isdecimal():
                yield _text(file), int(number)


def _time_s(record: dict[str, Any]) -> float:
    with suppress(*_NOT_JSON):
        if milliseconds := {"_timestamp_ms", "milliseconds"} & record.keys():
            return float(record[min(milliseconds)]) / 1000
        return datetime.fromisoformat(record["timestamp"]).timestamp()
    return math.nan
