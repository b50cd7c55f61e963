"""Train PPO to level a tilted and rolled camera, from pixels: python demos/ppo.py [--steps N] [--out DIR]

Requires the `rl` extra. The policy is Stable-Baselines3's default convolutional network. It trains in 32 simulator
scenes, and is compared with a random agent in held-out scenes.
"""

import argparse
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

import wmenv
from wmenv.action_spaces import ActionAxes
from wmenv.wrappers.sb3 import SB3VecEnv
from wmenv.wrappers.vector import Actions, ReturnToStart

# Each outbound route is one rotation of 15° to 30° in roll and up to 20° in pitch. The agent rotates 3° per step.
ROUTES = [
    [wmenv.Action(roll=side * roll, tilt=tilt)] for side in (-1, 1) for roll in range(15, 31) for tilt in range(-20, 21)
]
ROLLOUT_STEPS, EPISODE_STEPS = 32, 24
FIRST_TEST_SEED = 1000


def make_envs(env_count):
    envs = wmenv.make_vec("sim", env_count, max_episode_steps=EPISODE_STEPS, width=48, height=36)
    return Actions(ReturnToStart(envs, ROUTES), ActionAxes(["tilt", "roll"], speed=4))


def compute_success_rate(envs, snapshot, select_actions):
    """Return the fraction of the episodes in `snapshot` that reach their goal."""
    observations, _ = envs.set_state(snapshot)
    has_succeeded = np.zeros(envs.num_envs, bool)
    for _ in range(EPISODE_STEPS):
        observations, _, terminations, _, _ = envs.step(select_actions(observations))
        has_succeeded |= terminations
    return has_succeeded.mean()


def list_scene_options(seeds):
    """Return reset options that give each row its own scene. The row keeps it at each autoreset."""
    scenes = [f"{('room', 'street', 'hills')[seed % 3]}:{seed}" for seed in seeds]
    return [{"case": wmenv.Case(id=scene.replace(":", "-"), scene=scene)} for scene in scenes]


def train_policy(steps, env_count):
    """Return the model, and its success rate over the latest 100 episodes after each rollout."""
    envs = VecMonitor(SB3VecEnv(make_envs(env_count)))
    envs.set_options(list_scene_options(range(env_count)))
    settings = {"n_steps": ROLLOUT_STEPS, "batch_size": 128, "n_epochs": 3, "learning_rate": 5e-4, "gamma": 0.85}
    network = {"features_extractor_kwargs": {"cnn_output_dim": 128}, "net_arch": []}
    model, curve = PPO("MultiInputPolicy", envs, **settings, policy_kwargs=network, seed=0, device="cpu"), []
    while model.num_timesteps < steps:
        model.learn(env_count * ROLLOUT_STEPS, reset_num_timesteps=False)
        curve.append((model.num_timesteps, np.mean(model.ep_success_buffer)))
        print("{:7,} steps: success rate {:.0%}".format(*curve[-1]), flush=True)
    return model, curve


def plot_curve(curve, trained, random, path):
    figure, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    axes.plot(*zip(*curve, strict=True), label="PPO in training (latest 100 episodes)")
    axes.plot(curve[-1][0], trained, "o", clip_on=False, label=f"PPO in unseen scenes: {trained:.0%}")
    axes.axhline(random, color="gray", linestyle="--", label=f"random in unseen scenes: {random:.0%}")
    axes.set(xlabel="steps", ylabel="success rate", xlim=0, ylim=(0, 1), title="Level the camera, in sim")
    axes.legend(loc="center right", frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--envs", type=int, default=32, help="Each has its own training scene.")
    parser.add_argument("--test-episodes", type=int, default=100)
    parser.add_argument("--out", type=Path, default="runs/ppo")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    start_time, start_cpu_time = time.monotonic(), time.process_time()
    model, curve = train_policy(arguments.steps, arguments.envs)
    print(f"Trained in {time.monotonic() - start_time:.0f} s ({time.process_time() - start_cpu_time:.0f} CPU-seconds)")
    model.save(arguments.out / "policy.zip")
    envs = make_envs(arguments.test_episodes)
    envs.reset(seed=0, options=list_scene_options(range(FIRST_TEST_SEED, FIRST_TEST_SEED + envs.num_envs)))
    snapshot = envs.get_state()
    trained = compute_success_rate(
        envs, snapshot, lambda observations: model.predict(observations, deterministic=True)[0]
    )
    envs.action_space.seed(0)
    random = compute_success_rate(envs, snapshot, lambda _: envs.action_space.sample())
    plot_curve(curve, trained, random, arguments.out / "curve.png")
    print(f"In {arguments.test_episodes} unseen scenes PPO won {trained:.0%}, and a random agent {random:.0%}")
    print(f"The policy and the curve are in {arguments.out}")


if __name__ == "__main__":
    main()
