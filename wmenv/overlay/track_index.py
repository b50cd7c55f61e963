"""Lookup of feature tracks by frame index."""

import numpy as np

from wmenv.evaluators.perception.camera import TrackingResult


class TrackIndex:
    """Returns positions in the pixels of a pane of `size` (width, height) that shows the tracked image."""

    def __init__(self, tracking: TrackingResult, size: tuple[int, int]) -> None:
        self._tracks, self._view_of_frame = tracking.tracks, tracking.view_of_frame
        self._last_views = self._tracks.anchor_views + self._tracks.lengths - 1
        self._row_offsets = self._tracks.anchor_indices - self._tracks.anchor_views
        self._scale, self._center = np.divide(size, (tracking.width, tracking.height)), np.subtract(size, 1) / 2

    def get_track_histories(self, frame_index: int, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the frame's (T, `length`, 2) recent positions, oldest first, and whether each track ends in it."""
        views = self._view_of_frame[np.arange(frame_index - length + 1, frame_index + 1).clip(0)]
        selection = self._select_tracks(views[-1], views[-1])
        views_by_track = np.maximum(views, self._tracks.anchor_views[selection, None])
        is_ending = (self._last_views[selection] == views[-1]) & (views[-1] < self._view_of_frame[-1])
        return self._get_positions(self._row_offsets[selection, None] + views_by_track), is_ending

    def get_matches(self, first_index: int, second_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the (T, 2) positions, in each of two frames, of the tracks that both contain."""
        first, second = self._view_of_frame[[first_index, second_index]]
        offsets = self._row_offsets[self._select_tracks(min(first, second), max(first, second))]
        return self._get_positions(offsets + first), self._get_positions(offsets + second)

    def _select_tracks(self, first_view: int, last_view: int) -> np.ndarray:
        return np.flatnonzero((self._tracks.anchor_views <= first_view) & (self._last_views >= last_view))

    def _get_positions(self, rows: np.ndarray) -> np.ndarray:
        return self._tracks.points[rows] * self._scale + self._center
