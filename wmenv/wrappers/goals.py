"""Goal-conditioned tasks: move the camera until the frame matches a goal image."""

from collections.abc import Iterable
from typing import Any, SupportsFloat, cast

import gymnasium as gym
import numpy as np

from wmenv.env import WorldEnv
from wmenv.errors import InputError
from wmenv.programs import ProgramLike
from wmenv.video.similarity import ImageLike
from wmenv.wrappers.goal_task import SUCCESS_SIMILARITY, GoalTask, build_goal_info, get_goal, to_route_list

GoalObservation = dict[str, np.ndarray]


class _GoalWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Base class of the goal tasks. An observation has the `frame` and the `goal`.

    The reward is the step's increase in similarity to the goal. Reaching the threshold `likeness` adds 1 and terminates
    the episode. `info` has the similarity as `likeness`, and `is_success`. An episode that starts at its goal, as a
    frozen model's does, cannot succeed.
    """

    def __init__(
        self, env: gym.Env, routes: Iterable[ProgramLike] | None = None, likeness: float = SUCCESS_SIMILARITY
    ) -> None:
        routes = to_route_list(routes)
        gym.utils.RecordConstructorArgs.__init__(self, routes=routes, likeness=likeness)
        gym.Wrapper.__init__(self, env)
        self._world = world = cast(WorldEnv, env.unwrapped)
        if env.observation_space != world.observation_space:
            raise InputError(f"{type(self).__name__} needs unmodified frames; apply observation wrappers outside it")
        self._task = GoalTask(type(self).__name__, world.batch, routes, likeness)
        self.observation_space = gym.spaces.Dict(frame=env.observation_space, goal=env.observation_space)

    def step(self, action: Any) -> tuple[GoalObservation, SupportsFloat, bool, bool, dict[str, Any]]:
        frame, reward, terminated, truncated, info = self.env.step(action)
        task_reward, is_success = self._task.update_state(self._world.episode)
        observation, info = self._add_goal(frame, info)
        return observation, float(reward) + task_reward, terminated or is_success, truncated, info

    def get_state(self) -> Any:
        return self._world.get_state()

    def set_state(self, state: Any, source_indices: Any = None) -> tuple[GoalObservation, dict[str, Any]]:
        return self._add_goal(*self._world.set_state(state, source_indices))

    def _add_goal(self, frame: np.ndarray, info: dict[str, Any]) -> tuple[GoalObservation, dict[str, Any]]:
        episode = self._world.episode
        return {"frame": frame, "goal": get_goal(episode).copy()}, info | build_goal_info(episode)


class ReachGoal(_GoalWrapper):
    """The task of reaching a goal image: `goal`, or `options["goal"]` at reset, as an RGB array or a file path.

    With neither, each reset follows one of `routes`, uses its last frame as the goal, and restarts the episode.
    """

    def __init__(
        self,
        env: gym.Env,
        goal: ImageLike | None = None,
        routes: Iterable[ProgramLike] | None = None,
        likeness: float = SUCCESS_SIMILARITY,
    ) -> None:
        routes = to_route_list(routes)
        gym.utils.RecordConstructorArgs.__init__(self, goal=goal, routes=routes, likeness=likeness)
        super().__init__(env, routes, likeness)
        self._explicit_goal = self._task.load_goal(goal)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[GoalObservation, dict[str, Any]]:
        options = dict(options or {})
        goal = self._task.load_goal(options.pop("goal", None))
        _, info = self.env.reset(seed=seed, options=options)
        self._task.start_goal_episode([0], [self._explicit_goal if goal is None else goal], [self.np_random])
        return self._add_goal(self._world.frame.copy(), info)


class ReturnToStart(_GoalWrapper):
    """The task of returning to the first frame, after each reset has moved the camera along one of `routes`.

    The outbound route is part of the episode, so the model has to remember the goal view.
    """

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[GoalObservation, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        self._task.start_return([0], [self.np_random])
        return self._add_goal(self._world.frame.copy(), info | self._world.episode.build_info())
