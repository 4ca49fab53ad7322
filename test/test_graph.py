"""The whole graph, over real DDS."""

import json
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from bags import decoded
from logs import write_log
from running import lanekeep, refusal, scored, started
from stripes import stripes

from lanekeep import Dataset, Pilot
from lanekeep.data import topics
from lanekeep.driving.geometry import Pose
from lanekeep.driving.profile import Method, Rig, load_profile
from lanekeep.driving.records import Decision, Phase, Reason, Verdict
from lanekeep.evaluation.closed_loop import Drive
from lanekeep.evaluation.scenario import Scenario
from lanekeep.sim.maps import world_source
from lanekeep.training.recipe import load_recipe
from lanekeep_nodes.discovery import keep_private

pytest.importorskip("rclpy")

NODES = {"sim", "guard", "preprocess", "pilot", "expert", "arbiter", "recorder", "dashboard"}


@pytest.fixture(scope="module")
def dagger_bag(tmp_path_factory):
    bag = tmp_path_factory.mktemp("recorded") / "a bag: ü"
    lanekeep(
        "drive", "sim", "--fast", "--mode", "dagger", "--map", "town", "--seed", 5, "--seconds", 40, "--record", bag
    )
    return bag


def test_the_graph_in_lockstep_and_the_fast_loop_give_the_same_trajectory(dagger_bag):
    scenario = Scenario(map="town", seed=5, seconds=40)
    drive = Drive(world_source("town")(5), scenario, load_profile("sim"), Pilot.load("road"), "dagger")
    moments = [moment for moment, _ in drive]
    assert {Phase.POLICY, Phase.TAKEOVER, Phase.DISTURBANCE} <= {moment.decision.phase for moment in moments}
    assert moments[-1].guidance.teleports > 0

    recorded = [Pose.from_ros(odometry.pose.pose) for odometry in decoded(dagger_bag)[topics.ODOMETRY.name]]
    assert np.array(recorded)[:, :2] == pytest.approx(np.array([moment.pose[:2] for moment in moments]), abs=1e-6)


def test_a_temporal_model_drives_alike_in_the_pilot_node_and_a_method_reaches_the_arbiter():
    pytest.importorskip("torch")
    from lanekeep.training.trainer import train

    train([stripes(count=64)], Path("temporal.onnx"), load_recipe("temporal").changed(epochs=1))
    options = "--mode", "dagger", "--method", "noise", "--model", "temporal.onnx", "--map", "highway"
    lanekeep("drive", "sim", *options, "--fast", "--seconds", 3, "--record", "bag")
    profile = Method.named("noise", "method").applied_to(load_profile("sim"))
    drive = Drive(world_source("highway")(0), Scenario(seconds=3), profile, Pilot.load("temporal.onnx"), "dagger")
    moments, bag = [moment for moment, _ in drive], decoded(Path("bag"))
    for topic, field in ((topics.POLICY, "policy"), (topics.DECISION, "decision")):
        recorded = [message.position[0] for message in bag[topic.name]]
        assert recorded == pytest.approx([getattr(moment, field).curvature for moment in moments], abs=1e-6)


def test_the_mcap_library_decodes_all_that_was_recorded_under_each_images_stamp(dagger_bag):
    bag = decoded(dagger_bag)
    stamps = [topics.stamp_of(image) for image in bag[topics.IMAGE.name]]
    assert stamps == [50_000_000 * frame for frame in range(1, 801)]
    for topic in topics.RECORDED:
        if not topic.latched and topic != topics.DISCARD:
            assert [topics.stamp_of(message) for message in bag[topic.name]][:800] == stamps, topic
    image = bag[topics.IMAGE.name][100]
    assert (image.width, image.height, image.encoding, len(image.data)) == (160, 120, "rgb8", 160 * 120 * 3)
    assert bag[topics.DECISION.name][0].name == list(Decision._fields)
    assert Rig.parse(bag[topics.RIG.name][0].data.encode(), "").camera == Pilot.load("road").camera
    assert json.loads(bag[topics.SESSION.name][0].data)["profile"]["arbiter"]["stabilization_s"] == 1.5


def test_convert_says_what_the_window_cut(dagger_bag):
    assert "in the stabilization window, of which" in lanekeep("convert", dagger_bag, "-o", "cut")
    lanekeep("convert", dagger_bag, "-o", "whole", "--stabilization", 0)
    cut, whole = Dataset.open("cut"), Dataset.open("whole")
    assert 300 < len(cut) < len(whole) - 60
    assert np.minimum(cut.labels["since_intervention_s"], cut.labels["since_disturbance_s"]).min() >= 1.499
    assert np.abs(cut.curvature - cut.labels["applied_curvature"]).max() > 0.02


def test_drive_record_convert_train_and_drive_on_town07(town07):
    pytest.importorskip("torch")
    circuit = "--map", town07, "--route", "outer", "--fast"
    lanekeep("drive", "sim", *circuit, "--mode", "dagger", "--model", "none", "--km", 0.8, "--record", "bag")
    lanekeep("convert", "bag", "-o", "data")
    lanekeep("train", "data", "-o", "new.onnx", "--epochs", 20)
    score = scored("drive", "sim", *circuit, "--model", "new.onnx", "--km", 0.4)
    assert (score["completed"], score["fast_enough"], score["departures"]) == (True, True, 0)
    assert score["offset_abs_mean_m"] <= 0.10
    assert abs(score["offset_mean_m"]) <= 0.05
    unseen = scored("evaluate", "new.onnx", *circuit[:-1], "--km", 0.4, "--seed", 7)  # other scenery and light
    assert (unseen["completed"], unseen["fast_enough"], unseen["departures"]) == (True, True, 0)
    assert unseen["offset_abs_mean_m"] <= 0.10


