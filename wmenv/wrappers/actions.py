"""Wrappers that set the action space and the action repeat."""

from collections.abc import Iterable, Iterator
from typing import Any, SupportsFloat, cast

import gymnasium as gym

from wmenv.action_spaces import ActionSpace
from wmenv.actions import Action, ActionLike
from wmenv.agents.base import make_model_action_space, validate_action_repeat
from wmenv.env import WorldEnv


class Actions(gym.ActionWrapper, gym.utils.RecordConstructorArgs):
    """Sets the action space from `choice`, by default to the actions that the model declares.

    `choice` is "keyboard" (81 actions), "all" (729), "axes", a list of actions, or a space from `wmenv.action_spaces`.
    `step` still accepts keys and `Action` values. The constructor raises UnsupportedError if the model does not
    support one of the actions.
    """

    def __init__(self, env: gym.Env, choice: str | Iterable[ActionLike] | ActionSpace | None = None) -> None:
        choice = list(choice) if isinstance(choice, Iterator) else choice  # Gymnasium copies the arguments
        gym.utils.RecordConstructorArgs.__init__(self, choice=choice)
        gym.ActionWrapper.__init__(self, env)
        self.action_space = self._space = make_model_action_space(cast(WorldEnv, env.unwrapped).model_spec, choice)

    def action(self, action: Any) -> ActionLike:
        return action if isinstance(action, Action | str) else self._space.decode_value(action)


class HoldAction(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Repeats each action for `frames` frames, and then to the end of the model's chunk.

    `step` returns the last frame and info, and the sum of the rewards.
    """

    def __init__(self, env: gym.Env, frames: int = 1) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, frames=frames)
        gym.Wrapper.__init__(self, env)
        self._world, self._action_repeat = cast(WorldEnv, env.unwrapped), validate_action_repeat(frames)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        total_reward, repeat_count = 0.0, 0
        while True:
            observation, reward, terminated, truncated, info = self.env.step(action)
            total_reward, repeat_count = total_reward + float(reward), repeat_count + 1
            if (
                terminated
                or truncated
                or (repeat_count >= self._action_repeat and not self._world.buffered_frame_count)
            ):
                return observation, total_reward, terminated, truncated, info
