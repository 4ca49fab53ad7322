"""Gives a foreign model its metadata. What the user does not say is found by trying it on their dataset."""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lanekeep.data.dataset import Dataset
from lanekeep.driving.geometry import Camera, Floats
from lanekeep.driving.model import HEADS, ModelInfo
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.preprocess import Preprocessing, prepare
from lanekeep.driving.profile import Rig, described_rig
from lanekeep.driving.units import RIGHT_FRACTION, SERVO, UNIT_NAMES, Unit
from lanekeep.errors import LanekeepError
from lanekeep.evaluation import open_loop
from lanekeep.exchange.foreign import SCALES, AdoptOptions, Colour, Foreign, Scale
from lanekeep.files import staged

TRIAL_FRAMES = 80
TOPS = (0.0, 0.125, 0.25, 0.35, 0.375, 0.4375, 0.5, 0.6)
BOTTOMS = (0.0, 0.125, 0.15625)  # the last two hide the bonnet in Udacity's frames
MIN_CORRELATION = 0.3


class Reading(NamedTuple):
    colour: Colour
    scale: Scale
    crop_top: float
    crop_bottom: float

    def steps(self, foreign: Foreign) -> Preprocessing:
        crops = {"crop_top": self.crop_top, "crop_bottom": self.crop_bottom}
        return Preprocessing.parse(
            {"colour": self.colour, "width": foreign.width, "height": foreign.height} | crops, ""
        )


class Adopted(NamedTuple):
    notes: list[str]
    score: dict[str, Any] | None


def adopt(
    path: Path,
    output: Path,
    options: AdoptOptions,
    data: Dataset | None,
    advance: Callable[[float], None] = lambda _: None,
) -> Adopted:
    foreign = Foreign(path, options)
    rig = _rig(options, data)
    readings, units = _readings(foreign, options, rig, data is not None), _units(options, rig, data)
    reading, unit = _best(foreign, readings, units, data, advance) if data else (readings[0], units[0])
    steps = reading.steps(foreign)
    rig = rig.changed(camera=rig.camera.changed(sensor=steps.sensor), curvature_measured=unit.name == "curvature")
    info = ModelInfo(rig=rig, preprocessing=steps, trained_heads=HEADS, speed_known="unknown")
    model = foreign.wrapped(reading.scale, unit, rig.car, info)
    pilot = Pilot(model, str(output))
    score = open_loop.evaluate(pilot, data) if data else None
    if score and (score["correlation"] or 0) < MIN_CORRELATION:
        advice = "give the other --positive" if (score["correlation"] or 0) < -MIN_CORRELATION else "check its options"
        raise LanekeepError(
            f"{path} correlates at {score['correlation'] or 0:.2f} with the dataset's labels, so it was not adopted; "
            f"{advice}, or leave out --dataset to adopt it all the same"
        )
    with staged(output) as scratch:
        scratch.write_bytes(model)
    notes = [
        f"input: {foreign.layout}, {foreign.width}x{foreign.height}, {reading.colour}, scaled to {reading.scale}",
        f"crop: {reading.crop_top:g} of the height from the top, and {reading.crop_bottom:g} from the bottom",
        f"output: value {options.output_index or 0} of {foreign.values}, as {unit.describe()}",
    ]
    tried = len(readings) * len(units)
    return Adopted(
        notes + [f"This fits the dataset best of {tried} readings; an option overrides any part."] * (tried > 1), score
    )


def _rig(options: AdoptOptions, data: Dataset | None) -> Rig:
    if data and not options.vehicle:
        return data.info.rig
    rig = described_rig(options.vehicle, None, small=options.unit == "servo")
    if not data:
        return rig
    size = data.info.rig.camera.model_dump(include={"width", "height", "sensor"})
    return rig.changed(camera=Camera(**size).over(rig.camera))


def _readings(foreign: Foreign, options: AdoptOptions, rig: Rig, can_try: bool) -> list[Reading]:
    masks, single = rig.camera.sensor == "segmentation", foreign.channels == 1
    colours: list[Colour] = [["rgb", "bgr", "yuv"], ["mask", "mask_lines"] if masks else ["grey"]][single]  # type: ignore[assignment]
    scales: list[Scale] = ["0..255"] if foreign.takes_bytes else list(SCALES)[: 3 if single else 4]
    if options.colour and (options.colour in ("rgb", "bgr", "yuv")) == single:
        raise LanekeepError(f"{foreign.path} takes {foreign.channels} channels, which {options.colour} does not have")
    if options.scale and options.scale not in scales:
        raise LanekeepError(f"{foreign.path} cannot take the scale {options.scale}, only {', '.join(scales)}")
    cropped = not can_try or options.crop_top is not None or options.crop_bottom is not None
    choices: dict[str, Any] = {
        "--colour": [options.colour] if options.colour else colours,
        "--scale": [options.scale] if options.scale else scales,
        "--crop-top": [options.crop_top or 0.0] if cropped else TOPS,
        "--crop-bottom": [options.crop_bottom or 0.0] if cropped else BOTTOMS,
    }
    if not can_try and (open_ones := [f"{key} ({', '.join(each)})" for key, each in choices.items() if len(each) > 1]):
        raise LanekeepError(f"give {' and '.join(open_ones)}, or a --dataset to find them on")
    return [Reading(*values) for values in product(*choices.values())]


def _units(options: AdoptOptions, rig: Rig, data: Dataset | None) -> list[Unit]:
    if not data and not (options.has_scale and (options.positive or options.unit == "servo")):
        raise LanekeepError(f"give --unit ({UNIT_NAMES}) and --positive (left, right), or a --dataset to find them on")
    usual = [*(source.unit for source in (data.info.sources if data else ())), SERVO, RIGHT_FRACTION]
    units = [options.resolve(unit, rig.car) for unit in usual]
    # Degrees, radians and curvatures are alike but for a factor, which a weak model's answers would hide.
    return list(dict.fromkeys(units + [unit.flipped() for unit in units if data and not options.positive]))


def _best(
    foreign: Foreign, readings: list[Reading], units: list[Unit], data: Dataset, advance: Callable[[float], None]
) -> tuple[Reading, Unit]:
    rig, numbers = data.info.rig, open_loop.scored_frames(data)
    numbers = numbers[np.argsort(data.curvature[numbers])][np.linspace(0, len(numbers) - 1, TRIAL_FRAMES).astype(int)]
    frames, labels = [data.frame(number) for number in numbers], rig.car.lock_fractions(data.curvature[numbers])

    def answers(reading: Reading, every: int) -> Floats:
        steps = reading.steps(foreign)
        return np.array([foreign.answer(prepare(frame, rig.camera, steps), reading.scale) for frame in frames[::every]])

    def ranked(among: list[Reading], every: int) -> list[tuple[Reading, Unit]]:
        errors = {}
        for reading in among:
            found = answers(reading, every)
            for unit in units:
                error = np.abs(unit.lock_fraction(found, rig.car) - labels[::every]).mean()
                errors[reading, unit] = np.nan_to_num(error, nan=np.inf)
            advance(0.5 / len(among))
        return sorted(errors, key=errors.__getitem__)

    promising = list(dict.fromkeys(reading for reading, _ in ranked(readings, 5)))[:24]
    return ranked(promising, 1)[0]
