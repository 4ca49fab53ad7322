"""Cuts sources into a dataset, a few frames at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from lanekeep.data.dataset import Dataset, DatasetWriter, write_dataset
from lanekeep.data.labelling import MISSING, OVERSIZED, UNREADABLE, WINDOW
from lanekeep.data.privacy import shared_name
from lanekeep.data.sources.log import SIDE_CAMERA_LOCK
from lanekeep.data.sources.recognise import Sources
from lanekeep.data.sources.source import ImportOptions, Load, Reader, Sample
from lanekeep.data.timing import shifted, spaced
from lanekeep.driving.geometry import Camera, Pixels
from lanekeep.driving.preprocess import fit
from lanekeep.driving.profile import Rig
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
    sources = Sources(paths, output.parent)
    with write_dataset(output) as writer:
        rigs = [
            _add_source(reader, options, writer, lambda share: advance(share / len(sources)))
            for reader in sources.readers(options)
        ]
        notes = [*sources.skipped]
        for part in ("car", "camera"):
            if writer.rig and len({getattr(rig, f"{part}_known") for rig in rigs if rig}) > 1:
                known = getattr(writer.rig, f"{part}_known")
                notes.append(f"the {part} is {known} in some sources, and so it is in the whole dataset")
        writer.sources[-1:] = [last.changed(notes=(*last.notes, *notes)) for last in writer.sources[-1:]]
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
) -> Rig | None:
    """Returns the source's rig, if it had a picture."""
    samples = spaced(shifted(reader, options.lag) if options.lag else reader, options.spacing)
    recoveries, told, rig = 0, 0.0, None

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
        rig = reader.rig.changed(camera=size.over(reader.rig.camera))
        camera = writer.use_rig(rig, str(reader.path))
        add(sample, [first, *(_picture(load, camera) for _, load in sample.side_views)])
        for count, decoded in enumerate(_decoded(samples, camera)):
            add(*decoded)
            if count % BATCH == 0:
                advance(reader.share_read - told)
                told = reader.share_read
    writer.cut += reader.damaged
    facts = {"kind": reader.kind, "unit": reader.unit, "time_known": reader.time_known, "dropped": reader.dropped}
    writer.end_source(shared_name(reader.path), cut_recoveries=recoveries, notes=tuple(reader.notes), **facts)
    return rig
