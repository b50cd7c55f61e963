"""Gymnasium spaces that map each value to an `Action`. A saved policy pickles its space, and with it the mapping."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np

from wmenv.actions import ALL_ACTIONS, KEYBOARD_ACTIONS, Action, ActionLike, as_action, parse_action
from wmenv.errors import InputError, make_unknown_name_error

# The keys for values 1 and 2 of each axis. Value 0 is no motion.
AXES = {
    "forward": ("W", "S"), "right": ("D", "A"), "tilt": ("↑", "↓"), "pan": ("→", "←"),
    "down": ("sink", "rise"), "roll": ("roll-right", "roll-left"),
}  # fmt: skip
KEYBOARD_AXES = ("forward", "right", "tilt", "pan")


class ActionList(gym.spaces.Discrete):
    """A discrete space with one value per action, in order. `speed` scales every action, for a camera model."""

    def __init__(self, actions: Iterable[ActionLike] = KEYBOARD_ACTIONS, speed: float = 1.0) -> None:
        self.actions = tuple(as_action(action).scale_by(speed) for action in actions)
        if not self.actions:
            raise InputError("`actions` is empty; pass at least one action")
        super().__init__(len(self.actions))

    def decode_value(self, value: Any) -> Action:
        return self.actions[int(_validate_value(self, value))]


class ActionAxes(gym.spaces.MultiDiscrete):
    """A space with three values per axis: 0 for no motion, 1 for the positive direction and 2 for the negative."""

    def __init__(self, axes: Iterable[str] = KEYBOARD_AXES, speed: float = 1.0) -> None:
        self.axes = tuple(axes)
        for axis in self.axes:
            if axis not in AXES:
                raise make_unknown_name_error("axis", axis, AXES)
        if not self.axes or len(set(self.axes)) < len(self.axes):
            raise InputError(f"`axes` must be non-empty and have no duplicates, got {self.axes}")
        key_combinations = product(*(("none", *AXES[axis]) for axis in self.axes))
        self.actions = tuple(parse_action("+".join(keys)).scale_by(speed) for keys in key_combinations)
        super().__init__([3] * len(self.axes))

    def decode_value(self, value: Any) -> Action:
        return self.actions[np.ravel_multi_index(tuple(_validate_value(self, value)), (3,) * len(self.axes))]


ActionSpace = ActionList | ActionAxes


def make_action_space(choice: str | Iterable[ActionLike] | ActionSpace) -> ActionSpace:
    """Create a space from "keyboard" (81 actions), "all" (729), "axes" (the 4 keyboard axes) or a list of actions."""
    if isinstance(choice, ActionList | ActionAxes):
        return choice
    if not isinstance(choice, str):
        return ActionList(choice)
    presets = {"keyboard": KEYBOARD_ACTIONS, "all": ALL_ACTIONS}
    if choice not in (names := [*presets, "axes"]):
        raise make_unknown_name_error("action space", choice, names)
    return ActionList(presets[choice]) if choice in presets else ActionAxes()


def _validate_value(space: gym.Space, value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "iu" or array.astype(np.int64) not in space:
        raise InputError(f"{value!r} is not in the action space {space}")
    return array
