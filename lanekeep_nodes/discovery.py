"""The environment that DDS starts in."""

import os
from collections.abc import MutableMapping


def keep_private(environment: MutableMapping[str, str] = os.environ) -> None:
    """Discovery stays on this host, unless the user has opened it.

    ROS's own set-up script writes its network-wide default into the environment, so a value there is no
    sign of a wish. Hence a variable of our own.
    """
    if environment.get("LANEKEEP_NETWORK", "").lower() in ("1", "true", "yes"):
        return
    if environment.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"
    if environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") != "OFF":
        environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
