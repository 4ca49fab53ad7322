"""A closed-loop score from a recording: each frame is re-projected to where the model would have driven.

The floor is taken to be flat, and offsets are from the recorded path unless the data knows the lane's centre.
"""

import math
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanekeep.data.dataset import Dataset
from lanekeep.data.labelling import MANOEUVRES
from lanekeep.driving.geometry import Car, Floats, Pose, wrap_rad
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import NAMES, Command
from lanekeep.driving.warp import Viewpoint, Warp
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.autonomy import Interventions, autonomy
from lanekeep.evaluation.logbook import Logbook, Result
from lanekeep.evaluation.metrics import distance_between
from lanekeep.evaluation.open_loop import scored_frames
from lanekeep.sim.world import ROAD_DEPARTURE_M

MAX_GAP_S = 0.35  # over a longer one, the recorded path is not known
JUMP_M = 1.0  # further than the speed explains is a teleport
NEAR_M, NEAR_RAD = 1.0, math.radians(15)  # from further off, a frame cannot be re-projected to the lane
LAG_S = 0.1  # of the steering
TAPE_SCALE = 0.1  # half a usual lane of tape is a tenth of a road's departure


def _stretches(labels: NDArray[Any], speeds_mps: Floats, scale: float) -> list[NDArray[np.intp]]:
    """The runs of frames over which the recorded car drove on, near enough to its lane to show it.

    A DAgger recording also has the car pushed, put down off centre, and on its way back. None of that is the model's.
    """
    gaps_s = np.diff(labels["time_s"])
    joined = (gaps_s > 0) & (gaps_s < MAX_GAP_S) & (np.diff(labels["source"].astype(int)) == 0)
    if joined.sum() < len(labels) / 2:
        raise LanekeepError(f"a replay needs frames under {MAX_GAP_S:g} s apart, and most of these are not")
    since_s = labels["since_intervention_s"]
    moved_m = np.hypot(np.diff(labels["x_m"]), np.diff(labels["y_m"]))
    teleported = (since_s[1:] < since_s[:-1]) | (moved_m > 2 * speeds_mps[:-1] * gaps_s + JUMP_M * scale)
    astray = np.where(
        np.isnan(labels["offset_m"]),
        labels["manoeuvre"] == MANOEUVRES.index("recovering"),
        (np.abs(labels["offset_m"]) > NEAR_M * scale) | (np.abs(labels["heading_error_rad"]) > NEAR_RAD),
    )
    ends = np.flatnonzero(~joined | teleported | astray[1:] | astray[:-1]) + 1
    return [run for run in np.split(np.arange(len(labels)), ends) if len(run) > 1]


class _Ghost:
    """Where the model's car is, from the recorded one."""

    def __init__(self, row: Any, car: Car) -> None:
        """It starts in the middle of the lane and along it, or on the recorded path where the lane is not known."""
        self._half_m, self._extra = car.wheelbase_m / 2, 0.0  # the curvature that is added to the recorded car's
        self.turn_rad = -float(np.nan_to_num(row["heading_error_rad"]))
        self.left_m = -float(np.nan_to_num(row["offset_m"])) - self._half_m * math.sin(self.turn_rad)

    def offset_m(self, row: Any) -> float:
        return float(np.nan_to_num(row["offset_m"])) + self.left_m + self._half_m * math.sin(self.turn_rad)

    def step(self, more_curvature: float, step_m: float, step_s: float) -> None:
        self._extra += (more_curvature - self._extra) * (1 - math.exp(-step_s / LAG_S))
        self.left_m += step_m * math.sin(self.turn_rad + self._extra * step_m / 2)
        self.turn_rad = wrap_rad(self.turn_rad + self._extra * step_m)


def _curvature(pilot: Pilot, command: Command, rig: Rig, number: int) -> float:
    """What the recorded car would have made of a command."""
    wanted = command.curvature
    if pilot.info.rig.is_absolute:  # the other kind has been put on this car already
        wanted = float(pilot.info.rig.curvatures_on(rig, np.array([wanted]))[0])
    if not math.isfinite(wanted):
        raise LanekeepError(f"model {pilot.name} gives no number for frame {number}")
    return min(max(wanted, -rig.car.max_curvature), rig.car.max_curvature)


