"""95 % confidence intervals, which stay within what their quantity can be. SciPy is too heavy for the car."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# Student's t at 97.5 %, by degrees of freedom. Beyond them, a series in 1/df is within 0.01.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447)
_Z = 1.96

Span = tuple[float, float]
ANY: Span = -math.inf, math.inf
POSITIVE: Span = 0.0, math.inf
SHARE: Span = 0.0, 1.0


class Estimate(NamedTuple):
    """A value, and the ends of its interval if it has one."""

    value: float | None
    ends: Span | None = None

    def fields(self, key: str) -> dict[str, float | None]:
        """For JSON. Only an interval that reaches equally far to both sides can be written with a ±."""
        low, high, half = None, None, None
        if self.ends and self.value is not None:
            low, high = self.ends
            half = (high - low) / 2 if math.isclose(self.value - low, high - self.value) else None
        return {key: self.value, f"{key}_low": low, f"{key}_high": high, f"{key}_ci95": half}

    def covering(self, other: Span) -> "Estimate":
        """With an interval that is wide enough to hold the other too."""
        points = *(self.ends or ()), *other, *([] if self.value is None else [self.value])
        return Estimate(self.value, (min(points), max(points)))


def mean_of(values: Sequence[float], possible: Span = ANY) -> Estimate:
    """The mean of independent values, with Student's interval."""
    mean = statistics.fmean(values) if values else None
    return around(mean, len(values), sum(values), sum(value**2 for value in values), possible)


def around(value: float | None, count: int, total: float, squares: float, possible: Span) -> Estimate:
    """Student's interval from the samples' sums, which the tallies of several drives can add up.

    Cutting off what is impossible loses no confidence. Samples that do not differ give no interval.
    """
    if value is None or count < 2 or (spread := squares - total**2 / count) <= 1e-12 * squares:
        return Estimate(value)
    freedom = count - 1
    t = _T[freedom - 1] if freedom <= len(_T) else _Z + 2.372 / freedom + 3.2 / freedom**2
    half = t * math.sqrt(spread / freedom / count)
    return Estimate(value, (max(value - half, possible[0]), min(value + half, possible[1])))


def share_interval(successes: float, trials: int) -> Span:
    """Wilson's, of the chance of a success."""
    middle, half = successes + _Z**2 / 2, _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    return max((middle - half) / (trials + _Z**2), 0.0), min((middle + half) / (trials + _Z**2), 1.0)


def count_interval(count: int) -> Span:
    """The exact one, of the mean of a Poisson count."""

    def mean_at(at_most: int, chance: float) -> float:
        low, high = 0.0, at_most + 10 * math.sqrt(at_most + 1)
        for _ in range(30):
            mean = (low + high) / 2
            below = sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(at_most + 1))
            low, high = (mean, high) if below > chance else (low, mean)
        return low

    return mean_at(count - 1, 0.975) if count else 0.0, mean_at(count, 0.025)
