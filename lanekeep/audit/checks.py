"""Each check gives its faults, or says what it lacks to tell. docs/data.md lists their thresholds."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanekeep.audit.evidence import STILL_FRAMES, Evidence, Flags
from lanekeep.data.dataset import runs
from lanekeep.data.labelling import DAMAGE, MANOEUVRES, RECOVERY_TRACKS

MIN_FRAMES = 50  # fewer say nothing about a distribution
USUAL_DELAY_S = 0.1  # from a label to the motion, on a car whose labels are in time
LONGEST_DELAY_S = 0.7
DARK = 20  # of 255
STILL = 3  # grey levels, in a thumbnail
Stretches = tuple[tuple[int, int], ...]


class Fault(NamedTuple):
    kind: str
    problem: str
    evidence: str
    fix: str
    stretches: Stretches = ()  # the first and last frame of each


class Unchecked(NamedTuple):
    kind: str
    reason: str


Results = Iterator[Fault | Unchecked]


def _imbalance(e: Evidence) -> Results:
    left, right = e.left.mean(), e.right.mean()
    most, least = max(left, right), min(left, right)
    if len(e.steering) >= MIN_FRAMES and (most >= max(0.15, 2 * least) or most >= max(0.05, 5 * least)):
        many, few = ("left", "right") if left > right else ("right", "left")
        yield Fault(
            "imbalance",
            f"Left/right imbalance: {many} turns outnumber {few} turns, so a model will be worse at {few} turns.",
            f"{left:.0%} of the frames turn left, and {right:.0%} turn right.",
            "Drive the track the other way too. Until then, keep the recipe's mirroring on.",
        )


def _zero_peak(e: Evidence) -> Results:
    share = np.mean(np.abs(e.steering[e.central]) < 0.002) if e.central.sum() >= MIN_FRAMES else 0
    if share > 0.5:
        yield Fault(
            "zero_peak",
            "The steering has a peak at zero, so a model scores well by going straight on.",
            f"{share:.0%} of the labels are zero.",
            "Record more bends and recoveries, and steer with a stick or wheel rather than keys.",
        )


def _recovery(e: Evidence) -> Results:
    labels, limit_m = e.labels, RECOVERY_TRACKS * e.car.track_m
    # A person's takeover is a recovery, though nobody measured how far off the car was.
    told = ~e.central | (np.isnan(labels["offset_m"]) & (labels["manoeuvre"] == MANOEUVRES.index("recovering")))
    share = np.mean(told | (np.abs(labels["offset_m"]) > limit_m))
    if share >= 0.05:
        return
    if np.isnan(labels["offset_m"]).mean() > 0.5 and not np.any(labels["manoeuvre"] == MANOEUVRES.index("left")):
        yield Unchecked("no_recovery", "the data does not say where in its lane the car was")
    else:
        yield Fault(
            "no_recovery",
            "There is no recovery data, so a model that drifts will not know the way back.",
            f"{share:.1%} of the frames are marked as recoveries, or are over {limit_m:.2g} m off centre.",
            "Record with --mode dagger, and train on both datasets.",
        )


def _timing(e: Evidence) -> Results:
    unclear = []
    for number, seen in e.agreements.items():
        source = e.data.info.sources[number]
        if seen is None or not seen.sure:
            unclear.append(source.name)
            continue
        if seen.correlation < 0:
            yield Fault(
                "wrong_sign",
                f"The labels of {source.name} have the wrong sign: the car turns right where they say left.",
                f"They correlate at {seen.correlation:.2f} with the sideways motion of {seen.pairs:,} frames.",
                f"Convert it again with --positive {source.unit.flipped().positive}. "
                "If lanekeep recorded it, the steering is wired the wrong way round: calibrate the car.",
            )
        # A model follows its expert loosely and late, which is no fault of labels that were paired by stamp.
        longest_s = np.inf if np.isfinite(e.labels["phase"][e.labels["source"] == number]).any() else LONGEST_DELAY_S
        if not 0 <= seen.delay_s <= longest_s and abs(seen.correlation) > abs(seen.at_once) + 0.003:
            late, rate = seen.delay_s < 0, " --fps 20" * (source.time_known != "measured")
            yield Fault(
                "label_lag",
                f"The labels of {source.name} {'lag' if late else 'run ahead of'} the images.",
                f"They match the images' motion best {abs(seen.delay_s):.2f} s {'after' if late else 'before'} it "
                f"(correlation {abs(seen.correlation):.2f}, against {abs(seen.at_once):.2f} as they are).",
                f"Convert it again with --lag {USUAL_DELAY_S - seen.delay_s:.2f}{rate}.",
            )
    if unclear:
        which = unclear[0] if len(unclear) == 1 else f"{len(unclear)} sources"
        yield Unchecked("wrong_sign and label_lag", f"too few consecutive frames of {which} show a turn")


def _transient(e: Evidence) -> Results:
    if np.isnan(e.labels["stabilizing"]).all():
        yield Unchecked("transient", "the data does not say when anybody intervened")
    elif (inside := e.labels["stabilizing"] == 1).mean() > 0.01:
        yield Fault(
            "transient",
            "It has transient frames from just after an intervention, whose labels are often still unsettled.",
            f"{inside.sum():,} frames ({inside.mean():.0%}) lie in the stabilization window of their drive.",
            "Convert it again without --stabilization, or with a longer one.",
            _stretches(e.numbers, inside),
        )


def _stretches(numbers: NDArray[np.intp], holds: Flags) -> Stretches:
    return tuple((int(numbers[first]), int(numbers[last])) for first, last in runs(holds))


def _lasting(holds: Flags, frames: int, earlier: int = 0) -> Flags:
    """Only its runs of that many frames, each with the `earlier` ones before it."""
    kept = np.zeros_like(holds)
    for first, last in runs(holds):
        kept[max(first - earlier, 0) : last + 1] |= last - first + 1 >= frames
    return kept


def _pictures(e: Evidence) -> Results:
    seen, numbers = e.pictures, e.numbers[e.central]
    if not len(seen):
        return
    # A mask is dark by nature, and the same for as long as the road is straight.
    photos = e.data.info.rig.camera.sensor == "rgb"
    dark = (seen["brightness"] < DARK) & photos
    repeats = np.append(False, seen["checksum"][1:] == seen["checksum"][:-1]) & ~dark & photos
    frozen = _lasting(repeats, 3)
    again = np.ones(len(seen), bool)
    again[np.unique(seen["checksum"], return_index=True)[1]] = False
    moving = e.labels["measured_speed_mps"][e.central] > 0
    still = _lasting((seen["change"] <= STILL) & ~dark & ~frozen & ~moving & photos, 5, STILL_FRAMES)
    faults = {
        "dark": (dark, "Some frames are too dark to drive by.", f"have a mean brightness under {DARK} of 255"),
        "frozen": (
            frozen,
            "The camera was frozen at times.",
            "repeat the one before, to the byte, three or more times",
        ),
        "duplicate": (again & ~frozen & ~dark & photos, "Some frames are duplicates.", "are copies of earlier ones"),
        "standstill": (still, "The car is at a standstill at times.", "show no motion for half a second"),
    }
    for kind, (holds, problem, what) in faults.items():
        # A recorder that runs beside its camera takes the same frame twice now and then, which does no harm.
        if holds.sum() > (0.02 * len(holds) if kind == "duplicate" else 0):
            stretches = _stretches(numbers, holds)
            fix = f"Leave them out: lanekeep exclude DATASET --finding {kind}"
            yield Fault(kind, problem, f"{holds.sum():,} frames {what}.", fix, stretches)


def _dropped(e: Evidence) -> Results:
    sources = e.data.info.sources
    lost = [max(sum(source.cut.get(cause, 0) for cause in DAMAGE), source.dropped) for source in sources]
    if (total := sum(lost)) > 0.02 * sum(source.frames + sum(source.cut.values()) for source in sources):
        yield Fault(
            "dropped",
            "Frames were dropped while recording, or have been lost since.",
            f"{total:,} frames are missing or unreadable, most of them in {sources[np.argmax(lost)].name}.",
            "Record smaller frames or to a faster disk, and check that the source was copied whole.",
        )


CHECKS: tuple[Callable[[Evidence], Results], ...] = (
    _timing,
    _imbalance,
    _zero_peak,
    _recovery,
    _transient,
    _pictures,
    _dropped,
)
