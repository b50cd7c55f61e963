"""The logic of the goal tasks, on any rows of a batch. The single and the vector wrappers both use it."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wmenv.episode_batch import EpisodeBatch, Rows
from wmenv.episode_state import AnyAction, EpisodeState
from wmenv.errors import InputError
from wmenv.programs import Program
from wmenv.video.similarity import ImageLike, compute_image_descriptor, load_goal_image
from wmenv.worlds.native_actions import validate_actions

SUCCESS_SIMILARITY, MAX_START_SIMILARITY = 0.8, 0.5
ROUTE_STEPS = (24, 32, 40)
ROUTE_KEYS = ("A", "D", "↑", "↓", "←", "→", "W+←", "W+→", "S+←", "S+→")
MAX_ROUTE_ATTEMPTS = 4
NATIVE_ROUTE_ACTION_COUNT = 32


class GoalState(NamedTuple):
    goal: np.ndarray
    descriptor: np.ndarray
    similarity: float
    can_succeed: bool
    is_success: bool = False


class GoalTask:
    """Sets goals and computes rewards. Each row's `GoalState` is in its episode, so that snapshots include it."""

    def __init__(self, name: str, batch: EpisodeBatch, routes: list[Any] | None, success_threshold: float) -> None:
        self._name, self._batch, self._success_threshold = name, batch, success_threshold
        self._routes = self._build_native_routes(routes) if batch.is_native else self._build_camera_routes(routes)
        if not self._routes or not all(self._routes):
            raise InputError(f"{name}: `routes` must be non-empty, and each route needs an action")

    def load_goal(self, goal: ImageLike | None) -> np.ndarray | None:
        return None if goal is None else load_goal_image(goal, self._batch.spec.width, self._batch.spec.height)

    def start_goal_episode(
        self, rows: Rows, goals: Sequence[np.ndarray | None], rngs: Sequence[np.random.Generator]
    ) -> None:
        """Set the goal of each of `rows`. Where it is None, follow a route to a goal, and then restart the episode."""
        goals_by_row = dict(zip(rows, goals, strict=True))
        if routed_rows := [row for row in rows if goals_by_row[row] is None]:
            self._follow_outbound_routes(routed_rows, rngs)
            goals_by_row |= {row: self._batch.episodes[row].frame.copy() for row in routed_rows}
            self._batch.restart_rows(routed_rows)
        for row, goal in goals_by_row.items():
            self._set_goal(self._batch.episodes[row], goal)

    def start_return(self, rows: Rows, rngs: Sequence[np.random.Generator]) -> None:
        """Follow a route in each of `rows`, and set the first frame as the goal."""
        goals = [self._batch.episodes[row].frame.copy() for row in rows]
        self._follow_outbound_routes(rows, rngs)
        for row, goal in zip(rows, goals, strict=True):
            if not (episode := self._batch.episodes[row]).is_running:
                cause = "terminated the episode at" if episode.terminated else "reached the episode limit of"
                raise InputError(
                    f"{self._name}: the outbound route {cause} {episode.step_count} steps; "
                    "pass shorter `routes`, or set `chain=True`"
                )
            self._set_goal(episode, goal)

    def update_state(self, episode: EpisodeState) -> tuple[float, bool]:
        """Return the reward of the step that `episode` has just taken, and whether it reached the goal."""
        state = episode.get_task_state("goal")
        similarity = float(compute_image_descriptor(episode.frame) @ state.descriptor)
        is_success = state.can_succeed and similarity >= self._success_threshold
        episode.set_task_state("goal", state._replace(similarity=similarity, is_success=is_success))
        return similarity - state.similarity + is_success, is_success

    def _set_goal(self, episode: EpisodeState, goal: Any) -> None:
        descriptor = compute_image_descriptor(goal)
        similarity = float(compute_image_descriptor(episode.frame) @ descriptor)
        episode.set_task_state("goal", GoalState(goal, descriptor, similarity, similarity < self._success_threshold))

    def _follow_outbound_routes(self, rows: Rows, rngs: Sequence[np.random.Generator]) -> None:
        """Follow up to `MAX_ROUTE_ATTEMPTS` random routes, until each row's frame differs enough from its first."""
        episodes, max_similarity = self._batch.episodes, min(MAX_START_SIMILARITY, self._success_threshold)
        if any(episodes[row].setup.plan for row in rows):
            raise InputError(f"{self._name} is a closed-loop task and does not accept options['plan']")
        first_descriptors = {row: compute_image_descriptor(episodes[row].frame) for row in rows}
        for _ in range(MAX_ROUTE_ATTEMPTS):
            self._batch.apply_routes(rows, [self._routes[rngs[row].integers(len(self._routes))] for row in rows])
            rows = [
                row
                for row in rows
                if episodes[row].is_running
                and compute_image_descriptor(episodes[row].frame) @ first_descriptors[row] >= max_similarity
            ]

    def _build_camera_routes(self, routes: list[Any] | None) -> list[list[AnyAction]]:
        if routes is None:
            route_keys = [keys for keys in self._batch.spec.actions or ROUTE_KEYS if keys != "none"]
            routes = [f"{keys}:{steps}" for keys in route_keys for steps in ROUTE_STEPS]
        return [Program.from_actions(route).actions() for route in routes]

    def _build_native_routes(self, routes: list[Any] | None) -> list[list[AnyAction]]:
        space = copy.deepcopy(self._batch.spec.action_space)
        if routes is None:
            space.seed(0)
            routes = [[space.sample()] * steps for _ in range(NATIVE_ROUTE_ACTION_COUNT) for steps in ROUTE_STEPS]
        return [list(validate_actions(space, route, (len(route),))) for route in routes]


def get_goal(episode: EpisodeState) -> np.ndarray:
    return episode.get_task_state("goal").goal


def build_goal_info(episode: EpisodeState) -> dict[str, Any]:
    state = episode.get_task_state("goal")
    return {"likeness": state.similarity, "is_success": state.is_success}


def to_route_list(routes: Iterable[Any] | None) -> list[Any] | None:
    """Convert `routes` to a list: Gymnasium copies a wrapper's arguments, and a generator cannot be copied."""
    return None if routes is None else [routes] if isinstance(routes, str | Program) else list(routes)
