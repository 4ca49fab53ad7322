"""The graph's topics, relative to its namespace. Nodes publish them, and `convert` finds them in bags."""

from typing import Any, NamedTuple

from lanekeep.driving.records import Command, Decision, Guidance, Verdict

BAG_FORMAT = 1

_VALUES = "sensor_msgs/msg/JointState"  # the one standard type with a stamp and named numbers


class Topic(NamedTuple):
    name: str
    type: str
    latched: bool = False


IMAGE = Topic("camera/image", "sensor_msgs/msg/Image")
COMPRESSED = Topic("camera/image/compressed", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO = Topic("camera/camera_info", "sensor_msgs/msg/CameraInfo")
RIG = Topic("vehicle/rig", "std_msgs/msg/String", latched=True)
ROUTE = Topic("vehicle/route", "sensor_msgs/msg/PointCloud2", latched=True)
ODOMETRY = Topic("vehicle/odometry", "nav_msgs/msg/Odometry")
PROGRESS = Topic("vehicle/progress", _VALUES)
SCORE = Topic("vehicle/score", "std_msgs/msg/String", latched=True)
INPUT = Topic("pilot/input", "sensor_msgs/msg/Image")
POLICY = Topic("pilot/command", _VALUES)
EXPERT = Topic("expert/command", _VALUES)
GUIDANCE = Topic("expert/guidance", _VALUES)
DECISION = Topic("arbiter/command", _VALUES)
MODE = Topic("arbiter/mode", "std_msgs/msg/String", latched=True)
APPLIED = Topic("guard/command", _VALUES)
REASON = Topic("guard/reason", "std_msgs/msg/String", latched=True)
FAULT = Topic("guard/fault", _VALUES)
BATTERY = Topic("vehicle/battery", "sensor_msgs/msg/BatteryState")
RECORDING = Topic("recorder/status", _VALUES)
DISCARD = Topic("dashboard/discard", _VALUES)
HINT = Topic("dashboard/hint", "std_msgs/msg/String", latched=True)  # auto, or a turn that replaces the route's
WHEEL = Topic("dashboard/joy", "sensor_msgs/msg/Joy")
# The recorder writes this one itself, first in each bag: the format version and the run's settings.
SESSION = Topic("recorder/session", "std_msgs/msg/String", latched=True)

JOY = Topic("/joy", "sensor_msgs/msg/Joy")
CLOCK = Topic("/clock", "rosgraph_msgs/msg/Clock")
DIAGNOSTICS = Topic("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")

# Each one's field of a Moment, and its record.
OF_A_MOMENT: dict[Topic, tuple[str, Any]] = {
    POLICY: ("policy", Command),
    EXPERT: ("expert", Command),
    GUIDANCE: ("guidance", Guidance),
    DECISION: ("decision", Decision),
    APPLIED: ("applied", Verdict),
}
RECORDED = (RIG, MODE, REASON, HINT, CAMERA_INFO, ODOMETRY, *OF_A_MOMENT, DISCARD)


def stamp_of(message: Any) -> int:
    stamp = message.header.stamp
    return int(stamp.sec * 10**9 + stamp.nanosec)
