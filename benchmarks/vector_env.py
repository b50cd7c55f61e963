"""Steps per second of `make_vec`, each beside its baseline: python benchmarks/vector_env.py [network|sim] [--device D]

`network` compares a batched torch model with a loop over its bare network, and requires torch. `sim` compares the
simulator with Gymnasium's vector envs over single envs. Candidates are interleaved, so that load affects them alike.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

import wmenv

SIZE, ROUND_COUNT = 64, 7
CASE = wmenv.Case(id="room", scene="room:0")


def measure_rates(steppers, env_count, round_seconds):
    """Return each stepper's median steps per second and per CPU-second. A stepper takes a number of steps."""
    step_counts = {}
    for name, run_steps in steppers.items():
        run_steps(3)
        start_time = time.perf_counter()
        run_steps(2)
        step_counts[name] = max(2, round(2 * round_seconds / (time.perf_counter() - start_time)))
    rates = {name: [] for name in steppers}
    for _ in range(ROUND_COUNT):
        for name, run_steps in steppers.items():
            start_times = read_clocks()
            run_steps(step_counts[name])
            rates[name].append(env_count * step_counts[name] / (read_clocks() - start_times))
    return {name: np.median(values, axis=0) for name, values in rates.items()}


def read_clocks():
    """Return the wall time, and the CPU time of this process and of its running children (on Linux)."""
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    child_ids = children.read_text().split() if children.exists() else []
    child_seconds = sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9 for pid in child_ids)
    return np.array([time.perf_counter(), time.process_time() + child_seconds])


def print_rates(title, rates, baseline_names):
    baseline = np.max([rates[name] for name in baseline_names], axis=0)
    print(f"{title:34}{'steps/s':>10}{'ratio':>7}{'per CPU-s':>11}{'ratio':>7}")
    for name, (wall_rate, cpu_rate) in rates.items():
        print(
            f"  {name:32}{wall_rate:10,.0f}{wall_rate / baseline[0]:7.2f}{cpu_rate:11,.0f}{cpu_rate / baseline[1]:7.2f}"
        )


def step_envs(envs, actions, step_count, synchronize=lambda: None):
    for _ in range(step_count):
        envs.step(actions)
    synchronize()


class NetworkModel:
    """An action-conditioned convolutional encoder and decoder with random weights. Its frames are float, CHW."""

    def __init__(self, device, channels, block_count):
        import torch
        from torch import nn

        self.torch, self.device = torch, device
        self.spec = {"control": "keys", "width": SIZE, "height": SIZE, "value_range": (0, 1)}
        self.encoder, self.embedding = nn.Conv2d(3, channels, 4, 2, 1).to(device), nn.Linear(6, channels).to(device)
        blocks = [layer for _ in range(block_count) for layer in (nn.ReLU(), nn.Conv2d(channels, channels, 3, 1, 1))]
        self.decoder = nn.Sequential(*blocks, nn.ReLU(), nn.ConvTranspose2d(channels, 3, 4, 2, 1), nn.Sigmoid()).to(
            device
        )

    def predict_frames(self, frames, actions):
        with self.torch.no_grad():
            return self.decoder(self.encoder(frames) + self.embedding(actions)[..., None, None])

    def reset_batch(self, starts):
        images = self.torch.as_tensor(np.stack([start.image for start in starts]), device=self.device)
        return images.permute(0, 3, 1, 2).contiguous() / 255

    def generate_batch(self, state, control):
        actions = self.torch.as_tensor(np.hstack([control.keys[:, 0], control.mouse[:, 0]]), device=self.device)
        frames = self.predict_frames(state, actions)
        return {"state": frames, "frames": frames[:, None]}


def compare_network(env_count, arguments):
    import torch

    model = NetworkModel(arguments.device, arguments.channels, arguments.blocks)
    synchronize = getattr(torch, torch.device(arguments.device).type).synchronize
    first_frames = torch.rand(env_count, 3, SIZE, SIZE, device=model.device)
    bare_actions = torch.zeros(env_count, 6, device=model.device)

    def step_bare_network(step_count):
        frames = first_frames
        for _ in range(step_count):
            frames = model.predict_frames(frames, bare_actions)
        synchronize()

    steppers, actions = {"bare network": step_bare_network}, np.random.default_rng(0).integers(81, size=env_count)
    for output, env_actions in (("torch", torch.as_tensor(actions, device=model.device)), ("numpy", actions)):
        envs = wmenv.make_vec(model, env_count, output=output)
        envs.reset(seed=0, options={"case": CASE})
        steppers[f"make_vec, output={output}"] = partial(step_envs, envs, env_actions, synchronize=synchronize)
    rates = measure_rates(steppers, env_count, arguments.round_seconds)
    print_rates(f"{env_count} envs on {arguments.device}", rates, ["bare network"])


def compare_simulator(env_count, round_seconds):
    """Every candidate has the same scenes, one for each env, and the same actions."""
    size = {"width": SIZE, "height": SIZE}
    candidates = {mode: gym.make_vec("wmenv/Sim-v0", env_count, mode, **size) for mode in ("async", "sync")}
    candidates["make_vec"] = wmenv.make_vec("sim", env_count, **size)
    actions = np.random.default_rng(0).integers(81, size=env_count)
    for envs in candidates.values():
        envs.reset(seed=0)
    steppers = {name: partial(step_envs, envs, actions) for name, envs in candidates.items()}
    print_rates(f"sim, {env_count} envs", measure_rates(steppers, env_count, round_seconds), ["async", "sync"])
    for envs in candidates.values():
        envs.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["network", "sim"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--channels", type=int, default=16, help="The width of the network.")
    parser.add_argument("--blocks", type=int, default=2, help="Its number of hidden convolutions.")
    parser.add_argument("--sim-envs", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--round-seconds", type=float, default=0.5)
    arguments = parser.parse_args()
    for env_count in arguments.sim_envs if arguments.part != "network" else ():
        compare_simulator(env_count, arguments.round_seconds)
    for env_count in (32, 256) if arguments.part != "sim" else ():
        compare_network(env_count, arguments)


if __name__ == "__main__":
    main()
