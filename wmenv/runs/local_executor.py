"""Runs jobs on the local machine. Scoring uses a separate process pool, so that it never blocks generation."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from wmenv.evaluators.protocols import Scoring
from wmenv.results import Result
from wmenv.runs import jobs
from wmenv.runs.compilation import call_on_first_compilation, compile_scoring_kernels
from wmenv.runs.process_pool import create_process_pool, map_in_processes
from wmenv.runs.result_cache import get_or_compute_result
from wmenv.worlds.loader import ModelDescription, describe_model
from wmenv.worlds.settings import Settings

NO_GPU = ("",)


@dataclass(frozen=True)
class LocalExecutor:
    workers: int = 1
    gpus: Sequence[str] = ()
    """CUDA_VISIBLE_DEVICES values, assigned round-robin. By default, the visible devices are split among workers."""
    batch_size: int = 1
    """The number of episodes that a batched model generates in one call."""

    def describe_model(self, model: str, settings: Settings) -> ModelDescription:
        return describe_model(model, settings)

    def run_jobs(
        self, pending_jobs: Sequence[jobs.EpisodeJob], unscored: Sequence[Path], scoring: Scoring
    ) -> Iterator[Result]:
        if not pending_jobs:
            yield from map_in_processes(partial(get_or_compute_result, scoring=scoring), unscored, self.workers)
            return
        generate_batch = partial(jobs.generate_and_store, batch_size=self.batch_size)
        batches = jobs.split_into_batches(pending_jobs, self.batch_size)
        try:
            with closing(map_in_processes(generate_batch, batches, self.workers, self.assign_devices())) as stored:
                generated: Iterator[Path] = chain.from_iterable(stored)
                if len(pending_jobs) + len(unscored) == 1:  # a single episode cannot be pipelined
                    yield from (get_or_compute_result(directory, scoring) for directory in generated)
                    return
                # A neural metric or a local judge must not use the GPU memory that a model needs.
                with create_process_pool(min(self.workers, len(pending_jobs) + len(unscored)), NO_GPU) as scoring_pool:
                    futures = deque(
                        scoring_pool.submit(get_or_compute_result, directory, scoring) for directory in unscored
                    )
                    if scoring.protocol.gated and pending_jobs[0].case.program:
                        generated = _overlap_compilation(generated, scoring_pool)
                    for directory in generated:
                        futures.append(scoring_pool.submit(get_or_compute_result, directory, scoring))
                        while futures and futures[0].done():
                            yield futures.popleft().result()
                    jobs.unload_models()
                    while futures:
                        yield futures.popleft().result()
        finally:
            jobs.unload_models()

    def assign_devices(self) -> Sequence[str]:
        visible = [gpu for gpu in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if gpu]
        if self.gpus or self.workers == 1 or len(visible) < 2:
            return self.gpus
        gpus_per_worker = max(1, len(visible) // self.workers)
        return [
            ",".join(visible[start : start + gpus_per_worker])
            for start in range(0, len(visible) - gpus_per_worker + 1, gpus_per_worker)
        ]


def _overlap_compilation(generated: Iterator[Path], scoring_pool: Executor) -> Iterator[Path]:
    """Yield from `generated`. While its first episode compiles kernels, the pool compiles those of scoring."""
    with call_on_first_compilation(partial(scoring_pool.submit, compile_scoring_kernels)):
        first_directories = list(islice(generated, 1))
    yield from chain(first_directories, generated)
