"""The inputs and the outputs of `wmenv.RewardPool`."""

from collections.abc import Iterable, Sequence
from os import PathLike, fspath
from typing import Any, NamedTuple

import numpy as np

from wmenv.api.video_scoring import build_command
from wmenv.errors import InputError
from wmenv.evaluators.perception.frame_pyramid import WORKING_PIXELS, downscale_image
from wmenv.evaluators.rewards.clip_reward import ClipReward
from wmenv.evaluators.rewards.control import MIN_REWARD
from wmenv.evaluators.rewards.weights import COMPONENTS
from wmenv.io.images import read_image
from wmenv.programs import Program, ProgramLike
from wmenv.video import ValueRange, open_video
from wmenv.video.frames import NotFiniteError, move_time_axis_first, to_rgb

MIN_FRAMES = 9

ProgramsLike = str | Program | Sequence[ProgramLike]


class Rewards(NamedTuple):
    """Finite rewards in [-1, 1]. A reward that could not be computed is -1, and False in its mask."""

    clips: np.ndarray
    """(B,) reward per clip."""
    clip_mask: np.ndarray
    segments: np.ndarray
    """(B, S) reward per segment, where S is the maximum segment count of the programs."""
    segment_mask: np.ndarray
    notes: list[str]
    """Per clip, the reason why its reward could not be computed, or an empty string."""
    frames: np.ndarray
    """(B, T - 1) reward per frame after the first, where T is the maximum frame count of the clips."""
    frame_mask: np.ndarray
    components: dict[str, np.ndarray]
    """The (B,) mean of each component, before its weight applies; NaN where it was not measured."""
    frame_components: dict[str, np.ndarray]
    """Like `components`, with shape (B, T - 1)."""


class ClipRequest(NamedTuple):
    """One clip of a batch, as the caller passed it."""

    clip_index: int
    clip: Any
    program: Program
    """One step for each frame after the first."""
    start_image: Any
    value_range: ValueRange | None


class ClipPixels(NamedTuple):
    """uint8 copies of a request's images, at about the working resolution."""

    frames: np.ndarray
    start_image: np.ndarray | None


def parse_batch(
    clips: Iterable[Any], programs: ProgramsLike, value_range: ValueRange | None, start_images: Any
) -> list[ClipRequest]:
    batch = [_validate_clip(clip, index) for index, clip in enumerate(clips)]
    clip_programs = [programs] * len(batch) if isinstance(programs, str | Program) else list(programs)
    is_per_clip = isinstance(start_images, list | tuple) or getattr(start_images, "ndim", 0) == 4
    images = list(start_images) if is_per_clip else [start_images] * len(batch)
    for noun, values in (("program", clip_programs), ("start image", images)):
        if len(values) != len(batch):
            raise InputError(f"expected one {noun} per clip, got {len(batch)} clips and {len(values)} {noun}s")
    return [
        ClipRequest(index, clip, _fit_program(program, len(clip), index), image, value_range)
        for index, (clip, program, image) in enumerate(zip(batch, clip_programs, images, strict=True))
    ]


def copy_pixels(request: ClipRequest) -> ClipPixels | None:
    """Return None if the clip has NaN or infinite values."""
    try:
        start_image = _load_start_image(request.start_image, request.value_range)
    except ValueError as error:
        raise InputError(f"start image {request.clip_index}: {error}") from None
    try:
        video = open_video(request.clip, value_range=request.value_range)
        return ClipPixels(np.stack([downscale_image(frame, WORKING_PIXELS) for frame in video]), start_image)
    except NotFiniteError:
        return None
    except ValueError as error:
        raise InputError(f"clip {request.clip_index}: {error}") from None


def collate_rewards(rewards: Sequence[ClipReward], programs: Sequence[Program]) -> Rewards:
    step_count = max(map(len, programs), default=0)
    frames = _pad_rows([reward.steps for reward in rewards], step_count)
    segment_rows = [
        [_compute_finite_mean(reward.steps[start:end]) for _, start, end in program.get_segments()]
        for reward, program in zip(rewards, programs, strict=True)
    ]
    segments = _pad_rows(segment_rows, max(map(len, segment_rows), default=0))
    components = {
        name: _pad_rows([reward.components.get(name, ()) for reward in rewards], step_count) for name in COMPONENTS
    }
    return Rewards(
        *_split_mask(_compute_finite_mean(frames)),
        *_split_mask(segments),
        [reward.note for reward in rewards],
        *_split_mask(frames),
        {name: _compute_finite_mean(values) for name, values in components.items()},
        components,
    )


def _validate_clip(clip: Any, index: int) -> Any:
    """Check the rank and frame count of `clip`, and return it with the time axis first."""
    if not isinstance(clip, list | tuple) and getattr(clip, "ndim", 0) != 4:
        description = f"shape {tuple(clip.shape)}" if hasattr(clip, "shape") else f"type {type(clip).__name__}"
        raise InputError(f"clip {index} has {description}; expected a batch of clips, each of shape (T, H, W, 3)")
    clip = move_time_axis_first(clip)
    if len(clip) < MIN_FRAMES:
        raise InputError(f"clip {index} has {len(clip)} frames, and a reward needs at least {MIN_FRAMES}")
    return clip


def _fit_program(program: ProgramLike, frame_count: int, index: int) -> Program:
    try:
        command = build_command(program, None)
        if command is None or (fitted := command.fit_program(frame_count)) is None:
            raise InputError("program is None")
    except ValueError as error:
        raise InputError(f"clip {index}: {error}") from None
    return fitted


def _load_start_image(source: Any, value_range: ValueRange | None) -> np.ndarray | None:
    if source is None:
        return None
    image = read_image(fspath(source)) if isinstance(source, str | PathLike) else to_rgb(source, value_range)
    return downscale_image(image, 4 * WORKING_PIXELS).copy()  # the worker crops it, and resizes it to the frames


def _pad_rows(rows: Sequence[Any], column_count: int) -> np.ndarray:
    table = np.full((len(rows), column_count), np.nan, np.float32)
    for table_row, row in zip(table, rows, strict=True):
        table_row[: len(row)] = row
    return table


def _compute_finite_mean(values: np.ndarray) -> np.ndarray:
    """Average over the last axis; NaN where no value is finite."""
    with np.errstate(invalid="ignore"):
        return (np.nansum(values, axis=-1, dtype=float) / np.isfinite(values).sum(axis=-1)).astype(np.float32)


def _split_mask(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.nan_to_num(values, nan=MIN_REWARD), np.isfinite(values)
