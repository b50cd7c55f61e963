"""Episodes from a world model or an engine."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
from msgspec.structs import replace

from wmenv.actions import KEYBOARD_ACTIONS, Action
from wmenv.agents import Agent
from wmenv.cases import Case
from wmenv.env import WorldEnv
from wmenv.episode_state import AnyAction
from wmenv.episodes import Recording
from wmenv.programs import Program
from wmenv.runs.generation import generate_episode
from wmenv.suites.sim import make_exploration_case
from wmenv.worlds.doom.scenes import SCENE_KIND, SCENE_PROMPT

DEFAULT_ACTIONS = tuple(action for action in KEYBOARD_ACTIONS if action != Action() and action.difficulty <= 2)
MIN_REPEAT_STEPS, MAX_REPEAT_STEPS = 16, 40


class _RewardObserver:
    """Collects each step's reward and termination flag."""

    def __init__(self, env: WorldEnv) -> None:
        self._env, self._has_model_values = env, False
        self._rewards: list[float] = []
        self._terminations: list[bool] = []

    def on_start(self, frame: np.ndarray) -> None:
        """The first frame has no reward."""

    def on_step(self, frame: np.ndarray, commanded: AnyAction, applied: AnyAction) -> None:
        episode = self._env.episode
        self._has_model_values |= bool(episode.chunk.rewards or episode.chunk.terminations)
        self._rewards.append(episode.reward)
        self._terminations.append(episode.terminated)

    def build_ground_truth(self) -> dict[str, np.ndarray]:
        """Return no arrays if the model returned neither `reward` nor `terminated`."""
        arrays = {"rewards": np.array(self._rewards), "terminated": np.array(self._terminations)}
        return arrays if self._has_model_values else {}


def record_model_episode(env: WorldEnv, agent: Agent, actions: Sequence[Action], steps: int, seed: int) -> Recording:
    """Run `agent` in the scene of `seed`, on a case whose program repeats random `actions` for `steps` in total."""
    env.observers.add(observer := _RewardObserver(env))
    try:
        recording = generate_episode(env, agent, _sample_case(env, actions, steps, seed), seed)
    finally:
        env.observers.discard(observer)
    return Recording(recording.episode, recording.video, observer.build_ground_truth() | recording.truth)


def _sample_case(env: WorldEnv, actions: Sequence[Action], steps: int, seed: int) -> Case:
    case = make_exploration_case(seed)
    if env.model_name == "vizdoom":
        case = Case(id=f"{SCENE_KIND}-{seed}", scene=f"{SCENE_KIND}:{seed}", prompt=SCENE_PROMPT)
    if env.model_spec.control == "native":
        (space := deepcopy(env.model_spec.action_space)).seed(seed)
        return replace(case, actions=tuple(space.sample() for _ in range(steps)))
    supported = [action for action in DEFAULT_ACTIONS if action.keys in (env.model_spec.actions or [action.keys])]
    return replace(case, program=sample_program(actions or supported or DEFAULT_ACTIONS, steps, seed))


def sample_program(actions: Sequence[Action], steps: int, seed: int) -> Program:
    """Return `steps` steps of random `actions`, each repeated for at least MIN_REPEAT_STEPS if `steps` allows it."""
    rng = np.random.default_rng([seed, steps])
    sequence: list[Action] = []
    while (remaining := steps - len(sequence)) > 0:
        repeat_count = int(rng.integers(MIN_REPEAT_STEPS, MAX_REPEAT_STEPS + 1))
        is_last = remaining - repeat_count < MIN_REPEAT_STEPS
        sequence += [actions[int(rng.integers(len(actions)))]] * (remaining if is_last else repeat_count)
    return Program.from_actions(sequence)
