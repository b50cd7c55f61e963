"""Print a table of process timings, measured from start to exit."""

import sys

from timing import measure_command, measure_process

ROW_FORMAT = "{:<52} {:>9} {:>9} {:>12} {:>8}"


def print_header():
    print(ROW_FORMAT.format("", "episodes", "seconds", "CPU-seconds", "peak MB"))


def time_command(name, episodes, *arguments):
    return _print_row(name, episodes, *measure_command(*arguments))


def time_call(name, episodes, call):
    return _print_row(name, episodes, *measure_process(sys.executable, "-c", f"import wmenv; {call}"))


def _print_row(name, episodes, wall, cpu, megabytes):
    print(
        ROW_FORMAT.format(name, f"{episodes:,}" if episodes else "", f"{wall:.2f}", f"{cpu:.2f}", f"{megabytes:.0f}"),
        flush=True,
    )
    return wall
