"""Matching of videos to WorldMark's cases. Its four splits reuse the same file names."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from wmenv.cases import Case
from wmenv.errors import InputError
from wmenv.geometry import BENCHMARK_INTRINSICS
from wmenv.io.images import fit_image, read_image
from wmenv.suites import worldmark
from wmenv.video import open_video

THUMBNAIL_WIDTH = 64


def identify_case(video: Path, cases: Sequence[Case]) -> str | None:
    """Return the id of the case of a video such as 016_014.mp4, or None if its name has another form.

    The split comes from the directory names, or otherwise from the image that is closest to the first frame.
    """
    if location := worldmark.parse_video_location(video):
        return f"{location.split}_{video.stem}"
    candidates = [case for case in cases if case.id == f"{worldmark.get_split(case.id)}_{video.stem}"]
    if len(candidates) < 2:
        return candidates[0].id if candidates else None
    try:
        first_frame = next(iter(open_video(video)))
    except InputError:  # scoring reports the cause
        return candidates[0].id
    return min(candidates, key=lambda case: _compute_difference(first_frame, read_image(str(case.image)))).id


def _compute_difference(frame: np.ndarray, image: np.ndarray) -> float:
    """Return the mean squared difference between `frame` and `image`, whether the model cropped or stretched it."""
    size = THUMBNAIL_WIDTH, max(1, round(THUMBNAIL_WIDTH * frame.shape[0] / frame.shape[1]))
    thumbnail = cv2.resize(frame, size, interpolation=cv2.INTER_AREA).astype(float)
    fitted = fit_image(image, BENCHMARK_INTRINSICS, *size)[0], cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return min(float(((thumbnail - candidate) ** 2).mean()) for candidate in fitted)
