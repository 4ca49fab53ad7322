"""The car and sensors to spawn, and the camera that a running bridge has."""

import math
from typing import Any

from lanekeep.driving.geometry import Camera
from lanekeep.driving.profile import CarlaSettings, Mount
from lanekeep.errors import LanekeepError

STOCK_FOV_DEG = 90.0
STOCK_MOUNT = Mount()


def mount_for(camera: Camera, wheelbase_m: float) -> Mount:
    """CARLA measures from about mid-body, and a model from the rear axle."""
    return Mount(x_m=camera.forward_m - wheelbase_m / 2, z_m=camera.up_m, pitch_deg=camera.pitch_deg)


def objects_file(camera: Camera, wheelbase_m: float, role: str, settings: CarlaSettings) -> dict[str, Any]:
    """For carla_spawn_objects. It has only what lanekeep reads: the stock file's event camera crashes the bridge."""
    mount, colour = mount_for(camera, wheelbase_m), camera.sensor == "rgb"
    lens = {
        "type": "sensor.camera.rgb" if colour else "sensor.camera.semantic_segmentation",
        "id": settings.camera_id(camera),
        "spawn_point": {"x": mount.x_m, "y": 0.0, "z": mount.z_m, "roll": 0.0, "pitch": mount.pitch_deg, "yaw": 0.0},
        "image_size_x": camera.width,
        "image_size_y": camera.height,
        "fov": camera.fov_deg,
        **({"motion_blur_intensity": 0.0} if colour else {}),
    }
    others = {
        "odometry": "sensor.pseudo.odom",
        "control": "actor.pseudo.control",
        "collision": "sensor.other.collision",
        "lane_invasion": "sensor.other.lane_invasion",
    }
    # The camera comes last: once its frames arrive, everything else is there.
    sensors = [*({"type": kind, "id": name} for name, kind in others.items()), lens]
    return {"objects": [{"type": settings.blueprint, "id": role, "sensors": sensors}]}


def bridge_camera(
    width: int,
    height: int,
    focal_px: float,
    wanted: Camera,
    mount: Mount | None,
    wheelbase_m: float,
    rear_axle_m: float,
) -> Camera:
    """From camera_info, which does not say where the camera is. A lens that lanekeep spawns, or the stock one, does."""
    fov_deg = math.degrees(2 * math.atan2(width / 2, focal_px))
    if mount is None and abs(fov_deg - wanted.fov_deg) < 0.1:
        mount = mount_for(wanted, wheelbase_m)
    elif mount is None and abs(fov_deg - STOCK_FOV_DEG) < 0.1:
        mount = STOCK_MOUNT
    elif mount is None:
        raise LanekeepError(
            f"the bridge's camera is {fov_deg:.0f} deg wide, so neither the model's nor the stock one; "
            "say where it is, with carla.mount in a --vehicle file"
        )
    place = {"forward_m": mount.x_m - rear_axle_m, "up_m": mount.z_m, "pitch_deg": mount.pitch_deg}
    found = wanted.changed(width=width, height=height, fov_deg=round(fov_deg, 3), **place)
    return wanted.changed(width=width, height=height) if found.same_view(wanted) else found
