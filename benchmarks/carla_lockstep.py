"""The real bridge over the fake client, on busy cores: `carla_lockstep.py [RUNS [SECONDS [BUSY_PROCESSES]]]`.

It needs a sourced workspace with lanekeep, carla_ros_bridge and carla_spawn_objects.
"""

import os
import subprocess
import sys
from contextlib import ExitStack

import rig
from real_bridge import FakeServer, late_controls, launch_words
from running import COMMAND, Observer, started

runs, seconds, busy = [*map(int, sys.argv[1:]), *(10, 10, os.cpu_count())[len(sys.argv) - 1 :]]
rig.enter_scratch()


def drive(way, tick_s):
    """How many controls were late, of how many, and the pace as a multiple of real time."""
    with Observer() as observer:
        server, command = FakeServer(observer, tick_s), COMMAND if way == "drive" else ["ros2"]
        with started(*launch_words(way, seconds=seconds), command=command, env=server.environment) as process:
            observer.until(lambda: process.poll() is not None)
            output, _ = process.communicate()
    assert process.returncode == 0, output
    (first, _), *_, (last, _) = server.driven_ticks()
    return *late_controls(server), (last["time_s"] - first["time_s"]) / (last["steady_s"] - first["steady_s"])


with ExitStack() as stack:
    for _ in range(busy):
        stack.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
    for way in ("launch", "drive"):
        for tick_s in (0.01, 0.06):
            late, counts, paces = zip(*(drive(way, tick_s) for _ in range(runs)), strict=True)
            print(
                f"{way}, server tick {tick_s * 1000:.0f} ms: {late.count(0)} of {runs} runs without a late control; "
                f"{sum(late)} late of {sum(counts)}; {min(paces):.2f} to {max(paces):.2f} times real time",
                flush=True,
            )
