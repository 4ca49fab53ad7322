"""The graph of each vehicle. Only the camera and the adapter differ."""

from collections.abc import Callable
from typing import Any

from lanekeep.driving.profile import load_profile
from lanekeep.sim.names import is_tape, map_for, profile_for
from lanekeep_nodes import parameters as p
from lanekeep_nodes.carla.graph import carla_graph
from lanekeep_nodes.graph import Graph
from lanekeep_nodes.options import CarlaOptions, DriveOptions, PicarOptions, RunOptions
from lanekeep_nodes.picar.graph import picar_graph
from lanekeep_nodes.planning import Plan, load_pilot, own_profile


def sim_graph(options: DriveOptions) -> Graph:
    pilot = load_pilot(options.model or ("picar" if is_tape(options.map) else "road"))
    options = options.changed(map=options.map or map_for(pilot.info.rig.car if pilot else None))
    plan = Plan(options, load_profile(profile_for(options.map), own_profile(options)), pilot, options.expert)
    sim = p.SimParameters(**plan.referee(options), sim=plan.profile.sim)
    return Graph({"sim": sim, **plan.shared_nodes(p.CameraTopic(reliable=True), options.fast)}, use_sim_time=True)


VEHICLES: dict[str, tuple[type[RunOptions], Callable[[Any], Graph]]] = {
    "sim": (DriveOptions, sim_graph),
    "carla": (CarlaOptions, carla_graph),
    "picar": (PicarOptions, picar_graph),
}
