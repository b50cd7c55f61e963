"""A uniform video interface over files, directories, bytes and in-memory frames."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wmenv.errors import InputError, VideoError
from wmenv.io.images import list_images, read_image
from wmenv.video.decoding import VideoFile, decode_frames, read_timing
from wmenv.video.discovery import classify_files
from wmenv.video.display_transform import apply_display_transform
from wmenv.video.frames import (
    MAX_FRAMES,
    ValueRange,
    check_frame_count,
    move_time_axis_first,
    remove_batch_axis,
    require_constant_shape,
    to_rgb,
)


@dataclass(frozen=True)
class Video:
    """A re-iterable stream of (height, width, 3) uint8 RGB frames, decoded lazily."""

    iterate_frames: Callable[[], Iterator[np.ndarray]]
    fps: float | None = None
    expected_frame_count: int = 0
    """Approximate frame count, obtained without decoding."""
    is_still: bool = False
    """Whether the file is a frozen animation, which does not record its frame count."""
    dropped_frame_count: int = 0
    """The number of leading frames of the source that are skipped."""
    is_count_exact: bool = False
    """Whether `expected_frame_count` was verified by decoding."""

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.iterate_frames()

    def count_frames(self) -> int:
        return self.expected_frame_count if self.is_count_exact else sum(1 for _ in self)

    def with_exact_count(self) -> "Video":
        """Decode the video now, so that `count_frames` does not have to."""
        return replace(self, expected_frame_count=self.count_frames(), is_count_exact=True)


def open_video(source: Any, *, value_range: ValueRange | None = None, fps: float | None = None) -> Video:
    """Open a file, a directory of numbered frames, encoded bytes, or an array, torch tensor or list of frames."""
    if isinstance(source, Video):
        return source
    if fps is not None and not 0 <= fps < math.inf:
        raise InputError(f"fps must be a positive, finite number, got {fps}")
    if isinstance(source, str | PathLike) and Path(source).is_dir():
        files = list_frame_files(Path(source))
        return Video(lambda: _iterate_image_frames(files), fps, len(files))
    if isinstance(source, str | PathLike | bytes):
        rate, frame_count, repeat_counts, is_still = read_timing(source)
        return Video(lambda: _iterate_file_frames(source, repeat_counts), fps or rate, frame_count, is_still)
    source = remove_batch_axis(source)
    if not isinstance(source, Iterable) or getattr(source, "ndim", 4) != 4:
        description = f"shape {tuple(source.shape)}" if hasattr(source, "shape") else type(source).__name__
        raise InputError(f"expected a video path, or frames of shape (frames, height, width, 3); got {description}")
    frames = list(islice(move_time_axis_first(source), MAX_FRAMES + 1))  # a generator may be infinite
    check_frame_count(len(frames))
    return Video(lambda: require_constant_shape(to_rgb(frame, value_range) for frame in frames), fps, len(frames))


def _iterate_file_frames(file: VideoFile, repeat_counts: list[int]) -> Iterator[np.ndarray]:
    for frame, repeat_count in zip(
        apply_display_transform(decode_frames(file)), chain(repeat_counts, repeat(1)), strict=False
    ):
        yield from repeat(frame, repeat_count)


def list_frame_files(directory: Path) -> list[Path]:
    """Return the color frames in `directory`. Raises VideoError unless they form a single numbered sequence."""
    media = classify_files(list_images(directory))
    sequences = [series for series in media.image_series if re.search(r"\d", series[0].stem)]
    if len(sequences) > 1:
        names = ", ".join(series[0].name for series in sequences[:3])
        raise VideoError(f"{directory}: the images are not one numbered sequence: {names}")
    if sequences and len(sequences[0]) > 1:
        return sequences[0]
    if media.videos:
        raise VideoError(f"{directory}: the directory has animations, not frames; pass one, such as {media.videos[0]}")
    if media.depth_series:
        raise VideoError(f"{directory}: the images are depth maps, such as {media.depth_series[0][0].name}, not frames")
    raise VideoError(f"{directory}: the directory has fewer than 2 numbered frames")


def _iterate_image_frames(files: list[Path]) -> Iterator[np.ndarray]:
    try:
        yield from require_constant_shape(to_rgb(read_image(file)) for file in files)
    except InputError as error:
        raise VideoError(f"{files[0].parent}: {error}") from None
