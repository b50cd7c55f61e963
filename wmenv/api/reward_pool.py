"""`wmenv.RewardPool`: batched rewards for fine-tuning a world model."""

import os
import threading
import weakref
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, Self

import numpy as np

from wmenv.api.reward_batches import (
    ClipPixels,
    ClipRequest,
    ProgramsLike,
    Rewards,
    collate_rewards,
    copy_pixels,
    parse_batch,
)
from wmenv.errors import InputError, WmenvError, check_positive_integers
from wmenv.evaluators.rewards.clip_reward import ClipReward, compute_clip_reward
from wmenv.evaluators.rewards.weights import resolve_weights
from wmenv.io.storage import remove_stale_directories
from wmenv.programs import Program
from wmenv.runs.process_pool import create_process_pool
from wmenv.video import ValueRange

TEMP_DIRECTORY_PREFIX = "wmenv-reward-"


class RewardPool:
    """A pool of worker processes that persists across batches; by default one per core.

    Workers are spawned, so a script that creates a pool needs an `if __name__ == "__main__":` guard.

    Args:
        weights: The exponent of each reward component by name; 1 by default, and 0 removes it from the reward.
            "world_quality" sets all the world components, which are not computed if their weights are 0.
    """

    def __init__(self, workers: int | None = None, *, weights: Mapping[str, float] | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.workers = cores if workers is None else workers
        check_positive_integers(workers=self.workers)
        self.weights = resolve_weights(weights)
        remove_stale_directories(Path(gettempdir()), f"{TEMP_DIRECTORY_PREFIX}*")
        self._exit_stack, self._restart_lock = ExitStack(), threading.Lock()
        weakref.finalize(self, self._exit_stack.close)  # for a pool that is still open at exit
        self._start_workers()
        # Two threads per worker, so that the next clip is ready before a worker becomes idle.
        self._clip_threads = ThreadPoolExecutor(2 * self.workers)
        self._collation_thread = ThreadPoolExecutor(1)

    def score(
        self,
        clips: Iterable[Any],
        programs: ProgramsLike,
        value_range: ValueRange | None = None,
        *,
        start_images: Any = None,
        weights: Mapping[str, float] | None = None,
    ) -> Rewards:
        """Compute how well each clip follows its program and shows a coherent world.

        Args:
            clips: A 5-D array or tensor, or a list of clips that may differ in length and size. Each clip is
                (T, H, W, 3), (T, 3, H, W) or (3, T, H, W), includes its first frame, and has T >= 9.
            programs: One program for all clips, or one per clip. Counts are scaled to the clip's length.
            value_range: Required for frames that are not uint8: (0, 1), (-1, 1) or (0, 255).
            start_images: The image that the model was given, for all clips or one per clip: arrays, tensors or paths.
            weights: Replaces the pool's weights for this batch.
        """
        requests = parse_batch(clips, programs, value_range, start_images)
        resolved = self.weights if weights is None else resolve_weights(weights)
        futures = {
            request.clip_index: self._clip_threads.submit(self._copy_and_score_clip, request, resolved)
            for request in sorted(requests, key=lambda request: -len(request.program))
        }
        return _collect_rewards([futures[index] for index in sorted(futures)], [r.program for r in requests])

    def submit(
        self,
        clips: Iterable[Any],
        programs: ProgramsLike,
        value_range: ValueRange | None = None,
        *,
        start_images: Any = None,
        weights: Mapping[str, float] | None = None,
    ) -> Future[Rewards]:
        """Like `score`, but return a future once the frames are copied, so that the caller may overwrite them."""
        requests = parse_batch(clips, programs, value_range, start_images)
        resolved = self.weights if weights is None else resolve_weights(weights)
        futures: list[Future[ClipReward]] = []
        with ExitStack() as on_error:
            on_error.callback(_cancel_futures, futures)
            for request in requests:
                arguments = request.clip_index, copy_pixels(request), request.program, resolved
                futures.append(self._clip_threads.submit(self._score_clip, *arguments))
            on_error.pop_all()
        result = self._collation_thread.submit(_collect_rewards, futures, [request.program for request in requests])
        result.add_done_callback(lambda _: _cancel_futures(futures))
        return result

    def close(self, cancel_futures: bool = False) -> None:
        """Stop the workers, after the submitted batches are complete unless `cancel_futures` is set."""
        for threads in (self._clip_threads, self._collation_thread):
            threads.shutdown(cancel_futures=cancel_futures)
        self._exit_stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self.close(cancel_futures=error_type is not None)

    def _start_workers(self) -> None:
        """Spawn the workers with OPENBLAS_NUM_THREADS=1 by default, so that BLAS does not oversubscribe the cores."""
        self._exit_stack.close()
        self._processes = self._exit_stack.enter_context(create_process_pool(self.workers))
        with ExitStack() as cleanup:
            if "OPENBLAS_NUM_THREADS" not in os.environ:
                os.environ["OPENBLAS_NUM_THREADS"] = "1"
                cleanup.callback(os.environ.pop, "OPENBLAS_NUM_THREADS")
            for _ in range(self.workers):
                self._processes.submit(_import_this_module)

    def _copy_and_score_clip(self, request: ClipRequest, weights: Mapping[str, float]) -> ClipReward:
        return self._score_clip(request.clip_index, copy_pixels(request), request.program, weights)

    def _score_clip(
        self, index: int, pixels: ClipPixels | None, program: Program, weights: Mapping[str, float]
    ) -> ClipReward:
        if pixels is None:
            return ClipReward(np.full(len(program), np.nan), {}, "the clip has NaN or infinite values")
        # Through a pipe, the frames would cost a quarter of the reward's CPU time. Shared memory is not used, because
        # a container's /dev/shm is small by default, and exceeding it kills the process.
        with TemporaryDirectory(prefix=TEMP_DIRECTORY_PREFIX) as directory:
            try:
                np.save(path := Path(directory, "frames.npy"), pixels.frames)
            except OSError as error:
                raise WmenvError(f"cannot write clip {index} to {directory}: {error}; set TMPDIR") from None
            return self._run_in_worker(index, path, program, weights, pixels.start_image)

    def _run_in_worker(self, index: int, *arguments: Any) -> ClipReward:
        failed_processes = None
        for _ in range(2):  # retry once: Ctrl-C in a notebook kills the workers, and the pool must stay usable
            try:
                with self._restart_lock:
                    if self._processes is failed_processes:
                        self._start_workers()
                    failed_processes = self._processes
                    future = self._processes.submit(_score_frame_file, *arguments)
                return future.result()
            except BrokenProcessPool:
                continue
            except ValueError as error:
                raise InputError(f"clip {index}: {error}") from None
        raise WmenvError("reward workers died twice: out of memory, or `if __name__ == '__main__':` is missing")


def _score_frame_file(path: Path, *arguments: Any) -> ClipReward:
    return compute_clip_reward(np.load(path), *arguments)


def _import_this_module() -> None:
    """Do nothing. Submitting this function makes a worker import this module before the first batch."""


def _collect_rewards(futures: list[Future[ClipReward]], programs: list[Program]) -> Rewards:
    try:
        return collate_rewards([future.result() for future in futures], programs)
    finally:
        _cancel_futures(futures)


def _cancel_futures(futures: list[Future[ClipReward]]) -> None:
    for future in futures:
        future.cancel()
