"""Bags that other programs recorded, written here by the rosbags library."""

import math
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import zstandard
from bags import header
from logs import contents, converted, left_shares, notes, simulated_drive, snapshot
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from ruamel.yaml import YAML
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
STATUS = "std_msgs/Header header\nfloat32 velocity\ngeometry_msgs/Accel acceleration\n"
STATUS += "geometry_msgs/Quaternion orientation\nCarlaEgoVehicleControl control"
STORE.register(get_types_from_msg(STATUS, "carla_msgs/msg/CarlaEgoVehicleStatus"))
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


@pytest.mark.parametrize(("version", "release"), [(4, Stores.ROS2_FOXY), (5, Stores.ROS2_HUMBLE)])
@pytest.mark.parametrize("kind", ["Twist", "AckermannDriveStamped", "CarlaEgoVehicleControl"])
def test_bags_of_foxy_and_humble_convert_without_message_definitions(kind, version, release):
    store, messages = get_typestore(release), list(drive(kind))
    store.register({name: fields for name, fields in STORE.fielddefs.items() if name.startswith(("acker", "carla"))})
    kinds = {topic: message.__msgtype__ for topic, _, message in messages}
    Path("bag").mkdir()
    with closing(sqlite3.connect("bag/bag_0.db3")) as bag, bag:
        bag.execute(
            "CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format, offered_qos_profiles)"
        )
        bag.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        bag.executemany("INSERT INTO topics VALUES (NULL, ?, ?, 'cdr', '')", kinds.items())
        rows = [(list(kinds).index(t) + 1, ns, bytes(store.serialize_cdr(m, kinds[t]))) for t, ns, m in messages]
        bag.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)
    extent = {"starting_time": {"nanoseconds_since_epoch": START_NS}, "duration": {"nanoseconds": 10 * STEP_NS}}
    about = [
        {"name": t, "type": k, "serialization_format": "cdr", "offered_qos_profiles": ""} for t, k in kinds.items()
    ]
    metadata = {
        "version": version,
        "storage_identifier": "sqlite3",
        "relative_file_paths": ["bag_0.db3"],
        "message_count": 20,
        "topics_with_message_count": [{"topic_metadata": each, "message_count": 10} for each in about],
        "compression_format": "",
        "compression_mode": "",
        **extent,
        **({"files": [{"path": "bag_0.db3", "message_count": 20, **extent}]} if version == 5 else {}),
    }
    YAML().dump({"rosbag2_bagfile_information": metadata}, Path("bag/metadata.yaml"))
    assert contents(converted("bag")) == LEFT


def write_ros1(path, compression=None, frames=LEFT):
    store, writer = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(path)
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    writer.chunk_threshold = 20_000
    with writer:
        connections = {}
        for topic, time_ns, message in drive("TwistStamped", frames):
            kind = message.__msgtype__
            connections[topic] = connections.get(topic) or writer.add_connection(topic, kind, typestore=store)
            stamped = replace(message, header=store.types["std_msgs/msg/Header"](7, message.header.stamp, ""))
            writer.write(connections[topic], time_ns, store.serialize_ros1(stamped, kind))
    return Path(path)


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_a_ros1_bag_is_read_whole_or_as_far_as_a_crash_left_it(compression):
    file = write_ros1("drive.bag", compression)
    assert contents(converted(file)) == LEFT
    Path("crashed.bag.active").write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    dataset = converted("crashed.bag.active")
    assert len(dataset) >= 3
    assert contents(dataset)[:-1] == LEFT[: len(dataset) - 1]
    assert "cut short" in notes(dataset)


def test_recordings_in_one_folder_are_sources_of_their_own_and_a_lost_part_is_named():
    Path("all").mkdir()
    write_ros1("all/a_2020-05-01-10-00-00_0.bag", frames=LEFT[:2])
    write_ros1("all/a_2020-05-01-10-05-00_2.bag", frames=LEFT[2:4])
    shutil.copyfile("all/a_2020-05-01-10-05-00_2.bag", "all/a_2020-05-01-10-05-00_2.orig.bag")
    Path(write(drive("AckermannDrive", LEFT[4:])), "bag.db3").rename("all/b.db3")
    dataset = converted("all")
    assert (contents(dataset), [source.frames for source in dataset.info.sources]) == (LEFT, [4, 6])
    assert "1 between the first and the last are missing" in notes(dataset)


