"""Computes and caches each source's frame statistics, and plans the segments to extract from it."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from wmenv.curation import segment_filter
from wmenv.curation.config import CurationConfig
from wmenv.curation.frame_reader import UNREADABLE_PTS, compute_frame_times, read_analysis_frames
from wmenv.curation.frame_statistics import AnalysisFrame, compute_frame_statistics
from wmenv.curation.sources import MediaSource, to_valid_utf8
from wmenv.errors import InputError
from wmenv.io.storage import compute_fingerprint, write_file_atomically

# Part of every cache key. Increment it when a stage's output changes for the same input.
CACHE_VERSION = 5
PROGRESS_INTERVAL = 5000


@dataclass(frozen=True, eq=False)
class SourceSegment:
    """A photograph, or the span of a source that becomes one clip."""

    name: str
    source: MediaSource
    cache_key: str
    """Fingerprint of everything that determines the segment's pixels."""
    span: segment_filter.FrameSpan
    first_pts: int | None
    """Presentation timestamp of the first frame; None if the source is not seekable."""
    frame_times: np.ndarray
    """Time in seconds of every frame of the source."""

    @property
    def is_clip(self) -> bool:
        return self.source.kind != "photo"

    def sample_times(self, count: int) -> np.ndarray:
        return np.linspace(self.frame_times[self.span.first], self.frame_times[self.span.last], count)

    def sample_frame_indices(self, count: int) -> list[int]:
        """Return the source frame nearest to each of `count` evenly spaced times."""
        indices = np.arange(self.span.first, self.span.last + 1)
        return np.interp(self.sample_times(count), self.frame_times[indices], indices).round().astype(int).tolist()


class SourceSummary(msgspec.Struct, frozen=True, omit_defaults=True):
    """The filter's outcome for one source."""

    source: str
    kind: str
    frame_counts: dict[str, int] = {}
    """Number of frames per entry of FRAME_STATUSES."""
    cut_count: int = 0
    read_error: str | None = None
    unreadable_images: tuple[str, ...] = ()
    """File names within an image sequence."""


def load_or_compute_statistics(
    source: MediaSource, cache_directory: Path, log_progress: Callable[[str], None] | None = None
) -> np.ndarray | str:
    """Return the source's frame statistics, or an error message if it is unreadable."""
    try:
        path = cache_directory / "measures" / f"{compute_fingerprint(CACHE_VERSION, source.compute_fingerprint())}.npy"
        if path.is_file():
            return np.load(path)
        statistics = compute_frame_statistics(
            _report_progress(read_analysis_frames(source), source, log_progress)
            if log_progress
            else read_analysis_frames(source)
        )
    except InputError as error:
        return format_source_error(error, source)
    except OSError as error:
        return error.strerror or str(error)
    content = io.BytesIO()
    np.save(content, statistics)
    write_file_atomically(path, content.getvalue())
    return statistics


def _report_progress(
    frames: Iterable[AnalysisFrame], source: MediaSource, log_progress: Callable[[str], None]
) -> Iterator[AnalysisFrame]:
    """Log progress every PROGRESS_INTERVAL frames, since a long video is a single job."""
    for count, frame in enumerate(frames, 1):
        if count % PROGRESS_INTERVAL == 0:
            log_progress(f"{source.display_path}: {count:,} frames measured")
        yield frame


def plan_segments(
    source: MediaSource, statistics: np.ndarray | str, config: CurationConfig
) -> tuple[SourceSummary, list[SourceSegment]]:
    if isinstance(statistics, str) or not len(statistics):
        error = statistics if isinstance(statistics, str) else "the source has no frames"
        return SourceSummary(source.display_path, source.kind, read_error=error), []
    frame_times, source_fingerprint = (
        compute_frame_times(source, statistics, config.sequence_fps),
        source.compute_fingerprint(),
    )
    if source.kind == "photo":
        statuses = segment_filter.classify_frames(statistics, config)
        spans, cut_count = [segment_filter.FrameSpan(0, 0)] if statuses[0] == segment_filter.KEPT else [], 0
    else:
        spans, statuses, cut_count = segment_filter.filter_frames(statistics, frame_times, config)
    seekable = (np.diff(statistics["stamp"]) > 0).all()
    segments = [
        SourceSegment(
            source.name if span == (0, len(statistics) - 1) else f"{source.name}-{span.first:06}",
            source,
            compute_fingerprint(CACHE_VERSION, source_fingerprint, span, config.width, config.height),
            span,
            int(statistics["stamp"][span.first]) if seekable else None,
            frame_times,
        )
        for span in spans
    ]
    counts = {
        segment_filter.FRAME_STATUSES[status]: count
        for status, count in enumerate(np.bincount(statuses).tolist())
        if count
    }
    unreadable = (
        to_valid_utf8(image.name)
        for image, pts in zip(source.images, statistics["stamp"], strict=False)
        if pts == UNREADABLE_PTS
    )
    return SourceSummary(
        source.display_path, source.kind, counts, cut_count, unreadable_images=tuple(unreadable)
    ), segments


def format_source_error(error: Exception, source: MediaSource) -> str:
    """Format `error` without local directory paths, since the message is stored in a shareable suite."""
    text = str(error).removeprefix(f"{source.path}: ")
    for file in filter(None, (source.pose_file, *source.images[:1])):
        text = text.replace(str(file.parent / "_")[:-1], "") if file.parent != Path() else text
    return to_valid_utf8(text)
