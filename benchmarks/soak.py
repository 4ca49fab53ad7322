"""An hour's drive with recording, in lockstep, and then a minute in real time while other work fills every core."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import rig
from running import COMMAND, descendants

from lanekeep.data.bag_reader import BagReader
from lanekeep.evaluation.metrics import headline


def recorded(bag):
    return sum(raw.topic.endswith("camera/image") for raw in BagReader(Path(bag)))


def hour():
    words = "drive", "sim", "--fast", "--mode", "dagger", "--seconds", "3600", "--record", "hour", "--json", "hour.json"
    with subprocess.Popen([*COMMAND, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as drive:
        used_mib = []
        while drive.poll() is None:
            time.sleep(2)
            if len(pids := [drive.pid, *descendants(drive.pid)]) > 3:
                used_mib.append(sum(rig.memory_mib(pid, "Pss") for pid in pids))
    tenths = ", ".join(f"{used_mib[(len(used_mib) - 1) * tenth // 10]:.0f}" for tenth in range(1, 10))
    print(
        f"{headline(json.loads(Path('hour.json').read_text()))}; {recorded('hour'):,} frames; MiB by tenths: {tenths}"
    )


def busy():
    with ExitStack() as stack:
        for _ in range(os.cpu_count()):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        score = rig.scored("drive", "sim", "--seconds", 60, "--record", "busy")
    print(f"{headline(score)}; {score['guard_stops']} stops; {recorded('busy'):,} frames")


rig.enter_scratch()
for name in sys.argv[1:] or ("hour", "busy"):
    {"hour": hour, "busy": busy}[name]()