@pytest.mark.parametrize("half", ["plain", "zeros", "packed"])
@pytest.mark.parametrize("storage", [StoragePlugin.SQLITE3, StoragePlugin.MCAP])
def test_of_a_file_and_its_packed_twin_the_whole_one_is_read(storage, half):
    (file,) = Path(write(drive(), storage=storage)).glob("bag*")
    packed = Path(f"{file}.zstd")
    packed.write_bytes(zstandard.compress(file.read_bytes()))
    size = file.stat().st_size
    os.truncate(*((packed, packed.stat().st_size // 2) if half == "packed" else (file, size // 2)))
    if half == "zeros":
        os.truncate(file, size)
    assert contents(converted("bag")) == LEFT


def test_an_mcap_file_that_ends_in_a_gigabyte_of_zeros_gives_what_it_has():
    file = Path(write(drive(), storage=StoragePlugin.MCAP), "bag.mcap")
    os.truncate(file, file.stat().st_size - 60)
    os.truncate(file, 2**30)
    assert contents(converted("bag")) == LEFT


def odometry(ns, x, y=0.0):
    vector = make("geometry_msgs/Vector3", x, y, 0)
    pose = make(
        "geometry_msgs/Pose", make("geometry_msgs/Point", 0, 0, 0), make("geometry_msgs/Quaternion", 0, 0, 0, 1)
    )
    placed = make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
    moving = make("geometry_msgs/TwistWithCovariance", replace(twist(0, 0), linear=vector), np.zeros(36))
    return make("nav_msgs/Odometry", header(ns), "", placed, moving)


def status(ns, speed):
    still, level = make("geometry_msgs/Vector3", 0, 0, 0), make("geometry_msgs/Quaternion", 0, 0, 0, 1)
    control = STEERING["CarlaEgoVehicleControl"](ns, 0)
    return make(
        "carla_msgs/CarlaEgoVehicleStatus", header(ns), speed, make("geometry_msgs/Accel", still, still), level, control
    )


SPEEDS = {
    "/odom": odometry,
    "/ground_truth": lambda ns, speed: odometry(ns, -0.6 * speed, 0.8 * speed),  # in the map's axes
    "/vehicle_status": status,
    "/wheel_speed": lambda _, speed: make("std_msgs/Float64", speed),
    "/current_velocity": lambda ns, speed: make("geometry_msgs/TwistStamped", header(ns), twist(speed, 0)),
}


def measured(topic, speeds, name=None):
    stamps = [START_NS + n * STEP_NS for n in range(len(speeds))]
    return [(name or topic, ns, SPEEDS[topic](ns, speed)) for ns, speed in zip(stamps, speeds, strict=True)]


@pytest.mark.parametrize("kind", ["Twist", "Joy", "CarlaEgoVehicleControl"])
@pytest.mark.parametrize("topic", SPEEDS)
def test_any_measured_speed_shows_standstill(topic, kind):
    write([*drive(kind), *measured(topic, [0.001, -0.002, 0, 8, 8, 65535, 8, 8, 8, 0])])
    assert contents(converted("bag")) == LEFT[3:9]


def test_a_speed_that_is_dead_or_not_this_cars_makes_no_standstill():
    stops = [0.0] * 5 + [8.0] * 5
    own = [(f"/one/{topic}" if topic == "cmd" else topic, ns, message) for topic, ns, message in drive()]
    others = measured("/odom", stops, "/two/odom") + measured("/wheel_speed", stops, "/one/target_speed")
    write(own + others + measured("/odom", [0.0] * 10, "/one/odom"))
    assert contents(converted("bag")) == LEFT
    assert contents(converted("bag", speed_topic="two/odom")) == LEFT[5:]


def test_a_fast_model_car_keeps_its_bends_and_a_wild_command_is_cut():
    messages = [entry for entry in drive() if entry[0] != "cmd"]
    commands = [twist(4, 4 * (n - 4) / 4) for n in range(8)] + [twist(65535, 1), twist(4, 65535)]
    dataset = converted(write(messages + [("cmd", START_NS + n * STEP_NS, each) for n, each in enumerate(commands)]))
    assert dataset.curvature == pytest.approx([(n - 4) / 4 for n in range(8)])
    assert dataset.info.rig.car.is_small


def key_presses(kind="Twist"):
    """Twenty frames, 0.25 s apart, and a short burst of commands at every fifth."""
    messages = [("/image", START_NS + n * 5 * STEP_NS, image(n, 0)) for n in range(20)]
    bursts = [(START_NS + n * 5 * STEP_NS + i * STEP_NS, n / 50) for n in range(0, 20, 5) for i in range(3)]
    return messages + [("cmd", ns, STEERING[kind](0, left)) for ns, left in bursts]


def test_commands_sent_only_on_change_hold_where_the_bag_or_the_user_says_so():
    held = [(n, n // 5 / 10) for n in range(20)]
    with pytest.raises(LanekeepError, match=r"only when they change.*--hold inf"):
        converted(write(key_presses()))
    assert contents(converted("bag", hold="inf")) == held
    assert contents(converted("bag", hold=0.2)) == [each for each in held if each[0] % 5 < 2]
    assert contents(converted(write(key_presses("Joy"), "joy"))) == held
    assert contents(converted(write(key_presses() + measured("/odom", [8] * 88 + [0] * 12), "odom"))) == held[:18]


def test_a_depth_camera_is_passed_over_and_an_unknown_encoding_is_named():
    depths = [("/depth", START_NS, make("sensor_msgs/Image", header(0), 48, 64, "16UC1", 0, 128, np.zeros(6144, "u1")))]
    assert contents(converted(write([*drive(), *depths]))) == LEFT
    with pytest.raises(LanekeepError, match="encoding '16UC1'"):
        converted("bag", image_topic="depth")


def test_a_topic_of_plain_numbers_can_steer():
    messages = [entry for entry in drive() if entry[0] != "cmd"]
    write(messages + [("/servo", START_NS + n * STEP_NS, make("std_msgs/Float32", 90 - 45 * f)) for n, f in LEFT])
    assert contents(converted("bag", steer_topic="servo", unit="servo", positive="right")) == LEFT


def test_a_bag_whose_steering_is_reversed_is_refused():
    frames, left = simulated_drive()
    messages = []
    for n, frame in enumerate(frames):
        ns, (height, width, _) = START_NS + n * STEP_NS, frame.shape
        picture = make("sensor_msgs/Image", header(ns), height, width, "rgb8", 0, 3 * width, frame.ravel())
        messages += [("/image", ns, picture), ("/drive", ns, ackermann(-left[n]))]
    with pytest.raises(LanekeepError, match=r"is reversed.*--positive right"):
        converted(write(messages))
    assert left_shares(converted("bag", positive="right")) == pytest.approx(left, abs=1e-5)
