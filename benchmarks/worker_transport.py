"""Frames per second from a worker to `env.step` at 832x480: python benchmarks/worker_transport.py [LAUNCHER]

The model does no work, so this measures the worker transport alone. The exit status is 1 below 300 fps.
"""

import sys
import time

import numpy as np
from isolation import run_in_subprocess

TARGET_FPS, STEPS, ROUNDS = 300, 960, 3


class NoiseModel:
    def __init__(self, chunk_size):
        self.spec = {"control": "keys", "width": 832, "height": 480, "chunks": [chunk_size]}
        self.frames = np.random.default_rng(0).integers(0, 256, (chunk_size, 480, 832, 3), np.uint8)

    def reset(self, start):
        pass

    def generate(self, control):
        return self.frames


def measure_fps(env):
    env.reset(seed=0)
    start_time = time.perf_counter()
    for _ in range(STEPS):
        env.step(0)
    return STEPS / (time.perf_counter() - start_time)


def measure_max_fps(chunk_size):
    from wmenv import WorldEnv  # deferred, because the worker also imports this module

    with WorldEnv(
        f"{__file__}:NoiseModel", chunk_size=chunk_size, launcher=sys.argv[1] if sys.argv[1:] else None
    ) as env:
        return max(measure_fps(env) for _ in range(ROUNDS))


def main():
    frame_rates = []
    print(f"{'frames/call':>14}{'frames/second':>17}{'peak MB':>9}")
    for chunk_size in (1, 12, 120):
        fps, peak = run_in_subprocess(measure_max_fps, chunk_size)
        frame_rates.append(fps)
        print(f"{chunk_size:14}{fps:17.0f}{peak:9.0f}")
    return int(min(frame_rates) < TARGET_FPS)


if __name__ == "__main__":
    sys.exit(main())
