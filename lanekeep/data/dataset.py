"""The dataset format: raw frames and a table of labels, both memory-mapped. docs/formats.md describes it."""

import hashlib
import json
import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from lanekeep.data.known import no_surer_than
from lanekeep.data.labelling import WINDOW
from lanekeep.driving.geometry import Camera, Pixels
from lanekeep.driving.preprocess import fit
from lanekeep.driving.profile import Known, Rig
from lanekeep.driving.units import CURVATURE, Unit
from lanekeep.errors import LanekeepError, NoFrameError
from lanekeep.files import read_limited, refuse_existing, staged
from lanekeep.settings import Settings, check_format

DATASET_FORMAT = 1
FILES = ("dataset.json", "labels.npy", "frames.rgb")
MAX_STORED_WIDTH = 200  # PilotNet's own input is no wider

MAX_MAPPED_BYTES = 2**30
# NaN is unknown.
LABEL = np.dtype(
    [("time_s", "<f8"), ("x_m", "<f8"), ("y_m", "<f8"), ("source", "<u4")]
    + [
        (name, "<f4")
        for name in (
            "curvature",
            "speed_mps",
            "turn",
            "side",
            "phase",
            "since_intervention_s",
            "since_disturbance_s",
            "policy_curvature",
            "applied_curvature",
            "measured_speed_mps",
            "offset_m",
            "heading_error_rad",
            "yaw_rad",
            "stabilizing",
            "manoeuvre",
            "view",
        )
    ]
)


_UNKNOWN = dict.fromkeys(LABEL.names or (), math.nan) | {"view": 0.0}
_CURVATURES = "curvature", "policy_curvature", "applied_curvature"


class Source(Settings):
    name: str
    kind: str = "simulator"
    unit: Unit = CURVATURE  # that it had its steering in
    time_known: Known = "measured"
    frames: int
    dropped: int = 0  # frames that its times show to be missing
    cut: dict[str, int]  # frames left out, by cause
    cut_recoveries: int = 0  # of those that the stabilization window cut, the ones that were off centre
    notes: tuple[str, ...] = ()

    def lines(self) -> list[str]:
        recoveries = {WINDOW: f", of which {self.cut_recoveries:,} recovery frames"}
        cuts = (f"cut {count:,} {cause}{recoveries.get(cause, '')}" for cause, count in self.cut.items())
        return [f"{self.name} ({self.kind}): {self.frames:,} frames kept", *(f"  {x}" for x in (*cuts, *self.notes))]


class DatasetInfo(Settings):
    format: int = DATASET_FORMAT
    rig: Rig  # its camera has the size of the stored frames
    sources: tuple[Source, ...]
    sha256: str
    excluded: tuple[tuple[int, int], ...] = ()  # first and last frame of each stretch


class Dataset:
    def __init__(self, path: Path, info: DatasetInfo, labels: NDArray[Any], frames: Pixels) -> None:
        self.path, self.info, self.labels, self.frames = path, info, labels, frames

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Dataset":
        path = Path(path)
        if not (path / "dataset.json").is_file():
            what = "is no dataset; `lanekeep convert` makes one" if path.exists() else "does not exist"
            raise LanekeepError(f"{path} {what}")
        try:
            fields = dict(json.loads(read_limited(path / "dataset.json", 2**24, "dataset")))
            check_format(fields.get("format"), DATASET_FORMAT, f"dataset {path}")
            info = DatasetInfo.parse(fields, f"dataset {path}")
            labels = np.load(path / "labels.npy", mmap_mode="r")
            if labels.dtype != LABEL or labels.shape != (sum(source.frames for source in info.sources),):
                raise ValueError("labels.npy does not match dataset.json")
            shape = (len(labels), info.rig.camera.height, info.rig.camera.width, 3)
            if (size := (path / "frames.rgb").stat().st_size) != math.prod(shape):
                raise ValueError(f"frames.rgb has {size:,} bytes, and should have {math.prod(shape):,}")
        except (ValueError, TypeError, EOFError, FileNotFoundError) as error:
            raise LanekeepError(f"dataset {path} is damaged: {error}") from None
        return cls(path, info, np.asarray(labels), np.asarray(np.memmap(path / "frames.rgb", mode="r", shape=shape)))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def curvature(self) -> NDArray[np.float32]:
        """The label of each frame, in 1/m and positive to the left."""
        return self.labels["curvature"]

    def frame(self, index: int) -> Pixels:
        """RGB. Do not write to it."""
        if self.frames.nbytes <= MAX_MAPPED_BYTES:
            return self.frames[index]
        # Each mapped page that was once read would count as this process's memory.
        size = self.frames[0].size
        offset = range(len(self))[index] * size
        return np.fromfile(self.path / "frames.rgb", np.uint8, size, offset=offset).reshape(self.frames.shape[1:])

    @property
    def used(self) -> NDArray[np.bool_]:
        """False for the frames that are excluded from training and scoring."""
        used = np.ones(len(self), bool)
        for first, last in self.info.excluded:
            used[first : last + 1] = False
        return used

    @property
    def fingerprint(self) -> str:
        """The content's hash, and what is excluded from it."""
        return self.info.sha256 + "".join(f" -{first}..{last}" for first, last in self.info.excluded)

    def verify(self) -> None:
        digest = hashlib.sha256()
        for index in range(len(self)):
            digest.update(self.frame(index).data)
            digest.update(self.labels[index].tobytes())
        if digest.hexdigest() != self.info.sha256:
            raise LanekeepError("the dataset's content is not what its dataset.json says")

    def exclude(self, stretches: Sequence[tuple[int, int]], undo: bool = False) -> None:
        used = self.used
        for first, last in stretches:
            if not 0 <= first <= last < len(self):
                raise LanekeepError(f"{self.path} has frames 0 to {len(self) - 1}, so no stretch {first}-{last}")
            used[first : last + 1] = undo
        if not used.any():
            raise LanekeepError(f"that would exclude all of {self.path}")
        self.info = self.info.changed(excluded=runs(~used))
        with staged(self.path / "dataset.json") as scratch:
            _write_info(scratch, self.info)


