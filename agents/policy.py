"""Adapts a learned policy, or any function of the frame, to the agent protocol."""

from collections.abc import Callable
from typing import Any

import cv2
import gymnasium as gym
import numpy as np

from wmenv.action_spaces import ActionAxes, ActionList, ActionSpace
from wmenv.actions import ALL_ACTIONS, KEYBOARD_ACTIONS, Action, as_action
from wmenv.agents.base import validate_action_repeat
from wmenv.cases import Case
from wmenv.errors import InputError, format_install_command
from wmenv.plugins import wrap_plugin_errors


class Policy:
    """Queries `policy` every `hold` frames. It is a function from a frame to an action, or a Stable-Baselines3 model.

    A model receives the frame at its training resolution and, if it was trained on a goal task, the episode's first
    frame as the goal.
    """

    def __init__(self, policy: Any, hold: int = 1) -> None:
        self._policy, self._action_repeat = policy, validate_action_repeat(hold)
        if not (hasattr(policy, "predict") or callable(policy)):
            raise InputError(f"a {type(policy).__name__} is not a policy: it has no `predict` and is not callable")

    def plan(self, case: Case, seed: int) -> None:
        self._state = None

    def act(self, frame: np.ndarray, info: dict[str, Any]) -> Any:
        if info["frame"] == 0:
            self._first_frame, self._decode_value = frame.copy(), self._select_decoder(info)
        if info["frame"] % self._action_repeat == 0:
            with wrap_plugin_errors("the policy"):
                self._action = self._decode_value(self._query_policy(frame))
        return self._action

    def _select_decoder(self, info: dict[str, Any]) -> Callable[[Any], Any]:
        if not isinstance(info.get("applied", Action()), Action):  # the env validates a native action
            return lambda value: value
        is_function = not hasattr(self._policy, "predict")
        return as_action if is_function else _resolve_action_space(self._policy.action_space).decode_value

    def _query_policy(self, frame: np.ndarray) -> Any:
        if not hasattr(self._policy, "predict"):
            return self._policy(frame)
        space = self._policy.observation_space
        if isinstance(space, gym.spaces.Dict):
            observation: Any = {
                key: _resize_observation(self._first_frame if key == "goal" else frame, space[key]) for key in space
            }
        else:
            observation = _resize_observation(frame, space)
        value, self._state = self._policy.predict(observation, self._state, deterministic=True)
        return value


def load_sb3_policy(path: str) -> Any:
    """Load the policy network from a Stable-Baselines3 zip, which stores the policy class but not the algorithm."""
    try:
        import torch
        from stable_baselines3.common.save_util import load_from_zip_file
    except ImportError:
        raise InputError(f"a .zip policy needs Stable-Baselines3: {format_install_command('rl')}") from None
    # Initialization consumes torch's RNG.
    with wrap_plugin_errors(f"loading {path}"), torch.random.fork_rng(devices=[]):
        data, weights, _ = load_from_zip_file(path, device="cpu")
        if not data:
            raise InputError(f"{path} is not a model that Stable-Baselines3 saved")
        spaces = data["observation_space"], data["action_space"]
        policy = data["policy_class"](*spaces, lambda _: 0.0, **data["policy_kwargs"])
        policy.load_state_dict(weights["policy"])
    return policy


def _resolve_action_space(space: gym.Space) -> ActionSpace:
    if isinstance(space, ActionList | ActionAxes):
        return space
    for candidate in (ActionList(KEYBOARD_ACTIONS), ActionList(ALL_ACTIONS), ActionAxes()):
        if candidate == space:
            return candidate
    raise InputError(f"the policy's action space {space} has no action mapping; train it with wmenv.wrappers.Actions")


def _resize_observation(frame: np.ndarray, space: gym.Space) -> np.ndarray:
    shape = space.shape or ()
    if len(shape) != 3 or 3 not in (shape[0], shape[2]) or space.dtype != np.uint8:
        raise InputError(f"the policy's observation space {space} is not an RGB frame; wrap it in a function")
    height, width = shape[:2] if shape[2] == 3 else shape[1:]
    resized = cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)
    return resized if shape[2] == 3 else resized.transpose(2, 0, 1)
