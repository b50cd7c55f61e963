"""Conversion of in-memory frames to uint8 RGB, and the size limits for all videos."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image

from wmenv.errors import InputError, VideoError

MAX_FRAME_SIDE, MAX_FRAMES = 8192, 50_000
# Model decoders overshoot their range slightly; exceeding it by more than this fraction indicates a wrong value_range.
RANGE_TOLERANCE = 0.25
CHANNEL_COUNTS = 3, 4  # RGB and RGBA

ValueRange = tuple[float, float]


class NotFiniteError(InputError):
    """A frame contains NaN or infinite values, as when a model's training diverges."""


def check_frame_size(width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise InputError(f"frames of {width}x{height} are too large: the maximum side is {MAX_FRAME_SIDE} pixels")


def check_frame_count(frame_count: int) -> None:
    if frame_count > MAX_FRAMES:
        raise VideoError(f"the video has over {MAX_FRAMES:,} frames, which is the maximum for scoring")


def remove_batch_axis(clip: Any) -> Any:
    """Return the only clip of a batch: a 5-dimensional array, or the nested list that diffusers pipelines return."""
    if getattr(clip, "ndim", 0) == 5:
        return clip[0] if len(clip) == 1 else clip
    is_single = isinstance(clip, list | tuple) and len(clip) == 1
    return clip[0] if is_single and (isinstance(clip[0], list | tuple) or getattr(clip[0], "ndim", 0) == 4) else clip


def move_time_axis_first(clip: Any) -> Any:
    """Convert the (channels, frames, height, width) layout of many video models to (frames, channels, ...)."""
    if getattr(clip, "ndim", 0) != 4:
        return clip
    channel_count, second_size, _, last_size = clip.shape
    is_channels_first = channel_count in (3, 4) and not {second_size, last_size} & {3, channel_count}
    is_channels_first = is_channels_first and last_size not in CHANNEL_COUNTS
    return clip.swapaxes(0, 1) if is_channels_first else clip


def to_rgb(frame: Any, value_range: ValueRange | None = None) -> np.ndarray:
    """Convert an HWC or CHW frame to contiguous (height, width, 3) uint8. A tensor is converted on its device.

    An alpha channel and a batch axis of 1 are discarded.
    """
    is_tensor = hasattr(frame, "detach")
    if isinstance(frame, Image.Image) and frame.mode not in ("RGB", "F") and not frame.mode.startswith("I"):
        frame = frame.convert("RGB")
    frame = frame.detach() if is_tensor else np.asarray(frame)
    frame = frame[0] if frame.ndim == 4 and len(frame) == 1 else frame
    if frame.ndim == 3 and frame.shape[0] in CHANNEL_COUNTS and frame.shape[2] not in CHANNEL_COUNTS:
        frame = frame.swapaxes(0, 1).swapaxes(1, 2)
    if frame.ndim == 3 and frame.shape[2] == 4:
        frame = frame[..., :3]
    shape, dtype_name = tuple(frame.shape), str(frame.dtype).removeprefix("torch.")
    if len(shape) != 3 or shape[2] != 3 or 0 in shape:
        raise InputError(f"a frame has shape {shape}; expected RGB, as (height, width, 3) or (3, height, width)")
    check_frame_size(shape[1], shape[0])
    if dtype_name != "uint8":
        if value_range is None:
            raise InputError(f"{dtype_name} frames require value_range, such as (0, 1), (-1, 1) or (0, 255)")
        frame = _quantize_frame(frame.float() if is_tensor else frame.astype(np.float32), *value_range)
    return frame.byte().contiguous().cpu().numpy() if is_tensor else np.ascontiguousarray(frame, np.uint8)


def _quantize_frame(frame: Any, low: float, high: float) -> Any:
    """Map [`low`, `high`] to integers in [0, 255], using only methods common to arrays and tensors."""
    if not low < high:
        raise InputError(f"value_range must be (low, high) with low < high, got {low, high}")
    min_value, max_value, tolerance = float(frame.min()), float(frame.max()), RANGE_TOLERANCE * (high - low)
    if not np.isfinite([min_value, max_value]).all():
        raise NotFiniteError("a frame contains NaN or infinite values")
    if min_value < low - tolerance or max_value > high + tolerance:
        raise InputError(f"a frame has values from {min_value:g} to {max_value:g}, outside value_range {low, high}")
    return (((frame - low) / (high - low)).clip(0, 1) * 255).round()


def require_constant_shape(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    shape = None
    for index, frame in enumerate(frames):
        shape = shape or frame.shape
        if frame.shape != shape:
            raise InputError(f"frame {index} has shape {frame.shape}; expected {shape}, as in frame 0")
        yield frame
