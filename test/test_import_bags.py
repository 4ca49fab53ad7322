"""Bags that other programs recorded, written here by the rosbags library."""

import math
import shutil
import sqlite3
from pathlib import Path

import cv2
import numpy as np
import pytest
import zstandard
from bags import header
from logs import contents, converted, snapshot
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from running import lanekeep, refusal

from lanekeep import LanekeepError

STORE = get_typestore(Stores.ROS2_JAZZY)
DRIVE = "\n".join(
    f"float32 {n}" for n in ("steering_angle", "steering_angle_velocity", "speed", "acceleration", "jerk")
)
STORE.register(get_types_from_msg(DRIVE, "ackermann_msgs/msg/AckermannDrive"))
STORE.register(
    get_types_from_msg("std_msgs/Header header\nAckermannDrive drive", "ackermann_msgs/msg/AckermannDriveStamped")
)
CONTROL = Path(__file__).with_name("carla_msgs") / "msg" / "CarlaEgoVehicleControl.msg"
STORE.register(get_types_from_msg(CONTROL.read_text(), "carla_msgs/msg/CarlaEgoVehicleControl"))
START_NS, STEP_NS = 1_700_000_000 * 10**9, 50_000_000
LEFT = [(n, round((n - 4) / 10, 3)) for n in range(10)]


def make(kind, *values):
    return STORE.types[kind.replace("/", "/msg/")](*values)


def image(n, stamp_ns, compressed=False):
    pixels = np.random.default_rng(n).integers(0, 255, (48, 64, 3), np.uint8)
    pixels[0, 0] = 10 * n
    if compressed:
        return make("sensor_msgs/CompressedImage", header(stamp_ns), "png", cv2.imencode(".png", pixels)[1].ravel())
    return make("sensor_msgs/Image", header(stamp_ns), 48, 64, "bgr8", 0, 192, pixels.ravel())


def twist(forward, yaw):
    return make(
        "geometry_msgs/Twist", make("geometry_msgs/Vector3", forward, 0, 0), make("geometry_msgs/Vector3", 0, 0, yaw)
    )


def ackermann(left):
    return make("ackermann_msgs/AckermannDrive", math.radians(40 * left), 0, 8, 0, 0)


def joy(stamp_ns, *axes):
    return make("sensor_msgs/Joy", header(stamp_ns), np.array(axes, np.float32), np.zeros(8, np.int32))


# From a stamp, and a share of the road car's lock to the left.
STEERING = {
    "Twist": lambda _, left: twist(8, 8 * math.tan(math.radians(40 * left)) / 2.9),
    "TwistStamped": lambda ns, left: make("geometry_msgs/TwistStamped", header(ns), STEERING["Twist"](ns, left)),
    "AckermannDrive": lambda _, left: ackermann(left),
    "AckermannDriveStamped": lambda ns, left: make("ackermann_msgs/AckermannDriveStamped", header(ns), ackermann(left)),
    "Joy": lambda ns, left: joy(ns, left, 0.5, 1.0),
    "CarlaEgoVehicleControl": lambda ns, left: make(
        "carla_msgs/CarlaEgoVehicleControl", header(ns), 0.5, -left, 0, 0, 0, 0, 0
    ),
}


def drive(kind="Twist", frames=LEFT, late_ns=3_000_000, stamps_from=START_NS, compressed=False):
    for n, left in frames:
        yield "/camera/image", START_NS + n * STEP_NS, image(n, stamps_from + n * STEP_NS, compressed)
        yield "cmd", START_NS + n * STEP_NS + late_ns, STEERING[kind](stamps_from + n * STEP_NS, left)


def write(messages, path="bag", storage=StoragePlugin.SQLITE3, compression=None):
    writer, connections = Writer(path, version=8, storage_plugin=storage), {}
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        for topic, time_ns, message in sorted(messages, key=lambda entry: entry[1]):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=STORE)
            writer.write(connections[topic], time_ns, STORE.serialize_cdr(message, message.__msgtype__))
    return path


@pytest.mark.parametrize("late_ns", [-20_000_000, 3_000_000])
@pytest.mark.parametrize("kind", STEERING)
def test_each_kind_of_steering_has_its_sign_and_unit(kind, late_ns):
    assert contents(converted(write(drive(kind, late_ns=late_ns, compressed=late_ns < 0)))) == LEFT


def test_stamps_pair_a_command_that_arrived_late_and_arrival_pairs_one_without_a_stamp():
    assert contents(converted(write(drive("TwistStamped", late_ns=130_000_000, stamps_from=10**9)))) == LEFT
    assert contents(converted(write(drive("Twist", stamps_from=10**9), "other"))) == LEFT
    unstamped = [(topic, ns, STEERING["Joy"](0, m.axes[0]) if topic == "cmd" else m) for topic, ns, m in drive("Joy")]
    assert contents(converted(write(unstamped, "third"))) == LEFT


