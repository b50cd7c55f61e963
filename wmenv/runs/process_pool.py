"""A process pool whose workers exit with their parent, and an ordered parallel map."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from multiprocessing.queues import SimpleQueue
from typing import Any, TypeVar

import cv2

from wmenv.errors import WmenvError
from wmenv.runs.worker_logging import LogChannel, open_log_channel

Item = TypeVar("Item")
Output = TypeVar("Output")


def map_in_processes(
    function: Callable[[Item], Output], items: Sequence[Item], workers: int, gpus: Sequence[str] = ()
) -> Generator[Output, None, None]:
    """Yield `function(item)` for each item, in order. Runs in this process if there is one worker and no `gpus`."""
    if not items or (min(workers, len(items)) == 1 and not gpus):
        yield from map(function, items)
        return
    with create_process_pool(min(workers, len(items)), gpus) as pool:
        yield from pool.map(function, items)


@contextmanager
def create_process_pool(workers: int, gpus: Sequence[str] = ()) -> Iterator[ProcessPoolExecutor]:
    """Create a pool whose workers exit immediately if this process dies or the `with` block raises.

    The entries of `gpus` are assigned round-robin, as each worker's CUDA_VISIBLE_DEVICES.
    """
    # A forked process inherits OpenCV's and CUDA's threads in a broken state.
    context = multiprocessing.get_context("spawn")
    shutdown_reader, shutdown_writer = context.Pipe(duplex=False)
    gpu_queue: SimpleQueue[str | None] = context.SimpleQueue()
    for index in range(workers):
        gpu_queue.put(gpus[index % len(gpus)] if gpus else None)
    with open_log_channel() as log_channel:
        pool = _SigintMaskingPool(workers, context, _initialize_worker, (shutdown_reader, gpu_queue, log_channel))
        try:
            yield pool
            pool.shutdown()
        except BrokenProcessPool:
            raise WmenvError("a worker process died, possibly out of memory; stored episodes are kept") from None
        finally:
            shutdown_writer.close()
            pool.shutdown(cancel_futures=True)


class _SigintMaskingPool(ProcessPoolExecutor):
    """Blocks SIGINT while `submit` spawns workers, so that Ctrl-C during their imports prints no traceback."""

    def submit(self, *arguments: Any, **keywords: Any) -> Future[Any]:
        _set_sigint_blocked(True)
        try:
            return super().submit(*arguments, **keywords)
        finally:
            _set_sigint_blocked(False)


def _set_sigint_blocked(blocked: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if blocked else signal.SIG_UNBLOCK, [signal.SIGINT])


def _initialize_worker(
    shutdown_reader: Connection, gpu_queue: "SimpleQueue[str | None]", log_channel: LogChannel
) -> None:
    log_channel.attach_to_logger()
    if (gpu := gpu_queue.get()) is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    cv2.setNumThreads(1)  # the workers already saturate the cores
    atexit.register(gc.freeze)  # skip the garbage collection at exit, which would block the parent
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C terminates a worker immediately, without a traceback
    _set_sigint_blocked(False)
    threading.Thread(target=_exit_on_pipe_close, args=[shutdown_reader], daemon=True).start()


def _exit_on_pipe_close(shutdown_reader: Connection) -> None:
    wait([shutdown_reader])
    os._exit(1)
