"""The wrappers of `wmenv.wrappers` for an env from `wmenv.make_vec`, with the same names and arguments.

They act on rows, below the autoreset, so Gymnasium's vector wrappers must go outside them.
"""

import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from wmenv.actions import Action
from wmenv.agents.base import make_model_action_space, validate_action_repeat
from wmenv.cases import Case
from wmenv.env import EnvRow
from wmenv.episode_batch import Rows
from wmenv.episode_state import AnyAction, EpisodeState
from wmenv.errors import InputError
from wmenv.evaluators.assess import assess_episode
from wmenv.evaluators.judges import Judge
from wmenv.evaluators.protocols import MetricsLike, Scoring
from wmenv.evaluators.tasks import Task
from wmenv.vector_env import Options, RowVectorEnv, check_action_count
from wmenv.video.similarity import ImageLike
from wmenv.wrappers.case_sampling import create_case_rng, to_case_list
from wmenv.wrappers.exploration import NOVELTY_THRESHOLD, start_exploration, update_exploration
from wmenv.wrappers.goal_task import SUCCESS_SIMILARITY, GoalTask, build_goal_info, get_goal, to_route_list
from wmenv.wrappers.recording import RowRecorder
from wmenv.wrappers.scoring import compute_score_reward


class RowWrapper(RowVectorEnv, VectorWrapper):
    """The base class. It forwards each row method to the wrapped env."""

    env: RowVectorEnv

    def __init__(self, env: VectorEnv) -> None:
        if not isinstance(env, RowVectorEnv):
            raise InputError(
                f"{type(self).__name__} must wrap an env from wmenv.make_vec or another wrapper of "
                f"wmenv.wrappers.vector, got a {type(env).__name__}; apply Gymnasium's wrappers outside it"
            )
        VectorWrapper.__init__(self, env)
        self.world, self.batch = env.world, env.batch

    def reset_rows(self, rows: Rows, seeds: Sequence[int], options: Sequence[Options]) -> None:
        self.env.reset_rows(rows, seeds, options)

    def step_rows(self, rows: Rows, actions: Sequence[AnyAction]) -> None:
        self.env.step_rows(rows, actions)

    def convert_actions(self, actions: Any) -> Sequence[AnyAction]:
        return self.env.convert_actions(actions)

    def build_observations(self, rows: Rows) -> Any:
        return self.env.build_observations(rows)

    def get_episodes(self, rows: Rows) -> list[EpisodeState]:
        return [self.batch.episodes[row] for row in rows]


class Actions(RowWrapper):
    """Sets the action space from `choice`, by default to the actions that the model declares."""

    def __init__(self, env: VectorEnv, choice: Any = None) -> None:
        super().__init__(env)
        self.single_action_space = self._space = make_model_action_space(self.batch.spec, choice)
        self.action_space = batch_space(self._space, self.num_envs)

    def convert_actions(self, actions: Any) -> Sequence[AnyAction]:
        values = check_action_count(actions, self.num_envs)
        decoded = [value if isinstance(value, Action | str) else self._space.decode_value(value) for value in values]
        return self.env.convert_actions(decoded)


class HoldAction(RowWrapper):
    """Repeats each action for `frames` frames, and then to the end of its row's chunk. Sums the rewards."""

    def __init__(self, env: VectorEnv, frames: int = 1) -> None:
        super().__init__(env)
        self._action_repeat = validate_action_repeat(frames)

    def step_rows(self, rows: Rows, actions: Sequence[AnyAction]) -> None:
        actions_by_row, total_rewards, repeat_count = dict(zip(rows, actions, strict=True)), dict.fromkeys(rows, 0.0), 0
        while actions_by_row:
            self.env.step_rows(list(actions_by_row), list(actions_by_row.values()))
            repeat_count += 1
            for row in list(actions_by_row):
                episode = self.batch.episodes[row]
                episode.reward = total_rewards[row] = total_rewards[row] + episode.reward
                if not episode.is_running or (repeat_count >= self._action_repeat and not episode.buffered_frame_count):
                    del actions_by_row[row]


class DrawCases(RowWrapper):
    """Samples a case, from the episode's seed, at each reset that has none."""

    def __init__(self, env: VectorEnv, cases: str | Iterable[Case | str]) -> None:
        super().__init__(env)
        self._cases = to_case_list(cases)

    def reset_rows(self, rows: Rows, seeds: Sequence[int], options: Sequence[Options]) -> None:
        cases = [self._cases[create_case_rng(seed).integers(len(self._cases))] for seed in seeds]
        self.env.reset_rows(rows, seeds, [{"case": case} | other for case, other in zip(cases, options, strict=True)])


class Explore(RowWrapper):
    """Rewards 1 for each novel view."""

    def __init__(self, env: VectorEnv, likeness: float = NOVELTY_THRESHOLD) -> None:
        super().__init__(env)
        self._novelty_threshold = likeness

    def reset_rows(self, rows: Rows, seeds: Sequence[int], options: Sequence[Options]) -> None:
        self.env.reset_rows(rows, seeds, options)
        for episode in self.get_episodes(rows):
            episode.add_info(start_exploration(episode))

    def step_rows(self, rows: Rows, actions: Sequence[AnyAction]) -> None:
        self.env.step_rows(rows, actions)
        for episode in self.get_episodes(rows):
            is_novel, info = update_exploration(episode, self._novelty_threshold)
            episode.reward += is_novel
            episode.add_info(info)


