"""Closed-loop steps a second on one core: render with full scenery, preprocess, model, expert, car and score."""

import os
import time
from itertools import islice

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")


def steps_per_s(name, width, height, steps):
    from lanekeep import Pilot
    from lanekeep.driving.profile import load_profile
    from lanekeep.evaluation.closed_loop import Drive
    from lanekeep.evaluation.scenario import Scenario
    from lanekeep.sim.maps import world_source

    pilot = Pilot.load("road")
    profile = load_profile("sim").changed(camera=pilot.camera.changed(width=width, height=height))
    drive = iter(Drive(world_source(name)(7), Scenario(map=name, seed=7, km=5), profile, pilot, "autopilot"))
    next(drive)
    started_s = time.perf_counter()
    return sum(1 for _ in islice(drive, steps)) / (time.perf_counter() - started_s)


for name in ("country", "town", "highway"):
    small, large = steps_per_s(name, 160, 120, 3000), steps_per_s(name, 800, 600, 400)
    print(f"{name:8} {small:5.0f} steps/s at 160x120, {large:4.0f} at 800x600")
