"""Donkeycar's tubs: version 2 with its catalogs, and the legacy one with a file for each record."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from lanekeep.data.labelling import DAMAGED_RECORDS, STANDING
from lanekeep.data.sources.log import Log
from lanekeep.data.sources.pictures import Finder
from lanekeep.data.sources.source import ImportOptions
from lanekeep.errors import LanekeepError
from lanekeep.files import natural, read_limited

_NOT_JSON = (ValueError, TypeError, KeyError, AttributeError, RecursionError)


def is_tub(folder: Path) -> bool:
    has_catalogs = (folder / "manifest.json").is_file() and any(folder.glob("*.catalog"))
    return has_catalogs or any(folder.glob("record_*.json"))


class Tub(Log):
    kind, is_small = "Donkeycar tub", True

    def __init__(self, path: Path, options: ImportOptions) -> None:
        super().__init__(path, options)
        find, throttles = Finder(path, options.images), []
        for text, index, deleted in self._catalogs() if (path / "manifest.json").is_file() else self._legacy():
            try:
                record = json.loads(text)
                index = int(record.get("_index", index))
                steer = float(record["user/angle" if "user/angle" in record else "user/steering"])
                file, throttle = find(record["cam/image_array"]), float(record.get("user/throttle", math.nan))
                if not math.isfinite(steer):
                    raise ValueError
            except (*_NOT_JSON, OverflowError):
                self.damaged[DAMAGED_RECORDS] += 1
                continue
            by_hand = record.get("user/mode") in ("user", None)
            cut = "deleted" if index in deleted else None if by_hand else "steered by a model"
            self.add(file, steer, cut, index=index, time_s=_time_s(record))
            throttles.append(throttle)
        forward = np.array(throttles)
        if (forward < 0).sum() > 2 * (forward > 0).sum():
            forward = -forward
            self.notes.append("the throttle is mostly negative, so that is taken for forward")
        for row in np.flatnonzero(forward <= 0) if (forward > 0).any() else ():
            self.cuts[row] = self.cuts[row] or STANDING

    def _catalogs(self) -> Iterator[tuple[bytes, int, set[int]]]:
        """Stale catalogs lie beside the live ones, and only the manifest's last line tells them apart."""
        try:
            last = json.loads(
                read_limited(self.path / "manifest.json", 2**26, "manifest").strip(b"\0 \r\n").splitlines()[-1]
            )
            names, deleted = [Path(name).name for name in last["paths"]], set(last["deleted_indexes"])
        except (*_NOT_JSON, IndexError):
            raise LanekeepError(
                f"{self.path / 'manifest.json'} is damaged, so the deleted records are unknown"
            ) from None
        for name in names:
            if not (self.path / name).is_file():
                self.notes.append(f"{name} is missing")
                continue
            with (self.path / name).open("rb") as catalog:
                for line in filter(bytes.strip, catalog):
                    # After a power cut, the next record follows the broken one on its line.
                    broken, start, whole = line.rpartition(b'{"_index"')
                    yield from ((text, -1, deleted) for text in (broken, start + whole) if text.strip(b"\xef\xbb\xbf "))

    def _legacy(self) -> Iterator[tuple[bytes, int, set[int]]]:
        deleted: set[int] = set()
        if (self.path / "exclude.json").is_file():
            try:
                deleted = set(map(int, json.loads(read_limited(self.path / "exclude.json", 2**26, "list"))))
            except _NOT_JSON:
                raise LanekeepError(f"{self.path / 'exclude.json'} is not a list of record numbers") from None
        for file in sorted(self.path.glob("record_*.json"), key=lambda file: natural(file.name)):
            if (number := file.stem.removeprefix("record_")).isdecimal():
                yield file.read_bytes(), int(number), deleted


def _time_s(record: dict[str, Any]) -> float:
    with suppress(*_NOT_JSON):
        if milliseconds := {"_timestamp_ms", "milliseconds"} & record.keys():
            return float(record[min(milliseconds)]) / 1000
        return datetime.fromisoformat(record["timestamp"]).timestamp()
    return math.nan
