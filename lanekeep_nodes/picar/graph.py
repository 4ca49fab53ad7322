"""The graph on a real model car."""

from lanekeep.data import topics
from lanekeep.driving.profile import load_profile
from lanekeep.errors import LanekeepError
from lanekeep.picar.boards import load_car_profile
from lanekeep.picar.camera import kind_of
from lanekeep.picar.chips import CHIPS
from lanekeep_nodes import parameters as p
from lanekeep_nodes.discovery import is_open
from lanekeep_nodes.graph import Graph
from lanekeep_nodes.options import PicarOptions
from lanekeep_nodes.planning import Plan, load_pilot, own_profile


def picar_graph(options: PicarOptions) -> Graph:
    # A video shows a floor that is not in front of the car, so it drives no motor, and needs no arming.
    replay = bool(options.camera) and kind_of(options.camera) == "video"
    profile = load_car_profile(own_profile(options), "none" if replay else options.board)
    capture = profile.capture.changed(source=options.camera or None)
    if kind_of(capture.source) == "video":
        unlatched = profile.guard.changed(start_armed=True, latch_faults=False)
        profile, replay = profile.changed(picar=profile.picar.changed(board="none"), guard=unlatched), True
    network = options.network or is_open()

    expert = options.expert
    if expert == "auto":
        expert = "none" if options.mode == "autopilot" else "tape" if replay else "joy"
    elif expert == "none" and options.mode != "autopilot":
        raise LanekeepError(f"{options.mode} mode needs the expert joy, browser or tape")
    plan = Plan(options, profile, load_pilot(options.model or "picar"), expert)
    car, image = plan.profile.car, p.CameraTopic(topic=topics.COMPRESSED.name, compressed=True, reliable=True)
    # A profile that was written for another vehicle must not send this one off at full duty.
    if profile.picar.board in CHIPS and car.cruise_mps > max(
        profile.picar.top_mps, load_profile("picar").guard.top_speed_mps
    ):
        raise LanekeepError(
            f"a speed of {car.cruise_mps:.4g} m/s is above this car's top speed at full duty, which is "
            f"{profile.picar.top_mps:g} m/s (picar.top_mps); `lanekeep calibrate --only speed` measures it"
        )
    nodes = plan.shared_nodes(image, lockstep=False, has_route=False)
    nodes["camera"] = p.CameraParameters(capture=capture, rig=plan.rig)
    if expert == "tape":
        nodes["follower"] = profile.follower
    if not replay:
        nodes["console"] = p.ConsoleParameters(link_timeout_s=profile.gamepad.timeout_s)
        # Whoever arms a car from afar must be able to stop it, so their gamepad's messages are the heartbeat.
        needs = {"commands": plan.human, "required": plan.human or network}
        gamepad = profile.gamepad.changed(device="" if network or expert == "browser" else None)
        nodes["human"] = p.HumanParameters(**dict(gamepad), **needs, car=car)
    run = {"seconds": options.seconds, "score_file": options.score, "top_speed_mps": profile.guard.top_speed_mps}
    if profile.picar.board == "twist":
        nodes |= {"twist": p.TwistParameters(**run, twist=profile.twist), "twist_watchdog": profile.twist}
    else:
        nodes["picar"] = p.PicarParameters(**run, car=car, picar=profile.picar)
    graph = Graph(nodes, use_sim_time=False, frugal=True)
    graph.network = network
    return graph
