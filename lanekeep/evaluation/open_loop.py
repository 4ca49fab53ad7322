"""A model's steering against a dataset's labels, in shares of full lock."""

from collections.abc import Callable
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanekeep.data.dataset import Dataset
from lanekeep.data.labelling import TURN_LOCK
from lanekeep.driving.geometry import Floats
from lanekeep.driving.history import History
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.records import NAMES
from lanekeep.driving.warp import Warp
from lanekeep.errors import LanekeepError
from lanekeep.parallel import in_parallel

LEAD_IN = 40  # frames, that fill a temporal model's memory before its part
WORST = 12
APART = 10  # frames between two of the worst, which would otherwise be one moment again and again


def scored_frames(data: Dataset) -> NDArray[np.intp]:
    """A side camera's label is a rule of thumb, so it is no yardstick."""
    numbers = np.flatnonzero(data.used & (data.labels["view"] == 0))
    if not len(numbers):
        raise LanekeepError(f"all of the frames of {data.path} that could be scored are excluded")
    return numbers


def predictions(pilot: Pilot, data: Dataset, numbers: NDArray[np.intp], advance: Callable[[float], None]) -> Floats:
    rig, ours = data.info.rig, pilot.info.rig
    placed = rig.camera_known != "unknown"
    camera = rig.camera if placed else ours.camera.changed(sensor=rig.camera.sensor)
    if not placed and not ours.camera.has_aspect(rig.camera.width, rig.camera.height):
        rig.check_same_camera(ours, str(data.path), f"model {pilot.name}")
    warp, own_side = Warp(camera, pilot.info), pilot.info.trained_heads[0][1]

    def predict(part: NDArray[np.intp], _cancelled: Event) -> list[float]:
        found, history = [], History(pilot.info)
        lead = min(int(part[0]), LEAD_IN * (pilot.info.history > 1))
        chosen = numbers[part[0] - lead : part[-1] + 1]
        labels = data.labels[["time_s", "turn", "side"]][chosen].tolist()
        for number, (time_s, turn, side) in zip(chosen.tolist(), labels, strict=True):
            prepared = warp.prepared(data.frame(number))
            column = pilot.column(NAMES.get(turn, "straight"), NAMES.get(side, own_side))
            found.append(pilot.outputs(history.stacked(prepared, time_s)[None])[0].item(column))
        advance(len(part) / len(numbers))
        return found[lead:]

    curvatures = np.concatenate(in_parallel(predict, np.array_split(np.arange(len(numbers)), len(numbers) // 256 + 1)))
    if not np.isfinite(curvatures).all():
        raise LanekeepError(f"model {pilot.name} gives no number for frame {numbers[~np.isfinite(curvatures)][0]}")
    return rig.car.lock_fractions(ours.curvatures_on(rig, curvatures))


def correlation(a: Floats, b: Floats) -> float | None:
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) > 1e-9 and np.ptp(b) > 1e-9 else None


def evaluate(pilot: Pilot, data: Dataset, advance: Callable[[float], None] = lambda _: None) -> dict[str, Any]:
    numbers, car = scored_frames(data), data.info.rig.car
    labels, found = car.lock_fractions(data.curvature[numbers]), predictions(pilot, data, numbers, advance)
    score: dict[str, Any] = {"correlation": correlation(labels, found)}
    # Of the line through the model's steering against the label, in shares of full lock with left positive.
    score["slope"] = float(np.polyfit(labels, found, 1)[0]) if np.ptp(labels) > 1e-9 else None
    score["bias"] = float((found - labels).mean())
    parts = {"": np.isfinite(labels), "_straight": np.abs(labels) <= TURN_LOCK}
    for end, chosen in (parts | {"_left": labels > TURN_LOCK, "_right": labels < -TURN_LOCK}).items():
        score[f"frames{end}"] = int(chosen.sum())
        # The best constant: the median for an absolute error, and the mean for a squared one.
        for key, guess in (("steer_mae", found), ("constant_mae", np.median(labels))):
            score[key + end] = float(np.abs(guess - labels)[chosen].mean()) if chosen.any() else None

    score["source_units"], units = [], [source.unit for source in data.info.sources]
    for unit in dict.fromkeys(units):
        own = np.isin(data.labels["source"][numbers], [i for i, other in enumerate(units) if other == unit])
        if own.any():
            theirs = unit.value(labels[own], car)
            mse = float(np.mean((unit.value(found[own], car) - theirs) ** 2))
            score["source_units"].append({"unit": unit.name, "mse": mse, "constant_mse": float(theirs.var())})

    errors, score["worst"] = np.abs(found - labels), []
    while len(score["worst"]) < WORST and errors[at := int(errors.argmax())] >= 0:
        score["worst"].append({"frame": int(numbers[at]), "label": labels[at], "model": found[at]})
        errors[max(at - APART, 0) : at + APART + 1] = -1
    seen = any(fingerprint.startswith(data.info.sha256) for fingerprint in pilot.info.data_sha256)
    return score | {"notes": ["The model was trained on this dataset, so it will do worse on others."] * seen}
