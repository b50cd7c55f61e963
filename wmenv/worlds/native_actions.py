"""Native actions: the values of a Gymnasium space that a model declares, as arrays."""

from typing import Any

import gymnasium as gym
import numpy as np

from wmenv.errors import InputError
from wmenv.worlds.worker import SPACE_FIELDS, encode_space, to_array


def decode_space(value: Any) -> gym.Space:
    """Return a space from its JSON form, such as {"type": "Discrete", "n": 4}, or a copy of a Gymnasium space.

    The other keys are the arguments of the Gymnasium class. Raises ValueError if they are invalid.
    """
    fields = encode_space(value)
    if not isinstance(fields, dict) or fields.get("type") not in SPACE_FIELDS:
        raise ValueError(f"action_space must be one of {', '.join(SPACE_FIELDS)}; got {value!r:.80}")
    arguments = {name: field for name, field in fields.items() if name != "type"}
    try:
        if fields["type"] == "Box":
            dtype = arguments.get("dtype", "float32")
            arguments |= {name: _decode_bound(arguments[name], dtype, "shape" in arguments) for name in ("low", "high")}
        elif fields["type"] == "MultiDiscrete" and "start" in arguments:
            arguments["start"] = np.broadcast_to(arguments["start"], np.shape(arguments["nvec"]))
        return getattr(gym.spaces, fields["type"])(**arguments)
    except (AssertionError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"action_space is not a valid {fields['type']}: {type(error).__name__}: {error}") from None


def _decode_bound(bound: Any, dtype: str, has_shape: bool) -> Any:
    return bound if has_shape and np.isscalar(bound) else np.array(bound, dtype)


def validate_actions(space: Any, actions: Any, leading_shape: tuple[int, ...] = ()) -> np.ndarray:
    """Return a read-only copy of `actions` with the dtype of `space` and the shape (*leading_shape, *space.shape).

    Raises InputError if an action is not in `space`.
    """
    expected_shape = (*leading_shape, *space.shape)
    try:
        array = to_array(actions)
    except ValueError:
        raise InputError(f"the actions differ in shape; expected {expected_shape} for the space {space}") from None
    if array.dtype.kind not in "biuf" or array.shape != expected_shape:
        actual = f"shape {array.shape}" if array.dtype.kind in "biuf" else f"{actions!r:.60}"
        raise InputError(f"expected numeric actions of shape {expected_shape} for the space {space}, got {actual}")
    with np.errstate(invalid="ignore", over="ignore"):
        converted = array.astype(space.dtype)
    low, high = get_bounds(space)
    is_exact = np.isfinite(converted) if converted.dtype.kind == "f" else converted == array
    if not (is_valid := is_exact & (converted >= low) & (converted <= high)).all():
        index = tuple(np.argwhere(~is_valid)[0][: len(leading_shape)]) if leading_shape else ()
        raise InputError(f"{array[index].tolist()!r:.200} is not in the action space {space}")
    converted.flags.writeable = False
    return converted


def get_bounds(space: Any) -> tuple[Any, Any]:
    """Return the inclusive lower and upper bounds of the components of `space`."""
    if isinstance(space, gym.spaces.Box):
        return space.low, space.high
    if isinstance(space, gym.spaces.MultiBinary):
        return 0, 1
    return space.start, space.start + (space.nvec if isinstance(space, gym.spaces.MultiDiscrete) else space.n) - 1


def make_idle_action(space: Any) -> np.ndarray:
    """Return the action nearest to zero, which `info["applied"]` has at the first frame."""
    return validate_actions(space, np.clip(np.zeros(space.shape), *get_bounds(space)))
