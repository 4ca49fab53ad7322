"""Any recording as a stream of frames, each with all that is known of it. Nothing is cut."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lanekeep.data.dataset import LABEL, Dataset
from lanekeep.data.sources.pairing import COMMAND_LASTS_S
from lanekeep.data.sources.recognise import Sources
from lanekeep.data.sources.source import ImportOptions
from lanekeep.driving.geometry import Pixels
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import Command, Guidance, Moment
from lanekeep.errors import LanekeepError


def playback(
    path: Path, scratch: Path | None = None, advance: Callable[[float], None] = lambda _: None
) -> Iterator[tuple[Rig, Moment, Pixels]]:
    if (path / "dataset.json").is_file():
        data = Dataset.open(path)
        for number, row in enumerate(data.labels):
            advance(1 / len(data))
            if not row["view"]:
                yield (
                    data.info.rig,
                    _moment(dict(zip(LABEL.names or (), row.tolist(), strict=True))),
                    data.frame(number),
                )
        return
    sources = Sources([path], scratch)
    # Nothing is learnt from these labels, so doubts about them are no reason to refuse.
    for reader in sources.readers(ImportOptions(check_sign=False, hold=COMMAND_LASTS_S)):
        told = 0.0
        for sample in reader:
            advance((reader.share_read - told) / len(sources))
            told = reader.share_read
            try:
                rgb = sample.load()
            except (LanekeepError, OSError):
                continue
            rig = reader.rig.changed(camera=reader.rig.camera.changed(width=rgb.shape[1], height=rgb.shape[0]))
            yield rig, sample.moment or _moment(sample.labels), rgb


def _moment(labels: dict[str, Any]) -> Moment:
    def value(name: str) -> float:
        return float(labels.get(name, "nan"))

    return Moment(
        round(value("time_s") * 1e9),
        Command(value("policy_curvature"), 0.0),
        Command(value("curvature"), value("speed_mps")),
        Guidance(turn=value("turn"), offset_m=value("offset_m")),
        speed_mps=value("measured_speed_mps"),
    )
