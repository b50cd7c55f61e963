"""Run a measurement in a new process, because peak RSS never decreases. Callers should keep their imports light."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor


def run_in_subprocess(function, *arguments):
    """Return `function(*arguments)` and the peak RSS in MB of the largest process involved."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call_with_peak_memory, function, *arguments).result()


def _call_with_peak_memory(function, *arguments):
    value = function(*arguments)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return value, peak / (2**20 if sys.platform == "darwin" else 2**10)
