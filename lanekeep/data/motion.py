"""How the picture moves sideways. It shows which way a car turned, and when, whatever its labels say."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.geometry import Floats, Pixels

WIDTH = 80
MAX_STEP_S = 0.26  # frames further apart are too unlike
STRETCH = 50  # frames
REACH = 20  # frames by which labels are tried early and late
MIN_PAIRS = 40
ALIKE = 0.2  # the least correlation of two pictures of one scene
SURE = 0.35  # a correlation that chance seldom gives
CLEAR = 0.5  # one that is reason enough to overrule a format's own sign


class Agreement(NamedTuple):
    correlation: float  # negative where the labels have the wrong sign
    delay_s: float  # from a label to the motion that it matches best; negative where the label comes after it
    at_once: float  # the correlation without any delay
    pairs: int

    @property
    def sure(self) -> bool:
        return abs(self.correlation) >= max(SURE, 5 / self.pairs**0.5)

    @property
    def clear_sign(self) -> int:
        """1 or -1 where the match is strong, and does not hang on a delay. Otherwise 0."""
        strong = self.sure and abs(self.correlation) >= CLEAR and abs(self.at_once) >= SURE
        return int(np.sign(self.correlation)) if strong and self.correlation * self.at_once > 0 else 0


def small_grey(rgb: Pixels) -> Pixels:
    if rgb.ndim == 2:
        return rgb
    size = WIDTH, max(round(WIDTH * rgb.shape[0] / rgb.shape[1]), 24)
    return np.asarray(cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA))


def telling_pairs(time_s: Floats, steering: Floats, usable: NDArray[np.bool_], budget: int) -> tuple[list[int], float]:
    """The first frame of at most `budget` pairs, from where the steering varies most; and the time between frames."""
    steps_s = np.diff(time_s)
    follows = (steps_s > 0) & (steps_s <= MAX_STEP_S) & usable[1:] & usable[:-1]
    if follows.sum() < MIN_PAIRS:
        return [], 0.0
    step_s = float(np.median(steps_s[follows]))
    follows &= steps_s < 1.6 * step_s
    known = np.where(usable, steering, 0.0)
    starts = sorted(range(0, len(follows), STRETCH), key=lambda start: -np.std(known[start : start + STRETCH]))
    chosen = sorted(i for start in starts[: budget // STRETCH] for i in range(start, start + STRETCH))
    return [i for i in chosen if i < len(follows) and follows[i]], step_s


def agreement(
    time_s: Floats, steering: Floats, usable: NDArray[np.bool_], frame: Callable[[int], Pixels | None], budget: int
) -> Agreement | None:
    """`steering` is positive to the left. It reads the frames of `telling_pairs`, in RGB or from `small_grey`."""
    firsts, step_s = telling_pairs(time_s, steering, usable, budget)
    pairs, moves = _moves(firsts, frame)
    if len(pairs) < MIN_PAIRS:
        return None
    moves = moves.clip(*np.percentile(moves, [2, 98]))

    def correlation(delay: int) -> float:
        at = (pairs - delay).clip(0, len(time_s) - 1)
        near = usable[at] & (np.abs(time_s[pairs] - time_s[at] - delay * step_s) < (0.5 + 0.1 * abs(delay)) * step_s)
        if near.sum() < max(MIN_PAIRS, len(pairs) // 3) or not np.ptp(steering[at[near]]) or not np.ptp(moves[near]):
            return 0.0
        return float(np.corrcoef(steering[at[near]], moves[near])[0, 1])

    found = {delay: correlation(delay) for delay in range(-REACH, REACH + 1)}
    # Half a weave later the sign is the other one, so a long delay has to match clearly better.
    best = max(
        found, key=lambda delay: abs(found[delay]) - 0.001 * abs(delay - 2) - 0.1 * (found[delay] * found[2] < 0)
    )
    return Agreement(found[best], best * step_s, max(found[0], found[1], found[2], key=abs), len(pairs))


def _moves(firsts: list[int], frame: Callable[[int], Pixels | None]) -> tuple[NDArray[np.intp], Floats]:
    """Pixels to the right, which is how the picture goes in a left turn. Its lowest third shows speed instead."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(0)
    moves: dict[int, float] = {}
    greys: dict[int, Pixels | None] = {}
    for first in firsts:
        greys = {
            i: greys[i] if i in greys else None if (rgb := frame(i)) is None else small_grey(rgb)
            for i in (first, first + 1)
        }
        before, after = greys.values()
        if before is not None and after is not None and before.shape == after.shape:
            move = float(np.median(flow.calc(before, after, None)[: len(before) * 2 // 3, :, 0]))  # type: ignore[call-overload]
            # Unrelated pictures have a flow too, which means nothing.
            if cv2.matchTemplate(np.roll(before, round(move), axis=1), after, cv2.TM_CCOEFF_NORMED).item() > ALIKE:
                moves[first] = move
    return np.array(list(moves), np.intp), np.array(list(moves.values()))
