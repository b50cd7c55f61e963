"""Lazy transformations of a video's frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, repeat

import numpy as np

from wmenv.errors import InputError
from wmenv.video.reader import Video

Box = tuple[int, int, int, int]
# A longer blank start is the model's output, not an artifact of the recorder or the video autoencoder.
MAX_LEADING_BLANK_FRAMES = 2
MAX_BLANK_RANGE = 6  # of each channel, out of 255; allows for codec noise


def parse_crop(crop: Sequence[float] | str) -> Box:
    """Parse X0,Y0,X1,Y1 in pixels, as text or four numbers. X1 and Y1 are exclusive."""
    try:
        edges = crop.strip("()[] ").replace(",", " ").split() if isinstance(crop, str) else crop
        left, top, right, bottom = (round(float(edge)) for edge in edges)
        if 0 <= left < right and 0 <= top < bottom:
            return left, top, right, bottom
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"the crop must be X0,Y0,X1,Y1 in pixels, with 0 <= X0 < X1 and 0 <= Y0 < Y1; got {crop!r:.60}")


def crop_video(video: Video, box: Box) -> Video:
    left, top, right, bottom = box

    def crop_frame(frame: np.ndarray) -> np.ndarray:
        height, width, _ = frame.shape
        if right > width or bottom > height:
            raise InputError(f"the crop {left},{top},{right},{bottom} exceeds the frame size of {width}x{height}")
        return np.ascontiguousarray(frame[top:bottom, left:right])

    return replace(video, iterate_frames=lambda: map(crop_frame, video))


def count_leading_blank_frames(video: Video) -> int:
    """Return the number of uniformly colored frames at the start, or 0 if it exceeds MAX_LEADING_BLANK_FRAMES."""
    return _read_until_content(iter(video))[0]


def fill_leading_blank_frames(video: Video) -> Video:
    """Replace leading blank frames with the first frame that has content, which preserves the frame indices."""

    def iterate_frames() -> Iterator[np.ndarray]:
        frames = iter(video)
        blank_count, head = _read_until_content(frames)
        yield from repeat(head[-1], blank_count + 1) if blank_count else head
        yield from frames

    return replace(video, iterate_frames=iterate_frames)


def drop_leading_frames(video: Video, count: int) -> Video:
    return replace(
        video,
        iterate_frames=lambda: islice(video, count, None),
        expected_frame_count=video.expected_frame_count - count,
        dropped_frame_count=video.dropped_frame_count + count,
    )


def _read_until_content(frames: Iterator[np.ndarray]) -> tuple[int, list[np.ndarray]]:
    """Return the leading blank frame count, and the frames that were consumed to determine it."""
    head = []
    for frame in islice(frames, MAX_LEADING_BLANK_FRAMES + 1):
        head.append(frame)
        if max(np.ptp(frame[::4, ::4, channel]) for channel in range(3)) > MAX_BLANK_RANGE:
            return len(head) - 1, head
    return 0, head
