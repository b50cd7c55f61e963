"""RewardPool's throughput, and its reward at each strength of a fault.

python benchmarks/rewards.py [speed|faults] [--baseline DIRECTORY]

DIRECTORY is another version of wmenv, as installed by `pip install --target`. It is timed beside this one.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import wmenv

SCENARIOS = (("room:1", "W+→"), ("street:2", "←"), ("hills:3", "A"), ("street:4", "S"))
KEYS = ("W", "S", "A", "→", "↑", "W+←")
SCENE_COUNT, REPEAT_COUNT = 3, 2


def render_batch(frame_count):
    env = wmenv.WorldEnv("sim")
    return [
        np.array([env.reset(seed=seed)[0], *(env.step(keys)[0] for _ in range(frame_count - 1))])
        for seed in range(SCENE_COUNT)
        for keys in KEYS
    ]


def get_cpu_seconds(workers):
    """Return the CPU time of this process and of `workers`, which are still running. Needs Linux."""
    fields = [Path(f"/proc/{worker.pid}/stat").read_text().rsplit(")", 1)[1].split() for worker in workers]
    return time.process_time() + sum(int(row[11]) + int(row[12]) for row in fields) / os.sysconf("SC_CLK_TCK")


def measure_speed(label, **options):
    from multiprocessing import active_children

    for frame_count in (9, 33):
        batch, programs = render_batch(frame_count) * REPEAT_COUNT, KEYS * SCENE_COUNT * REPEAT_COUNT
        with wmenv.RewardPool(**options) as pool:
            pool.score(batch[: len(KEYS)] * pool.workers, KEYS * pool.workers)
            start_time, start_cpu = time.perf_counter(), get_cpu_seconds(active_children())
            rewards = pool.score(batch, programs).clips
            seconds, cpu_seconds = time.perf_counter() - start_time, get_cpu_seconds(active_children()) - start_cpu
        print(
            f"{label}, {frame_count} frames, {pool.workers} workers: {len(batch) / seconds:.1f} clips/s, "
            f"{1000 * cpu_seconds / len(batch):.0f} ms of CPU per clip, "
            f"mean reward {rewards.mean():.2f}, minimum {rewards.min():.2f}",
            flush=True,
        )


def measure_faults():
    import reward_clips as clips  # not importable with an older version

    faults = {
        "blur, sigma in pixels": (clips.blur_frame, (0.5, 1, 2, 4)),
        "noise, sigma in gray levels": (clips.add_noise, (3, 6, 12, 24)),
        "gray region, fraction of the width": (clips.gray_out_region, (0.1, 0.25, 0.5, 0.75)),
        "blend with gray, fraction": (clips.fade_to_gray, (0.1, 0.25, 0.5, 0.75)),
        "morphing, pixels": (clips.morph_frame, (1, 2, 4, 8)),
        "flicker, fraction": (clips.flicker_frame, (0.02, 0.05, 0.1, 0.2)),
        "shake, pixels": (clips.shake_frame, (1, 2, 4, 8)),
    }
    faithful = [clips.render_clip(*scenario) for scenario in SCENARIOS]
    with wmenv.RewardPool() as pool:

        def print_row(name, strengths, batches):
            table = np.array([pool.score(batch, [keys for _, keys in SCENARIOS]).clips for batch in batches])
            cells = [f"{strength}: {mean:.2f}" for strength, mean in zip(strengths, table.mean(axis=1), strict=True)]
            largest_rise = np.diff(table, axis=0).max(initial=0)
            print(f"{name:36}{', '.join(cells)}; largest rise in one clip {largest_rise:.3f}", flush=True)

        print_row("faithful", [0], [faithful])
        for name, (fault, strengths) in faults.items():
            print_row(name, strengths, ([clips.apply_fault(c, fault, x) for c in faithful] for x in strengths))
        for name, speeds in (("too fast, factor", (1.5, 2, 3, 4)), ("too slow, factor", (0.75, 0.5, 0.25, 0.1))):
            print_row(
                name, speeds, ([clips.render_clip(*scenario, speed) for scenario in SCENARIOS] for speed in speeds)
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["speed", "faults", "default-speed"])
    parser.add_argument("--baseline", metavar="DIRECTORY")
    arguments = parser.parse_args()
    if arguments.baseline:
        environment = os.environ | {"PYTHONPATH": arguments.baseline}
        subprocess.run([sys.executable, __file__, "default-speed"], env=environment, check=True)
    if arguments.part != "faults":
        measure_speed(f"wmenv in {Path(wmenv.__file__).parents[1]}")
    if arguments.part in (None, "speed"):
        measure_speed("without the world metrics", weights={"world_quality": 0})
    if arguments.part in (None, "faults"):
        measure_faults()