@pytest.mark.parametrize("compression", [None, CompressionMode.FILE, CompressionMode.MESSAGE])
@pytest.mark.parametrize("storage", [StoragePlugin.SQLITE3, StoragePlugin.MCAP])
def test_each_storage_is_read_split_and_without_its_metadata_and_is_left_untouched(storage, compression):
    Path("bag").mkdir()
    for part, frames in ((2, LEFT[:5]), (10, LEFT[5:])):
        (file,) = Path(write(drive(frames=frames), f"p{part}", storage, compression)).glob("p*")
        file.rename(f"bag/bag_{part}{''.join(file.suffixes)}")
    before = snapshot("bag")
    assert contents(converted("bag")) == LEFT
    assert snapshot("bag") == before


@pytest.mark.parametrize("packed", [False, True])
def test_a_sqlite_file_that_was_cut_short_gives_what_it_has(packed):
    file = Path(write(drive(frames=[(n, 0.1) for n in range(25)])), "bag.db3")
    content = zstandard.compress(file.read_bytes()) if packed else file.read_bytes()
    file.unlink()
    Path(f"{file}{'.zstd' * packed}").write_bytes(content[: len(content) * 3 // 4])
    dataset = converted("bag")
    assert 8 <= len(dataset) < 25
    assert any("cut short" in note for note in dataset.info.sources[0].notes)


def test_what_a_crash_left_in_sqlites_log_is_read():
    live = sqlite3.connect(Path(write(drive()), "bag.db3"))
    rows = live.execute("SELECT * FROM messages WHERE id > 10").fetchall()
    live.executescript("DELETE FROM messages WHERE id > 10; PRAGMA journal_mode = WAL")
    live.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
    live.commit()
    before = snapshot(shutil.copytree("bag", "crashed"))
    live.close()
    assert contents(converted("crashed")) == LEFT
    assert snapshot("crashed") == before


def test_standstill_reverse_and_silence_are_no_labels():
    messages = [("/image", START_NS + n * 4 * STEP_NS, image(n, 0)) for n in range(10)]
    speeds = {0: 0.0, 1: -0.3, 2: 0.3, 3: 0.3}
    messages += [("/cmd_vel", START_NS + n * 4 * STEP_NS, twist(speed, 0.6)) for n, speed in speeds.items()]
    dataset = converted(write(messages))
    assert dataset.info.sources[0].cut == {"at standstill or in reverse": 2, "without a recent command": 3}
    assert (dataset.curvature.tolist(), dataset.info.rig.car.is_small) == (pytest.approx([2.0] * 5), True)
    assert dataset.info.rig.is_absolute


def test_ambiguous_topics_are_listed_and_can_be_chosen():
    more = [
        ("/camera/image/compressed", START_NS, image(0, START_NS, True)),
        ("/joy", START_NS, joy(START_NS, 0, 0, 0, 1)),
    ]
    write([*drive(), *more])
    assert "steering on several topics; give --steer-topic, from: /joy, cmd" in refusal("convert", "bag", "-o", "out")
    assert contents(converted("bag", steer_topic="/cmd")) == LEFT
    with pytest.raises(LanekeepError, match="which axis steers"):
        converted("bag", steer_topic="joy")


@pytest.mark.parametrize(
    ("name", "topic"),
    [
        ("ros2_mcap_talker", "/topic (String, 10)"),
        ("ros2_sqlite3_talker", "/topic (String, 10)"),
        ("ros2_mcap_wbag", "HHH (String, 726)"),
        ("ros2_sqlite3_wbag", "HHH (String, 726)"),
        ("ros2_sqlite3_empty", "/rosout (Log, 0)"),
        ("twist_sqlite3_philipsltd", "/cmd_vel (Twist, 578)"),
    ],
)
def test_a_real_bag_without_images_says_so_and_lists_its_topics(data, name, topic):
    with pytest.raises(LanekeepError, match="has no images") as refused:
        converted(data / "rosbag2" / name)
    assert topic in str(refused.value)


def test_inspect_takes_a_bag_whether_or_not_it_converts():
    assert "10 frames" in lanekeep("inspect", write(drive()))
    shown = lanekeep("inspect", write([("/cmd_vel", START_NS, twist(1, 0))], "blind"))
    assert "/cmd_vel  geometry_msgs/msg/Twist" in shown
    assert "has no images" in shown
