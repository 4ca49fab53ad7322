"""Which frames become training samples, and with which label: always the expert's command."""

import math

from lanekeep.driving.arbiter import inside_window
from lanekeep.driving.geometry import Car
from lanekeep.driving.records import NO_COMMAND, Moment, Phase
from lanekeep.process import MAX_IMAGE_SIDE

WINDOW = "in the stabilization window"
STANDING = "at standstill or in reverse"
MISSING, UNREADABLE, OVERSIZED = "with a missing image", "unreadable", f"over {MAX_IMAGE_SIDE} pixels a side"
DAMAGED_ROWS, DAMAGED_RECORDS = "damaged rows", "damaged records"
DAMAGE = MISSING, UNREADABLE, DAMAGED_ROWS, DAMAGED_RECORDS
MANOEUVRES = ("straight", "left", "right", "bend", "recovering", "no lane")
AFTERMATH_S = 3.0  # of an intervention or a disturbance, whose frames are marked as recovering
STANDSTILL_SHARE = 0.02  # of the cruise speed
TURN_LOCK = 0.2 + 1e-6  # a label beyond this share of full lock is a turn; one of exactly 0.2 is not
RECOVERY_TRACKS = 0.15  # an offset beyond this share of the car's track is a recovery


def cut_cause(moment: Moment, car: Car, window_s: float | None = None) -> str | None:
    """Why this frame is no sample. Without `window_s`, the window is the one that the drive had."""
    expert, decision = moment.expert, moment.decision
    if expert is None or not math.isfinite(expert.curvature):
        return "without an expert's label"
    if decision is None:
        return "without the arbiter's record"
    slowest_mps = STANDSTILL_SHARE * car.cruise_mps
    # A car that measures no speed is taken to have the one that it was given.
    speed_mps = moment.applied.speed_mps if math.isnan(moment.speed_mps) and moment.applied else moment.speed_mps
    if speed_mps < slowest_mps or expert.speed_mps < slowest_mps:
        return STANDING
    since_s = min(decision.since_intervention_s, decision.since_disturbance_s)
    return WINDOW if (decision.stabilizing if window_s is None else inside_window(since_s, window_s)) else None


def is_recovery(moment: Moment, car: Car) -> bool:
    """Where the offset is unknown, a frame inside the window is taken for one."""
    return not abs(moment.guidance.offset_m) < RECOVERY_TRACKS * car.track_m


def labels_of(moment: Moment) -> dict[str, float]:
    guidance, decision, expert = moment.guidance, moment.decision, moment.expert or NO_COMMAND
    recovering = decision and (
        decision.phase in (Phase.TAKEOVER, Phase.DISTURBANCE)
        or min(decision.since_intervention_s, decision.since_disturbance_s) < AFTERMATH_S
    )
    decided = ("phase", "since_intervention_s", "since_disturbance_s", "stabilizing")
    return {
        "time_s": moment.stamp_ns / 1e9,
        "curvature": expert.curvature,
        "speed_mps": expert.speed_mps,
        "turn": guidance.turn,
        "side": guidance.side,
        **{name: getattr(decision, name, math.nan) for name in decided},
        "manoeuvre": MANOEUVRES.index("recovering") if recovering else math.nan,
        "policy_curvature": moment.policy.curvature if moment.policy else math.nan,
        "applied_curvature": moment.applied.curvature if moment.applied else math.nan,
        "measured_speed_mps": moment.speed_mps,
        "offset_m": guidance.offset_m,
        "heading_error_rad": guidance.heading_error_rad,
        **moment.pose._asdict(),
    }
