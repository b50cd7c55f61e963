"""The evaluator on ViZDoom: scores, and camera error against the engine's true poses. Requires the vizdoom extra.

Usage: python benchmarks/outside_engine.py [RUN]
Generates iworld-sim's programs in Freedoom's levels, keeping every episode without a collision, however dark.
If RUN already has the episodes, they are only scored again.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import wmenv
from wmenv.agents import Replay
from wmenv.collection.screening import has_collided
from wmenv.episodes import VIDEO, read_episode, read_ground_truth
from wmenv.evaluators.assess import assess_episode
from wmenv.evaluators.protocols import Scoring
from wmenv.geometry import BENCHMARK_INTRINSICS, compute_rotation_angle
from wmenv.runs.generation import generate_episode
from wmenv.suites import load_suite
from wmenv.suites.manifest import write_suite_manifest

CASES_PER_GROUP = 6


def select_cases():
    """Return the first CASES_PER_GROUP cases of each group without a collision, each at another start point."""
    cases, counts = [], Counter()
    with closing(wmenv.WorldEnv("vizdoom", width=52, height=30)) as env:  # collisions do not depend on the size
        for seed, case in enumerate(load_suite("iworld-sim", 25)):
            case = replace(case, scene=f"freedoom:{seed}", prompt="")
            if counts[case.group] < CASES_PER_GROUP and not has_collided(
                generate_episode(env, Replay(), case, 0).truth["poses"], case.program.poses()
            ):
                counts[case.group] += 1
                cases.append(case)
    return cases


def generate_run(run_directory):
    with tempfile.TemporaryDirectory() as suite:
        write_suite_manifest(Path(suite), select_cases(), {}, {})
        arguments = ["run", "--model", "vizdoom", "--suite", suite, "--out", run_directory]
        subprocess.run([sys.executable, "-m", "wmenv", *arguments], stdout=subprocess.DEVNULL)


def measure_camera_errors(directory):
    """Return the mean rotation error in degrees, and the mean position error and focal length error in percent.

    The position error is after fitting a scale, relative to the trajectory's extent; NaN without translation.
    """
    camera, true_poses = wmenv.recover_camera(directory / VIDEO), read_ground_truth(directory)["poses"]
    estimated, true = camera.poses[:, :3, 3], true_poses[:, :3, 3]
    scale = max(0, (estimated * true).sum()) / max((estimated**2).sum(), 1e-12)
    extent = np.linalg.norm(true, axis=1).max()
    return (
        np.degrees(compute_rotation_angle(camera.poses, true_poses)).mean(),
        100 * np.linalg.norm(scale * estimated - true, axis=1).mean() / extent if extent > 0.1 else np.nan,
        100 * abs(camera.intrinsics.fx / BENCHMARK_INTRINSICS.fx - 1),
    )


def measure_episode(directory):
    episode = read_episode(directory)
    result = assess_episode(episode, (directory / VIDEO).read_bytes(), Scoring.choose())
    row = [result.score, result.task_score, *measure_camera_errors(directory)]
    row = np.array(row, float)
    failed_gates = [name for name, passed in result.gates.items() if not passed]
    print(f"{episode.case.id:<15}{episode.case.scene:<14}{format_row(row)}  {' '.join(failed_gates)}", flush=True)
    return row


def format_row(values):
    return "".join(f"{value:>12.2f}" for value in values)


def main(run_directory):
    if not (run_directory / "vizdoom").is_dir():
        generate_run(run_directory)
    print(" " * 29 + "".join(f"{name:>12}" for name in ("score", "task_score", "rotation °", "position %", "focal %")))
    rows = [measure_episode(video.parent) for video in sorted(run_directory.glob(f"vizdoom/*/{VIDEO}"))]
    for percentile in (10, 50, 90):
        print(
            f"{f'percentile {percentile} of {len(rows)}':<29}{format_row(np.nanpercentile(rows, percentile, axis=0))}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary_directory))
