"""Scores a policy of your own, here the shipped model with smoothed steering: `python policy.py`."""

import lanekeep


class Smoothed:
    def __init__(self, memory):
        self.pilot, self.memory = lanekeep.Pilot.load("road"), memory
        self.camera = self.pilot.camera

    def reset(self):
        self.pilot.reset()
        self.curvature = 0.0

    def step(self, rgb, turn, side):
        command = self.pilot.step(rgb, turn, side)
        self.curvature += (1 - self.memory) * (command.curvature - self.curvature)
        return lanekeep.Command(self.curvature, command.speed_mps, command.lost)


for memory in (0.0, 0.8):
    score = lanekeep.evaluate(Smoothed(memory), map="country:3", km=0.2)
    print(f"memory {memory}: {score.departures} departures, {score.offset_abs_mean_m:.3f} m from the centre")
