"""A custom model as a registered Gymnasium env: python demos/own_model_in_gym.py"""

import gymnasium as gym
from own_model import Slide

import wmenv

with gym.make(wmenv.register("slide", Slide), speed=3) as env:  # the id is "wmenv/Slide-v0"
    frame, info = env.reset(seed=0)
    for _ in range(10):
        frame, reward, terminated, truncated, info = env.step(9 * 4 + 0)  # move right, with no rotation
print(f"frame {info['frame']} has shape {frame.shape}")
