"""Long episodes, environment overhead and steps per second: python benchmarks/step_throughput.py

If Miniworld is installed, its FourRooms is also timed. It requires a display, for example from xvfb-run.
"""

import importlib.util
import time

import gymnasium as gym
import numpy as np
from isolation import run_in_subprocess

import wmenv

SIZES = {(160, 120): 1000, (832, 480): 100}  # resolution: steps per round
ROUNDS = 9
BASE_STEPS = {None: 3000, "Explore": 1000, "Record": 500, "Score": 200}


def time_round(env, steps, seed):
    """Return the wall and CPU seconds of `steps` random steps, with an action repeat of 10, excluding resets."""
    env.reset(seed=seed)
    env.action_space.seed(seed)
    seconds = np.zeros(2)
    for action in np.repeat([env.action_space.sample() for _ in range(steps // 10)], 10):
        start_time = time.perf_counter(), time.process_time()
        _, _, terminated, truncated, _ = env.step(action)
        seconds += time.perf_counter() - start_time[0], time.process_time() - start_time[1]
        if terminated or truncated:
            env.reset()
    return seconds


def compare_throughput(width, height, steps):
    """Interleave the environments, so that machine load affects both. The seeds cycle room, street and hills."""
    envs = {"sim": gym.make("wmenv/Sim-v0", width=width, height=height)}
    if importlib.util.find_spec("miniworld"):
        envs["Miniworld"] = gym.make("miniworld:MiniWorld-FourRooms-v0", obs_width=width, obs_height=height)
    for env in envs.values():
        time_round(env, 10, 0)
    seconds = np.sum([[time_round(env, steps, seed) for env in envs.values()] for seed in range(ROUNDS)], axis=0)
    rates = dict(zip(envs, ROUNDS * steps / seconds, strict=True))
    for name, (wall, cpu) in rates.items():
        print(f"{name} at {width}x{height}: {wall:,.0f} steps per second, {cpu:,.0f} per CPU-second")
    if "Miniworld" in rates:
        print("  sim is {:.1f} times as fast, and {:.1f} times by CPU".format(*rates["sim"] / rates["Miniworld"]))


class ConstantModel:
    """Returns a constant frame, so that timings contain only the environment's overhead."""

    def __init__(self, width, height):
        self.spec = {"control": "camera", "width": width, "height": height}
        self.frames = np.ones((1, height, width, 3), np.uint8)

    def reset(self, start):
        pass

    def generate(self, control):
        return self.frames


def time_env_overhead(width, height, steps=5000):
    env = gym.make(wmenv.register("instant", ConstantModel), width=width, height=height)
    env.reset(seed=0)
    actions, start_time = np.arange(steps) % 81, time.process_time()
    for action in actions:
        env.step(action)
    print(f"Env and default wrappers at {width}x{height}: {(time.process_time() - start_time) / steps * 1e6:.0f} µs")


def time_episode(wrapper, steps):
    """Return the wall and CPU seconds of one 160x120 episode, including the wrapper's end-of-episode work."""
    env = gym.make("wmenv/Sim-v0", width=160, height=120, max_episode_steps=steps)
    env = getattr(importlib.import_module("wmenv.wrappers"), wrapper)(env) if wrapper else env
    env.reset(seed=0)
    start_time = np.array([time.perf_counter(), time.process_time()])
    for step in range(steps):
        env.step(("W+→", "S+→", "A", "D")[step // 20 % 4])
    return [time.perf_counter(), time.process_time()] - start_time


def time_episodes():
    print(f"{'One episode':12}{'steps':>8}{'seconds':>9}{'CPU':>7}{'peak MB':>9}")
    for wrapper, base_steps in BASE_STEPS.items():
        for steps in (base_steps, 10 * base_steps):
            (wall, cpu), peak = run_in_subprocess(time_episode, wrapper, steps)
            print(f"{wrapper or 'no wrapper':12}{steps:8,}{wall:9.2f}{cpu:7.2f}{peak:9.0f}")


if __name__ == "__main__":
    time_episodes()  # before this process grows, because a child inherits its parent's peak RSS
    for size in SIZES:
        time_env_overhead(*size)
    for size, steps in SIZES.items():
        compare_throughput(*size, steps)
