"""A CSV file as people save it: any separator, decimal commas, a title, empty rows, and a header or none."""

import csv
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from lanekeep.data.sources.pictures import SUFFIXES
from lanekeep.errors import LanekeepError

# Udacity's simulator writes a comma and a space between fields, where its numbers have decimal commas.
SEPARATORS = (";", "\t", "|", ", ", ",")
SPACES = " "
LOOK_AHEAD_LINES = 200
MAX_LINE = 2**16


def number(cell: str) -> float:
    """NaN for anything else. Steering and speed never have thousands, so a comma is the decimal one."""
    if cell[-1:] == "-" or (cell[:1] == "(" and cell[-1:] == ")"):  # as some spreadsheets show a negative number
        cell = f"-{cell.strip('()').removesuffix('-')}"
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").lstrip("'"))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and "_" not in cell else math.nan


def is_image(cell: str) -> bool:
    return cell.lower().endswith(SUFFIXES)


def plain(name: str) -> str:
    """`Steering Angle (deg)` is steering_angle_deg."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        cells = re.split(r"\s+|,(?=\d{4}-)", line.strip())
    elif '"' in line:
        cells = next(csv.reader([line], delimiter=separator[0], skipinitialspace=True))
    else:
        cells = line.split(separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _sense(lines: list[str], separator: str) -> float:
    """How much of what it gives is a number or the name of one image."""
    rows = [[cell for cell in _split(line, separator) if cell] for line in lines]
    return sum(
        sum(not math.isnan(number(cell)) or (is_image(cell) and not re.search(r"[;\t|]|\.\w+,", cell)) for cell in row)
        / len(row)
        for row in rows
        if len(row) > 1
    )


def _lines(file: TextIO) -> Iterable[str]:
    while line := file.readline(MAX_LINE):
        yield line if line.strip("\0\n") else ""  # a power cut leaves a line of zeros


class Table:
    def __init__(self, path: Path, header_names: Collection[str]) -> None:
        """The header is the first row with one of `header_names`, or else the last text row above the data."""
        self.path = path
        with self._open() as file:
            lines = list(islice(filter(str.strip, _lines(file)), LOOK_AHEAD_LINES))
        if any("\0" in line for line in lines[:1]):
            raise LanekeepError(f"{path} is not text that was saved as UTF-8")
        senses = {separator: _sense(lines, separator) for separator in SEPARATORS}
        # A title or a decimal comma can give the wrong one a slight lead.
        self.separator = next(each for each, sense in senses.items() if sense >= 0.9 * max(senses.values()))
        if senses[self.separator] < 0.25 * len(lines) and _sense(lines, SPACES) > senses[self.separator]:
            self.separator = SPACES
        rows = [_split(line, self.separator) for line in lines]
        first = next((i for i, row in enumerate(rows) if any(map(is_image, row)) and len(row) > 1), len(rows))
        named = [i for i, row in enumerate(rows[:first]) if len(row) > 1 and set(map(plain, row)) & set(header_names)]
        worded = [i for i, row in enumerate(rows[:first]) if len(row) > 1 and all(math.isnan(number(c)) for c in row)]
        if first < len(rows):
            worded = [i for i in worded if len(rows[i]) >= len(rows[first])]
        at = next(iter(named or worded[::-1]), None)
        self.header = [] if at is None else list(map(plain, rows[at]))
        self._skip = first if at is None else at + 1
        self.first_rows = [row for row in rows[self._skip :] if self._is_data(row)]
        if not self.first_rows:
            raise LanekeepError(f"{path} has no rows with an image and a number")

    def __iter__(self) -> Iterator[list[str]]:
        with self._open() as file:
            lines = islice(filter(str.strip, _lines(file)), self._skip, None)
            yield from filter(self._is_data, (_split(line, self.separator) for line in lines))

    def _is_data(self, row: list[str]) -> bool:
        """Not empty, a comment, or the header of a file that was appended."""
        if not row or row[0].startswith("#"):
            return False
        return len(row) != len(self.header) or plain(row[-1]) != self.header[-1]

    def _open(self) -> TextIO:
        return self.path.open(encoding="utf-8-sig", errors="surrogateescape")
