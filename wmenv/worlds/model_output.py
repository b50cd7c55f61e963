"""Calls a model, and validates and converts its frames, rewards and termination flags."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wmenv.errors import InputError, ModelError, WmenvError
from wmenv.jit import cached_jit
from wmenv.video import to_rgb
from wmenv.video.frames import RANGE_TOLERANCE
from wmenv.worlds.base import Spec
from wmenv.worlds.worker import to_array


@dataclass(eq=False)
class Chunk:
    """The output of one call for a number of rows. It is never modified, so episodes and snapshots can share it."""

    frames: Any
    """uint8 RGB of shape (rows, frame_count, height, width, 3): an array, or a tensor on an accelerator."""
    rewards: list[list[float]] | None = None
    """By row and frame."""
    terminations: list[list[float]] | None = None

    @cached_property
    def host_frames(self) -> np.ndarray:
        """`frames` as an array. Each transfer synchronizes the accelerator, so all rows and frames share one."""
        return to_array(self.frames)


def call_model(method: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return method(*arguments)
    except WmenvError:
        raise
    except Exception as error:
        raise ModelError(f"the model crashed with {type(error).__name__}: {error}") from error


def read_output(output: Any, spec: Spec, method: str, shape: tuple[int, ...], keep_tensors: bool = False) -> Chunk:
    """Validate the result of `method`. `shape` is (frame_count,) for one row, or (rows, frame_count)."""
    is_dict = isinstance(output, dict)
    frames = validate_frames(output.get("frames") if is_dict else output, spec, method, shape, keep_tensors)
    frames = frames[None] if len(shape) == 1 else frames
    if not is_dict:
        return Chunk(frames)
    rewards = _read_step_values(output.get("reward"), "reward", method, shape, spec)
    return Chunk(frames, rewards, _read_step_values(output.get("terminated"), "terminated", method, shape, spec))


def _read_step_values(
    values: Any, key: str, method: str, shape: tuple[int, ...], spec: Spec
) -> list[list[float]] | None:
    """Return `values` by row and frame. A value for the whole call belongs to its last frame."""
    if values is None:
        return None
    step_shape = (*shape[:-1], shape[-1] - (spec.start == "prompt"))
    try:
        array = to_array(values).astype(float)
    except (ValueError, TypeError) as error:
        raise ModelError(f"the model's {method} returned a non-numeric {key}: {error}") from None
    if array.shape not in (shape[:-1], step_shape):
        raise ModelError(
            f"the model's {method} returned {key} of shape {array.shape}; expected {shape[:-1]} or {step_shape}"
        )
    if not np.isfinite(array).all():
        raise ModelError(f"the model's {method} returned {key} with NaN or infinite values")
    if key == "terminated" and ((array != 0) & (array != 1)).any():
        raise ModelError(f"the model's {method} returned terminated with values other than 0 and 1; expected booleans")
    array = array.reshape(shape[0] if len(shape) == 2 else 1, -1)
    padded = np.zeros((len(array), shape[-1]))
    padded[:, -array.shape[1] :] = array
    return padded.tolist()


def validate_frames(frames: Any, spec: Spec, method: str, shape: tuple[int, ...], keep_tensors: bool = False) -> Any:
    """Convert a model's frames to uint8 RGB of shape (*shape, height, width, 3), or raise ModelError.

    The result is a copy, because a model may reuse its buffer. A tensor on an accelerator is converted there, and stays
    there if `keep_tensors` is true. Any other result is an array.
    """
    expected_shape = (*shape, spec.height, spec.width, 3)
    if type(frames) is np.ndarray and frames.shape == expected_shape and frames.dtype == np.uint8:
        return frames.copy() if frames.flags.c_contiguous else _convert_array(frames, None)
    try:
        if isinstance(frames, list | tuple) and frames and is_on_accelerator(frames[0]):
            frames = sys.modules["torch"].stack(frames)
        array = frames.detach() if is_on_accelerator(frames) else to_array(frames)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ModelError(f"the model's {method} did not return an array: {error}") from None
    actual_shape, is_uint8 = tuple(array.shape), array.dtype == _get_uint8_dtype(array)
    shape_matches = actual_shape in (expected_shape, (*shape, 3, spec.height, spec.width))
    if not shape_matches or (not is_uint8 and spec.value_range is None):
        actual = "None" if frames is None else f"{array.dtype} of shape {actual_shape}"
        hint = _format_frame_hint(actual_shape, expected_shape, len(shape) - 1, shape_matches)
        raise ModelError(f"the model's {method} returned {actual}; expected uint8 of shape {expected_shape}{hint}")
    if actual_shape != expected_shape:
        array = array.swapaxes(-3, -2).swapaxes(-2, -1)
    try:
        if isinstance(array, np.ndarray):
            return _convert_array(array, None if is_uint8 else spec.value_range)
        tensor = _convert_tensor(array, None if is_uint8 else spec.value_range)
    except InputError as error:
        raise ModelError(f"the model's {method} returned invalid frames: {error}") from None
    return tensor if keep_tensors else tensor.cpu().numpy()


def is_on_accelerator(value: Any) -> bool:
    return not getattr(value, "is_cpu", True)


def _get_uint8_dtype(array: Any) -> Any:
    return np.uint8 if isinstance(array, np.ndarray) else sys.modules["torch"].uint8


def _format_frame_hint(actual: tuple[int, ...], expected: tuple[int, ...], time_axis: int, shape_matches: bool) -> str:
    if shape_matches:
        return ", because the spec has no value_range, such as (0, 1) or (-1, 1)"
    has_extra_frame = actual == tuple(size + (axis == time_axis) for axis, size in enumerate(expected))
    return "; omit the first frame, which is an input" if has_extra_frame and time_axis >= 0 else ""


def _get_accepted_range(low: float, high: float) -> tuple[float, float]:
    return low - RANGE_TOLERANCE * (high - low), high + RANGE_TOLERANCE * (high - low)


def _raise_range_error(frames: Any, value_range: tuple[float, float]) -> None:
    """Raise the InputError of the first invalid frame."""
    for frame in frames.reshape(-1, *frames.shape[-3:]):
        to_rgb(frame, value_range)


def _convert_tensor(frames: Any, value_range: tuple[float, float] | None) -> Any:
    torch = sys.modules["torch"]
    result = torch.empty(frames.shape, dtype=torch.uint8, device=frames.device)
    if value_range is None:
        return result.copy_(frames)
    (low, high), (min_accepted, max_accepted) = value_range, _get_accepted_range(*value_range)
    result.copy_((frames.float() - low).div_(high - low).clamp_(0, 1).mul_(255).round_())
    min_value, max_value = torch.stack(frames.aminmax()).tolist()  # the only transfer to the host
    if not min_accepted <= min_value <= max_value <= max_accepted:
        _raise_range_error(frames, value_range)
    return result


def _convert_array(frames: np.ndarray, value_range: tuple[float, float] | None) -> np.ndarray:
    """Return a contiguous uint8 copy of `frames` (..., height, width, 3), which may be channels-first in memory."""
    is_planar = frames.strides[-1] > frames.strides[-2]
    source = np.moveaxis(frames, -1, -3) if is_planar else frames
    if value_range is None and not is_planar:
        return frames.copy()
    if value_range is not None:
        values, source = np.ascontiguousarray(source, np.float32).reshape(-1), np.empty(source.shape, np.uint8)
        limits = map(np.float32, (value_range[0], value_range[1] - value_range[0], *_get_accepted_range(*value_range)))
        if not _quantize_values(values, *limits, source.reshape(-1)):
            _raise_range_error(frames, value_range)
    if not is_planar:
        return source
    result, planes = np.empty(frames.shape, np.uint8), source.reshape(-1, 3, frames.shape[-3] * frames.shape[-2])
    _interleave_planes(np.ascontiguousarray(planes), result.reshape(len(planes), -1))
    return result


@cached_jit(error_model="numpy")
def _quantize_values(
    values: np.ndarray, low: float, span: float, min_accepted: float, max_accepted: float, result: np.ndarray
) -> bool:
    """Quantize as `to_rgb` does, in one pass instead of seven. Return whether every value is in the accepted range."""
    valid_count = 0
    for index in range(len(values)):
        value = values[index]
        valid_count += (value >= min_accepted) & (value <= max_accepted)
        scaled = min(max((value - low) / span, np.float32(0)), np.float32(1)) * np.float32(255)
        result[index] = np.int32(np.rint(scaled))
    return valid_count == len(values)


@cached_jit()
def _interleave_planes(planes: np.ndarray, result: np.ndarray) -> None:
    """Copy `planes` (frame_count, 3, pixel_count) to `result` (frame_count, pixel_count * 3)."""
    for frame in range(len(planes)):
        red, green, blue, pixels = planes[frame, 0], planes[frame, 1], planes[frame, 2], result[frame]
        for index in range(len(red)):
            pixels[3 * index], pixels[3 * index + 1], pixels[3 * index + 2] = red[index], green[index], blue[index]
