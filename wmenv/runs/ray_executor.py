"""Runs jobs on a Ray cluster. Nodes return episodes as bytes, and only the driver writes the run directory."""

import os
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2

from wmenv.episodes import ANSWERS_DIRECTORY
from wmenv.errors import InputError, WmenvError, format_install_command
from wmenv.evaluators.protocols import Scoring
from wmenv.io.storage import reject_symlinks, write_file_atomically
from wmenv.results import Result
from wmenv.runs import episode_store, jobs, ray_payloads, result_cache
from wmenv.worlds.loader import ModelDescription
from wmenv.worlds.settings import Settings

try:
    import ray
except ImportError:
    raise InputError(f"--ray requires Ray on every node: {format_install_command('ray')}") from None

MAX_ATTEMPTS = 4
JobBatch = Sequence[jobs.EpisodeJob]


class RayExecutor:
    """A Ray backend. By default it runs one model replica per GPU, or one per node if the cluster has no GPUs."""

    def __init__(
        self, address: str, workers: int | None = None, gpus: float | None = None, batch_size: int = 1
    ) -> None:
        self._address, self._workers, self._gpus, self._batch_size = address, workers, gpus, batch_size

    def __enter__(self) -> "RayExecutor":
        if not self._address:  # otherwise Ray would connect to any cluster that it finds, or start one
            raise InputError("--ray requires a cluster address, such as HEAD:6379")
        try:
            ray.init(self._address, log_to_driver=False, logging_level="ERROR")
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot connect to Ray at {self._address}: {_describe_error(error)}") from None
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = self._gpus = float(any(node.get("GPU") for node in nodes)) if self._gpus is None else self._gpus
        replica_capacity = sum(int(node.get("GPU", 0) / gpus + 1e-6) if gpus else 1 for node in nodes)
        if not replica_capacity or not any(node.get("CPU") for node in nodes):  # Ray would block indefinitely
            ray.shutdown()
            raise InputError(
                f"no node of the cluster has {'a CPU for scoring' if replica_capacity else f'{gpus:g} GPUs'}"
            )
        self._workers = self._workers or replica_capacity
        return self

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        ray.shutdown()
        if isinstance(error, ray.exceptions.RayError):
            raise WmenvError(f"the cluster failed; stored episodes are kept: {_describe_error(error)}") from None

    def describe_model(self, model: str, settings: Settings) -> ModelDescription:
        task = ray.remote(num_gpus=self._gpus, max_retries=MAX_ATTEMPTS)(ray_payloads.describe_payload_model)
        return _get_task_result(task.remote(ray_payloads.ModelPayload.from_references(model, settings)))

    def run_jobs(
        self, pending_jobs: Sequence[jobs.EpisodeJob], unscored: Sequence[Path], scoring: Scoring
    ) -> Iterator[Result]:
        if scoring.judge and scoring.judge.name == "person":
            raise InputError("--ray does not support --judge person; run first, then `wmenv score --judge person`")
        batches = jobs.split_into_batches(pending_jobs, self._batch_size)
        scheduler = _RayScheduler(batches, unscored, scoring, self._gpus or 0)
        return scheduler.iter_results(min(self._workers or 1, len(batches)))


class _ModelActor:
    """A Ray actor that holds one model replica."""

    def __init__(self) -> None:
        self._work_directory = tempfile.TemporaryDirectory(prefix="wmenv-")

    def initialize(self) -> None:
        cv2.setNumThreads(1)

    def generate_files(
        self, batch: JobBatch, model: ray_payloads.ModelPayload, case_files: ray_payloads.FileContents, batch_size: int
    ) -> list[ray_payloads.FileContents]:
        return ray_payloads.generate_from_payload(batch, model, case_files, Path(self._work_directory.name), batch_size)


def _score_on_cpu(*payload: Any) -> ray_payloads.ScorePayload:
    # Ray leaves all GPUs visible to a task that requests none, and a neural metric would use a model's GPU memory.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    cv2.setNumThreads(1)
    return ray_payloads.score_from_payload(*payload)


