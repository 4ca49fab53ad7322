"""The environment that DDS starts in."""

import os
from collections.abc import MutableMapping

from lanekeep.files import shipped

NETWORK = "LANEKEEP_NETWORK"
PROFILE_VARIABLES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"


def is_open(environment: MutableMapping[str, str] = os.environ) -> bool:
    return environment.get(NETWORK, "").lower() in ("1", "true", "yes")


def keep_private(environment: MutableMapping[str, str] = os.environ) -> None:
    """Discovery stays on this host, unless the user has opened it.

    ROS's own set-up script writes its network-wide default into the environment, so a value there is no
    sign of a wish. Hence a variable of our own.
    """
    if is_open(environment):
        return
    if environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") != "OFF":
        environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


def choose_profile(beside_large_images: bool) -> None:
    """A process that needs the small messages of a sender of large images avoids shared memory.

    All that a Fast DDS process sends shares one ring of 512 KiB. An 800x600 frame overwrites the pose before it,
    and a reliable reader then waits up to 3 s for the repair.
    """
    os.environ.update(with_profile("udp" if beside_large_images else "nodes"))


def with_profile(name: str) -> dict[str, str]:
    """What gives a process one of our Fast DDS profiles. A profile of the user's own stays in force."""
    if any(name in os.environ for name in PROFILE_VARIABLES):
        return {}
    return {profile_variable(): str(shipped(f"config/dds_{name}.xml"))}


def profile_variable() -> str:
    """Jazzy, which has rclpy 7, reads only the old name. Later releases warn about it."""
    from importlib.metadata import distributions

    old, new = PROFILE_VARIABLES
    return new if any(int(each.version.partition(".")[0]) > 7 for each in distributions(name="rclpy")) else old
