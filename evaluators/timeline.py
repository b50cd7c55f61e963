"""Reduces per-frame metric curves to the timeline that a result stores."""

import numpy as np

from wmenv.results import Timeline

MAX_TIMELINE_POINTS = 12
MIN_FRAMES_PER_POINT = 16


def build_timeline(
    curves: dict[str, np.ndarray], frame_count: int, fps: float | None, min_frames_per_point: int = MIN_FRAMES_PER_POINT
) -> Timeline | None:
    """Average each (frame_count,) curve over at most MAX_TIMELINE_POINTS intervals, to store with the result."""
    if not curves:
        return None
    point_count = int(np.clip((frame_count - 1) // min_frames_per_point, 1, MAX_TIMELINE_POINTS))
    intervals = np.array_split(np.arange(1, frame_count), point_count)
    ends = [int(interval[-1]) for interval in intervals]
    return Timeline(
        frames=ends,
        seconds=[round(end / fps, 2) for end in ends] if fps else None,
        metrics={
            name: [_compute_finite_mean(curve[interval]) for interval in intervals] for name, curve in curves.items()
        },
    )


def _compute_finite_mean(values: np.ndarray) -> float | None:
    finite = values[np.isfinite(values)]
    return round(float(finite.mean()), 3) if finite.size else None
