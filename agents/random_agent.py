"""A random baseline agent."""

from typing import Any

import gymnasium as gym
import numpy as np

from wmenv.actions import KEYBOARD_ACTIONS
from wmenv.agents.base import validate_action_repeat
from wmenv.cases import Case


class RandomKeys:
    """Samples one of the 81 keyboard actions, or of a model's native actions, every `hold` steps."""

    def __init__(self, hold: int = 16) -> None:
        self.hold = validate_action_repeat(hold)
        self._native_space: Any = None

    def set_action_space(self, space: gym.Space) -> None:
        self._native_space = space

    def plan(self, case: Case, seed: int) -> None:
        self._rng = np.random.default_rng([seed, *case.id.encode()])
        if self._native_space is not None:
            self._native_space.seed(int(self._rng.integers(2**31)))

    def act(self, frame: np.ndarray, info: dict[str, Any]) -> Any:
        if info["frame"] % self.hold == 0:
            self._action = (
                self._native_space.sample()
                if isinstance(info.get("applied"), np.ndarray | np.generic)
                else KEYBOARD_ACTIONS[self._rng.integers(len(KEYBOARD_ACTIONS))]
            )
        return self._action
