"""Generates episodes, several in one model call if possible, and records a model error as a failure."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from wmenv.agents import Agent
from wmenv.agents.base import adapt_case, plan_episode, prepare_episode, select_action
from wmenv.agents.custom import get_agent_name
from wmenv.cases import Case
from wmenv.env import EnvRow, WorldEnv
from wmenv.episode_batch import EpisodeBatch
from wmenv.episode_setup import build_setups
from wmenv.episodes import Failure, Recording
from wmenv.errors import InputError, ModelError, UnsupportedError
from wmenv.programs import Program
from wmenv.recorder import record_failure
from wmenv.wrappers.recording import RowRecorder


class EpisodeRequest(NamedTuple):
    case: Case
    seed: int


class EpisodeGenerator:
    """Generates up to `batch_size` episodes at a time in the model of `env`, each with its own agent.

    `create_agent` returns each agent after the first. A model that is not batched generates one episode at a time.
    """

    def __init__(self, env: WorldEnv, agent: Agent, create_agent: Callable[[], Agent], batch_size: int = 1) -> None:
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, got {batch_size}")
        self.env, self.batch_size = env, batch_size if env.batch.driver.runs_rows_in_parallel else 1
        self._batch = env.batch if self.batch_size == 1 else env.batch.create_sibling(self.batch_size)
        self._agents = [agent, *(create_agent() for _ in range(1, self.batch_size))]

    def generate_episodes(self, requests: Sequence[EpisodeRequest]) -> Iterator[Recording]:
        """Yield one recording for each request, in order."""
        for start in range(0, len(requests), self.batch_size):
            yield from _generate_batch(self._batch, self._agents, requests[start : start + self.batch_size])


def generate_episode(env: WorldEnv, agent: Agent, case: Case, seed: int) -> Recording:
    """Run `agent` on `case`. If the case is invalid or unsupported, or the model crashes, record a `Failure`."""
    return _generate_batch(env.batch, [agent], [EpisodeRequest(case, seed)])[0]


def _generate_batch(batch: EpisodeBatch, agents: list[Agent], requests: Sequence[EpisodeRequest]) -> list[Recording]:
    recordings, setups = dict[int, Recording](), {}
    for row, (case, seed) in enumerate(requests):
        if case.flaw:
            failure, agent_name = Failure("unscored", case.flaw), get_agent_name(agents[row])
            recordings[row] = record_failure(EnvRow(batch, row), case, agent_name, seed, Program(()), failure)
            continue
        try:
            options = prepare_episode(agents[row], batch.spec, case, seed, batch.max_steps is not None)
            (setups[row],) = build_setups(batch.driver, [seed], [options])
        except (UnsupportedError, ModelError) as error:
            recordings[row] = _record_error(batch, agents[row], requests[row], error)
    try:
        for row, recording in _run_episodes(batch, agents, setups):
            recordings[row] = recording
    except (UnsupportedError, ModelError) as error:
        # Each unfinished episode is retried alone, so that neither another case nor the batch's memory use fails it.
        for row in sorted(setups.keys() - recordings.keys()):
            recordings[row] = (
                _record_error(batch, agents[row], requests[row], error)
                if len(setups) == 1
                else _generate_batch(batch, [agents[row]], [requests[row]])[0]
            )
    return [recordings[row] for row in range(len(requests))]


def _run_episodes(batch: EpisodeBatch, agents: list[Agent], setups: dict[int, Any]) -> Iterator[tuple[int, Recording]]:
    """Step the rows in `setups` together, and yield each row and its recording when its episode ends."""
    env_rows = {row: EnvRow(batch, row) for row in setups}
    recorders = {row: RowRecorder(env_row, None) for row, env_row in env_rows.items()}
    try:
        for recorder in recorders.values():
            recorder.prepare_reset()
        if rows := list(setups):
            batch.start_episodes(rows, list(setups.values()))
        while rows:
            actions = [
                select_action(agents[row], env_rows[row], env_rows[row].frame.copy(), batch.episodes[row].build_info())
                for row in rows
            ]
            batch.step_rows(rows, list(map(batch.convert_action, actions)))
            for row in [row for row in rows if not batch.episodes[row].is_running]:
                rows.remove(row)
                recording = recorders[row].finish_recording()
                episode = replace(recording.episode, agent=get_agent_name(agents[row]))
                yield row, Recording(episode, recording.video, recording.truth)
    finally:
        for row, recorder in recorders.items():
            env_rows[row].observers.discard(recorder)


def _record_error(batch: EpisodeBatch, agent: Agent, request: EpisodeRequest, error: Exception) -> Recording:
    case, seed = adapt_case(agent, request.case), request.seed
    failure = Failure("unsupported" if isinstance(error, UnsupportedError) else "failed", str(error))
    plan = plan_episode(agent, case, seed, batch.is_native)
    commanded = (isinstance(plan, Program) and plan) or case.program or case.actions or Program(())
    return record_failure(EnvRow(batch, 0), case, get_agent_name(agent), seed, commanded, failure)
