"""The graph on CARLA, with the bridge if it is ours to start."""

import re
from pathlib import Path
from typing import Any

from lanekeep.carla.spawning import mount_for, objects_file
from lanekeep.carla.weather import weather_names
from lanekeep.driving.profile import CarlaLink, Mount, load_profile
from lanekeep.errors import LanekeepError
from lanekeep_nodes import parameters as p
from lanekeep_nodes.carla import bridge, doctor
from lanekeep_nodes.graph import Graph, Include
from lanekeep_nodes.options import CarlaOptions
from lanekeep_nodes.planning import Plan, load_pilot, own_profile

DEFAULT_TOWN = "Town07"


def _plan(options: CarlaOptions) -> Plan:
    return Plan(
        options, load_profile("carla", own_profile(options)), load_pilot(options.model or "road"), options.expert
    )


def carla_objects(options: CarlaOptions) -> dict[str, Any]:
    plan = _plan(options)
    return objects_file(plan.rig.camera, plan.profile.car.wheelbase_m, options.role, plan.profile.carla)


def carla_graph(options: CarlaOptions) -> Graph:
    plan, town = _plan(options), options.town or options.map
    settings, is_file = plan.profile.carla, town.lower().endswith(".xodr")
    weather_names(options.weather)
    if fault := next(doctor.missing_messages(), None):
        raise LanekeepError(str(fault))
    start = _starts_bridge(options)
    mount = mount_for(plan.rig.camera, plan.profile.car.wheelbase_m) if start else settings.mount
    adapter = p.CarlaParameters(
        **plan.referee(options),
        role=options.role,
        town="" if is_file else town,
        joining=not start,
        weather=options.weather,
        starts=options.starts,
        manual_expert=options.expert == "manual",
        mount_known=mount is not None,
        mount=mount or Mount(),
        carla=CarlaLink(**settings.model_dump(exclude={"mount", "blueprint", "lock_deg"})),
    )
    image = p.CameraTopic(topic=bridge.Ego(options.role, settings.camera_id(plan.rig.camera)).image.name, reliable=True)
    watchdog = p.CarlaWatchdogParameters(role=options.role)
    nodes = plan.shared_nodes(image, lockstep=True)
    if plan.pilot:  # a fraction that was learnt from a CARLA log has to reach CARLA as that fraction
        nodes["preprocess"] = nodes["preprocess"].changed(shares_reader=not start)
        nodes["pilot"] = nodes["pilot"].changed(car=plan.profile.car.changed(lock_deg=settings.lock_deg))
    graph = Graph({"carla": adapter, "carla_watchdog": watchdog, **nodes}, use_sim_time=True, frugal=not start)
    if start:
        link = {
            "host": options.host,
            "port": str(options.port),
            "town": str(Path(town).resolve()) if is_file else re.sub("(?i)^town", "Town", town) or DEFAULT_TOWN,
            "timeout": str(round(settings.timeout_s)),
            "synchronous_mode": "True",
            "synchronous_mode_wait_for_vehicle_control_command": "True",
            "fixed_delta_seconds": "0.05",
            "ego_vehicle_role_name": options.role,
        }
        objects: dict[str, object] = {"objects_definition_file": carla_objects(options)}
        graph.includes = [
            Include("carla_spawn_objects", "carla_spawn_objects.launch.py", {}, objects),
            Include("carla_ros_bridge", "carla_ros_bridge.launch.py", link),
        ]
    return graph


def _starts_bridge(options: CarlaOptions) -> bool:
    if options.bridge == "start" and not doctor.bridge_is_installed():
        raise LanekeepError("carla_ros_bridge is not installed; source its workspace, or join a running bridge")
    if options.bridge != "auto" or not doctor.bridge_is_installed():
        return options.bridge == "start"
    return not doctor.bridge_runs()
