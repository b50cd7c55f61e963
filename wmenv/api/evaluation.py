"""`wmenv.evaluate`: generates and scores a suite with a model in the current process."""

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from wmenv.agents import Agent, make_agent
from wmenv.agents.custom import get_agent_name
from wmenv.cases import Case
from wmenv.env import WorldEnv
from wmenv.episodes import Recording
from wmenv.errors import InputError, check_positive_integers
from wmenv.evaluators.assess import assess_episode
from wmenv.evaluators.judges import Judge
from wmenv.evaluators.protocols import MetricsLike, Scoring
from wmenv.evaluators.tasks import Task
from wmenv.results import Result
from wmenv.runs import episode_store, jobs, manifest
from wmenv.runs.generation import EpisodeGenerator, EpisodeRequest
from wmenv.runs.local_executor import NO_GPU
from wmenv.runs.process_pool import create_process_pool
from wmenv.runs.result_cache import get_or_compute_result
from wmenv.runs.runner import RunConfig, RunPlan, plan_run, prepare_run
from wmenv.runs.stored_settings import redact_model_settings
from wmenv.runs.summary import MetricSummary, ResultAccumulator
from wmenv.suites import SuiteLike, load_suite
from wmenv.suites.digests import compute_case_digests
from wmenv.worlds.base import BatchedModel, WorldModel
from wmenv.worlds.loader import pin_model_digests
from wmenv.worlds.registry import find_model, get_model_label
from wmenv.worlds.settings import IN_PROCESS_LAUNCHER, Settings, to_plain_settings


@dataclass(frozen=True)
class Evaluation:
    results: list[Result]
    cases: list[Case]
    frame_size: tuple[int, int] | None = None
    """The (width, height) of the videos."""

    def summary(self) -> MetricSummary:
        """Return a flat dict of numbers for logging: `score`, `score/<group>`, `metrics/…`, `gates/…` and counts."""
        return ResultAccumulator(self.results).compute_summary()


def evaluate(
    model: str | WorldModel | BatchedModel,
    suite: SuiteLike = "demo",
    *,
    agent: str | Agent = "replay",
    seed: int = 0,
    seeds: int = 1,
    cases_per_group: int | None = None,
    protocol: str = "wmenv",
    metrics: MetricsLike | None = None,
    grade_by: Task | str | None = None,
    judge: str | Judge | None = None,
    tracker: str | None = None,
    settings: dict[str, Any] | None = None,
    batch_size: int = 1,
    out: str | PathLike[str] | None = None,
    workers: int = 1,
) -> Evaluation:
    """Generate and score every case of a suite. Returns the same results as `wmenv run`.

    Args:
        model: A name, "file.py:Name", an object with `spec`, `reset` and `generate`, or a function with a `spec`.
        suite: The name of a built-in suite, a dataset directory, or custom cases.
        agent: A name from `wmenv list agents`, "file.py:Name", or an object with `plan` and `act`.
        seeds: Number of episodes per case, with consecutive seeds starting at `seed`.
        cases_per_group: Number of cases per task type in a built-in suite.
        metrics, grade_by: As for `score`.
        judge: The checklist judge: a `--judge` value or a `make_judge` result. The simulator defaults to its oracle.
        tracker: The subject tracker: "silhouettes" (default) or "sam2".
        settings: Keyword arguments for a model specified by name.
        batch_size: Number of episodes per call of a batched model. Each has its own copy of the agent.
        out: A directory in which to store the videos and results as a run; by default nothing is written. A
            model and an agent that are specified by name resume it, as in `wmenv run`. For a custom model in this
            process, it must have no videos of this model, since they may come from other weights.
        workers: Number of scoring processes, which run while the model generates. With 1, none is started; with
            more, a script needs an `if __name__ == "__main__":` guard.
    """
    scoring = Scoring.choose(protocol, metrics, judge, grade_by).with_tracker(tracker)
    check_positive_integers(seeds=seeds, batch_size=batch_size, workers=workers)
    _validate_workers(workers, scoring)
    cases = load_suite(suite, cases_per_group)
    resolved_agent = make_agent(agent) if isinstance(agent, str) else agent
    plain_settings = to_plain_settings(settings or {})
    run, plan = None, None
    if out is not None:
        name = model if isinstance(model, str) else get_model_label(model)
        suite_name = Path(suite).name if isinstance(suite, str | PathLike) else ""
        run = RunConfig([name], cases, Path(out), suite=suite_name, seed=seed, seeds=seeds)
        if isinstance(model, str) and isinstance(agent, str) and _has_digest(model, plain_settings):
            # Before the env exists, so that two copies of the model are never loaded at once.
            plan = prepare_run(replace(run, settings={model: plain_settings}, agent=agent))
    with closing(WorldEnv(model, **plain_settings)) as env:
        create_agent = partial(make_agent, agent) if isinstance(agent, str) else partial(deepcopy, agent)
        generator = EpisodeGenerator(env, resolved_agent, create_agent, batch_size)
        if run is None:
            recordings = generator.generate_episodes(
                [EpisodeRequest(case, episode_seed) for episode_seed in range(seed, seed + seeds) for case in cases]
            )
            results = _score_episodes(partial(_assess_recording, scoring=scoring), recordings, workers)
        else:
            if plan is None:
                plan = _plan_unresumable_run(run, plain_settings, get_agent_name(resolved_agent))
            elif plan.pending_jobs:
                pair = plan.pending_jobs[0].pair
                pin_model_digests(env.model, find_model(pair.model), pair.settings, pair.digests)
            directories = _store_episodes(generator, run, plan, get_agent_name(resolved_agent))
            results = _score_episodes(partial(get_or_compute_result, scoring=scoring), directories, workers)
    return Evaluation(results, cases, (env.model_spec.width, env.model_spec.height))


