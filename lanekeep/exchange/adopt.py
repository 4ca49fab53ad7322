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
from lanekeep.driving.units import RIGHT_FRACTION, SERVO, UNIT_NAMES
from lanekeep.errors import LanekeepError
from lanekeep.evaluation import open_loop
from lanekeep.exchange.foreign import SCALES, AdoptOptions, Colour, Foreign, Scale
from lanekeep.exchange.matching import USUAL, Match, Matcher
from lanekeep.files import staged

TRIAL_FRAMES = 80
TOPS = (0.0, 0.125, 0.25, 0.35, 0.375, 0.4375, 0.5, 0.6)
BOTTOMS = (0.0, 0.125, 0.15625)  # the last two hide the bonnet in Udacity's frames
MIN_CORRELATION = 0.3
ABSURD_LOCK = 3.0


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


class Choice(NamedTuple):
    reading: Reading
    match: Match
    misfit: str = ""  # why it cannot be trusted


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
    foreign = Foreign(path, options, data is not None)
    rig = _rig(options, data)
    readings = _readings(foreign, options, rig, data is not None)
    choice = (
        _best(foreign, readings, options, rig, data, advance) if data else _told(foreign, readings[0], options, rig)
    )
    reading, steering, unit = choice.reading, choice.match.steering, choice.match.unit
    steps = reading.steps(foreign)
    rig = rig.changed(camera=rig.camera.changed(sensor=steps.sensor), curvature_measured=unit.name == "curvature")
    info = ModelInfo(rig=rig, preprocessing=steps, trained_heads=HEADS, speed_known="unknown")
    model = foreign.wrapped(reading.scale, steering, unit, rig.car, info)
    pilot = Pilot(model, str(output))
    score = open_loop.evaluate(pilot, data) if data else None
    if score and (score["correlation"] or 0) < MIN_CORRELATION:
        advice = "give the other --positive" if (score["correlation"] or 0) < -MIN_CORRELATION else "check its options"
        advice += f" (the best was {steering.describe(foreign.values)})" * (foreign.values > 1)
        raise LanekeepError(
            f"{path} correlates at {score['correlation'] or 0:.2f} with the dataset's labels, so it was not adopted; "
            f"{advice}, or leave out --dataset to adopt it all the same"
        )
    if choice.misfit:
        raise LanekeepError(f"{path} was not adopted: {choice.misfit}")
    with staged(output) as scratch:
        scratch.write_bytes(model)
    notes = [
        f"input: {foreign.layout}, {foreign.width}x{foreign.height}, {reading.colour}, scaled to {reading.scale}",
        f"crop: {reading.crop_top:g} of the height from the top, and {reading.crop_bottom:g} from the bottom",
        f"output: {steering.describe(foreign.values)}, as {unit.describe()}",
    ]
    return Adopted(notes + ["This fits the dataset best; an option overrides any part."] * bool(data), score)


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


def _told(foreign: Foreign, reading: Reading, options: AdoptOptions, rig: Rig) -> Choice:
    (steering,) = foreign.steerings
    if not ((options.has_scale or steering.bins) and (options.positive or options.unit == "servo")):
        unit_and = "" if steering.bins else f"--unit ({UNIT_NAMES}) and "
        raise LanekeepError(f"give {unit_and}--positive (left, right), or a --dataset to find them on")
    unit = options.resolve(SERVO if options.unit == "servo" else RIGHT_FRACTION, rig.car)
    answers = steering.read(foreign.probes)
    absurd = np.abs(unit.lock_fraction(answers, rig.car)).min() > ABSURD_LOCK
    misfit = f"it gives {answers[0]:.4g} for a grey frame, which as {unit.name} is far beyond full lock; check --unit"
    return Choice(reading, Match(0.0, USUAL, steering, unit), misfit if absurd else "")


def _best(
    foreign: Foreign,
    readings: list[Reading],
    options: AdoptOptions,
    model_rig: Rig,
    data: Dataset,
    advance: Callable[[float], None],
) -> Choice:
    rig, numbers = data.info.rig, open_loop.scored_frames(data)
    numbers = numbers[np.argsort(data.curvature[numbers])][np.linspace(0, len(numbers) - 1, TRIAL_FRAMES).astype(int)]
    frames = [data.frame(number) for number in numbers]
    labels = model_rig.car.lock_fractions(rig.curvatures_on(model_rig, data.curvature[numbers]))
    matcher = Matcher(foreign.steerings, options, model_rig.car, [source.unit for source in data.info.sources])

    def answers(reading: Reading, every: int) -> Floats:
        steps = reading.steps(foreign)
        return np.array([foreign.answer(prepare(frame, rig.camera, steps), reading.scale) for frame in frames[::every]])

    def ranked(among: list[Reading], every: int) -> list[Choice]:
        choices = []
        for reading in among:
            choices += [Choice(reading, match) for match in matcher.matches(answers(reading, every), labels[::every])]
            advance(0.5 / len(among))
        return sorted(choices, key=lambda choice: choice.match.cost)

    # On so few frames a fitted unit may be lucky, so such readings do not crowd out those in a usual unit.
    rough = ranked(readings, 5)
    usual = list(dict.fromkeys(choice.reading for choice in rough if choice.match.rarity == USUAL))[:24]
    promising = {*usual, *list(dict.fromkeys(choice.reading for choice in rough))[:24]}
    best = ranked([reading for reading in readings if reading in promising], 1)[0]
    return best._replace(misfit=matcher.misfit(answers(best.reading, 1), labels, best.match))
