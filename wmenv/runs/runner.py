"""A run: every case for every model, stored as it goes, so that the same call again goes on where it stopped."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Protocol

import msgspec

from wmenv.agents import make_agent
from wmenv.agents.custom import get_agent_name
from wmenv.agents.registry import compute_agent_digests
from wmenv.cases import Case
from wmenv.errors import InputError
from wmenv.evaluators.protocols import Scoring
from wmenv.io.storage import compute_fingerprint
from wmenv.results import Result
from wmenv.runs import episode_store, manifest, result_cache
from wmenv.runs.jobs import EpisodeJob, ModelAgentPair, check_fingerprint
from wmenv.runs.local_executor import LocalExecutor
from wmenv.runs.manifest import compute_builtin_code_digest, resolve_generation_config
from wmenv.suites.digests import compute_case_digests
from wmenv.worlds.registry import get_model_label
from wmenv.worlds.settings import Settings, redact_secrets, split_settings, to_plain_settings


@dataclass(frozen=True)
class RunConfig:
    models: Sequence[str]
    cases: Sequence[Case]
    output_directory: Path
    _: KW_ONLY
    settings: Mapping[str, Settings] = field(default_factory=dict)
    """Each model's own, under its name."""
    suite: str = ""
    agent: str = "replay"
    seed: int = 0
    seeds: int = 1
    """Episodes of each case, with seeds that count up from `seed`."""
    shard: slice = field(default_factory=lambda: slice(None))
    """Which of the episodes are this process's to do."""
    after_upgrade: bool = False
    """Go on with a model whose code is wmenv's own, though that has changed."""


@dataclass(frozen=True)
class RunPlan:
    """A run's episodes, by whether each has a video yet."""

    stored: list[tuple[Path, episode_store.EpisodeMetadata]] = field(default_factory=list)
    pending_jobs: list[EpisodeJob] = field(default_factory=list)
    other_version_counts: Counter[str] = field(default_factory=Counter)
    """For each model, how many of the stored ones another version of wmenv made."""

    def __len__(self) -> int:
        return len(self.stored) + len(self.pending_jobs)


class RunExecutor(Protocol):
    """Where the work is done."""

    def compute_model_digests(self, model: str, settings: Settings) -> dict[str, str]:
        """Digests of the model where it will run. Raises InputError if it cannot run there."""

    def run_jobs(
        self, pending_jobs: Sequence[EpisodeJob], unscored: Sequence[Path], scoring: Scoring
    ) -> Iterator[Result]:
        """Store each episode and its result."""


def prepare_run(run: RunConfig, executor: RunExecutor | None = None) -> RunPlan:
    """Checks that every model can run, and that nothing in `out` was made another way, before anything is written."""
    pairs = [_create_pair(run, model, executor or LocalExecutor()) for model in _deduplicate_models(run.models)]
    return plan_run(run, pairs, compute_case_digests(run.cases))


def plan_run(run: RunConfig, pairs: Sequence[ModelAgentPair], digests: Sequence[str]) -> RunPlan:
    """What is left to do. `digests` has one for each case, of all that its episode depends on but the player."""
    for pair in pairs:
        manifest.check_directory_available(pair.model_directory, pair.generation_config)
    slots = [
        (episode_store.format_episode_name(case.id, repeat), case, digest, run.seed + repeat)
        for repeat in range(run.seeds)
        for case, digest in zip(run.cases, digests, strict=True)
    ]
    jobs = (
        EpisodeJob(pair, case, seed, pair.model_directory / name, compute_fingerprint(config, digest, seed))
        for pair, config in ((pair, compute_fingerprint(pair.generation_config)) for pair in pairs)
        for name, case, digest, seed in slots
    )
    plan = _partition_jobs(islice(jobs, run.shard.start, run.shard.stop, run.shard.step), pairs)
    columns = {name: case.ranking_column for name, case, _, _ in slots}
    order = manifest.EpisodeManifest(suite=run.suite, suite_digest=compute_fingerprint(digests), episodes=columns)
    for pair in pairs:
        manifest.initialize_model_directory(pair.model_directory, pair.generation_config, order)
    return plan


def execute_run(plan: RunPlan, scoring: Scoring, executor: RunExecutor | None = None) -> Iterator[Result]:
    """Every episode's result: first those that are stored, and then the rest as they are made."""
    scoring_id, unscored = result_cache.compute_scoring_id(scoring), []
    for directory, metadata in plan.stored:
        if (result := result_cache.read_cached_result(directory, metadata, scoring_id)) and result.is_measured:
            yield result
        else:
            unscored.append(directory)
    if plan.pending_jobs or unscored:
        yield from (executor or LocalExecutor()).run_jobs(plan.pending_jobs, unscored, scoring)


def _partition_jobs(jobs: Iterable[EpisodeJob], pairs: Sequence[ModelAgentPair]) -> RunPlan:
    plan = RunPlan()
    codes = {
        one.model_directory: (
            compute_builtin_code_digest(one.generation_config.digests),
            compute_builtin_code_digest(one.digests),
        )
        for one in pairs
    }
    for job in jobs:
        if (metadata := episode_store.read_metadata_if_complete(job.directory)) is None:
            episode_store.check_no_user_files(job.directory)
            plan.pending_jobs.append(job)
            continue
        check_fingerprint(job, metadata)
        plan.stored.append((job.directory, metadata))
        first, current = codes[job.pair.model_directory]
        if (metadata.wmenv_code or first) != current:
            plan.other_version_counts[job.pair.generation_config.model] += 1
    return plan


def _create_pair(run: RunConfig, model: str, executor: RunExecutor) -> ModelAgentPair:
    agent, settings = get_agent_name(make_agent(run.agent)), to_plain_settings(run.settings.get(model, {}))
    own = redact_secrets(split_settings(settings)[0])
    config = manifest.GenerationConfig(
        model=get_model_label(model),
        settings=msgspec.json.decode(msgspec.json.encode(own)),  # as they will be read back
        digests=executor.compute_model_digests(model, settings) | compute_agent_digests(run.agent),
        agent=agent,
        seed=run.seed,
    )
    model_directory = episode_store.get_model_directory(run.output_directory, config.model, agent)
    return ModelAgentPair(
        model,
        settings,
        run.agent,
        resolve_generation_config(model_directory, config, model, run.after_upgrade),
        model_directory,
        config.digests,
    )


def _deduplicate_models(models: Iterable[str]) -> list[str]:
    by_label: dict[str, str] = {}
    for model in models:
        if (other := by_label.setdefault(get_model_label(model).casefold(), model)) != model:
            raise InputError(f"{other} and {model} would both be stored as {get_model_label(model)}; rename one")
    return list(by_label.values())
