"""Finds the image files that a log names, wherever it was written, and reads them."""

import os
from functools import cache
from pathlib import Path

import numpy as np

from lanekeep.driving.geometry import Pixels
from lanekeep.driving.images import decode_picture
from lanekeep.driving.preprocess import ROAD_LINE_RGB, ROAD_RGB
from lanekeep.errors import LanekeepError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
MAX_FILE_BYTES = 64 * 2**20
_USUAL_FOLDERS = {False: ("img", "images", "rgb"), True: ("mask", "masks", "seg", "segmentation", "semantic")}


def read_picture(file: str, mask: bool) -> Pixels:
    """An empty name is a file that was not found."""
    rgb = decode_picture(np.fromfile(file, np.uint8, min(os.stat(file).st_size, MAX_FILE_BYTES)), file)  # noqa: PTH116
    return _in_palette(rgb) if mask else rgb


def _in_palette(rgb: Pixels) -> Pixels:
    """From a white road on black, or from CARLA's colours, which JPEG may have blurred."""
    palette = np.zeros_like(rgb)
    if np.ptp(rgb[::4, ::4], axis=2).max() < 16:
        palette[rgb[..., 0] > (127 if rgb.max() > 1 else 0)] = ROAD_RGB
    else:
        for colour in (ROAD_RGB, ROAD_LINE_RGB):
            palette[np.abs(rgb - np.array(colour, np.int16)).max(axis=2) < 24] = colour
    if not palette.any():
        raise LanekeepError("the mask shows no road, in white or in CARLA's colour")
    return palette


class Finder:
    """Logs name their images by the paths of another machine, in any letter case, or by a number alone."""

    def __init__(self, log_folder: Path, images: Path | None = None, mask: bool = False) -> None:
        if images and not images.is_dir():
            raise LanekeepError(f"--images {images} is not a folder")
        self._base, self._only, self._mask = log_folder.resolve(), images, mask
        self._listing, self._folders = cache(self._list), cache(self._candidates)

    def __call__(self, written: str) -> str:
        """The file's path, or nothing."""
        folder, _, name = written.replace("\\", "/").lower().rpartition("/")
        names = [name] if name.endswith(SUFFIXES) else [name + suffix for suffix in SUFFIXES]
        for equals in self._folders(folder, written[: len(folder)]):
            found = [
                f"{place}/{self._listing(place)[n]}" for place in equals for n in names if n in self._listing(place)
            ]
            if len({os.path.dirname(file) for file in found}) > 1:  # noqa: PTH120
                raise LanekeepError(f"{written} may be {' or '.join(found)}; name the folder with --images")
            if found:
                return found[0]
        return ""

    def _list(self, folder: str) -> dict[str, str]:
        try:
            return {(lower if (lower := name.lower()) != name else name): name for name in os.listdir(folder)}  # noqa: PTH208
        except (OSError, ValueError):
            return {}

    def _below(self, start: Path, parts: list[str]) -> str:
        for part in parts:
            start /= self._listing(str(start)).get(part, part)
        return str(start)

    def _candidates(self, folder: str, as_written: str) -> list[list[str]]:
        """The likeliest first. Folders that share a list are equally likely."""
        if self._only:
            return [[str(self._only)]]
        parts = [part for part in folder.split("/") if part not in ("", ".")]
        named = [self._below(self._base, parts[i:]) for i in range(len(parts))]
        beside = [self._below(self._base.parent, parts[i:]) for i in range(len(parts))]
        inside = sorted(entry.path for entry in os.scandir(self._base) if entry.is_dir())
        usual = [path for path in inside if Path(path).name.lower() in _USUAL_FOLDERS[self._mask]]
        # A mask has the name of its picture, so it must never be taken from the picture's folder, nor the reverse.
        other = [path for path in inside if Path(path).name.lower() not in _USUAL_FOLDERS[not self._mask]]
        lists = [[path] for path in (*named, *[as_written] * as_written.startswith("/"), *beside)]
        if any(self._listing(path) for (path,) in lists[: len(named)]):
            return lists  # its folder is here, so a file of that name elsewhere is from another drive
        return [*lists, usual, [str(self._base)], other]
