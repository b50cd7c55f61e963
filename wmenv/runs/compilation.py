"""Reacts to numba's compilation on a machine's first start. It imports no kernels until they are to be compiled."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np


class _FirstRecordHandler(logging.Handler):
    def __init__(self, callback: Callable[[], object]) -> None:
        super().__init__()
        self._pending_callbacks = [callback]

    def emit(self, record: logging.LogRecord) -> None:
        while self._pending_callbacks:
            self._pending_callbacks.pop()()


@contextmanager
def call_on_first_compilation(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` once if a kernel is compiled, in this process or in a pool that is created within the block."""
    package_logger, kernel_logger = logging.getLogger("wmenv"), logging.getLogger("wmenv.jit")
    previous_level, handler = package_logger.level, _FirstRecordHandler(callback)
    package_logger.setLevel(min(logging.INFO, package_logger.getEffectiveLevel()))
    kernel_logger.addHandler(handler)
    try:
        yield
    finally:
        kernel_logger.removeHandler(handler)
        package_logger.setLevel(previous_level)


def compile_scoring_kernels() -> None:
    """Score a synthetic pan across a checkered pattern, which calls the kernels that every camera task needs."""
    from wmenv.evaluators.assess import score_video
    from wmenv.evaluators.commands import Command
    from wmenv.evaluators.protocols import Scoring
    from wmenv.programs import Program
    from wmenv.video import open_video

    pattern = np.random.default_rng(0).integers(0, 256, (16, 32, 3), np.uint8).repeat(6, axis=0).repeat(6, axis=1)
    frames = [pattern[:, 2 * index : 2 * index + 128].copy() for index in range(9)]
    score_video(open_video(frames), Command("control", Program.parse("→:8")), Scoring.choose())
