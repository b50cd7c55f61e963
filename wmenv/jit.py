"""Numba decorators for inner loops, with an on-disk cache that is invalidated by source edits."""

import hashlib
import inspect
import logging
import pickle
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# A kernel may use any module of its subpackage at this depth: `wmenv.worlds.sim` or `wmenv.evaluators.perception`.
_SUBPACKAGE_DEPTH = 3
_SHARED_SOURCES = tuple(Path(__file__).with_name(name) for name in ("geometry.py", "jit.py", "simd.py"))
# A kernel compiles within seconds. A lock that is held for longer belongs to a suspended or interrupted process.
LOCK_TIMEOUT_SECONDS, LOCK_POLL_SECONDS = 30, 0.05

logger = logging.getLogger(__name__)


def cached_jit(**options: Any) -> Callable[[Callable], Any]:
    """Return a caching `numba.njit` decorator for a kernel that Python calls.

    Every function that the kernel calls and every constant that it reads must be defined in a file that
    `find_kernel_sources` returns.
    """

    def decorate(function: Callable) -> Any:
        # Numba keys its cache by the qualified name and watches only the kernel's file. Without the hash, it would
        # keep running stale code after an upgrade or an edit that changed a callee in another file.
        directory, package = Path(inspect.getfile(function)).parent, function.__globals__.get("__package__")
        function.__qualname__ += f"_{_hash_sources(directory, package)}"
        kernel = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
        try:
            kernel._cache = _KernelCache(function)
        except RuntimeError:  # neither the install directory nor the home directory is writable
            _warn_cache_unavailable()
        return kernel

    return decorate


class _KernelCache(FunctionCache):
    """Numba's cache, with faster loading, and with one compilation for concurrent processes.

    Numba calls `load_overload`. After a miss, it compiles the kernel and calls `save_overload`.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._kernel_name = function.__name__
        self._lock_path = Path(self.cache_path, f"{function.__module__}.{function.__name__}.lock")
        self._held_lock = ExitStack()

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # The base class also imports numba's whole standard library and scipy.linalg, which only the compiler needs.
        rtsys.initialize(target_context)
        if (compiled := self._read_overload(signature, target_context)) is not None:
            return compiled
        logger.info("compiling %s into %s", self._kernel_name, self.cache_path)
        with suppress(OSError):  # the file system is full, or has no locks
            self._acquire_lock()
        if (compiled := self._read_overload(signature, target_context)) is not None:
            self._held_lock.close()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with self._held_lock, suppress(OSError):  # on a full disk, the kernel still runs
            super().save_overload(signature, compiled)

    def _read_overload(self, signature: Any, target_context: Any) -> Any:
        with suppress(OSError):
            try:
                return self._load_overload(signature, target_context)
            except (EOFError, pickle.UnpicklingError):  # truncated, as after a power failure
                self.flush()
        return None

    def _acquire_lock(self) -> None:
        """Wait until no other process is compiling this kernel, for at most LOCK_TIMEOUT_SECONDS."""
        if sys.platform == "win32":
            return
        import fcntl

        file = self._held_lock.enter_context(self._lock_path.open("ab"))
        deadline = monotonic() + LOCK_TIMEOUT_SECONDS
        while monotonic() < deadline:
            with suppress(BlockingIOError, PermissionError):
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            sleep(LOCK_POLL_SECONDS)


def find_kernel_sources(directory: Path, package: str | None) -> list[Path]:
    """Return the source files that invalidate the cache of a kernel defined in `package`, located at `directory`.

    They are the enclosing subpackage, recursively, plus _SHARED_SOURCES. For a script outside any package,
    the files in `directory` replace the subpackage.
    """
    if not package:
        return [*sorted(directory.glob("*.py")), *_SHARED_SOURCES]
    for _ in package.split(".")[_SUBPACKAGE_DEPTH:]:
        directory = directory.parent
    return [*sorted(directory.rglob("*.py")), *_SHARED_SOURCES]


@cache
def _hash_sources(directory: Path, package: str | None) -> str:
    sources = b"".join(path.read_bytes() for path in find_kernel_sources(directory, package))
    return hashlib.sha256(sources).hexdigest()[:12]


@cache
def _warn_cache_unavailable() -> None:
    message = "wmenv cannot cache compiled code and recompiles at every start; set NUMBA_CACHE_DIR to a writable path"
    warnings.warn(message, stacklevel=1)


jit_fastmath = cached_jit(fastmath=True, error_model="numpy")
# For every function that a kernel calls. A callee that is not inlined rounds differently when freshly compiled and
# when loaded from the cache, so the first score on a machine would differ from the second.
jit_inline = numba.njit(inline="always")
