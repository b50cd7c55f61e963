"""Generation and storage of the episodes of a run."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec

from wmenv.agents import make_agent
from wmenv.agents.registry import compute_agent_digests
from wmenv.cases import Case
from wmenv.env import WorldEnv
from wmenv.episodes import Recording
from wmenv.errors import InputError
from wmenv.runs import episode_store, manifest, system_info
from wmenv.runs.generation import EpisodeGenerator, EpisodeRequest
from wmenv.runs.manifest import CONFLICT_HINT, GenerationConfig, compute_builtin_code_digest
from wmenv.runs.stored_settings import redact_model_settings
from wmenv.worlds.loader import pin_model_digests
from wmenv.worlds.registry import find_model
from wmenv.worlds.remote_model import check_digests_unchanged
from wmenv.worlds.settings import Settings

_model_cache: dict[str, EpisodeGenerator] = {}


@dataclass(frozen=True)
class ModelAgentPair:
    """A model and an agent, by the references that the user specified."""

    model: str
    settings: Settings
    agent: str
    generation_config: GenerationConfig
    model_directory: Path
    current_config: GenerationConfig | None = None
    """The config of this invocation, if `generation_config` is an equivalent one that is already stored."""

    @property
    def digests(self) -> dict[str, str]:
        """Current digests of the model and agent. After an upgrade, `generation_config` keeps the original ones."""
        return (self.current_config or self.generation_config).digests


class EpisodeJob(NamedTuple):
    pair: ModelAgentPair
    case: Case
    seed: int
    directory: Path
    fingerprint: str
    """Digest of every input that determines the video."""


def split_into_batches(jobs: Sequence[EpisodeJob], batch_size: int) -> list[list[EpisodeJob]]:
    """Split `jobs` into consecutive lists of at most `batch_size` that share a model."""
    groups = (list(group) for _, group in groupby(jobs, key=lambda job: job.pair.model_directory))
    return [group[start : start + batch_size] for group in groups for start in range(0, len(group), batch_size)]


def generate_and_store(jobs: Sequence[EpisodeJob], batch_size: int = 1) -> list[Path]:
    """Generate and store the episodes of one model that no concurrent run has stored. Returns their directories."""
    if pending_jobs := [job for job in jobs if not episode_store.read_metadata_if_complete(job.directory)]:
        log_path = jobs[0].pair.model_directory / f"worker-{os.getpid()}.log"
        for job, recording in zip(pending_jobs, generate_recordings(pending_jobs, log_path, batch_size), strict=True):
            store_episode(job, recording.to_files())
    return list(map(_verify_stored_episode, jobs))


def generate_recordings(jobs: Sequence[EpisodeJob], log_path: Path, batch_size: int = 1) -> Iterator[Recording]:
    """Load the model of `jobs`, and yield the recording of each."""
    yield from record_jobs(_load_generator(jobs[0].pair, log_path, batch_size), jobs)


def record_jobs(generator: EpisodeGenerator, jobs: Sequence[EpisodeJob]) -> Iterator[Recording]:
    """Yield the recording of each job of one model. The episodes of a batch share its generation time equally."""
    for batch in split_into_batches(jobs, generator.batch_size):
        start = time.perf_counter()
        recordings = list(generator.generate_episodes([EpisodeRequest(job.case, job.seed) for job in batch]))
        seconds = (time.perf_counter() - start) / len(batch)
        for job, recording in zip(batch, recordings, strict=True):
            yield _add_run_metadata(job, recording, generator.env, seconds)


def _add_run_metadata(job: EpisodeJob, recording: Recording, env: WorldEnv, seconds: float) -> Recording:
    episode = msgspec.structs.replace(
        recording.episode,
        settings=redact_model_settings(job.pair.model, job.pair.settings),
        fingerprint=job.fingerprint,
        wmenv_code=compute_builtin_code_digest(job.pair.digests),
        seconds=round(seconds, 3),
        machine=system_info.get_hardware_info()
        | system_info.get_package_versions()
        | getattr(env.model, "worker_packages", {}),
    )
    return replace(recording, episode=episode)


def store_episode(job: EpisodeJob, files: dict[str, bytes]) -> Path:
    manifest.check_config_matches(job.pair.model_directory, job.pair.generation_config)
    episode_store.write_episode_atomically(job.directory, files)
    return _verify_stored_episode(job)


def check_fingerprint(job: EpisodeJob, metadata: episode_store.EpisodeMetadata | None) -> None:
    """Raise InputError if `job.directory` has a video whose fingerprint differs from `job.fingerprint`."""
    if metadata and metadata.video_stat and metadata.fingerprint != job.fingerprint:
        manifest.check_config_matches(job.pair.model_directory, job.pair.generation_config)
        raise InputError(
            f"{job.directory} was generated with another version of this case or its first frame; {CONFLICT_HINT}"
        )


def unload_models() -> None:
    while _model_cache:
        _model_cache.popitem()[1].env.close()


def _verify_stored_episode(job: EpisodeJob) -> Path:
    check_fingerprint(job, episode_store.read_metadata(job.directory))
    return job.directory


def _load_generator(pair: ModelAgentPair, log_path: Path, batch_size: int) -> EpisodeGenerator:
    """Return the cached generator, evicting any other model. Jobs are grouped by model, so each loads once."""
    if (key := str(pair.model_directory)) not in _model_cache:
        unload_models()
        agent = make_agent(pair.agent)
        check_digests_unchanged(compute_agent_digests(pair.agent), pair.digests)
        env = WorldEnv(pair.model, **{"worker_log": log_path, **pair.settings})
        pin_model_digests(env.model, find_model(pair.model), pair.settings, pair.digests)
        _model_cache[key] = EpisodeGenerator(env, agent, partial(make_agent, pair.agent), batch_size)
    return _model_cache[key]
