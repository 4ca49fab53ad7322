"""How soon a driving model stops when it can see no lane: `python benchmarks/lost.py [TRIALS]`.

The ways of blinding here share no code with those of training.
"""

import sys

import cv2
import numpy as np

from lanekeep import Pilot
from lanekeep.driving.geometry import Pose
from lanekeep.driving.profile import load_profile
from lanekeep.evaluation.closed_loop import Drive
from lanekeep.evaluation.scenario import Scenario
from lanekeep.sim.maps import world_source
from lanekeep.sim.mesh import Material
from lanekeep.sim.render import Renderer

WITHIN = 10  # frames, which are 0.5 s


def covered(rgb, rng):
    """The scene's light through a finger or a cloth."""
    tint = rng.choice([(1.0, 0.35, 0.25), (0.3, 0.3, 0.3), (0.9, 0.9, 0.8), (0.1, 0.1, 0.12), (0.3, 0.4, 0.8)])
    return lambda: cv2.GaussianBlur(rgb(), (0, 0), 25) * tint + rng.normal(0, 2, (1, 1, 3))


def dark(rgb, rng):
    """With the noise of a sensor that has turned its gain up."""
    light, gain = rng.uniform(0, 0.03), rng.uniform(1, 3)
    return lambda: gain * rng.poisson(rgb() * light + 1.5)


def trial(pilot, name, seed):
    rng, world = np.random.default_rng(seed), world_source(name)(seed)
    drive = Drive(
        world, Scenario(seed=seed, seconds=2), load_profile("tape" if name == "tape" else "sim"), None, "expert"
    )
    *_, (moment, _) = drive
    look, material = world.look(rng, 1.0), world.polygons["material"]
    # A road is left sideways, as far as it takes. In a room the tape is taken up.
    bare, pose = world.polygons[material != Material.WHITE] if name == "tape" else world.polygons, moment.pose
    if name != "tape":
        ground = world.polygons["anchor"][material == Material.ASPHALT]
        pose = Pose(*ground[np.argmax(ground @ [np.cos(seed), np.sin(seed)])], float(seed)).moved(8)
    steps, view, off = iter(range(1000)), Renderer(world.polygons, pilot.camera), Renderer(bare, pilot.camera)

    def lane():
        return view.render(moment.pose.moved(0.1 * world.scale * next(steps)), look)

    def no_lane():
        return off.render(pose.moved(0.1 * world.scale * next(steps)), look)

    for way, frame in {"covered": covered(lane, rng), "dark": dark(lane, rng), "no lane": no_lane}.items():
        pilot.reset()
        was_lost = pilot.step(view.render(moment.pose, look)).lost
        yield way, not was_lost and any(pilot.step(frame().clip(0, 255).astype(np.uint8)).lost for _ in range(WITHIN))


def main(trials=100):
    for model, maps in (("road", ("country", "town", "highway", "motorway")), ("picar", ("tape",))):
        pilot = Pilot.load(model)
        found = [dict(trial(pilot, maps[seed % len(maps)], seed)) for seed in range(int(trials))]
        print(f"{model}: " + ", ".join(f"{way} {sum(each[way] for each in found)} of {trials}" for way in found[0]))


if __name__ == "__main__":
    main(*sys.argv[1:])
