"""Helpers that run PyTorch without changing the caller's global state."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar

from wmenv.errors import UnmeasurableError, format_install_command

LoadedT = TypeVar("LoadedT")

GPU_OUT_OF_MEMORY_MESSAGE = (
    "the GPU is out of memory: free some, or set CUDA_VISIBLE_DEVICES to an empty string to use the CPU"
)


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise UnmeasurableError(f"needs the {extra} extra: {format_install_command(extra)}")


def load_once(load: Callable[..., LoadedT], *arguments: Any) -> LoadedT:
    """Cache `load(*arguments)`. An UnmeasurableError is cached too, so that later episodes fail immediately."""
    outcome = _load_cached(load, *arguments)
    if isinstance(outcome, str):
        raise UnmeasurableError(outcome)
    return outcome


@cache
def _load_cached(load: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return load(*arguments)
    except UnmeasurableError as error:
        return str(error)


def select_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


@contextmanager
def isolate_loading() -> Iterator[None]:
    """Suppress output and warnings, and restore the RNG state, which layer initialization advances."""
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        import torch

        with torch.random.fork_rng(devices=[]):
            yield


@contextmanager
def isolate_inference(device: str) -> Iterator[None]:
    """Disable gradients and autocast, which a calling training loop may have enabled."""
    import torch

    try:
        with torch.inference_mode(), torch.autocast(device, enabled=False):
            yield
    except torch.OutOfMemoryError:
        raise UnmeasurableError(GPU_OUT_OF_MEMORY_MESSAGE) from None


def summarize_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]
