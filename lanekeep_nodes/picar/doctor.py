"""What stands between this car and a drive. Each check gives what it found, or raises the fault."""

from contextlib import closing
from itertools import islice
from typing import Any

import cv2
import numpy as np

from lanekeep.driving.geometry import Pixels
from lanekeep.driving.images import to_rgb
from lanekeep.driving.pilot import MIN_CONTRAST, Pilot
from lanekeep.driving.profile import Profile
from lanekeep.driving.warp import Warp
from lanekeep.errors import LanekeepError
from lanekeep.picar.boards import find_chip, open_bus
from lanekeep.picar.camera import kind_of, shots
from lanekeep.picar.chips import CHIPS
from lanekeep_nodes.looking import looking, wait_for
from lanekeep_nodes.parameters import CameraTopic

WARM_UP_FRAMES = 15  # while the exposure settles


def snapshot(source: str, width: int, height: int) -> Pixels:
    """BGR, from any kind of camera."""
    if kind_of(source) != "topic":
        with closing(shots(source, width, height)) as frames:
            return list(islice(frames, WARM_UP_FRAMES))[-1].bgr
    from lanekeep_nodes.base import image_topic, message_type, qos

    topic, heard = image_topic(CameraTopic.of(source)), list[Any]()
    with looking() as node:
        node.create_subscription(message_type(topic), topic.name, heard.append, qos(topic, 1, reliable=False))
        if not wait_for(node, lambda: heard, 8.0):
            raise LanekeepError(f"nothing comes on {source}: is the camera's node running in this ROS_DOMAIN_ID?")
    return np.asarray(cv2.cvtColor(to_rgb(heard[-1]), cv2.COLOR_RGB2BGR))


def board(profile: Profile) -> str:
    hardware = profile.picar
    if hardware.board not in CHIPS:
        return f"not used with the board {hardware.board!r}"
    with open_bus(hardware.bus) as bus:
        chip = find_chip(bus, hardware)
        volts = chip.battery_v()
    if volts is not None and volts < hardware.low_battery_v:
        raise LanekeepError(f"the battery is down to {volts:.1f} V: charge it")
    return f"{hardware.board} at {chip.address:#x}" + ("" if volts is None else f", battery {volts:.1f} V")


def camera(profile: Profile) -> str:
    wanted = profile.rig(None).camera
    picture = snapshot(profile.capture.source, wanted.width, wanted.height)
    if picture.std(axis=(0, 1)).max() < MIN_CONTRAST:
        raise LanekeepError("the picture is blank: take the cap off the lens, or switch a light on")
    return f"{profile.capture.source} gives {picture.shape[1]}x{picture.shape[0]}"


def view(profile: Profile, pilot: Pilot) -> str:
    Warp(profile.rig(None).camera, pilot.info)
    calibrated = profile.car_known == profile.camera_known == "measured"
    return "the model can use this camera" + ("" if calibrated else ", going by estimates; run `lanekeep calibrate`")