def replay(pilot: Pilot, data: Dataset, advance: Callable[[float], None] = lambda _: None) -> Result:
    rig, numbers = data.info.rig, scored_frames(data)
    if rig.camera_known == "unknown":
        raise LanekeepError(f"a replay needs the camera's place, which {data.path} lacks; give `convert --camera`")
    car, labels = rig.car, data.labels[numbers]
    driven = np.where(np.isnan(labels["applied_curvature"]), labels["curvature"], labels["applied_curvature"]).tolist()
    speeds = np.where(np.isnan(labels["measured_speed_mps"]), labels["speed_mps"], labels["measured_speed_mps"])
    speeds_mps = np.where(speeds >= 0, speeds, [car.bend_speed_mps(curvature) for curvature in driven])
    scale, pilot = TAPE_SCALE if car.is_small else 1.0, pilot.twin(car)
    viewpoint, warp, logbook = Viewpoint(rig.camera), Warp(rig.camera, pilot.info), Logbook(data.path.name, scale)
    if not (stretches := _stretches(labels, speeds_mps, scale)):
        raise LanekeepError(
            f"the car is off its lane or recovering in all of {data.path}, so there is no path to follow"
        )

    total: Any = Counter()
    place, restarts, frames = Pose(0.0, 0.0, 0.0), 0, sum(map(len, stretches))
    for stretch in stretches:
        ghost = None
        for i, after in pairwise(stretch.tolist()):
            row, number, time_s = labels[i], int(numbers[i]), float(labels["time_s"][i])
            if ghost is None:
                ghost, interventions, restarts = _Ghost(row, car), Interventions(scale), restarts + 1
                pilot.reset()
            frame = viewpoint.view(data.frame(number), ghost.left_m, ghost.turn_rad)
            hint = NAMES.get(row["turn"], "straight"), NAMES.get(row["side"], pilot.info.trained_heads[0][1])
            command, step_s = pilot.infer(warp.prepared(frame), *hint, time_s), float(labels["time_s"][after]) - time_s
            step_m = step_s * float(speeds_mps[i])
            ghost.step(_curvature(pilot, command, rig, number) - driven[i], step_m, step_s)

            offset_m, known = ghost.offset_m(labels[after]), Pose(*map(float, (row["x_m"], row["y_m"], row["yaw_rad"])))
            place = known if math.isfinite(sum(known)) else place.moved(step_m, 0.0, driven[i] * step_m)
            total.update(m=step_m, s=step_s, offset=offset_m * step_m, abs=abs(offset_m) * step_m)
            total.update(interventions.step(offset_m, step_s), lost=int(command.lost))
            logbook.frame(time_s, frame)
            logbook.position(place, offset_m, step_m, restarts)
            if abs(offset_m) > ROAD_DEPARTURE_M * scale:
                total["departures"], ghost = total["departures"] + 1, None
                side = "left" if offset_m > 0 else "right"
                logbook.failure(place, time_s, f"Departed to the {side} at frame {number}")
            advance(1 / (frames - len(stretches)))
    if not total["m"]:
        raise LanekeepError(f"the car never moves in {data.path}")

    score = {
        "km": total["m"] / 1000,
        "seconds": total["s"],
        "scale": scale,
        "offset_mean_m": total["offset"] / total["m"],
        "offset_abs_mean_m": total["abs"] / total["m"],
        "departures": total["departures"],
        **distance_between(total["departures"], total["m"] / 1000),
        "interventions": total["interventions"],
        "autonomy": autonomy(total["intervention_s"], total["s"]),
        "lost_frames": total["lost"],
        "notes": _notes(data, labels, speeds, stretches),
    }
    return Result(score, [logbook.entry()])


def _notes(data: Dataset, labels: NDArray[Any], speeds: Floats, stretches: list[NDArray[np.intp]]) -> list[str]:
    left_out = len(labels) - sum(map(len, stretches))
    guesses = {
        "The speed was not recorded, so distances are those at the profile's cruise speed.": np.isnan(speeds).any(),
        "The frames have no times, so their rate is a guess.": any(
            s.time_known == "unknown" for s in data.info.sources
        ),
        "Offsets are from the recorded path, not from the lane's centre.": np.isnan(labels["offset_m"]).any(),
        "The car's size is nominal.": not data.info.rig.is_absolute,
        f"{left_out:,} of {len(labels):,} frames are left out, where the recorded car was astray or moved.": left_out,
        f"The model starts afresh on each of {len(stretches):,} stretches, which is easier than one drive.": len(
            stretches
        )
        > 1,
    }
    return [note for note, holds in guesses.items() if holds]
