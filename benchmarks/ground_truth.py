"""The cost of collection, of building a suite from it, and of PSNR and SSIM, at the usual size and at ten times that.

Usage: python benchmarks/ground_truth.py [EPISODES]; 10 by default. Requires the vizdoom extra.
"""

import sys
import tempfile
from pathlib import Path

from timing import measure_command

SOURCES = {"vizdoom": ("--model", "vizdoom"), "sim": ("--model", "sim"), "Pendulum-v1": ("--env", "Pendulum-v1")}


def print_cost(label, *arguments):
    wall_seconds, cpu_seconds, peak_megabytes = measure_command(*arguments)
    print(f"{label:<48}{wall_seconds:>8.1f}{cpu_seconds:>8.1f}{peak_megabytes:>8.0f}", flush=True)


def time_commands(directory, episode_count, scale):
    for name, source in SOURCES.items():
        count = episode_count * scale
        print_cost(
            f"collect {name}, {count} episodes", "collect", *source, "--episodes", count, "--out", directory / name
        )
    print_cost(f"cases, {count} episodes", "cases", directory / "vizdoom", "--out", directory / "suite")
    steps, clips = 80 * scale, directory / "clips"
    measure_command("collect", "--model", "sim", "--keys", "right", "--steps", steps, "--episodes", 2, "--out", clips)
    video, reference = clips.glob("*/video.mp4")
    arguments = video.rename(clips / "clip.mp4"), "--reference", reference, "--metrics", "psnr,ssim"
    print_cost(f"score --reference, {steps + 1} frames of 416x240", "score", *arguments)


if __name__ == "__main__":
    print(f"{'':<48}{'wall s':>8}{'CPU-s':>8}{'MB':>8}")
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as temporary_directory:
            time_commands(Path(temporary_directory), int(sys.argv[1]) if sys.argv[1:] else 10, scale)
