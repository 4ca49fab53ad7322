"""From the camera's topic to the vehicle's command while recording: ours, a plain graph, and ours with two viewers.

`latency.py stock` gives the camera Fast DDS's default shared memory.
"""

import io
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
import rig
from outside_camera import OutsideCamera, graph
from peers.plain_graph import STAGES
from running import Observer, started

from lanekeep.data import topics
from lanekeep_nodes.base import message_type, qos
from lanekeep_nodes.discovery import with_profile

FRAMES, TURNS, WARM_UP, STEP_S = 200, 2, 15, 0.05
PLAIN = sys.executable, str(Path(__file__).resolve().parent / "peers" / "plain_graph.py")
# It asks as the page does, saliency and heartbeat included. Drawing is left out, since a viewer has its own machine.
VIEWER = """
import sys, threading
from websockets.sync.client import connect
def ask(path, question):
    with connect(sys.argv[1] + path, proxy=None) as page:
        while True:
            page.send(question)
            page.recv()
threading.Thread(target=ask, args=("control", "{}"), daemon=True).start()
ask("view", "saliency")
"""


@contextmanager
def plain():
    with ExitStack() as stack:
        processes = [stack.enter_context(started(stage, command=PLAIN)) for stage in STAGES]
        yield
        for process in processes:
            process.terminate()
            process.wait()


@contextmanager
def ours(viewers=0):
    with graph(f"bag-{time.time_ns()}") as processes, ExitStack() as stack:
        address = re.search(r"http(\S+)", processes["recorder"].stdout.readline())[1]
        for _ in range(viewers):
            viewer = stack.enter_context(subprocess.Popen([sys.executable, "-c", VIEWER, f"ws{address}"]))
            stack.callback(viewer.terminate)
        yield


def observing():
    """With the shared memory that lanekeep gives a CARLA bridge. A process reads its DDS profile only once."""
    with patch.dict(os.environ, {} if "stock" in sys.argv else with_profile("large")):
        return Observer()


def latencies_ms(nodes, width, height):
    with observing() as observer, redirect_stdout(io.StringIO()):
        camera, answers_ns, found = OutsideCamera(observer, width, height), {}, []

        def answered(message, info):
            answers_ns.setdefault(topics.stamp_of(message), info["received_timestamp"])

        observer.node.create_subscription(
            message_type(topics.APPLIED), topics.APPLIED.name, answered, qos(topics.APPLIED, 10)
        )
        with nodes:
            while len(found) < WARM_UP + FRAMES:
                camera.send(stamp_ns := time.time_ns())
                observer.for_seconds(STEP_S)
                # One that is not answered in time counts as that late.
                if stamp_ns in answers_ns or len(found) > WARM_UP:
                    found.append((answers_ns.get(stamp_ns, time.time_ns()) - stamp_ns) / 1e6)
    return found[WARM_UP:]


def measure(width, height, graphs):
    """The median and the 99th percentile of each graph. They take turns, since the machine's speed drifts."""
    found = {name: [] for name in graphs}
    for name in [*graphs] * TURNS:
        found[name] += latencies_ms(graphs[name](), width, height)
    return {name: np.percentile(values, [50, 99]) for name, values in found.items()}


def rows():
    for width, height, more in ((160, 120, {"viewed": lambda: ours(2)}), (800, 600, {})):
        found = measure(width, height, {"ours": ours, "plain": plain, **more})
        for title, own, theirs in zip(("median", "99th percentile"), found["ours"], found["plain"], strict=True):
            yield f"Camera to command, {width}x{height}, {title}", f"{own:.2f} ms", f"{theirs:.2f} ms", theirs / own
        if more:
            own, alone = found["viewed"][0], found["ours"][0]
            yield "... that median with two viewers, against none", f"{own:.2f} ms", f"{alone:.2f} ms", alone / own


if __name__ == "__main__":
    rig.enter_scratch()
    rig.show(rows())
