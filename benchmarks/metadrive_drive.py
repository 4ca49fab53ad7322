"""Drives a model in MetaDrive, which no model has learnt from: `python benchmarks/metadrive_drive.py [MODEL] [KM]`."""

import sys
from collections import Counter
from itertools import count

import numpy as np
from peers.environments import MetaDrive

from lanekeep import Pilot
from lanekeep.driving.geometry import Pose
from lanekeep.driving.records import NAMES
from lanekeep.driving.route import POINT, Route
from lanekeep.sim.network import HINT_TURN_RAD
from lanekeep.sim.routing import HINT_BEFORE_M
from lanekeep.sim.world import ROAD_DEPARTURE_M

# Curves, straights, crossroads, T junctions and ramps. Each map's seed decides their sizes and which way they turn.
BLOCKS = ("CSCXCSC", "CCTCSCC", "SCrCRCS")
LANES = ((1, 0), (2, 0), (3, 2), (2, 1), (3, 1))  # each way, and the one that is driven
STEP_M, MAX_STEPS = 0.25, 5000


def route_of(rows):
    rows = np.array(rows)
    along = np.append(0, np.cumsum(np.hypot(*np.diff(rows[:, :2], axis=0).T)))
    points = np.zeros(int(along[-1] / STEP_M), POINT)
    points["station_m"] = np.arange(len(points)) * STEP_M
    for name, column in zip(("x", "y", "width_m", "junction"), rows.T, strict=True):
        points[name] = np.interp(points["station_m"], along, column)
    points["heading_rad"] = heading = np.unwrap(np.arctan2(np.gradient(points["y"]), np.gradient(points["x"])))
    for first, end in np.flatnonzero(np.diff(points["junction"] > 0.5, prepend=False, append=False)).reshape(-1, 2):
        if abs(turn := heading[end - 1] - heading[first]) > HINT_TURN_RAD:
            points["turn"][max(first - round(HINT_BEFORE_M / STEP_M), 0) : end] = np.sign(turn)
    return Route(points)


def drive(pilot, seed, left_m, failures):
    total, camera, station_m = Counter(), pilot.camera, 10.0
    with MetaDrive(camera.model_dump()) as world:
        rows, wheelbase_m = world.call("load", BLOCKS[seed % len(BLOCKS)], seed, *LANES[seed % len(LANES)])
        route, command = route_of(rows), (0.0, 0.0)
        world.call("place", *route.pose(station_m))
        pilot.reset()
        for _ in range(MAX_STEPS):
            pixels, pose = world.call("step", *command)
            rgb = np.frombuffer(pixels, np.uint8).reshape(camera.height, camera.width, 3)
            before_m, (station_m, offset_m) = (
                station_m,
                route.locate(*Pose(*pose).moved(wheelbase_m / 2)[:2], station_m),
            )
            step_m = max(station_m - before_m, 0.0)
            curvature, speed_mps, lost = pilot.step(rgb, NAMES[route.points["turn"][route.index(station_m)]])
            command = curvature, 0.0 if lost else speed_mps
            total.update(m=step_m, steps=1, offset=offset_m * step_m, abs=abs(offset_m) * step_m, lost=int(lost))
            if station_m > route.length_m - 40 or total["m"] >= left_m:  # there, the world ends
                return total
            if abs(offset_m) > ROAD_DEPARTURE_M:
                total["departures"] += 1
                failures.append(rgb)
                world.call("place", *route.pose(station_m))
    sys.exit(f"the car is stuck on map {seed}, after {station_m:.0f} m")


def words(total):
    offsets = f"{total['abs'] / total['m']:.3f} m absolute, {total['offset'] / total['m']:+.3f} m signed"
    pace = f"{total['m'] / total['steps'] / MetaDrive.STEP_S:.1f} m/s, lost in {total['lost']} frames"
    return f"{total['m'] / 1000:.2f} km, {total['departures']} departures, {offsets}, {pace}"


def main(model="road", km=5, failures=None):
    pilot, total = Pilot.load(model), Counter()
    for seed in count():
        if (left_m := float(km) * 1000 - total["m"]) <= 0:
            break
        leg = drive(pilot, seed, left_m, [] if failures is None else failures)
        print(f"  map {seed}: {words(leg)}", flush=True)
        total.update(leg)
    print(f"MetaDrive: {words(total)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
