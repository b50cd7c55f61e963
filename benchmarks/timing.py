"""Timing helpers. CPU time is preferred, because it depends less on machine load than wall time."""

import subprocess
import sys
import time

import av

_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def measure_cpu_seconds(function, repeats=5):
    """Return the minimum CPU time of `repeats` calls, after one warm-up call."""
    function()
    return min(_time_call(function) for _ in range(repeats))


def _time_call(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def decode_video(path):
    """Decode `path` to RGB with single-threaded PyAV, the unit of cost. Return the frame count."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        reformatter = av.video.reformatter.VideoReformatter()
        frames = container.decode(video=0)
        return sum(reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray() is not None for frame in frames)


def measure_command(*arguments):
    return measure_process(sys.executable, "-m", "wmenv", *arguments)


def measure_process(*arguments):
    """Run a program. Return its wall seconds, its CPU-seconds, and the peak RSS in MB of its largest process."""
    # Launch from a small intermediate process, because a child inherits its parent's peak RSS.
    command_line = [sys.executable, "-c", _MEASUREMENT_SCRIPT, *map(str, arguments)]
    completed = subprocess.run(command_line, capture_output=True, text=True)
    if completed.returncode:
        sys.exit(completed.stderr)
    return tuple(map(float, completed.stdout.split()))
