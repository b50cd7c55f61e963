"""A cache of expensive test data that all pytest-xdist workers of one test run share."""

import functools
import hashlib
import inspect
import os
import pickle
from pathlib import Path

# Set by conftest.py in the controlling process, and inherited by the workers.
DIRECTORY_VARIABLE = "WMENV_TEST_CACHE"


def cache_across_processes(function):
    """Like `functools.cache`, for picklable results. Two workers that miss at the same time both compute the value."""

    @functools.cache
    @functools.wraps(function)
    def load_or_compute(*args, **kwargs):
        arguments = inspect.signature(function).bind(*args, **kwargs)
        arguments.apply_defaults()
        key = hashlib.sha256(f"{function.__module__}.{function.__name__}{arguments}".encode()).hexdigest()
        path = Path(os.environ[DIRECTORY_VARIABLE], key)
        if not path.exists():
            temp_path = path.with_suffix(f".{os.getpid()}")
            temp_path.write_bytes(pickle.dumps(function(*args, **kwargs)))
            temp_path.replace(path)
        return pickle.loads(path.read_bytes())

    return load_or_compute
