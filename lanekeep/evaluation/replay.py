"""A closed-loop score from a recording: each frame is re-projected to where the model would have driven.

The floor is taken to be flat, and offsets are from the recorded path unless the data knows the lane's centre.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from lanekeep.data.dataset import Dataset
from lanekeep.driving.geometry import Pose, wrap_rad
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.records import NAMES
from lanekeep.driving.warp import Viewpoint, Warp
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.logbook import Logbook, Result
from lanekeep.evaluation.metrics import INTERVENTION_COST_S, distance_between
from lanekeep.evaluation.open_loop import scored_frames
from lanekeep.sim.world import ROAD_DEPARTURE_M

MAX_GAP_S = 0.35  # over a longer one, the recorded path is not known
LAG_S = 0.1  # of the steering
TAPE_SCALE = 0.1  # half a usual lane of tape is a tenth of a road's departure


def replay(pilot: Pilot, data: Dataset, advance: Callable[[float], None] = lambda _: None) -> Result:
    rig, numbers = data.info.rig, scored_frames(data)
    if rig.camera_known == "unknown":
        raise LanekeepError(f"a replay needs the camera's place, which {data.path} lacks; give `convert --camera`")
    car, labels = rig.car, data.labels[numbers]
    gaps_s = np.diff(labels["time_s"], append=math.inf)
    joined = (gaps_s < MAX_GAP_S) & (np.diff(labels["source"].astype(int), append=-1) == 0)
    if joined.mean() < 0.5:
        raise LanekeepError(f"a replay needs frames under {MAX_GAP_S:g} s apart, and most of {data.path} are not")
    driven = np.where(np.isnan(labels["applied_curvature"]), labels["curvature"], labels["applied_curvature"])
    speeds = np.where(np.isnan(labels["measured_speed_mps"]), labels["speed_mps"], labels["measured_speed_mps"])
    scale, pilot = TAPE_SCALE if car.is_small else 1.0, pilot.twin(car)
    viewpoint, warp, logbook = Viewpoint(rig.camera), Warp(rig.camera, pilot.info), Logbook(data.path.name, scale)

    total: Any = Counter()
    left_m = turn_rad = extra = 0.0  # from the recorded car, and the curvature that is added to its own
    place, restarts = Pose(0.0, 0.0, 0.0), 0
    for i, (number, row) in enumerate(zip(numbers.tolist(), labels, strict=True)):
        frame, time_s = viewpoint.view(data.frame(number), left_m, turn_rad), float(row["time_s"])
        hint = NAMES.get(row["turn"], "straight"), NAMES.get(row["side"], pilot.info.trained_heads[0][1])
        prepared = warp.prepared(frame)
        command, step_s = pilot.infer(prepared, *hint, time_s), float(gaps_s[i]) if joined[i] else 0.0
        wanted = command.curvature
        if pilot.info.rig.is_absolute:  # the other kind has been put on this car already
            wanted = float(pilot.info.rig.curvatures_on(rig, np.array([wanted]))[0])
        if not math.isfinite(wanted):
            raise LanekeepError(f"model {pilot.name} gives no number for frame {number}")
        wanted = min(max(wanted, -car.max_curvature), car.max_curvature)
        extra += (wanted - float(driven[i]) - extra) * (1 - math.exp(-step_s / LAG_S))
        step_m = step_s * (float(speeds[i]) if speeds[i] >= 0 else car.bend_speed_mps(float(driven[i])))
        left_m += step_m * math.sin(turn_rad + extra * step_m / 2)
        turn_rad = wrap_rad(turn_rad + extra * step_m)

        offset_m = float(np.nan_to_num(row["offset_m"])) + left_m + car.wheelbase_m / 2 * math.sin(turn_rad)
        known = Pose(*map(float, (row["x_m"], row["y_m"], row["yaw_rad"])))
        place = known if math.isfinite(sum(known)) else place.moved(step_m, 0.0, float(driven[i]) * step_m)
        total.update(m=step_m, s=step_s, offset=offset_m * step_m, abs=abs(offset_m) * step_m, lost=int(command.lost))
        logbook.frame(time_s, frame)
        logbook.position(place, offset_m, step_m, restarts)
        if departed := abs(offset_m) > ROAD_DEPARTURE_M * scale and step_m > 0:
            total["departures"] += 1
            logbook.failure(place, time_s, f"Departed to the {'left' if offset_m > 0 else 'right'} at frame {number}")
        if departed or not joined[i]:
            left_m = turn_rad = extra = 0.0
            restarts += 1
            pilot.reset()
        advance(1 / len(numbers))
    if not total["m"]:
        raise LanekeepError(f"the car never moves in {data.path}")

    guesses = {
        "The speed was not recorded, so distances are those at the profile's cruise speed.": np.isnan(speeds).any(),
        "The frames have no times, so their rate is a guess.": any(
            s.time_known == "unknown" for s in data.info.sources
        ),
        "Offsets are from the recorded path, not from the lane's centre.": np.isnan(labels["offset_m"]).any(),
        "The car's size is nominal.": not rig.is_absolute,
    }
    score = {
        "km": total["m"] / 1000,
        "seconds": total["s"],
        "scale": scale,
        "offset_mean_m": total["offset"] / total["m"],
        "offset_abs_mean_m": total["abs"] / total["m"],
        "departures": total["departures"],
        **distance_between(total["departures"], total["m"] / 1000),
        "autonomy": 1 - INTERVENTION_COST_S * total["departures"] / total["s"],
        "lost_frames": total["lost"],
        "notes": [note for note, holds in guesses.items() if holds],
    }
    return Result(score, [logbook.entry()])
