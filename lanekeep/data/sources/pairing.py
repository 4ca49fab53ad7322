"""Which message of a topic goes with each image. A series has a row for each message: arrival, stamp, and values."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanekeep.data.timing import usual_step_s
from lanekeep.driving.geometry import Floats

COMMAND_LASTS_S = 0.5


class Pairs(NamedTuple):
    rows: NDArray[np.intp]  # for each image, the latest message
    age_s: Floats  # of that message; infinite before the first
    by_stamp: bool
    lasts_s: float  # how long a message stands, going by the topic's rate

    def within(self, lasts_s: float) -> NDArray[np.intp]:
        """The rows, with -1 for those that are older."""
        return np.where(np.isfinite(self.age_s) & (self.age_s <= lasts_s), self.rows, -1)


def is_stamped(series: Floats) -> bool:
    stamps = series[series[:, 1] > 0, 1]
    return len(stamps) > 0.9 * len(series) and (len(series) == 1 or bool(np.ptp(stamps) > 0))


def pair(images: Floats, messages: Floats) -> Pairs:
    # A simulator's clock drifts from the recorder's, so the two offsets are compared at the same moments.
    image_offsets = np.interp(messages[:, 0], images[:, 0], np.nan_to_num(images[:, 0] - images[:, 1]))
    apart_s = abs(np.median(messages[:, 0] - messages[:, 1] - image_offsets))
    by_stamp = is_stamped(images) and is_stamped(messages) and bool(apart_s < 2)
    by_stamp = by_stamp and not (np.diff(messages[:, 1]) < -1).any()  # a restarted clock repeats its stamps
    image_s, message_s = images[:, int(by_stamp)], messages[:, int(by_stamp)]
    order = np.argsort(message_s, kind="stable")
    message_s = message_s[order]
    # The latest message, unless one follows so closely that it is the answer to this frame.
    latest = np.searchsorted(message_s, image_s + 1e-6) - 1
    following = np.minimum(latest + 1, len(order) - 1)
    age_s = np.where(latest < 0, math.inf, image_s - message_s[latest])
    soon_s = np.abs(message_s[following] - image_s)
    answers = soon_s < np.minimum(age_s, np.nan_to_num(usual_step_s(image_s), nan=0.05) / 2)
    lasts_s = max(COMMAND_LASTS_S, 3 * np.nan_to_num(usual_step_s(message_s)))
    return Pairs(order[np.where(answers, following, latest)], np.where(answers, 0.0, age_s), by_stamp, lasts_s)


def sent_on_change(arrival_s: Floats, moving: NDArray[np.bool_]) -> bool:
    """Whether commands come in bursts, as from keys. A steady stream that broke off once or twice does not."""
    silent = np.diff(arrival_s) > COMMAND_LASTS_S
    starts, ends = np.append(True, silent), np.append(silent, True)
    in_bursts = np.median(arrival_s[ends] - arrival_s[starts]) <= COMMAND_LASTS_S
    # After a command to stop, silence means only that the car stands.
    silences = int((silent & moving[:-1]).sum())
    return silences >= 3 or bool(in_bursts and (silent.any() or len(arrival_s) == 1))
