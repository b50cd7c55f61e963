"""Complete runs of `sim`: how they scale with workers, and one with as many episodes as iWorld-Bench has.

Usage: python benchmarks/runs.py, in about two minutes, for 3 and 60 episodes at 416x240 with one and two workers.
       python benchmarks/runs.py --episodes 4900 [--out DIRECTORY], to run, resume and report on small episodes.
Linux only, because it sets CPU affinity.
"""

import argparse
import os
import tempfile
from itertools import cycle
from pathlib import Path

from timing import measure_command
from timing_table import print_header, time_command

from wmenv import Case, Program
from wmenv.suites.manifest import write_suite_manifest
from wmenv.suites.sim import SCENE_PROMPTS, make_constant_action_program

TASK_TYPE_COUNT, CASES_PER_GROUP = 3, (1, 20)
SMALL_SIZE, SMALL_STEPS = ("--set", "width=64", "--set", "height=64"), 8


def build_demo_arguments(output_directory, cases_per_group):
    return "run", "--model", "sim", "--suite", "demo", "--cases", cases_per_group, "--out", output_directory


def time_on_cores(core_count, directory, cases_per_group):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:core_count])
    arguments = build_demo_arguments(directory / f"{core_count}-{cases_per_group}", cases_per_group)
    name = f"wmenv run --workers {core_count}, on as many cores"
    wall = time_command(name, TASK_TYPE_COUNT * cases_per_group, *arguments, "--workers", core_count)
    os.sched_setaffinity(0, cores)
    return wall


def time_worker_scaling(directory):
    measure_command(*build_demo_arguments(directory / "warm", 1))  # fills numba's cache
    print_header()
    time_command("wmenv run, of a finished run", TASK_TYPE_COUNT, *build_demo_arguments(directory / "warm", 1))
    (serial_small, serial_large), (parallel_small, parallel_large) = (
        [time_on_cores(core_count, directory, count) for count in CASES_PER_GROUP] for core_count in (1, 2)
    )
    marginal_speedup = (serial_large - serial_small) / (parallel_large - parallel_small)
    print(
        f"Two workers are {serial_large / parallel_large:.2f} times as fast as one (target: 1.85), "
        f"and {marginal_speedup:.2f} times for each further episode."
    )


def write_small_suite(directory, case_count):
    """Write cases of SMALL_STEPS steps. They share three scenes, since a scene takes longer to build than to run."""
    programs = [
        Program.from_actions(make_constant_action_program(2, index).actions()[:SMALL_STEPS]) for index in range(23)
    ]
    cases = [
        Case(id=f"case-{index}", scene=f"{kind}:0", prompt=SCENE_PROMPTS[kind], program=program, task="control")
        for index, kind, program in zip(range(case_count), cycle(SCENE_PROMPTS), cycle(programs))
    ]
    write_suite_manifest(directory, cases, {}, {})


def time_large_run(directory, episode_count):
    suite, run = directory / "suite", directory / "run"
    write_small_suite(suite, episode_count)
    arguments = "run", "--model", "sim", *SMALL_SIZE, "--suite", suite, "--workers", 2
    measure_command(*arguments, "--cases", 3, "--out", directory / "warm")  # fills numba's cache
    print_header()
    time_command(f"wmenv run --workers 2, {SMALL_STEPS + 1} frames of 64x64", episode_count, *arguments, "--out", run)
    files = [path for path in run.rglob("*") if path.is_file()]
    print(f"  {len(files):,} files, {sum(path.stat().st_size for path in files) / 1e6:.0f} MB")
    time_command("  again, resuming", episode_count, *arguments, "--out", run)
    time_command("wmenv score, of that run", episode_count, "score", run)
    time_command("wmenv report", episode_count, "report", run, "--out", directory / "report")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--episodes", type=int)
    parser.add_argument("--out", type=Path, help="keep the output in this new directory")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if options.episodes:
            time_large_run(options.out or Path(temporary), options.episodes)
        else:
            time_worker_scaling(options.out or Path(temporary))
