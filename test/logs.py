"""Other people's data, with known contents. Frame N is grey level 10 N, so a label shows whose it is."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from lanekeep.data.convert import convert
from lanekeep.data.sources.source import ImportOptions
from lanekeep.driving.profile import load_profile
from lanekeep.evaluation.closed_loop import Drive
from lanekeep.evaluation.scenario import Scenario
from lanekeep.sim.maps import world_source


def save(path, image):
    """An RGB frame, or the frame of that number."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image = np.full((48, 64, 3), 10 * image, np.uint8) if isinstance(image, int) else image
    Path(path).write_bytes(cv2.imencode(Path(path).suffix.lower(), image[..., ::-1])[1].tobytes())


def converted(*paths, **options):
    output = Path(f"dataset-{len(list(Path().glob('dataset-*')))}")
    return convert([Path(path) for path in paths], output, ImportOptions.parse(options, ""))


def left_shares(dataset):
    return dataset.info.rig.car.lock_fractions(dataset.curvature)


def contents(dataset):
    """Each frame's number, with its share of full lock to the left."""
    numbers = np.rint(dataset.frames[:, 0, 0, 0] / 10).astype(int).tolist()
    return list(zip(numbers, left_shares(dataset).round(3).tolist(), strict=True))


def notes(dataset):
    return "\n".join(note for source in dataset.info.sources for note in source.notes)


def snapshot(folder):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in Path(folder).rglob("*") if file.is_file()}


@cache
def simulated_drive():
    """Frames of a winding country road, and the expert's share of full lock to the left for each."""
    profile = load_profile("sim")
    drive = Drive(world_source("country")(11), Scenario(seed=11, seconds=25), profile, None, "expert")
    frames, labels = zip(*((frame(), moment.expert.curvature) for moment, frame in drive), strict=True)
    return np.array(frames[60:]), profile.car.changed(lock_deg=20).lock_fractions(np.array(labels[60:]))


def write_log(folder, frames, to_the_right, header="image_name,steer", times=None):
    lines = [header + ",timestamp" * (times is not None)]
    for number, (frame, steer) in enumerate(zip(frames, to_the_right, strict=True)):
        save(f"{folder}/{number}.bmp", frame)
        lines.append(f"{number}.bmp,{steer:.5f}" + ("" if times is None else f",{times[number]:.3f}"))
    Path(folder, "log.csv").write_text("\n".join(lines))
    return folder
