"""Startup time with a cold and a warm numba cache.

Usage: python benchmarks/startup.py
"""

import io
import os
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from timing import measure_command
from timing_table import print_header, time_call, time_command

from wmenv import cli
from wmenv.episodes import VIDEO

FIRST_FRAME = "import gymnasium; gymnasium.make('wmenv/Sim-v0').reset(seed=0)"


def use_empty_cache(cache_directory):
    """Point numba at the empty `cache_directory`. Return labels for the cold and the warm start."""
    os.environ["NUMBA_CACHE_DIR"] = str(cache_directory)
    return "first", "again"


def print_startup_time(arguments):
    """Print what a process costs beyond its work: a command's time, less that of a repeated call in this process."""
    work_wall, work_cpu = min(time_cli_call(arguments) for _ in range(4))
    wall, cpu, _ = min(measure_command(*arguments) for _ in range(3))
    print(f"wmenv score starts and exits in {wall - work_wall:.2f} s (target: 1), {cpu - work_cpu:.2f} CPU-s")


def time_cli_call(arguments):
    """Return the wall seconds and the CPU-seconds."""
    start, cpu_start = time.perf_counter(), time.process_time()
    with redirect_stdout(io.StringIO()):
        cli.main(arguments)
    return time.perf_counter() - start, time.process_time() - cpu_start


def main(directory):
    print_header()
    time_call("import wmenv", 0, "")
    for arguments in ("--help", "list"):
        time_command(f"wmenv {arguments}", 0, arguments)
    for label in use_empty_cache(directory / "env"):
        time_call(f"gym.make and reset, {label}", 0, FIRST_FRAME)
    for label in use_empty_cache(directory / "run"):
        time_command(f"wmenv run, {label}", 6, "run", "--model", "sim", "--suite", "demo", "--out", directory / label)
    video = directory / "first" / "sim" / "memory-000" / VIDEO
    for label in use_empty_cache(directory / "score"):
        time_command(f"wmenv score, of 416x240, {label}", 1, "score", video, "--program", "W:40 S:40")
    print_startup_time(["score", str(video), "--program", "W:40 S:40"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