def runs(holds: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The first and last index of each stretch."""
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False)).tolist()
    return [(first, end - 1) for first, end in zip(edges[::2], edges[1::2], strict=True)]


def _write_info(path: Path, info: DatasetInfo) -> None:
    path.write_text(info.model_dump_json(indent=2) + "\n", encoding="utf-8")


def stored_camera(camera: Camera) -> Camera:
    factor = math.ceil(camera.width / MAX_STORED_WIDTH)
    return camera.changed(width=round(camera.width / factor), height=max(round(camera.height / factor), 16))


class DatasetWriter:
    def __init__(self, frames: BinaryIO) -> None:
        self.rig: Rig | None = None
        self.sources: list[Source] = []
        self.cut: Counter[str] = Counter()
        self.labels = bytearray()
        self.digest = hashlib.sha256()
        self._frames, self._count = frames, 0
        self._rigs: list[Rig] = []  # each that was used. The first one's car is the dataset's
        self._other: Rig | None = None  # of this source, where its car is not the dataset's
        self._time_s = self._shift_s = -math.inf

    def use_rig(self, rig: Rig, source: str) -> Camera:
        """Returns the camera of the stored frames. The dataset's rig is only as well known as its least known one."""
        rig = rig.changed(camera=stored_camera(rig.camera))
        for earlier in self._rigs:
            earlier.check_same_camera(rig, "the sources before it", source)
        self._rigs += [rig] * (rig not in self._rigs)
        first = self._rigs[0]
        self.rig = no_surer_than(first, self._rigs)
        self._other = None if rig.car == first.car else rig
        return self.rig.camera

    def add(self, rgb: Pixels, time_s: float, **labels: float) -> None:
        assert self.rig, "use_rig comes first"
        # Each source, and each restart of its clock, follows the one before, so that time only rises.
        earlier = time_s + self._shift_s < self._time_s if "view" in labels else time_s + self._shift_s <= self._time_s
        if not self._count or earlier:
            self._shift_s = max(self._time_s + 1, 0) - time_s
        self._time_s = time_s + self._shift_s
        labels |= {"time_s": self._time_s, "source": len(self.sources)}
        if self._other:
            steering = np.array([labels.get(name, math.nan) for name in _CURVATURES])
            labels |= zip(_CURVATURES, self._other.curvatures_on(self._rigs[0], steering), strict=True)
        row = np.array(tuple(map((_UNKNOWN | labels).get, _UNKNOWN)), LABEL).tobytes()
        pixels = np.ascontiguousarray(fit(rgb, self.rig.camera)).data
        self._frames.write(pixels)
        self.labels += row
        self.digest.update(pixels)
        self.digest.update(row)
        self._count += 1

    def end_source(self, name: str, **more: Any) -> None:
        self.sources.append(Source(name=name, frames=self._count, cut=dict(self.cut), **more))
        self.cut, self._count = Counter(), 0


@contextmanager
def write_dataset(path: Path) -> Iterator[DatasetWriter]:
    """The dataset appears when the block ends well, and otherwise nothing does."""
    refuse_existing(path)
    with staged(path) as scratch:
        scratch.mkdir()
        with (scratch / "frames.rgb").open("wb") as frames:
            writer = DatasetWriter(frames)
            yield writer
        if not writer.labels or not writer.rig:
            cut = sum((Counter(source.cut) for source in writer.sources), Counter[str]())
            causes = ", ".join(f"{count:,} {cause}" for cause, count in cut.items()) or "it has no images"
            raise NoFrameError(f"no usable frame in {', '.join(s.name for s in writer.sources)}: {causes}")
        np.save(scratch / "labels.npy", np.frombuffer(writer.labels, LABEL))
        info = DatasetInfo(rig=writer.rig, sources=tuple(writer.sources), sha256=writer.digest.hexdigest())
        _write_info(scratch / "dataset.json", info)
