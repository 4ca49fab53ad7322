"""95 % confidence intervals."""

import math
import statistics
from collections.abc import Sequence

# Student's t at 97.5 %, by degrees of freedom. Beyond them, a series in 1/df is within 0.01.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447)


def interval(values: Sequence[float]) -> tuple[float | None, float | None]:
    """The mean, and half the width of its interval. One value gives none."""
    mean = statistics.fmean(values) if values else None
    return mean, half_width(len(values), sum(values), sum(value**2 for value in values))


def half_width(count: int, total: float, squares: float) -> float | None:
    """From sums, which the tallies of several drives can add up."""
    if count < 2:
        return None
    freedom = count - 1
    t = _T[freedom - 1] if freedom <= len(_T) else 1.96 + 2.372 / freedom + 3.2 / freedom**2
    return t * math.sqrt(max(squares - total**2 / count, 0.0) / freedom / count)


def count_interval(count: int) -> tuple[float, float]:
    """The exact one, of the mean of a Poisson count."""

    def mean_at(at_most: int, chance: float) -> float:
        low, high = 0.0, at_most + 10 * math.sqrt(at_most + 1)
        for _ in range(30):
            mean = (low + high) / 2
            below = sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(at_most + 1))
            low, high = (mean, high) if below > chance else (low, mean)
        return low

    return mean_at(count - 1, 0.975) if count else 0.0, mean_at(count, 0.025)
