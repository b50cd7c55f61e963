"""Finds a video's ground truth, and attaches it to the command."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from wmenv.errors import InputError
from wmenv.evaluators.commands import Command
from wmenv.io.images import list_images
from wmenv.io.paths import resolve_spelling
from wmenv.video import VIDEO_SUFFIXES, Video, open_video
from wmenv.video.transforms import Box, crop_video


def is_single_video(path: Path) -> bool:
    """Return whether `path` is a file or a directory of frames, as opposed to a directory of videos."""
    if not path.is_dir():
        return True
    return bool(list_images(path)) and not any(file.suffix.lower() in VIDEO_SUFFIXES for file in path.iterdir())


def find_reference(references: Path, name: str) -> Path:
    """Return `references` if it is one video, and otherwise the video or frame directory `name` under it."""
    if is_single_video(references):
        return references
    for path in (resolve_spelling(references / f"{name}{suffix}") for suffix in (*sorted(VIDEO_SUFFIXES), "")):
        if path.exists():
            return path
    raise InputError(f"{references} has no reference video named {name}")


def attach_reference(command: Command, video: Video, reference: Any, crop: Box | None) -> Command:
    """Return `command` with `reference`, which is cropped like `video` if they have the same size.

    Raises InputError if the frame counts differ, since either video could be a prefix or a retiming of the other.
    """
    frame_count = video.count_frames()
    try:
        reference_video = open_video(reference).with_exact_count()
    except InputError as error:  # not a VideoError, which would count against the model
        raise InputError(f"the reference video is unreadable: {error}") from None
    if frame_count != (reference_count := reference_video.count_frames()):
        raise InputError(
            f"the video has {frame_count} frames, but its reference has {reference_count}; "
            "both must start with the model's input frame and have the same length"
        )
    if crop and _shows_whole_frame(reference_video, video, crop):
        reference_video = crop_video(reference_video, crop)
    return replace(command, reference=reference_video, task="prediction" if command.task == "quality" else command.task)


def _shows_whole_frame(reference: Video, video: Video, crop: Box) -> bool:
    """Return whether `reference` shows the whole frame, or only the panel. Raises InputError if that is ambiguous."""
    (height, width, _), (reference_height, reference_width, _) = (next(iter(item)).shape for item in (video, reference))
    reference_size, crop_size = (reference_width, reference_height), (crop[2] - crop[0], crop[3] - crop[1])
    is_similar = math.isclose(reference_width / reference_height, width / height, rel_tol=0.02)
    if is_similar and reference_size not in ((width, height), crop_size):
        raise InputError(
            f"the {reference_width}x{reference_height} reference could show the whole frame or only the crop; "
            f"resize it to {width}x{height} or to {crop_size[0]}x{crop_size[1]}, respectively"
        )
    return reference_size == (width, height)
