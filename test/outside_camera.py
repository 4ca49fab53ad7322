"""The driving and recording nodes, fed by a camera that belongs to the test or the benchmark."""

import signal
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
from roads import LANE_M, one_road, world_of
from running import started

from lanekeep import Pilot
from lanekeep.data import topics
from lanekeep.driving.geometry import Pose
from lanekeep.driving.profile import load_profile
from lanekeep.sim.look import random_look
from lanekeep.sim.render import Renderer
from lanekeep_nodes.graph import Graph, Placed
from lanekeep_nodes.options import RunOptions
from lanekeep_nodes.parameters import CameraTopic
from lanekeep_nodes.planning import Plan

HOST = sys.executable, "-m", "lanekeep_nodes.host"


@contextmanager
def graph(bag, use_sim_time=False, dashboard="local:0"):
    """Its processes, by name."""
    plan = Plan(RunOptions(record=bag, dashboard=dashboard), load_profile("sim"), Pilot.load("road"), "none")
    placed = Placed(Graph(plan.shared_nodes(CameraTopic(reliable=True), False, has_route=False), use_sim_time))
    with ExitStack() as stack:
        stack.callback(placed.release)
        processes = {
            name: stack.enter_context(started(*words, command=HOST)) for name, words in placed.processes.items()
        }
        yield processes
        for process in processes.values():
            process.send_signal(signal.SIGINT)
        assert [process.wait(60) for process in processes.values()] == [0] * len(processes)


class OutsideCamera:
    def __init__(self, observer, width=160, height=120):
        from std_msgs.msg import String

        from lanekeep_nodes.messages import camera_info_message, image_message

        rig = load_profile("sim").rig(Pilot.load("road").camera.changed(width=width, height=height))
        self._images, self._infos, rigs = map(observer.publisher, (topics.IMAGE, topics.CAMERA_INFO, topics.RIG))
        rigs.publish(String(data=rig.model_dump_json()))
        renderer, look = Renderer(world_of(one_road()).polygons, rig.camera), random_look(np.random.default_rng(3))
        self.frames = [renderer.render(Pose(100 + step, -LANE_M / 2, 0), look) for step in range(8)]
        bgra = (np.dstack([rgb[..., ::-1], np.full_like(rgb[..., 0], 255)]) for rgb in self.frames)  # as CARLA's
        self.images, self._info = [image_message(0, each, "bgra8") for each in bgra], camera_info_message(0, rig.camera)
        self.sent = 0

    def send(self, stamp_ns, image=None):
        from lanekeep_nodes.messages import time_message

        image = image or self.images[self.sent % len(self.images)]
        image.header.stamp = self._info.header.stamp = time_message(stamp_ns)
        self._infos.publish(self._info)
        self._images.publish(image)
        self.sent += 1