def _has_digest(model: str, settings: Settings) -> bool:
    """Return False for a custom model that runs in this process, whose weights may be in memory."""
    entry, is_in_process = find_model(model), settings.get("launcher") == IN_PROCESS_LAUNCHER
    return not is_in_process and (entry.in_worker or bool(entry.description))


def _store_episodes(generator: EpisodeGenerator, run: RunConfig, plan: RunPlan, agent_name: str) -> Iterator[Path]:
    """Yield the directory of each episode in order, after generating it if it is pending."""
    pending_jobs = {job.directory: job for job in plan.pending_jobs}
    recordings = jobs.record_jobs(generator, plan.pending_jobs)
    parent = episode_store.get_model_directory(run.output_directory, get_model_label(run.models[0]), agent_name)
    for repeat, case in product(range(run.seeds), run.cases):
        if job := pending_jobs.get(directory := parent / episode_store.format_episode_name(case.id, repeat)):
            jobs.store_episode(job, next(recordings).to_files())
        yield directory


def _validate_workers(workers: int, scoring: Scoring) -> None:
    if workers > 1:
        try:
            pickle.dumps(scoring)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"with workers={workers}, metrics, grade_by and judge must be picklable, such as functions defined at "
                f"the top level of a module: {error}"
            ) from None


def _plan_unresumable_run(run: RunConfig, settings: Settings, agent_name: str) -> RunPlan:
    """Initialize the model's directory. Weights in memory have no digest, so no other call or run can resume it."""
    (model,) = run.models
    directory = episode_store.get_model_directory(run.output_directory, get_model_label(model), agent_name)
    if directory.is_dir() and manifest.has_videos(directory):
        raise InputError(
            f"{directory} already has videos, which may come from other weights in memory; pass another `out`, such as "
            "one directory per checkpoint, or score the stored episodes with `wmenv score`"
        )
    config = manifest.GenerationConfig(
        model=get_model_label(model),
        settings=redact_model_settings(model, settings),
        digests={"the model in memory": uuid.uuid4().hex},
        agent=agent_name,
        seed=run.seed,
    )
    pair = jobs.ModelAgentPair(model, settings, agent_name, config, directory)
    return plan_run(run, [pair], compute_case_digests(run.cases))


def _score_episodes(score_episode: Callable[[Any], Result], episodes: Iterable[Any], workers: int) -> list[Result]:
    if workers == 1:
        return list(map(score_episode, episodes))
    with create_process_pool(workers, NO_GPU) as pool:
        return list(pool.map(score_episode, episodes))


def _assess_recording(recording: Recording, scoring: Scoring) -> Result:
    return assess_episode(recording.episode, recording.video, scoring, truth=recording.truth)
