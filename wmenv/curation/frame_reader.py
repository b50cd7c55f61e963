"""Reads a source's frames: all at analysis resolution, or selected ones at full resolution."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from wmenv.curation.frame_statistics import ANALYSIS_SIZE, AnalysisFrame
from wmenv.curation.sources import MediaSource
from wmenv.errors import InputError, VideoError
from wmenv.io.images import read_image
from wmenv.io.text import read_text
from wmenv.video.decoding import decode_frames, read_frame_rate
from wmenv.video.display_transform import DecodedFrame, apply_display_transform

# Plausible range in seconds of the interval between frames that are named by timestamp.
FRAME_INTERVAL_RANGE = 1 / 250, 1.0
UNREADABLE_PTS = -1  # marks an unreadable image in a sequence


def read_analysis_frames(source: MediaSource) -> Iterator[AnalysisFrame]:
    if source.kind != "video":
        yield from (_read_analysis_image(image, source) for image in source.images or [source.path])
        return
    reformatter = VideoReformatter()
    for frame, _ in decode_frames(source.path):
        small = reformatter.reformat(frame, *ANALYSIS_SIZE, format="rgb24", interpolation="AREA", threads=1)
        yield AnalysisFrame(frame.pts or 0, frame.time or 0, small.to_ndarray())


def _read_analysis_image(image: Path, source: MediaSource) -> AnalysisFrame:
    """Read one image. An unreadable frame of a sequence becomes black, so it only splits the sequence."""
    try:
        return AnalysisFrame(0, 0, cv2.resize(read_image(image), ANALYSIS_SIZE, interpolation=cv2.INTER_AREA))
    except InputError:
        if source.kind == "photo":
            raise
        return AnalysisFrame(UNREADABLE_PTS, 0, np.zeros((*ANALYSIS_SIZE[::-1], 3), np.uint8))


def compute_frame_times(source: MediaSource, statistics: np.ndarray, sequence_fps: float) -> np.ndarray:
    """Return each frame's time in seconds, on the clock that the source's pose file would use."""
    if source.kind == "video":
        if (np.diff(statistics["time"]) > 0).all():
            return statistics["time"] - statistics["time"][0]
        return np.arange(len(statistics)) / (read_frame_rate(source.path) or sequence_fps)
    sequence_times = _read_sequence_times(source.images) if source.images else None
    return np.arange(len(statistics)) / sequence_fps if sequence_times is None else sequence_times


def _read_sequence_times(images: Sequence[Path]) -> np.ndarray | None:
    """Read times from KITTI's times.txt, or from names in seconds (TUM), microseconds (RE10K) or nanoseconds."""
    candidates = []
    with suppress(ValueError):
        candidates.append(np.array(read_text(images[0].parent.parent / "times.txt").split(), float))
    if all(re.fullmatch(r"\d+(\.\d+)?", image.stem) for image in images):
        numbers = np.array([image.stem for image in images], float)
        candidates += [numbers] if "." in images[0].stem else [numbers / 1e6, numbers / 1e9]
    for times in candidates:
        intervals = np.diff(times)
        if (
            len(times) == len(images)
            and intervals.min() > 0
            and FRAME_INTERVAL_RANGE[0] <= np.median(intervals) <= FRAME_INTERVAL_RANGE[1]
        ):
            return times
    return None


def read_frames_at(source: MediaSource, indices: Sequence[int], pts: int | None) -> Iterator[np.ndarray]:
    """Yield the frames at increasing `indices` as upright RGB. `pts` is the first one's, or None if not seekable."""
    if source.kind != "video":
        return (read_image((source.images or [source.path])[index]) for index in indices)
    return apply_display_transform(_decode_selected_frames(source.path, indices, pts))


def _decode_selected_frames(video: Path, indices: Sequence[int], pts: int | None) -> Iterator[DecodedFrame]:
    requested = set(indices)
    for index, frame in _seek_and_enumerate(video, indices[0], pts):
        if index in requested:
            yield frame
        if index == indices[-1]:
            return
    raise VideoError(f"{video}: the video has no frame {indices[-1]} any more")


def _seek_and_enumerate(video: Path, first: int, pts: int | None) -> Iterator[tuple[int, DecodedFrame]]:
    """Seek to `pts` and enumerate from `first`. If the container overshoots or cannot seek, start at frame 0."""
    if first and pts is not None:
        frames = decode_frames(video, seek_timestamp=pts)
        with suppress(VideoError):
            target = next(
                (decoded for decoded in frames if decoded.frame.pts is None or decoded.frame.pts >= pts), None
            )
            if target and target.frame.pts == pts:
                return enumerate(chain([target], frames), first)
    return enumerate(decode_frames(video))
