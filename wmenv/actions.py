"""The action dictionary: 27 translations x 27 rotations, of which 9 x 9 are keyboard actions."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wmenv.errors import InputError, make_unknown_name_error
from wmenv.geometry import compose_poses

TRANSLATION_PER_STEP = 0.025
DEGREES_PER_STEP = 0.75

# Each key's axis index in an `Action`, and its sign. Key strings list keys in this order.
KEYS = {
    "W": (2, 1), "S": (2, -1), "A": (0, -1), "D": (0, 1), "rise": (1, -1), "sink": (1, 1),
    "↑": (3, 1), "↓": (3, -1), "→": (4, 1), "←": (4, -1), "roll-left": (5, -1), "roll-right": (5, 1),
}  # fmt: skip
_KEY_ALIASES = {key.lower(): key for key in KEYS} | {"up": "↑", "down": "↓", "left": "←", "right": "→", "none": "none"}


class Action(NamedTuple):
    """The camera motion of one step, in camera axes: a translation (scene units) and a rotation vector (degrees)."""

    right: float = 0.0
    down: float = 0.0
    forward: float = 0.0
    tilt: float = 0.0
    """Positive looks up."""
    pan: float = 0.0
    """Positive looks right."""
    roll: float = 0.0
    """Positive lowers the right side of the camera."""

    @property
    def difficulty(self) -> int:
        """The number of nonzero axes, and at least 1."""
        return max(1, sum(value != 0 for value in self))

    @property
    def keys(self) -> str | None:
        """The keys with this direction, ignoring speed, such as "W+→"; None if no key combination has it."""
        for component in (self[:3], self[3:]):
            magnitudes = [abs(value) for value in component if value]
            if magnitudes and not math.isclose(min(magnitudes), max(magnitudes), rel_tol=1e-3):
                return None
        return "+".join(key for key, (axis, sign) in KEYS.items() if self[axis] * sign > 0) or "none"

    def inverse(self) -> "Action":
        """Return the action with the opposite keys: S+← for W+→."""
        return self.scale_by(-1)

    def scale_by(self, factor: float) -> "Action":
        return Action(*(value * factor + 0.0 for value in self))

    def to_matrix(self) -> np.ndarray:
        """Return the read-only (4, 4) pose of the next camera in the axes of the current one."""
        return _compute_pose_matrix(self)


@lru_cache(maxsize=1024)
def _compute_pose_matrix(action: Action) -> np.ndarray:
    matrix = compose_poses(np.array(action[:3]), np.radians(action[3:]))
    matrix.flags.writeable = False
    return matrix


@lru_cache(maxsize=1024)
def parse_action(text: str) -> Action:
    """Parse keys such as "w+right". A diagonal has the same speed as motion along one axis."""
    signs = [0] * 6
    for token in text.split("+"):
        key = _KEY_ALIASES.get(token.strip().lower())
        if key is None:
            raise make_unknown_name_error("key", token.strip(), [*KEYS, "up", "down", "left", "right", "none"])
        if key != "none":
            axis, sign = KEYS[key]
            if signs[axis] == -sign:
                raise InputError(f"{text!r:.60} contains two opposite keys")
            signs[axis] = sign
    return Action(*_scale_to_length(signs[:3], TRANSLATION_PER_STEP), *_scale_to_length(signs[3:], DEGREES_PER_STEP))


def _scale_to_length(signs: list[int], length: float) -> list[float]:
    return [sign * length / (math.hypot(*signs) or 1) for sign in signs]


def _add_third_axis(keyboard: str, negative: str, positive: str) -> tuple[str, ...]:
    return tuple(f"{keys}+{third}" for third in ("none", negative, positive) for keys in keyboard.split())


# Ids 0 to 8 are iWorld-Bench's. It publishes no others, so ids 9 to 26 are specific to wmenv.
_TRANSLATIONS = _add_third_axis("none W S A D W+A W+D S+A S+D", "rise", "sink")
_ROTATIONS = _add_third_axis("none ↑ ↓ → ← ↑+→ ↑+← ↓+→ ↓+←", "roll-left", "roll-right")

ALL_ACTIONS = tuple(
    parse_action(f"{translation}+{rotation}") for translation in _TRANSLATIONS for rotation in _ROTATIONS
)
"""All 729 actions, at index 27 * translation + rotation."""
KEYBOARD_ACTIONS = tuple(ALL_ACTIONS[27 * translation + rotation] for translation in range(9) for rotation in range(9))
"""The 81 actions without vertical translation or roll, at index 9 * translation + rotation."""


def action_from_ids(translation: int, rotation: int) -> Action:
    if not (0 <= translation < 27 and 0 <= rotation < 27):
        raise InputError(f"translation and rotation ids must be in 0 to 26, got {translation} and {rotation}")
    return ALL_ACTIONS[27 * translation + rotation]


def get_action_ids(action: Action) -> tuple[int, int]:
    """Return the translation id and the rotation id of `action.keys`."""
    if action.keys is None:
        raise InputError(f"{action} is not in the action dictionary")
    return divmod(ALL_ACTIONS.index(parse_action(action.keys)), 27)


ActionLike = Action | int | np.integer | np.ndarray | str


def as_action(value: ActionLike) -> Action:
    """Convert an index into `KEYBOARD_ACTIONS`, a key string or six numbers to an `Action`."""
    if isinstance(value, Action):
        return value
    if isinstance(value, str):
        return parse_action(value)
    if type(value) in (int, np.int64) and 0 <= (index := int(value)) < len(KEYBOARD_ACTIONS):  # needs no array
        return KEYBOARD_ACTIONS[index]
    array = np.asarray(value)
    if array.shape == () and array.dtype.kind in "iu" and 0 <= int(array) < len(KEYBOARD_ACTIONS):
        return KEYBOARD_ACTIONS[int(array)]
    if array.shape == (6,) and array.dtype.kind in "iuf" and np.isfinite(array).all():
        return Action(*map(float, array))
    raise InputError(f"{value!r} is not an action: expected an integer from 0 to 80, keys such as 'W+→', or 6 numbers")