class _GoalWrapper(RowWrapper):
    def __init__(
        self, env: VectorEnv, routes: Iterable[Any] | None = None, likeness: float = SUCCESS_SIMILARITY
    ) -> None:
        super().__init__(env)
        if isinstance(frame_space := env.single_observation_space, gym.spaces.Dict):
            raise InputError(f"{type(self).__name__} cannot wrap another goal task")
        self._task = GoalTask(type(self).__name__, self.batch, to_route_list(routes), likeness)
        self.single_observation_space = gym.spaces.Dict(frame=frame_space, goal=frame_space)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def step_rows(self, rows: Rows, actions: Sequence[AnyAction]) -> None:
        self.env.step_rows(rows, actions)
        for episode in self.get_episodes(rows):
            reward, is_success = self._task.update_state(episode)
            episode.reward += reward
            episode.terminated |= is_success
        self._update_infos(rows)

    def build_observations(self, rows: Rows) -> Any:
        frames, goals = self.env.build_observations(rows), np.stack(list(map(get_goal, self.get_episodes(rows))))
        if self.world.device is not None:
            goals = sys.modules["torch"].as_tensor(goals, device=self.world.device)
        return {"frame": frames, "goal": goals}

    def _update_infos(self, rows: Rows) -> None:
        for episode in self.get_episodes(rows):
            episode.add_info(build_goal_info(episode))


class ReachGoal(_GoalWrapper):
    """The task of reaching `goal`, `options["goal"]`, or with neither the last frame of one of `routes`."""

    def __init__(
        self,
        env: VectorEnv,
        goal: ImageLike | None = None,
        routes: Iterable[Any] | None = None,
        likeness: float = SUCCESS_SIMILARITY,
    ) -> None:
        super().__init__(env, routes, likeness)
        self._explicit_goal = self._task.load_goal(goal)

    def reset_rows(self, rows: Rows, seeds: Sequence[int], options: Sequence[Options]) -> None:
        options = [dict(row_options) for row_options in options]
        goals = [self._task.load_goal(row_options.pop("goal", None)) for row_options in options]
        self.env.reset_rows(rows, seeds, options)
        self._task.start_goal_episode(
            rows, [self._explicit_goal if goal is None else goal for goal in goals], self.world.rngs
        )
        self._update_infos(rows)


class ReturnToStart(_GoalWrapper):
    """The task of returning to the first frame, after each reset has moved the camera along one of `routes`."""

    def reset_rows(self, rows: Rows, seeds: Sequence[int], options: Sequence[Options]) -> None:
        self.env.reset_rows(rows, seeds, options)
        self._task.start_return(rows, self.world.rngs)
        self._update_infos(rows)


class Record(RowWrapper):
    """Adds each episode's `Recording` to its last step's `infos["recording"]`, and saves it in `folder` if set."""

    def __init__(self, env: VectorEnv, folder: str | PathLike[str] | None = None) -> None:
        super().__init__(env)
        self._recorders = [RowRecorder(EnvRow(self.batch, row), folder) for row in range(self.num_envs)]

    def reset_rows(self, rows: Rows, seeds: Sequence[int], options: Sequence[Options]) -> None:
        for row in rows:
            self._recorders[row].prepare_reset()
        self.env.reset_rows(rows, seeds, options)

    def step_rows(self, rows: Rows, actions: Sequence[AnyAction]) -> None:
        for row in rows:
            self._recorders[row].check_is_recording()
        self.env.step_rows(rows, actions)
        for row, episode in zip(rows, self.get_episodes(rows), strict=True):
            if not episode.is_running:
                episode.add_info({"recording": self._recorders[row].finish_recording()})

    def close(self, **kwargs: Any) -> None:
        with ExitStack() as stack:  # runs every callback, last first, even if one raises
            stack.callback(super().close, **kwargs)
            for recorder in reversed(self._recorders):
                stack.callback(recorder.save_unfinished)


class Score(Record):
    """Records like `Record`, and adds each recording's `Result` to `infos["result"]`."""

    def __init__(
        self,
        env: VectorEnv,
        folder: str | PathLike[str] | None = None,
        protocol: str = "wmenv",
        metrics: MetricsLike | None = None,
        judge: str | Judge | None = None,
        grade_by: Task | str | None = None,
    ) -> None:
        super().__init__(env, folder)
        self._scoring = Scoring.choose(protocol, metrics, judge, grade_by)

    def step_rows(self, rows: Rows, actions: Sequence[AnyAction]) -> None:
        super().step_rows(rows, actions)
        for episode in self.get_episodes(rows):
            if recording := episode.extra_info.get("recording"):
                result = assess_episode(recording.episode, recording.video, self._scoring, truth=recording.truth)
                episode.add_info({"result": result})


class ScoreReward(RowWrapper):
    """Wraps `Score`, and adds `weight * score / 100` to each episode's last reward."""

    def __init__(self, env: VectorEnv, weight: float = 1.0) -> None:
        super().__init__(env)
        self._weight = weight

    def step_rows(self, rows: Rows, actions: Sequence[AnyAction]) -> None:
        self.env.step_rows(rows, actions)
        for episode in self.get_episodes(rows):
            if not episode.is_running:
                episode.reward += compute_score_reward(episode.extra_info, self._weight)
