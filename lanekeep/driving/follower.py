"""A classical expert for a lane between two lines of tape. It needs no training, and labels without a person."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.geometry import TO_OPENCV, Camera, Car, Floats, Pixels
from lanekeep.driving.profile import FollowerSettings
from lanekeep.driving.records import NO_COMMAND, Command, Guidance

# The floor that is looked at, from the camera.
CELL_M, AHEAD_M, ASIDE_M = 0.01, 0.7, 0.5
CELLS = round(AHEAD_M / CELL_M), round(2 * ASIDE_M / CELL_M)
# The lines that are looked for: arcs, by their place, heading and bend at a pivot ahead of the camera.
PIVOT_M, SHIFT_M = 0.26, 0.015
HEADING, BEND, SHIFT = np.meshgrid(
    np.radians(np.arange(-56, 57, 7)), np.arange(-2.25, 2.3, 0.45), np.arange(-28, 29) * SHIFT_M, indexing="ij"
)
ALONG_M = np.linspace(-0.16, 0.3, 14)
LOOK_AHEAD_M = 0.24  # beyond the camera
MIN_SEEN = 0.25  # of one line's length
# A tilt servo or a bracket is seldom where the profile says. The true tilt is the one that makes the lines parallel.
TILTS_DEG = np.arange(-20, 21, 4)
TILTS_EVERY = 3  # frames

COLOURS = {
    "blue": (40, 90, 200),
    "black": (0, 0, 0),
    "white": (255, 255, 255),
    "yellow": (240, 210, 0),
    "red": (210, 20, 20),
    "green": (20, 160, 70),
}

Shares = NDArray[np.float32]


def _lab(rgb: cv2.typing.MatLike) -> Shares:
    """Lightness counts half, since shadows and glare change it more than they change colour."""
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab) * np.array([0.5, 1, 1], np.float32))


def _along(run_m: float) -> tuple[Floats, Floats, Floats]:
    """Of each arc, `run_m` past the pivot: the distance ahead of the camera and to its left, and the heading."""
    chord_m = run_m * np.sinc(BEND * run_m / math.tau)
    middle, end = HEADING + BEND * run_m / 2, HEADING + BEND * run_m
    ahead_m = PIVOT_M + chord_m * np.cos(middle) - SHIFT * np.sin(end)
    return ahead_m, chord_m * np.sin(middle) + SHIFT * np.cos(end), end


class _Floor:
    """The floor from above, for one tilt of the camera."""

    def __init__(self, camera: Camera, contrast: float) -> None:
        self._contrast = contrast
        cells = np.array([[CELL_M, 0, camera.forward_m], [0, CELL_M, -ASIDE_M], [0, 0, 1]])
        self._to_pixels = TO_OPENCV @ camera.ground_to_pixels() @ cells
        self._seen = self._warp(np.ones((camera.height, camera.width), np.uint8), cv2.BORDER_CONSTANT) > 0

    def _warp(self, image: Pixels, border: int) -> Pixels:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpPerspective(image, self._to_pixels, CELLS, flags=flags, borderMode=border))

    def tape(self, rgb: Pixels, colour: Shares | None, hue: Shares | None) -> tuple[Shares, Shares]:
        """For each cell, from 0 to 1, and how it differs from the floor around it.

        `colour` is the tape's by name, and `hue` the way in which it has been seen to differ from the floor.
        """
        above = self._warp(rgb, cv2.BORDER_REPLICATE)
        floor = _lab(cv2.medianBlur(above, 17))
        change = _lab(above) - floor
        strength = np.linalg.norm(change, axis=2)
        if colour is not None:
            strength *= (change * (colour - floor)).sum(axis=2) > 0.4 * strength * np.linalg.norm(
                colour - floor, axis=2
            )
        if hue is not None:
            strength *= (4 * (change @ hue) / (np.linalg.norm(hue) * strength + 1e-3) - 2.7).clip(0.1, 1)
        # A dim room lowers every contrast, so the measure follows the clearest line.
        clear = max(np.percentile(strength[self._seen], 98) if self._seen.any() else 0, self._contrast)
        tape = ((2 * strength / clear - 0.8).clip(0, 1) * self._seen).astype(np.float32)
        return np.asarray(cv2.GaussianBlur(cv2.dilate(tape, np.ones((2, 2))), (5, 5), 1.0)), change


class _Fit(NamedTuple):
    """For each width of the lane and each arc as its middle."""

    score: Floats
    left: Shares  # of that line's length, that has tape
    right: Shares


class TapeFollower:
    """Looks at the floor from above, fits a pair of arcs to the tape, and pursues the middle between them."""

    def __init__(self, settings: FollowerSettings, car: Car, camera: Camera) -> None:
        self._car, self._forward_m = car, camera.forward_m
        tilted = (camera.changed(pitch_deg=float(np.clip(camera.pitch_deg + by, -45, 89))) for by in TILTS_DEG)
        self._floors = [_Floor(each, settings.contrast) for each in tilted]
        self._colour = None if settings.colour == "auto" else _lab(np.array([[COLOURS[settings.colour]]], np.uint8))
        self._hue: NDArray[np.floating] | None = None
        self._tilt_scores, self._frames = np.zeros(len(TILTS_DEG)), 0

        ahead_m, left_m, _ = np.stack([_along(run_m) for run_m in ALONG_M], axis=1)
        column, row = np.rint(ahead_m / CELL_M), np.rint((left_m + ASIDE_M) / CELL_M)
        inside = (column >= 0) & (column < CELLS[0]) & (row >= 0) & (row < CELLS[1])
        self._lines = np.where(inside, row * CELLS[0] + column, 0).astype(np.int32)
        ahead_m, left_m, heading = _along(-PIVOT_M)
        self._offsets_m, self._heading_errors = ahead_m * np.sin(heading) - left_m * np.cos(heading), -heading
        self._targets = _along(LOOK_AHEAD_M - PIVOT_M)

        self._half_m = settings.lane_m / 2
        self._halves = np.unique(np.rint(np.linspace(0.67, 1.6, 10) * self._half_m / SHIFT_M)).astype(int)
        self._before: tuple[float, float] | None = None

    def step(self, rgb: Pixels) -> tuple[Command, Guidance]:
        tape, change = self._floors[self._best_tilt(rgb)].tape(rgb, self._colour, self._hue)
        fit = self._fit(tape)
        score = fit.score - 0.15 * np.abs(self._halves * SHIFT_M / self._half_m - 1)[:, None, None, None]
        if self._before:
            moved = np.abs(SHIFT - self._before[0]) / self._half_m + np.abs(HEADING - self._before[1])
            score -= 0.2 * moved.clip(max=1.5)
        best = np.unravel_index(score.argmax(), score.shape)
        if fit.left[best] + fit.right[best] < MIN_SEEN:
            self._before = self._hue = None
            return NO_COMMAND._replace(lost=True), Guidance()
        if min(fit.left[best], fit.right[best]) > MIN_SEEN:
            self._learn(tape, change, *best)

        # The fits that are nearly as good smooth the grid's steps away.
        good = np.nonzero(score > score[best] - 0.06)
        near = good[1:]
        weights = (score[good] - score[best] + 0.06) * (np.abs(SHIFT[near] - SHIFT[best[1:]]) < self._half_m / 2)

        def mean(values: Floats) -> float:
            return float(np.average(values[near], weights=weights))

        self._before = mean(SHIFT), mean(HEADING)
        curvature = self._car.pursue(self._forward_m + mean(self._targets[0]), mean(self._targets[1]))
        guidance = Guidance(offset_m=mean(self._offsets_m), heading_error_rad=mean(self._heading_errors))
        return Command(curvature, self._car.bend_speed_mps(curvature)), guidance

    def _learn(
        self, tape: Shares, change: Shares, width: np.intp, heading: np.intp, bend: np.intp, at: np.intp
    ) -> None:
        """The lane's width and the tape's hue, from two lines of one colour. They tell it from glare and skirtings."""
        half = self._halves[width]
        lines = (self._lines[:, heading, bend, np.clip(at + way, 0, SHIFT.shape[2] - 1)] for way in (half, -half))
        left, right = (tape.take(line) @ change.reshape(-1, 3)[line] for line in lines)
        if left @ right > 0.9 * np.linalg.norm(left) * np.linalg.norm(right):
            hue = (left + right) / np.linalg.norm(left + right)
            self._hue = hue if self._hue is None else 0.9 * self._hue + 0.1 * hue
            self._half_m += 0.15 * (half * SHIFT_M - self._half_m)

    def _best_tilt(self, rgb: Pixels) -> int:
        """The first frame tries every tilt. Later ones now and then compare the best with one of its neighbours."""

        def quality(tilt: int) -> float:
            fit = self._fit(self._floors[tilt].tape(rgb, self._colour, self._hue)[0])
            return float((fit.score - np.maximum(fit.left, fit.right) / 2).max()) - 0.003 * abs(TILTS_DEG[tilt])

        scores = self._tilt_scores
        if self._before is None and self._frames % (5 * TILTS_EVERY) == 0:
            scores[:] = [quality(tilt) for tilt in range(len(scores))]
        elif self._frames % TILTS_EVERY == 0:
            best = int(scores.argmax())
            other = (best + (1, -1, 2, -2)[self._frames // TILTS_EVERY % 4]) % len(scores)
            scores[other] += 0.3 * (scores[best] + quality(other) - quality(best) - scores[other])
        self._frames += 1
        return int(scores.argmax())

    def _fit(self, tape: Shares) -> _Fit:
        tape[0, 0] = 0  # stands for everywhere else
        narrowest, widest = self._halves[[0, -1]]
        lines = np.pad(tape.take(self._lines).mean(axis=0), ((0, 0), (0, 0), (widest, widest)))

        def beside(steps: int) -> Shares:
            return lines[..., widest + steps : widest + steps + SHIFT.shape[2]]

        left, right = (np.array([beside(sign * half) for half in self._halves]) for sign in (1, -1))
        between = np.max([beside(steps) for steps in range(min(3 - narrowest, 0), max(narrowest - 2, 1))], axis=0)
        # One line alone could be either edge, and the car is more likely inside the lane.
        unlikely = 0.08 * np.abs(self._offsets_m / self._half_m).clip(min=0.6) ** 2 + 0.004 * BEND**2
        return _Fit(left + right - (between + unlikely).astype(np.float32), left, right)
