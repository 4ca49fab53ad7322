"""Tells a sensor's readings from what it writes when it has none."""

import math

import numpy as np
from numpy.typing import NDArray

from lanekeep.data.dataset import runs
from lanekeep.data.labelling import STANDSTILL_SHARE
from lanekeep.driving.geometry import Floats

MAX_SPEED_MPS = 100.0
HUGE = 1e6  # no steering or speed is so large, in any unit
# The ends of integer types and rows of nines, also as tenths and hundredths.
_MARKERS = [255, *(n / scale for n in (999, 9999, 99999, 32767, 32768, 65534, 65535) for scale in (1, 10, 100))]
_SPIKE_ROWS = 3


def is_marker(values: Floats) -> NDArray[np.bool_]:
    """Whether each is a usual way to write "no reading". It may be a reading all the same."""
    size = np.abs(values)
    return np.asarray((size >= HUGE) | np.isin(np.minimum(size, HUGE).round(2), _MARKERS))


def usual_speed(speeds: Floats) -> float:
    """Of the car while it moves, however long it stood. NaN if it never does."""
    forward = speeds[speeds > 0]
    return float(np.percentile(forward[forward >= 0.01 * forward.max()], 90)) if len(forward) else math.nan


def is_standing(speeds: Floats) -> NDArray[np.bool_]:
    """Or in reverse. The speeds may have any unit, and one that is NaN shows nothing."""
    return speeds < STANDSTILL_SHARE * usual_speed(speeds)


def plausible_speeds(speeds: Floats, unit_mps: float | None = None) -> Floats:
    """With NaN for markers, for lone spikes, and where the unit is known, for what no car reaches."""
    size = np.abs(speeds)
    size[size > (MAX_SPEED_MPS / unit_mps if unit_mps else HUGE)] = math.nan
    marked = is_marker(size)
    if top := size[~marked & (size > 0)].max(initial=0):
        size[marked & (size > 2 * top)] = math.nan
    if (size > 0).any():
        high = size > 5 * np.percentile(size[size > 0], 90, method="lower")
        for first, last in runs(high):
            if last - first < _SPIKE_ROWS:
                size[first : last + 1] = math.nan
    return np.where(np.isnan(size), math.nan, speeds)


def plausible_times(times: Floats) -> Floats:
    """With NaN for a time that is far from every other, or from two neighbours that follow each other."""
    distinct = np.unique(times[np.isfinite(times)])
    if len(distinct) < 5:
        return times
    gaps = np.diff(distinct)
    step = np.median(gaps)
    lonely = distinct[np.minimum(np.append(gaps, math.inf), np.append(math.inf, gaps)) > 1000 * step]
    times = np.where(np.isin(times, lonely) | np.isinf(times), math.nan, times)
    before, own, after = times[:-2], times[1:-1], times[2:]
    if np.mean(own >= before) > 0.75:  # the neighbours of a shuffled log say nothing
        own[(after > before) & (after - before < 5 * step) & (np.abs(own - before) > 10 * step)] = math.nan
    return times
