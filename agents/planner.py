"""Model-predictive control by the cross-entropy method, with the rows of a batch as its population."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

import gymnasium as gym
import numpy as np

from wmenv.action_spaces import ActionAxes, ActionList
from wmenv.agents.action_distributions import correlate_in_time, create_distribution
from wmenv.agents.base import make_model_action_space
from wmenv.cases import Case
from wmenv.env import WorldEnv
from wmenv.episode_batch import EpisodeBatch, Rows
from wmenv.episode_state import AnyAction, EpisodeSetup, EpisodeState, gather_frames
from wmenv.errors import InputError, UnsupportedError, check_positive_integers
from wmenv.video import to_rgb
from wmenv.video.similarity import ImageLike, compute_image_descriptor, load_goal_image
from wmenv.worlds.worker import to_array

ELITE_FRACTION = 0.125
# Added to a frame's distance from the goal for each decision before it, so that arrival is never postponed.
DELAY_COST = 0.01

CostFunction = Callable[[np.ndarray], Any]


class Planner:
    """An agent that searches for the action sequence with the lowest cost in a world model, before each decision.

    Args:
        model: An env, whose state the planner branches; or a model, as for `WorldEnv`, which it starts from the latest
            observed frames. Other keywords are a named model's settings.
        goal: An RGB array or a file; by default the observation's "goal". A sequence costs its least distance from it.
        cost: Replaces the goal: a function from frames (N, height, width, 3) to N costs, which are summed over time.
            With no goal and no cost, the planner maximizes the model's reward.
        actions: For a camera model, a choice as for `wmenv.wrappers.Actions`; by default the env's or the model's.
        horizon: The number of decisions in a sequence.
        action_repeat: The number of frames for each decision.
        population: The number of sequences in each of at most `iterations` rounds.
        tolerance: The search ends when a sequence comes within this distance, 1 - similarity, of the goal.
    """

    _sequence: np.ndarray | None
    _frame_index: int
    _decision_frame_index: int
    _setup: EpisodeSetup | None

    def __init__(
        self,
        model: Any,
        goal: ImageLike | None = None,
        cost: CostFunction | None = None,
        *,
        actions: Any = None,
        horizon: int = 6,
        action_repeat: int = 8,
        population: int = 64,
        iterations: int = 3,
        tolerance: float = 0.15,
        **settings: Any,
    ) -> None:
        check_positive_integers(
            horizon=horizon, action_repeat=action_repeat, population=population, iterations=iterations
        )
        if goal is not None and cost is not None:
            raise InputError("pass either `goal` or `cost`, not both")
        self._env = cast(WorldEnv, model.unwrapped) if isinstance(model, gym.Env) else None
        self._batch = self._create_batch(model, population, settings)
        self._space = self._select_space(actions, getattr(model, "action_space", None) if self._env else None)
        self.goal, self._cost = goal, cost
        self._horizon, self._action_repeat, self._iterations = horizon, action_repeat, iterations
        self._tolerance = tolerance
        self._frames: deque[np.ndarray] = deque(maxlen=self._batch.spec.context_frames)
        self.plan(Case(id="plan", scene="room:0"), 0)

    def plan(self, case: Case, seed: int) -> None:
        """Start an episode. `act` does this too when `info["frame"]` does not increase."""
        self._case = Case(id=case.id, scene="room:0", prompt=case.prompt)  # observed frames replace the scene
        self._seed, self._rng = seed, np.random.default_rng(seed)
        self._forget_episode()

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> AnyAction:
        """Return the next action for a frame, or for a dict with "frame" and "goal". Call it at every step."""
        frame_index = (info or {}).get("frame", self._frame_index + 1)
        setup = self._env.episode.setup if self._env else None
        if frame_index <= self._frame_index or setup is not self._setup:
            self._forget_episode()
        self._frame_index, self._setup = frame_index, setup
        self._frames.append(to_rgb(observation["frame"] if isinstance(observation, Mapping) else observation).copy())
        if self._sequence is None or frame_index - self._decision_frame_index >= self._action_repeat:
            goal = observation.get("goal") if self.goal is None and isinstance(observation, Mapping) else self.goal
            remainder = None if self._sequence is None else np.concatenate([self._sequence[1:], self._sequence[-1:]])
            self._sequence, self._decision_frame_index = self._search_sequence(goal, remainder), frame_index
        return self._decode_value(self._sequence[0])

    @property
    def planned_actions(self) -> list[AnyAction]:
        """The best sequence of the latest search, with one action for each frame, for open-loop execution."""
        values: Any = [] if self._sequence is None else self._sequence
        return [self._decode_value(value) for value in values for _ in range(self._action_repeat)]

    def close(self) -> None:
        self._batch.close()

    def _create_batch(self, model: Any, population: int, settings: dict[str, Any]) -> EpisodeBatch:
        if isinstance(model, gym.vector.VectorEnv) or not isinstance(self._env, WorldEnv | None):
            raise InputError(f"the planner needs a wmenv.WorldEnv or a model, got a {type(model.unwrapped).__name__}")
        if self._env and not self._env.batch.driver.backend.has_state_methods:
            raise UnsupportedError(
                "this env cannot branch, because its model is not batched and has no get_state and set_state; "
                "pass another instance of the model, to plan from the observed frames"
            )
        if self._env and not settings:
            return self._env.batch.create_sibling(population)
        batch = EpisodeBatch(model, population, settings)
        if batch.spec.start != "image":
            raise InputError(f"a model with start={batch.spec.start!r} cannot start from a frame; pass its env instead")
        return batch

    def _select_space(self, actions: Any, env_space: Any) -> Any:
        spec = self._batch.spec
        if self._batch.is_native and actions is None:
            return spec.action_space
        if actions is None and isinstance(env_space, ActionList | ActionAxes):
            actions = env_space
        # The axes are the 81 keyboard actions too, but a factored distribution needs fewer samples.
        return make_model_action_space(spec, (spec.actions or "axes") if actions is None else actions)

    def _forget_episode(self) -> None:
        self._sequence, self._frame_index, self._decision_frame_index, self._setup = None, -1, 0, None
        self._frames.clear()

    def _decode_value(self, value: np.ndarray) -> AnyAction:
        return self._batch.convert_action(value) if self._batch.is_native else self._space.decode_value(value)

    def _search_sequence(self, goal: ImageLike | None, best_sequence: np.ndarray | None) -> np.ndarray:
        """Return the best sequence found, (horizon, *space.shape). Each round includes the best so far."""
        spec, population = self._batch.spec, len(self._batch.episodes)
        has_goal = goal is not None and self._cost is None
        descriptor = compute_image_descriptor(load_goal_image(goal, spec.width, spec.height)) if has_goal else None  # type: ignore[arg-type]
        snapshot = self._env.get_state() if self._env else None
        evaluate = partial(self._evaluate_sequences, snapshot=snapshot, descriptor=descriptor)
        if best_sequence is not None and has_goal and evaluate(best_sequence[None])[0] <= self._tolerance:
            return best_sequence
        distribution = create_distribution(self._space, self._horizon)
        for _ in range(self._iterations):
            sequences = correlate_in_time(distribution.draw_samples(self._rng, population), self._rng)
            if best_sequence is not None:
                sequences[0] = best_sequence
            costs = evaluate(sequences)
            elites = sequences[np.argsort(costs, kind="stable")[: math.ceil(ELITE_FRACTION * population)]]
            best_sequence = elites[0]
            if has_goal and costs.min() <= self._tolerance:
                break
            distribution.fit_elites(elites)
        return elites[0]

    def _evaluate_sequences(self, sequences: np.ndarray, snapshot: Any, descriptor: np.ndarray | None) -> np.ndarray:
        """Roll out each sequence from the current state in its own row, and return its cost."""
        rows: Rows = range(len(sequences))
        if snapshot is None:
            options = {"case": self._case, "context": list(self._frames)}
            self._batch.reset_rows(rows, [self._seed] * len(rows), [options] * len(rows))
        else:
            self._batch.restore_snapshot(snapshot, [0] * len(rows), rows)
        # A row that has ended keeps its last frame's cost, and earns no more reward.
        costs = np.full((len(rows), self._horizon * self._action_repeat), np.inf)
        for step in range(costs.shape[1]):
            if step % self._action_repeat == 0:
                actions = [self._decode_value(value) for value in sequences[:, step // self._action_repeat]]
            costs[:, step] = costs[:, step - 1] if self._cost or descriptor is not None else 0
            if rows := [row for row in rows if self._batch.episodes[row].is_running]:
                self._batch.step_rows(rows, [actions[row] for row in rows])
                costs[rows, step] = self._compute_costs([self._batch.episodes[row] for row in rows], descriptor)
        if descriptor is None:
            return costs.sum(axis=1)
        return (costs + DELAY_COST * np.arange(costs.shape[1]) / self._action_repeat).min(axis=1)

    def _compute_costs(self, episodes: list[EpisodeState], descriptor: np.ndarray | None) -> Any:
        if descriptor is not None:
            return [1 - compute_image_descriptor(episode.frame) @ descriptor for episode in episodes]
        if self._cost is None:
            if episodes[0].chunk.rewards is None:
                raise InputError("the planner needs a goal, a cost function, or a model that returns a reward")
            return [-episode.reward for episode in episodes]
        costs = to_array(self._cost(gather_frames(episodes)))
        if costs.shape != (len(episodes),) or costs.dtype.kind not in "biuf" or np.isnan(costs).any():
            raise InputError(f"`cost` must return {len(episodes)} numbers, one for each frame; got {costs!r:.80}")
        return costs
