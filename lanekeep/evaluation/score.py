"""`lanekeep.evaluate`, and its typed result. docs/scoring.md defines each figure."""

import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from lanekeep.driving.pilot import Pilot
from lanekeep.driving.policy import Policy, check_policy
from lanekeep.driving.profile import load_profile
from lanekeep.evaluation.closed_loop import examine
from lanekeep.evaluation.scenario import Scenario
from lanekeep.sim.names import map_for, profile_for

EXPERT = "expert"


class ShapeScore(BaseModel):
    """The figures that each shape of road has, as the whole drive does. A mean over nothing is None."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    km: float
    seconds: float
    offset_mean_m: float | None
    offset_abs_mean_m: float | None
    offset_abs_with_recoveries_m: float | None
    in_lane: float | None
    divider_crossings: int
    kerb_contacts: int
    departures: int
    interventions: int
    sharp_turns: int
    kerb_contacts_in_sharp_turns: int
    autonomy: float | None
    speed_mean_mps: float | None
    speed_share: float | None


class Score(ShapeScore):
    """The result of a drive, with the fields of `lanekeep evaluate --json`. `model_dump()` gives them as a dict."""

    completed: bool
    ended_by: str
    fast_enough: bool
    speed_top_mps: float
    km_between_departures: float | None
    km_between_departures_ci95: tuple[float | None, float | None]
    offset_abs_mean_m_low: float | None
    offset_abs_mean_m_high: float | None
    offset_abs_mean_m_ci95: float | None
    jerk_rms_mps3: float | None
    jerk_rms_mps3_low: float | None
    jerk_rms_mps3_high: float | None
    jerk_rms_mps3_ci95: float | None
    recoveries: int
    returns: int
    recovery_s: float | None
    recovery_s_low: float | None
    recovery_s_high: float | None
    recovery_s_ci95: float | None
    guard_stops: int
    lost_stops: int
    scale: float
    notes: tuple[str, ...]
    straight: ShapeScore
    left: ShapeScore
    right: ShapeScore


def evaluate(
    policy: Policy | str | os.PathLike[str],
    map: str | os.PathLike[str] | None = None,
    *,
    km: float = 0.0,
    laps: int = 1,
    route: Literal["random", "outer", "outer-clockwise"] = "random",
    side: Literal["right", "left"] = "right",
    seed: int = 0,
    speed_mps: float = 0.0,
    vehicle: str | os.PathLike[str] | None = None,
) -> Score:
    """Drives a policy in the built-in simulator, and scores it as `lanekeep evaluate` does with these options.

    `policy` is a model's name or path, "expert", or an object with `camera`, `step` and `reset`. Without `km` it drives
    `laps`, and without `speed_mps` at the vehicle's cruise speed.
    """
    driver: Policy | None
    if isinstance(policy, str | os.PathLike):
        driver = None if policy == EXPERT else Pilot.load(policy)
    else:
        check_policy(driver := policy)
    name = os.fspath(map) if map else map_for(driver.info.rig.car if isinstance(driver, Pilot) else None)
    scenario = Scenario.parse({"map": name, "km": km, "laps": laps, "route": route, "side": side, "seed": seed}, "")
    profile = load_profile(profile_for(name), Path(vehicle) if vehicle else None).at_speed(speed_mps)
    return Score(**examine(driver, scenario, profile).score)
