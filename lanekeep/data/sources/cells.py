"""A CSV file as people save it: any separator, decimal commas, a title, empty rows, and a header or none."""

import csv
import math
import re
import unicodedata
from collections import deque
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from statistics import median_low

from lanekeep.data.salvage import text_lines
from lanekeep.data.sources.pictures import SUFFIXES
from lanekeep.errors import LanekeepError

# Udacity's simulator writes a comma and a space between fields, where its numbers have decimal commas.
SEPARATORS = (";", "\t", "|", ", ", ",")
SPACES = " "
LOOK_AHEAD_LINES = 200
MAX_LINE = 2**16
MAX_CELL_LINES = 20
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?P<mark>[,. '])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?")
_SUMMARIES = ("total", "total:", "sum", "average", "mean")
_HAS_IMAGE = re.compile("|".join(map(re.escape, SUFFIXES)), re.IGNORECASE)
_UTF_16 = re.compile(rb"\xff\xfe|\xfe\xff|([^\0]\0){2}|(\0[^\0]){2}")


def number(cell: str) -> float:
    """NaN for anything else. A lone comma or point is the decimal one, since steering and speed have no thousands."""
    if cell[-1:] == "-" or (cell[:1] == "(" and cell[-1:] == ")"):  # as some spreadsheets show a negative number
        cell = f"-{cell.strip('()').removesuffix('-')}"
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").lstrip("'"))
    except ValueError:
        if (usual := unicodedata.normalize("NFKC", cell)) != cell:  # full-width signs, and spaces that do not break
            return number(usual)
        grouped = _GROUPED.fullmatch(cell)
        return number(cell.replace(grouped["mark"], "")) if grouped else math.nan
    return value if math.isfinite(value) and "_" not in cell else math.nan


def is_image(cell: str) -> bool:
    return cell.lower().endswith(SUFFIXES)


def plain(name: str) -> str:
    """`Steering Angle (deg)` and `steeringAngle°` are steering_angle_deg."""
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", "_", name.replace("\N{DEGREE SIGN}", " deg"))
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")


def _unquoted(cell: str) -> str:
    """Also of Python's single quotes, and of the ="007" that keeps a spreadsheet from changing a cell."""
    quoted = re.fullmatch(r"""=?(["'])(.*)\1""", cell, re.DOTALL)
    return quoted[2].replace('""', '"').strip() if quoted else cell


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        cells = re.findall(r'"[^"]*"|\S+', re.sub(r",(?=\d{4}-)", " ", line))
    elif '"' not in line:
        cells = line.split(separator)
    elif separator == ", ":  # the csv module takes only one letter
        cells = next(csv.reader([line.replace(", ", "\x1f")], delimiter="\x1f", skipinitialspace=True))
        cells = [cell.replace("\x1f", ", ") for cell in cells]
    else:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    cells = [cell.strip() for cell in cells]
    if '"' in line or "'" in line:
        cells = list(map(_unquoted, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _makes_sense(cell: str) -> bool:
    """Whether it is a number, or the name of one image with no other field stuck to it."""
    return not math.isnan(number(cell)) or (is_image(cell) and not re.search(r"[;\t|]|\.\w+,|^\d+ ", cell))


def _sense(lines: list[str], separator: str) -> float:
    rows = [[cell for cell in _split(line, separator) if cell] for line in lines]
    return sum(sum(map(_makes_sense, row)) / len(row) for row in rows if len(row) > 1)


def _separator(lines: list[str]) -> str:
    senses = {separator: _sense(lines, separator) for separator in (*SEPARATORS, SPACES)}
    # A title or a decimal comma can give the wrong one a slight lead.
    best = next(each for each, sense in senses.items() if sense >= 0.9 * max(senses.values()))
    # Without decimal commas the space is only padding, which the header or some rows may lack.
    padding = best == ", " and not any(re.search(r"\d,\d", line) for line in lines if ", " in line)
    return "," if padding else best


def _lines(path: Path) -> Iterator[str]:
    """A quoted cell may hold line breaks, which become spaces. A stray quote must not swallow the rows after it."""
    lines = (line for line in text_lines(path, MAX_LINE) if line != "\0")
    back: deque[str] = deque()
    while line := back.popleft() if back else next(lines, ""):
        if line.count('"') % 2:
            back.extend(islice(lines, MAX_CELL_LINES - len(back)))
            end = next((i + 1 for i, later in enumerate(back) if later.count('"') % 2), 0)
            parts = [line, *islice(back, end)]
            if end and sum(map(len, parts)) < MAX_LINE and sum(bool(_HAS_IMAGE.search(part)) for part in parts) <= 1:
                line = "".join(parts).replace("\n", " ") + "\n"
                back = deque(islice(back, end, None))
        yield line


class Table:
    def __init__(self, path: Path, header_names: Collection[str]) -> None:
        """The header is the first row with one of `header_names`, or else the last text row above the data."""
        self.path = path
        with path.open("rb") as file:
            if _UTF_16.match(file.read(4)):
                raise LanekeepError(f"{path} is not text that was saved as UTF-8")
        lines = list(islice(_lines(path), LOOK_AHEAD_LINES))
        self.separator = _separator(lines)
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
        usual_width = median_low(map(len, self.first_rows))
        for line in islice(_lines(self.path), self._skip, None):
            row = _split(line, self.separator)
            cut_short = line[-1] == "\0" or (line[-1] not in f"\n{self.separator}" and len(row) < usual_width)
            if self._is_data(row):
                yield row[:-1] if cut_short else row  # 0.1 may be what is left of 0.15

    def _is_data(self, row: list[str]) -> bool:
        """Not empty, a comment, a spreadsheet's total, or the header of a file that was appended."""
        if not row or row[0].startswith("#") or (row[0].lower() in _SUMMARIES and not any(map(is_image, row))):
            return False
        return len(row) != len(self.header) or plain(row[-1]) != self.header[-1]
