"""Depth maps from an external estimator."""

from dataclasses import dataclass

import numpy as np

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.perception.camera.landmarks import Landmarks

MAX_LANDMARK_FRAMES, LANDMARK_GRID_SIZE = 48, 20
RELATIVE_DEPTH_ERROR = 0.02  # assumed standard error, as a fraction of the inverse depth


@dataclass(frozen=True)
class DepthMaps:
    maps: np.ndarray
    """(N, height, width) z-depths, centered on the frame and spanning its width. NaN marks missing depth."""
    focal: float | None = None
    """In map widths; None if the estimator gave no intrinsics."""

    def crop_letterbox(self, content_width_fraction: float) -> "DepthMaps":
        width = self.maps.shape[2]
        bar_width = round(width * (1 - content_width_fraction) / 2)
        return DepthMaps(
            self.maps[:, :, bar_width : width - bar_width], self.focal and self.focal / content_width_fraction
        )

    def sample_median_depths(self, positions: np.ndarray) -> np.ndarray:
        """Return the (N,) median depth at the (N, P, 2) `positions`, in image widths from the center.

        Frames with no valid depth at their positions are interpolated from the neighboring frames.
        """
        frame_count, height, width = self.maps.shape
        columns, rows = np.moveaxis(
            (positions * width + [width / 2, height / 2]).astype(int).clip(0, [width - 1, height - 1]), -1, 0
        )
        depths = self.maps[np.arange(frame_count)[:, None], rows, columns]
        valid_frames = np.flatnonzero(np.isfinite(depths).any(axis=1))
        if not len(valid_frames):
            raise UnmeasurableError("the depth maps have no valid depth inside the subject's mask")
        return np.interp(np.arange(frame_count), valid_frames, np.nanmedian(depths[valid_frames], axis=1))

    def sample_landmarks(self, focal: float) -> Landmarks:
        """Sample landmarks on a regular grid in at most MAX_LANDMARK_FRAMES frames. `focal` is in map widths."""
        frame_count, height, width = self.maps.shape
        grid_axes = [
            np.arange(0, frame_count, -(-frame_count // MAX_LANDMARK_FRAMES)),
            *(
                ((np.arange(LANDMARK_GRID_SIZE) + 0.5) * side / LANDMARK_GRID_SIZE).astype(int)
                for side in (height, width)
            ),
        ]
        frame_indices, rows, columns = (grid.ravel() for grid in np.meshgrid(*grid_axes, indexing="ij"))
        x, y = columns + 0.5 - width / 2, rows + 0.5 - height / 2
        rays = np.column_stack([x, y, np.full(len(x), focal * width)]) / (focal * width)
        inverse_depths = 1 / self.maps[frame_indices, rows, columns]
        return Landmarks(frame_indices, rays, inverse_depths, RELATIVE_DEPTH_ERROR * inverse_depths).select_rows(
            np.isfinite(inverse_depths)
        )
