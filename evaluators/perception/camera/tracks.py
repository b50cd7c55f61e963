"""Feature tracks, the only data that camera estimation retains from a video.

A view is a frame that does not duplicate the previous one. In array shapes, N is the number of frames, V of views, T
of tracks and S of observations.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from wmenv.jit import cached_jit, jit_fastmath

GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples modulo 1 are evenly distributed


@dataclass(frozen=True)
class FeatureTracks:
    """Points observed in consecutive views, stored contiguously by track."""

    anchor_views: np.ndarray
    """(T,) first view of each track."""
    lengths: np.ndarray
    """(T,) number of views in each track, at least 2."""
    points: np.ndarray
    """(S, 2) observed positions, in pixels from the image center."""
    velocities: np.ndarray
    """(S, 2) in pixels per view, for the rolling shutter correction."""
    whitenings: np.ndarray
    """(S, 3) upper triangle of the matrix that converts an error to that of a typical, isotropic observation."""

    @classmethod
    def from_observations(
        cls, ids: np.ndarray, views: np.ndarray, points: np.ndarray, whitenings: np.ndarray
    ) -> "FeatureTracks":
        """Group observations by their ids, which count up from 0. Drop ids observed only once."""
        lengths = np.bincount(ids)
        anchor_views = np.full(len(lengths), views.max(initial=0))
        np.minimum.at(anchor_views, ids, views)
        source_rows = np.empty(len(ids), int)
        source_rows[(np.cumsum(lengths) - lengths - anchor_views)[ids] + views] = np.arange(len(ids))
        rows = source_rows[np.repeat(lengths > 1, lengths)]
        anchor_views, lengths, points = anchor_views[lengths > 1], lengths[lengths > 1], points.take(rows, 0)
        velocities = _estimate_velocities(anchor_views, lengths, points)
        return cls(anchor_views, lengths, points, velocities, whitenings.take(rows, 0))

    @cached_property
    def anchor_indices(self) -> np.ndarray:
        """(T,) row of `points` at which each track starts."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def end_views(self) -> np.ndarray:
        """(T,) the view after each track's last one."""
        return self.anchor_views + self.lengths

    @cached_property
    def track_indices(self) -> np.ndarray:
        """(S,) track of each observation."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def view_indices(self) -> np.ndarray:
        """(S,) view of each observation."""
        return np.arange(len(self.points)) + np.repeat(self.anchor_views - self.anchor_indices, self.lengths)

    def find_view_rows(self, view: int) -> np.ndarray:
        """Return the rows of `points` that were observed in `view`."""
        offsets = view - self.anchor_views
        return (self.anchor_indices + offsets)[(offsets >= 0) & (offsets < self.lengths)]

    def select_tracks(self, selection: np.ndarray) -> "FeatureTracks":
        rows = np.repeat(selection, self.lengths).nonzero()[0]
        return FeatureTracks(self.anchor_views[selection], self.lengths[selection], *self._take_observations(rows))

    def scale_noise(self, factors: np.ndarray) -> "FeatureTracks":
        """Return a copy in which each track's observation noise is multiplied by its element of the (T,) `factors`."""
        return replace(self, whitenings=self.whitenings / np.repeat(factors, self.lengths)[:, None])

    def select_sparse_subset(self, count_per_view: int) -> np.ndarray:
        """Return the (T,) mask of a uniform sample of the tracks, which has about `count_per_view` in each view."""
        counts = np.bincount(self.view_indices)[self.view_indices]
        min_counts = np.minimum.reduceat(counts, self.anchor_indices) if len(counts) else counts
        return np.arange(len(self.lengths)) * GOLDEN_RATIO % 1 * min_counts < count_per_view

    def compute_view_quantiles(
        self, values: np.ndarray, quantile: float, view_count: int, default: float
    ) -> np.ndarray:
        """Return each view's `quantile` of the (S,) `values`, ignoring NaN; `default` for a view with no values."""
        grouped, ends = _group_by_view(values, self.view_indices, view_count)
        result = np.full(view_count, default)
        for view, (start, end) in enumerate(pairwise([0, *ends.tolist()])):
            if end > start:
                group, rank = grouped[start:end], int(quantile * (end - start))
                group.partition(rank)
                result[view] = group[rank]
        return result

    def restrict_to_views(self, views: np.ndarray) -> tuple["FeatureTracks", np.ndarray]:
        """Return the tracks restricted to the sorted `views`, renumbered from 0, and their original track indices."""
        begin = np.searchsorted(views, self.anchor_views)
        lengths = np.searchsorted(views, self.end_views) - begin
        selection = np.flatnonzero(lengths > 1)
        begin, lengths = begin[selection], lengths[selection]
        view_indices = np.arange(lengths.sum()) + np.repeat(begin + lengths - np.cumsum(lengths), lengths)
        rows = np.repeat((self.anchor_indices - self.anchor_views)[selection], lengths) + views[view_indices]
        return FeatureTracks(begin, lengths, *self._take_observations(rows)), selection

    def _take_observations(self, rows: np.ndarray) -> list[np.ndarray]:
        return [column.take(rows, axis=0) for column in (self.points, self.velocities, self.whitenings)]


@cached_jit()
def _group_by_view(values: np.ndarray, views: np.ndarray, view_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Counting-sort the `values` that are not NaN by their `views`; return them and the end of each view's group."""
    offsets, grouped = np.zeros(view_count + 1, np.int64), np.empty(len(values))
    for i in range(len(values)):
        offsets[views[i] + 1] += not np.isnan(values[i])
    for view in range(view_count):
        offsets[view + 1] += offsets[view]
    for i in range(len(values)):
        if not np.isnan(values[i]):
            grouped[offsets[views[i]]] = values[i]
            offsets[views[i]] += 1
    return grouped, offsets[:-1]


@jit_fastmath
def _estimate_velocities(anchor_views: np.ndarray, lengths: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return central differences. At the ends of a track, the view's mean acceleration replaces the missing step."""
    view_count = 0
    for track in range(len(lengths)):
        view_count = max(view_count, anchor_views[track] + lengths[track])
    velocities, accelerations, counts = np.empty_like(points), np.zeros((view_count, 2)), np.ones(view_count)
    start = 0
    for track in range(len(lengths)):
        for row in range(start + 1, start + lengths[track] - 1):
            view = anchor_views[track] + row - start
            counts[view] += 1
            for axis in range(2):
                velocities[row, axis] = (points[row + 1, axis] - points[row - 1, axis]) / 2
                accelerations[view, axis] += points[row + 1, axis] - 2 * points[row, axis] + points[row - 1, axis]
        start += lengths[track]
    start = 0
    for track in range(len(lengths)):
        for offset, sign in ((0, 1), (lengths[track] - 1, -1)):
            row, view = start + offset, anchor_views[track] + offset
            for axis in range(2):
                difference = points[row + sign, axis] - points[row, axis]
                velocities[row, axis] = sign * (difference - accelerations[view, axis] / counts[view] / 2)
        start += lengths[track]
    return velocities


@dataclass(frozen=True)
class TrackingResult:
    """The output of `FeatureTracker`."""

    width: int
    height: int
    view_of_frame: np.ndarray
    """(N,) view index of each frame."""
    textured: np.ndarray
    """(V,) whether each view has enough corners to track."""
    linked: np.ndarray
    """(V,) whether enough points were tracked into each view from the previous one."""
    keyframes: np.ndarray
    """Ascending view indices. Every track starts in a keyframe, and every run of linked views ends in one."""
    keyframe_images: list[np.ndarray]
    """The grayscale image of each keyframe, at DESCRIPTOR_LEVEL."""
    tracks: FeatureTracks
