"""Collects frames with the expert's labels, while noise pushes the car off centre: `python gym_loop.py`."""

import gymnasium
import numpy as np

env = gymnasium.make("lanekeep.gym:LaneKeep-v0", map="country:3", km=0.2)
rng = np.random.default_rng(0)
frames, labels, total_reward = [], [], 0.0

frame, info = env.reset(seed=0)
done = False
while not done:
    frames.append(frame)
    labels.append(info["expert_action"])
    action = info["expert_action"] + [rng.normal(0, 0.1), 0]
    frame, reward, terminated, truncated, info = env.step(action)
    total_reward += reward
    done = terminated or truncated

print(f"{len(frames)} frames, a reward of {total_reward:.0f}, and {info['score']['departures']} departures")
