"""Samples that the simulator draws from chosen poses, with the expert's label there.

One costs a single render, where a driven sample costs the eight steps to it. They also reach what a driven car
hardly does, such as pointing along the oncoming lane outside the stabilization window.
"""

import math
import random
from collections.abc import Iterator

import numpy as np

from lanekeep.data.labelling import MANOEUVRES, RECOVERY_TRACKS, labels_of
from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.geometry import Camera, Pixels, Pose
from lanekeep.driving.profile import Profile
from lanekeep.driving.records import Moment, Progress
from lanekeep.driving.route import Route
from lanekeep.evaluation.scenario import Scenario
from lanekeep.evaluation.seeds import learning_seed
from lanekeep.evaluation.trial import off_centre, reach_m
from lanekeep.sim.look import Look, wilder
from lanekeep.sim.mesh import Material
from lanekeep.sim.render import Renderer
from lanekeep.sim.world import World

GAP_NS = 400_000_000  # between their made-up stamps
LOOK_LASTS = 4  # samples
WILD_SHARE = 0.35
ANYWHERE_SHARE = 0.22
# Deviations of the other poses: the offset in lane widths, and the heading in degrees.
SPREADS = (0.02, 1.0), (0.06, 3.0), (0.15, 7.0)

Sample = tuple[dict[str, float], Pixels]


def posed(world: World, scenario: Scenario, profile: Profile, camera: Camera, count: int) -> Iterator[Sample]:
    route, car = world.course(scenario.route, scenario.side, scenario.seed, car=profile.car).route, profile.car
    expert, renderer = RouteExpert(route, car), Renderer(world.polygons, camera)
    for stamp_ns, station_m, pose, look in _views(world, route, scenario.seed, profile, count):
        label, guidance = expert.step(pose, Progress(station_m, 0))
        labels = labels_of(Moment(stamp_ns, expert=label, guidance=guidance, pose=pose))
        if abs(guidance.offset_m) > RECOVERY_TRACKS * car.track_m:
            labels["manoeuvre"] = MANOEUVRES.index("recovering")
        yield labels, renderer.render(pose, look, 0.0, float(route.points["z"][route.index(station_m)]))


def without_lane(world: World, scenario: Scenario, profile: Profile, camera: Camera, count: int) -> Iterator[Sample]:
    """The same place with its road, or its tape, taken away."""
    route = world.course(scenario.route, scenario.side, scenario.seed, car=profile.car).route
    material = world.polygons["material"]
    laid = material == Material.WHITE if profile.car.is_small else material < Material.WALL
    renderer = Renderer(world.polygons[~laid], camera)
    labels = {"curvature": 0.0, "speed_mps": 0.0, "manoeuvre": MANOEUVRES.index("no lane")}
    views = _views(world, route, learning_seed(scenario.seed, "no lane"), profile, count, 1)
    for number, (stamp_ns, _, pose, look) in enumerate(views):
        if number % 5 == 0:  # an empty car park
            look.materials[Material.TERRAIN] = look.materials[Material.ASPHALT]
        yield labels | {"time_s": stamp_ns / 1e9}, renderer.render(pose.moved(0, 0, number % 2 * number), look)


def _views(
    world: World, route: Route, seed: int, profile: Profile, count: int, look_lasts: int = LOOK_LASTS
) -> Iterator[tuple[int, float, Pose, Look]]:
    """In the route's order, and most where the steering is hard: in bends, junctions and the approach to a turn."""
    rng, chance, car, points = np.random.default_rng([seed, 5]), random.Random(seed), profile.car, route.points
    bend = np.abs(route.curvature(4 * car.wheelbase_m)) / car.max_curvature
    weights = 1 + 15 * bend.clip(max=0.3) + 2 * points["junction"] + 4 * (np.abs(points["turn"]) > 0)
    weights[route.index(route.length_m - 5 * car.wheelbase_m) :] = 0  # the expert looks further than the route goes
    stations = rng.choice(points["station_m"], count, p=weights / weights.sum()) + rng.random(count) * route.step_m
    for number, station_m in enumerate(np.sort(stations).tolist()):
        if number % look_lasts == 0:
            look = world.look(rng, 2.5 * profile.sim.pitch_sway_deg)
            look = wilder(look, rng) if rng.random() < WILD_SHARE else look
        offset_m, heading_deg = off_centre(route, station_m, chance)
        if chance.random() > ANYWHERE_SHARE:
            (lanes, degrees), (right_m, left_m) = chance.choice(SPREADS), reach_m(route, station_m)
            offset_m = min(max(chance.gauss(0, lanes * points["width_m"][route.index(station_m)]), right_m), left_m)
            heading_deg = chance.gauss(0, degrees * (2 if car.is_small else 1))
        pose = route.pose(station_m).moved(0, offset_m, math.radians(heading_deg))
        yield (number + 1) * GAP_NS, station_m, pose, look
