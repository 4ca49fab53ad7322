"""A node that is started alone never takes its vehicle for a full-size car."""

import math
import time

import pytest
from emulated_car import EmulatedCar
from outside_camera import HOST
from running import started

from lanekeep import Pilot
from lanekeep.data import topics
from lanekeep.data.topics import Topic
from lanekeep.driving.profile import Rig, load_profile
from lanekeep.driving.records import Command, Reason, Verdict
from lanekeep.evaluation.episode import Episode
from lanekeep.evaluation.scenario import Scenario
from lanekeep.sim.maps import world_source

pytest.importorskip("rclpy")
from sensor_msgs.msg import Joy
from std_msgs.msg import String

from lanekeep_nodes.messages import camera_info_message, image_message, record_message, rig_from

SAVED = """
car: {wheelbase_m: 0.2, lock_deg: 20}
camera: {fov_deg: 88}
picar: {board: picar-v, steering: {centre_us: 1540, lock_us: 400}, top_mps: 1.0}
"""


def sender(observer, topic):
    publisher = observer.publisher(topic)
    return lambda record: publisher.publish(record_message(time.time_ns(), record)) or time.sleep(0.02)


@pytest.fixture
def car():
    with EmulatedCar("picar-v", "car") as emulated:
        with (emulated.folder / "car.yaml").open("a") as calibration:
            calibration.write(SAVED)
        yield emulated


def test_a_pilot_takes_the_models_own_car(observer):
    commands, camera = observer.listen(topics.POLICY, Command), observer.publisher(topics.IMAGE)
    tape = load_profile("tape")
    rgb = Episode(world_source("tape:41")(1), Scenario(map="tape:41"), tape, Pilot.load("picar").camera).render()
    with started("preprocess", "pilot", "--ros-args", "-p", "model:=picar", command=HOST):
        observer.until(lambda: commands, lambda: camera.publish(image_message(1, rgb, "rgb8")) or time.sleep(0.05))
    assert commands[0][1] == Pilot.load("picar").step(rgb)
    assert 0.1 < commands[0][1].speed_mps < 0.35


def test_a_guard_is_a_model_cars_until_a_vehicle_says_that_it_is_none(observer):
    applied, send = observer.listen(topics.APPLIED, Verdict), sender(observer, topics.DECISION)

    def next_verdict(holds):
        applied.clear()
        observer.until(lambda: applied and holds(applied[-1][1]), lambda: send(Command(0.0, 60.0)))
        return applied[-1][1]

    def armed_and_moving():
        observer.call("guard/arm")  # again if need be: on a busy machine, a late command rightly stops the car
        return next_verdict(lambda _: True).speed_mps

    with started("guard", command=HOST):
        assert next_verdict(lambda _: True) == Verdict(0, 0, Reason.DISARMED)
        observer.until(armed_and_moving)
        assert applied[-1][1].speed_mps == 0.25

        observer.call("guard/emergency_stop")
        road_car = Rig.parse({"car": {"cruise_mps": 50}}, "")
        rigs = observer.publisher(topics.RIG)
        rigs.publish(String(data=road_car.model_dump_json()))
        observer.for_seconds(0.5)
        assert next_verdict(lambda _: True) == Verdict(0, 0, Reason.EMERGENCY_STOP)
        observer.until(lambda: armed_and_moving() > 1)
        assert applied[-1][1].speed_mps == 28


def test_the_simulator_still_drives_at_a_road_cars_speed_among_lone_nodes(observer):
    applied = observer.listen(topics.APPLIED, Verdict)
    with started(
        "guard", "sim", "preprocess", "pilot", "arbiter", "--ros-args", "-p", "use_sim_time:=true", command=HOST
    ):
        observer.until(lambda: applied and applied[-1][1].speed_mps > 4)


def test_the_motors_and_the_camera_have_the_calibration_and_the_top_speed(observer, car):
    rigs, send = observer.listen(topics.RIG), sender(observer, topics.APPLIED)
    half_lock, seen = math.tan(math.radians(10)) / 0.2, []

    def drive(curvature, speed_mps):
        """Motors that have stalled on a busy machine wait for a stop, as a guard would send."""
        for verdict in [Verdict(0.0, 0.0, Reason.DISARMED)] * (not car.driven) + [Verdict(curvature, speed_mps)] * 4:
            send(verdict)
        seen.append(car.duties)

    with (
        started("camera", command=HOST, env=car.environment),
        started("picar", command=HOST, env=car.environment) as host,
    ):
        observer.until(lambda: (seen and all(seen[-1])) or host.poll(), lambda: drive(0.0, 8.33))
        assert seen[-1] == pytest.approx((0.6, 0.6), abs=0.01)  # the dead band, and half of the rest
        observer.until(lambda: car.output(0)[1] == pytest.approx(1740, abs=8), lambda: drive(half_lock, 0.2))
        observer.for_seconds(0.3, lambda: send(Verdict(math.nan, 0.2)))
        observer.until(lambda: rigs and not car.driven)
        assert host.poll() is None
    rig = rig_from(rigs[0])
    assert (rig.car.wheelbase_m, rig.camera.fov_deg, rig.camera.up_m) == (0.2, 88, 0.11)


def test_another_cars_driver_gets_no_more_than_the_top_speed(observer):
    twists, send = observer.listen(Topic("/cmd_vel", "geometry_msgs/msg/Twist")), sender(observer, topics.APPLIED)
    with started("twist", command=HOST):
        observer.until(lambda: twists and twists[-1].linear.x, lambda: send(Verdict(0.0, 8.33)))
    assert twists[-1].linear.x == 0.5


def test_a_gamepad_steers_the_calibrated_car(observer, car):
    labels = observer.listen(topics.EXPERT, Command)
    joy, frames = observer.publisher(topics.JOY), observer.publisher(topics.CAMERA_INFO)

    def push():
        joy.publish(Joy(axes=[1.0, 1.0], buttons=[0]))
        frames.publish(camera_info_message(1, Rig().camera))
        time.sleep(0.02)

    with started("human", command=HOST, env=car.environment):
        observer.until(lambda: labels and labels[-1][1].speed_mps > 0, push)
    assert labels[-1][1] == pytest.approx((math.tan(math.radians(20)) / 0.2, 0.25, False))
