"""Finds which of a foreign model's values steers, and in which unit, from its answers to labelled frames."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lanekeep.driving.geometry import Car, Floats
from lanekeep.driving.units import CURVATURE, RIGHT_FRACTION, SERVO, Unit, UnitOptions
from lanekeep.evaluation.open_loop import correlation
from lanekeep.exchange.foreign import MAX_LOCK, AdoptOptions
from lanekeep.exchange.steering import Steering

# Any error can be made a little smaller by a factor. So a rarer unit must do clearly better than a usual one, and one
# that is fitted to the labels better again. Each step multiplies the error, and adds to it.
USUAL, RARE, FITTED_SCALE, FITTED = range(4)
STEP_FACTOR, STEP_LOCK = 1.15, 0.003
# And it must follow the labels well, or it would only make a poor model steer less.
CLOSE_CORRELATION, CLOSE_SLOPES = 0.6, (0.4, 1.6)
MAX_CLASSES = 9  # whose order and steering are found from the labels
IN_ORDER_CORRELATION = 0.8  # of the steering with the mean label of each class
LEFT_FRACTION = RIGHT_FRACTION.flipped()


class Match(NamedTuple):
    cost: float
    rarity: int
    steering: Steering
    unit: Unit


class Matcher:
    def __init__(self, steerings: list[Steering], options: AdoptOptions, car: Car, own_units: list[Unit]) -> None:
        """`own_units` are those of the dataset's sources."""
        self._steerings, self._options, self._car = steerings, options, car
        self._for_bins = self._resolved([RIGHT_FRACTION], USUAL)
        self._for_values = self._resolved([*own_units, SERVO, RIGHT_FRACTION], USUAL)
        if not options.has_scale:
            rare = [
                *(UnitOptions(unit=name).resolve(CURVATURE, car) for name in ("deg", "rad")),
                *[CURVATURE] * (not options.straight),
                Unit(name="0 to 1", straight=0.5, full_left=0.0),
                Unit(name="per cent of lock", full_left=-100.0),
                Unit(name="microseconds", straight=1500.0, full_left=1000.0),
            ]
            self._for_values |= {
                unit: rarity for unit, rarity in self._resolved(rare, RARE).items() if unit not in self._for_values
            }

    def _resolved(self, usual: list[Unit], rarity: int) -> dict[Unit, int]:
        units = [self._options.resolve(unit, self._car) for unit in usual]
        return dict.fromkeys(units + [unit.flipped() for unit in units if not self._options.positive], rarity)

    def matches(self, values: Floats, labels: Floats) -> Iterator[Match]:
        """`values` are frames x all that the model gives, and `labels` shares of full lock with left positive."""
        for steering, unit, rarity in self._ways(values, labels):
            found = self._steered(values, steering, unit)
            error = float(np.nan_to_num(_rms(found - labels), nan=np.inf))
            if rarity == USUAL or (math.isfinite(error) and _follows_closely(found, labels)):
                yield Match(error * STEP_FACTOR**rarity + STEP_LOCK * rarity, rarity, steering, unit)

    def misfit(self, values: Floats, labels: Floats, match: Match) -> str:
        """Why a match cannot be trusted, though its steering may rise and fall with the labels."""
        found, answers = self._steered(values, match.steering, match.unit), match.steering.read(values)
        if 0 < (classes := len(match.steering.bins)) <= MAX_CLASSES:
            seen, winners = np.unique(match.steering.winners(values), return_inverse=True)
            if len(seen) < min(classes, 3) and not self._options.bins:
                return (
                    f"the dataset brings out only {len(seen)} of its {classes} classes; use one that turns both ways, "
                    "or give --bins if they run evenly from lock to lock"
                )
            wanted = (np.bincount(winners, labels) / np.bincount(winners))[winners]
            if (correlation(found, wanted) or 0.0) < IN_ORDER_CORRELATION:
                return "its classes do not run from lock to lock; leave out --bins, --unit and --positive, if given"
        if not (fitted := _fitted(answers, labels, None)):
            return ""
        error, least = _rms(found - labels), _rms(fitted.lock_fraction(answers, self._car) - labels)
        if error > max(2 * least, labels.std() / 2) or found.std() < labels.std() / 10:
            return (
                f"read as {match.unit.name} it is off by {error:.0%} of full lock, since the labels have it straight "
                f"at {fitted.straight:.4g} and at full left lock at {fitted.full_left:.4g}; check --unit"
            )
        return ""

    def _steered(self, values: Floats, steering: Steering, unit: Unit) -> Floats:
        return unit.lock_fraction(steering.read(values), self._car).clip(-MAX_LOCK, MAX_LOCK)

    def _ways(self, values: Floats, labels: Floats) -> Iterator[tuple[Steering, Unit, int]]:
        options = self._options
        for steering in self._steerings:
            for unit, rarity in (self._for_bins if steering.bins else self._for_values).items():
                yield steering, unit, rarity
            if options.has_scale:
                continue
            answers = steering.read(values)
            for straight, rarity in ((options.straight or 0.0, FITTED_SCALE), (options.straight, FITTED)):
                if (fitted := _fitted(answers, labels, straight)) and options.positive in (None, fitted.positive):
                    yield steering, fitted, rarity
            if 0 < len(steering.bins) <= MAX_CLASSES and not options.positive:
                winners = steering.winners(values)
                if len(set(winners)) == len(steering.bins):
                    classes = (float(np.median(labels[winners == each])) for each in range(len(steering.bins)))
                    yield steering._replace(bins=tuple(classes)), LEFT_FRACTION, FITTED_SCALE


def _rms(errors: Floats) -> float:
    return math.sqrt(np.mean(errors**2))


def _follows_closely(found: Floats, labels: Floats) -> bool:
    together = correlation(found, labels) or 0.0
    if together < CLOSE_CORRELATION:
        return False
    return CLOSE_SLOPES[0] <= together * float(found.std() / labels.std()) <= CLOSE_SLOPES[1]


def _fitted(answers: Floats, labels: Floats, straight: float | None) -> Unit | None:
    """The unit in which the answers come nearest to the labels, with its `straight` where that is known."""
    if not np.isfinite(answers).all() or not np.ptp(answers):
        return None
    moved = answers - (answers.mean() if straight is None else straight)
    if abs(gain := float(moved @ labels / (moved @ moved))) < 1e-12:
        return None
    straight = float(answers.mean() - labels.mean() / gain) if straight is None else straight
    straight, full_left = float(f"{straight:.6g}"), float(f"{straight + 1 / gain:.6g}")
    return (
        Unit(name="a unit fitted to the labels", straight=straight, full_left=full_left)
        if straight != full_left
        else None
    )
