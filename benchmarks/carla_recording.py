"""800x600 frames at 20 Hz from a stand-in bridge, driven on and recorded: `carla_recording.py [SECONDS [stock]]`."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import rig
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from running import scored, started

from lanekeep.data.topics import stamp_of
from lanekeep_nodes.discovery import with_profile

seconds = float(sys.argv[1]) if sys.argv[1:] else 120
standin = sys.executable, str(Path(__file__).resolve().parents[1] / "test" / "standin_bridge.py")
rig.enter_scratch()
# As lanekeep starts a bridge, or with `stock` as somebody else would.
memory = {} if "stock" in sys.argv else with_profile("large")
with started("--free-running", "--map", "country", command=standin, env=os.environ | memory):
    started_s = time.monotonic()
    score = scored("drive", "carla", "--bridge", "join", "--seconds", seconds, "--record", "bag")
    wall_s = time.monotonic() - started_s

stamps = {"/carla/hero/rgb_front/image": [], "/lanekeep/camera/camera_info": [], "/lanekeep/pilot/command": []}
file = next(Path("bag").glob("*.mcap"))
with file.open("rb") as stream:
    for _, channel, _, message in make_reader(stream, decoder_factories=[DecoderFactory()]).iter_decoded_messages(
        stamps
    ):
        stamps[channel.topic].append(stamp_of(message))
images, due, answered = stamps.values()
gaps = round((images[-1] - images[0]) / 50e6) + 1 - len(images)
print(f"{len(due)} frames in {score['seconds']:.0f} s of driving ({wall_s:.0f} s of wall time, with the start)")
print(f"not recorded: {len(np.setdiff1d(due, images))}; gaps in the recorded stream: {gaps}")
print(f"not driven on: {len(np.setdiff1d(due, answered))}; guard stops: {score['guard_stops']}")
print(f"departures: {score['departures']}; mean absolute offset {score['offset_abs_mean_m']:.3f} m")
print(f"bag: {file.stat().st_size / 1e6:.0f} MB, {file.stat().st_size / len(images) / 1920000:.0%} of the raw frames")