def test_a_csv_log_of_town07_with_only_images_and_steering_converts_trains_and_drives(town07):
    pytest.importorskip("torch")
    scenario, profile = Scenario(map=town07, route="outer", km=0.4), load_profile("sim")
    drive = Drive(world_source(town07)(0), scenario, profile, None, "expert")
    frames, left = zip(
        *((frame(), profile.car.lock_fraction(moment.expert.curvature)) for moment, frame in drive), strict=True
    )
    lanekeep("convert", write_log("log", frames, -np.array(left), "image,steering"), "-o", "data")
    lanekeep("train", "data", "-o", "new.onnx")
    score = scored("evaluate", "new.onnx", "--map", town07, "--route", "outer", "--km", 0.39)
    assert (score["completed"], score["fast_enough"], score["departures"]) == (True, True, 0)


def test_services_parameters_and_diagnostics_in_real_time(observer):
    from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
    from std_srvs.srv import SetBool

    applied, decisions = observer.listen(topics.APPLIED, Verdict), observer.listen(topics.DECISION, Decision)
    odometry, reasons = observer.listen(topics.ODOMETRY), observer.listen(topics.REASON)
    diagnostics = observer.listen(topics.DIAGNOSTICS)

    def speed():
        return odometry[-1].twist.twist.linear.x if odometry else 0

    with started("drive", "sim", "--json", "score.json") as drive:
        observer.until(lambda: speed() > 1)
        observer.until(
            lambda: {s.name for each in diagnostics for s in each.status} == {f"/lanekeep/{n}" for n in NODES}
        )
        for node in NODES:
            names = observer.call(f"{node}/list_parameters", ListParameters).result.names
            ours = [name for name in names if name not in ("use_sim_time", "start_type_description_service")]
            described = observer.call(f"{node}/describe_parameters", DescribeParameters, names=ours).descriptors
            assert ours
            assert all(descriptor.description for descriptor in described), node
            assert observer.call(f"{node}/get_parameters", GetParameters, names=["use_sim_time"]).values[0].bool_value

        assert observer.call("arbiter/expert").success
        observer.until(lambda: decisions[-1][1].phase is Phase.EXPERT)
        for _ in range(2):
            assert observer.call("recorder/record", SetBool, data=True).success
            observer.for_seconds(1)
            assert "0 dropped" in observer.call("recorder/record", SetBool, data=False).message

        assert observer.call("guard/emergency_stop").success
        observer.until(lambda: speed() == 0)
        observer.for_seconds(0.5)
        assert (speed(), applied[-1][1].reason, reasons[-1].data) == (0, Reason.EMERGENCY_STOP, "emergency stop")
        assert observer.call("guard/arm").success
        observer.until(lambda: speed() > 1)

        drive.send_signal(signal.SIGINT)
        assert drive.wait(30) == 0
    assert not json.loads(Path("score.json").read_text())["completed"]
    first, second = Path("bags").iterdir()
    lanekeep("convert", first, second, "-o", "data", "--stabilization", 0)


def test_two_graphs_on_one_machine_keep_apart():
    arguments = "drive", "sim", "--fast", "--seconds", 15, "--mode", "expert", "--model", "none"
    with started(*arguments, "--json", "a.json") as a, started(*arguments, "--seed", 1, "--json", "b.json") as b:
        assert (a.wait(120), b.wait(120)) == (0, 0)
    for name in ("a.json", "b.json"):
        score = json.loads(Path(name).read_text())
        assert (score["guard_stops"], score["in_lane"]) == (0, 1)


def test_a_compressed_best_effort_camera_drives_the_lone_nodes(observer):
    import cv2
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs.msg import CompressedImage

    from lanekeep.driving.records import Command
    from lanekeep_nodes.messages import header

    frame = np.random.default_rng(0).integers(0, 255, (240, 320, 3), np.uint8)
    data = cv2.imencode(".png", frame[..., ::-1])[1].tobytes()
    camera = observer.node.create_publisher(CompressedImage, "/cam", qos_profile_sensor_data)
    commands = observer.listen(topics.POLICY, Command)

    def send():
        camera.publish(CompressedImage(header=header(5), format="png", data=b"rubbish"))
        observer.for_seconds(0.05)
        camera.publish(CompressedImage(header=header(1234), format="png", data=data))
        observer.for_seconds(0.05)

    Path("nodes.yaml").write_text("/**/preprocess:\n  ros__parameters:\n    image: {topic: /cam, compressed: true}\n")
    host = sys.executable, "-m", "lanekeep_nodes.host"
    with started("preprocess", "pilot", "--ros-args", "--params-file", "nodes.yaml", command=host):
        observer.until(lambda: commands, each=send)
    assert commands[0] == (1234, Pilot.load("road").step(frame))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "absent.onnx"], "absent.onnx does not exist"),
        (["--model", "none"], "autopilot mode needs a model"),
        (["--vehicle", "car.yaml"], "unknown key 'wheels'"),
        (["--map", "broken.xodr", "--record", "bag"], "road 1: it has no <laneSection>"),
        (["--record", "car.yaml"], "never overwritten"),
    ],
)
def test_a_wrong_start_is_refused_in_one_line(arguments, cause):
    Path("car.yaml").write_text("car: {wheels: 3}")
    Path("broken.xodr").write_text('<OpenDRIVE><road id="1" length="9"/></OpenDRIVE>')
    assert cause in refusal("drive", "sim", *arguments)
    assert not Path("bag").exists()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}),
        (
            {"LANEKEEP_NETWORK": "1", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"},
            {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"},
        ),
    ],
)
def test_discovery_stays_on_this_host_unless_asked(before, after):
    environment = dict(before)
    keep_private(environment)
    assert after.items() <= environment.items()