class _RayScheduler:
    """Dispatches batches of generation jobs to actors and scoring jobs to tasks.

    A lost actor is replaced. An actor receives jobs only after it has started, so no job is queued on a dead node.
    """

    def __init__(self, batches: Sequence[JobBatch], unscored: Sequence[Path], scoring: Scoring, gpus: float) -> None:
        self._pending_batches, self._unscored, self._scoring = deque(batches), deque(unscored), scoring
        self._batch_size = max(map(len, batches), default=1)
        self._scoring_id = result_cache.compute_scoring_id(scoring)
        pairs = {batch[0].pair.model: batch[0].pair for batch in batches}
        self._models = {
            name: ray_payloads.ModelPayload.from_references(name, pair.settings, pair.agent)
            for name, pair in pairs.items()
        }
        # Actors reserve no CPUs; otherwise they could starve the scoring tasks.
        self._actor_class = ray.remote(num_cpus=0, num_gpus=gpus, scheduling_strategy="SPREAD")(_ModelActor)
        self._scoring_task = ray.remote(num_cpus=1, max_retries=MAX_ATTEMPTS)(_score_on_cpu)
        self._callbacks: dict[Any, Callable[[Any], Result | None]] = {}
        self._idle_actors: list[Any] = []
        self._failure_counts = Counter[Path | None]()
        self._remaining_count, self._scoring_task_count = sum(map(len, batches)) + len(unscored), 0

    def iter_results(self, actor_count: int) -> Iterator[Result]:
        self._max_failed_starts = MAX_ATTEMPTS * actor_count
        for _ in range(actor_count):
            self._start_actor()
        max_scoring_tasks = 2 * max(1, ray.cluster_resources().get("CPU", 0))
        while self._remaining_count:
            while self._idle_actors and self._pending_batches:
                self._submit_generation(self._idle_actors.pop(), self._pending_batches.popleft())
            while self._unscored and self._scoring_task_count < max_scoring_tasks:
                self._submit_scoring(self._unscored.popleft())
            (finished,), _ = ray.wait(list(self._callbacks))
            if result := self._callbacks.pop(finished)(finished):
                self._remaining_count -= 1
                yield result

    def _start_actor(self) -> None:
        actor = self._actor_class.remote()
        self._callbacks[actor.initialize.remote()] = partial(self._handle_actor_result, actor, ())

    def _submit_generation(self, actor: Any, batch: JobBatch) -> None:
        case_files = ray_payloads.read_case_files(*(job.case for job in batch))
        reference = actor.generate_files.remote(batch, self._models[batch[0].pair.model], case_files, self._batch_size)
        self._callbacks[reference] = partial(self._handle_actor_result, actor, batch)

    def _handle_actor_result(self, actor: Any, batch: JobBatch, reference: Any) -> None:
        """Store the episodes of `batch`, which is empty if the actor was starting."""
        try:
            files = _get_task_result(reference)
        except ray.exceptions.RayTaskError:
            raise
        except ray.exceptions.RayError as error:  # its node died, or Ray killed it for running out of memory
            ray.kill(actor)  # an unreachable but live actor would keep its GPU
            self._handle_actor_failure(batch, _describe_error(error))
            return
        self._idle_actors.append(actor)
        if batch:
            self._unscored.extend(map(jobs.store_episode, batch, files))

    def _handle_actor_failure(self, batch: JobBatch, cause: str) -> None:
        self._failure_counts[directory := batch[0].directory if batch else None] += 1
        if (count := self._failure_counts[directory]) >= (MAX_ATTEMPTS if batch else self._max_failed_starts):
            event = f"lost {directory}" if batch else "failed to start a model replica"
            raise WmenvError(f"the cluster {event} {count} times; stored episodes are kept: {cause}")
        self._pending_batches.extendleft([batch] if batch else [])
        self._start_actor()

    def _submit_scoring(self, directory: Path) -> None:
        reject_symlinks(directory / result_cache.RESULTS_DIRECTORY, directory / ANSWERS_DIRECTORY)
        metadata = episode_store.read_metadata(directory)
        reference = self._scoring_task.remote(
            ray_payloads.read_episode_files(directory), self._scoring, self._scoring_id
        )
        self._callbacks[reference] = partial(self._handle_scoring_result, directory, metadata)
        self._scoring_task_count += 1

    def _handle_scoring_result(self, directory: Path, metadata: Any, reference: Any) -> Result:
        try:
            result, answers, packages = _get_task_result(reference)
        except ray.exceptions.RayError as error:
            raise WmenvError(f"the cluster could not score {directory}: {_describe_error(error)}") from None
        for name, content in answers.items():
            write_file_atomically(directory / name, content)
        result_cache.write_cached_result(directory, metadata, self._scoring_id, result, packages)
        self._scoring_task_count -= 1
        return result


def _describe_error(error: Exception) -> str:
    """Return a one-line message. For a task error, use its cause, because its first line only names the task."""
    return (repr(error.cause) if isinstance(error, ray.exceptions.RayTaskError) else str(error)).partition("\n")[0]


def _get_task_result(reference: Any) -> Any:
    """Return `ray.get(reference)`, unwrapping a WmenvError raised by the task."""
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause if isinstance(error.cause, WmenvError) else error from None
