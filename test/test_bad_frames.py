"""A camera that misbehaves in each way, on one free-running graph that is recording."""

import time

import numpy as np
import pytest
from outside_camera import OutsideCamera, graph
from running import lanekeep

from lanekeep.data import topics
from lanekeep.driving.records import Reason, Verdict

pytest.importorskip("rclpy")
from rosgraph_msgs.msg import Clock

from lanekeep_nodes.messages import image_message, time_message

STEP_NS = 50_000_000


def test_bad_frames_never_keep_the_car_going_and_good_ones_drive_it_again(observer):
    applied, clock = observer.listen(topics.APPLIED, Verdict), observer.publisher(topics.CLOCK)
    camera, now_ns = OutsideCamera(observer), 1000 * 10**9

    def tick(stamp=lambda: now_ns, image=None, step_ns=STEP_NS):
        nonlocal now_ns
        now_ns += step_ns
        clock.publish(Clock(clock=time_message(now_ns)))
        camera.send(stamp(), image)
        observer.for_seconds(step_ns / 2e9)

    def drives_again():
        since_ns = now_ns
        observer.until(lambda: applied and since_ns < applied[-1][0] <= now_ns and applied[-1][1].speed_mps > 0, tick)

    torn = image_message(0, camera.frames[0], "rgb8")
    torn.data = torn.data[:1000]
    with graph("bag", use_sim_time=True):
        drives_again()
        first_ns = now_ns
        for name, bad in {
            "late": lambda: tick(lambda: now_ns - 10**9),
            "repeated": lambda: tick(lambda: first_ns),
            "out of order": lambda: tick(lambda: 2 * first_ns - now_ns),
            "corrupt": lambda: tick(image=torn),
            "of another shape": lambda: tick(image=image_message(0, camera.frames[0][:60], "rgb8")),
        }.items():
            observer.until(lambda: applied[-1][1].reason in (Reason.OLD_COMMAND, Reason.MISSING_COMMAND), bad)
            observer.for_seconds(0.3, bad)
            assert applied[-1][1].speed_mps == 0, name
            drives_again()

        twice = image_message(0, np.kron(camera.frames[0], np.ones((2, 2, 1), np.uint8)), "rgb8")
        since_ns = now_ns
        observer.until(
            lambda: applied[-1][0] > since_ns + 5 * STEP_NS and applied[-1][1].speed_mps > 0, lambda: tick(image=twice)
        )

        now_ns = 10**9  # the clock jumps back
        drives_again()

        for _ in range(400):  # 200 Hz, with no time to answer each
            now_ns += 5_000_000
            clock.publish(Clock(clock=time_message(now_ns)))
            camera.send(now_ns)
            time.sleep(0.005)
        drives_again()
        observer.until(lambda: applied[-1][1].speed_mps == 0)  # silence
    said = lanekeep("inspect", "bag", "--json", "bag.json")
    assert int(next(line for line in said.splitlines() if "camera/image" in line).split()[0].replace(",", "")) > 400
