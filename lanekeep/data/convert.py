"""Cuts sources into a dataset, a few frames at a time."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from lanekeep.data.dataset import Dataset, DatasetWriter, write_dataset
from lanekeep.data.labelling import MISSING, OVERSIZED, UNREADABLE, WINDOW
from lanekeep.data.sources.log import SIDE_CAMERA_LOCK
from lanekeep.data.sources.recognise import sources_in
from lanekeep.data.sources.source import ImportOptions, Load, Reader, Sample
from lanekeep.data.timing import shifted, spaced
from lanekeep.driving.geometry import Camera, Pixels
from lanekeep.driving.preprocess import fit
from lanekeep.errors import LanekeepError, OversizedError
from lanekeep.parallel import THREADS

BATCH = 32  # frames that one thread decodes at a time
AS_THEY_ARE = ImportOptions()


def convert(
    paths: Sequence[Path],
    output: Path,
    options: ImportOptions = AS_THEY_ARE,
    advance: Callable[[float], None] = lambda _: None,
) -> Dataset:
    if len({path.resolve() for path in paths}) < len(paths):
        raise LanekeepError("a source is named twice")
    openers = [opener for path in paths for opener in sources_in(path, output.parent)]
    with write_dataset(output) as writer:
        for opener in openers:
            _add_source(opener(options), options, writer, lambda share: advance(share / len(openers)))
    return Dataset.open(output)


def _picture(load: Load, camera: Camera | None) -> Pixels | str:
    """Or why there is none."""
    try:
        rgb = load()
    except FileNotFoundError:
        return MISSING
    except OversizedError:
        return OVERSIZED
    except (LanekeepError, OSError):
        return UNREADABLE
    if camera and not camera.has_aspect(rgb.shape[1], rgb.shape[0]):
        return "of another shape than the first frame"
    return fit(rgb, camera) if camera else rgb


def _decoded(samples: Iterator[Sample], camera: Camera) -> Iterable[tuple[Sample, list[Pixels | str]]]:
    """Threads decode the next batches while this one is written."""

    def decode(batch: list[Sample]) -> list[tuple[Sample, list[Pixels | str]]]:
        return [
            (
                each,
                [each.cut] if each.cut else [_picture(load, camera) for _, load in ((0, each.load), *each.side_views)],
            )
            for each in batch
        ]

    with ThreadPoolExecutor(THREADS) as pool:
        pending = []
        while batch := list(islice(samples, BATCH)):
            pending.append(pool.submit(decode, batch))
            if len(pending) > THREADS:
                yield from pending.pop(0).result()
        for future in pending:
            yield from future.result()


def _add_source(
    reader: Reader, options: ImportOptions, writer: DatasetWriter, advance: Callable[[float], None]
) -> None:
    samples = spaced(shifted(reader, options.lag) if options.lag else reader, options.spacing)
    recoveries, told = 0, 0.0

    def add(sample: Sample, pictures: list[Pixels | str]) -> None:
        nonlocal recoveries
        recoveries += sample.cut == WINDOW and sample.recovery
        for view, picture in zip((0.0, *(view for view, _ in sample.side_views)), pictures, strict=False):
            if isinstance(picture, str):
                writer.cut[picture] += 1
                continue
            labels, car = sample.labels, reader.rig.car
            if view:  # it shows the road from that side of the lane
                fraction = car.lock_fraction(labels["curvature"]) - view * SIDE_CAMERA_LOCK
                labels = labels | {"curvature": car.curvature(min(max(fraction, -1), 1)), "view": view}
            writer.add(picture, **labels)

    for sample in samples:  # up to the first picture, which gives the camera's size
        first = sample.cut or _picture(sample.load, None)
        if isinstance(first, str):
            add(sample, [first])
            continue
        size = Camera.parse({"width": first.shape[1], "height": first.shape[0]}, f"the first image of {reader.path}")
        camera = writer.use_rig(reader.rig.changed(camera=size.over(reader.rig.camera)), str(reader.path))
        add(sample, [first, *(_picture(load, camera) for _, load in sample.side_views)])
        for count, decoded in enumerate(_decoded(samples, camera)):
            add(*decoded)
            if count % BATCH == 0:
                advance(reader.share_read - told)
                told = reader.share_read
    writer.cut += reader.damaged
    facts = {"kind": reader.kind, "unit": reader.unit, "time_known": reader.time_known, "dropped": reader.dropped}
    writer.end_source(_name(reader.path), cut_recoveries=recoveries, notes=tuple(reader.notes), **facts)


def _name(path: Path) -> str:
    """Datasets get shared, so it has none of this machine's folders, but for one that tells like names apart."""
    path = path.resolve()
    usual = path.stem.lower() in ("images", "img", "tub", "data", "dataset", "driving_log", "log")
    return os.fsencode(f"{path.parent.name}/{path.name}" if usual else path.name).decode(errors="replace")
