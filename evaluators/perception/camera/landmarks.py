"""Landmarks: the sparse point cloud, stored as observations with inverse depths and standard errors."""

from dataclasses import dataclass, fields

import numpy as np

from wmenv.evaluators.perception.camera.bundle_adjustment import Reconstruction
from wmenv.evaluators.perception.camera.calibration import correct_points
from wmenv.evaluators.perception.camera.tracks import FeatureTracks

NOISE_FLOOR = 0.15  # pixels; a short track overfits, so its reprojection error underestimates the noise
MAX_REPROJECTION_ERROR = 1.5  # pixels; a track with a larger RMS error is on a moving object


@dataclass(frozen=True)
class Landmarks:
    """One row for each of S landmark observations."""

    frame_indices: np.ndarray
    rays: np.ndarray
    """(S, 3) normalized image coordinates (x / z, y / z, 1) in the observing camera."""
    inverse_depths: np.ndarray
    """(S,) 1 / z, in the units of the camera poses."""
    standard_errors: np.ndarray
    """(S,) standard error of `inverse_depths`."""

    def select_rows(self, selection: np.ndarray) -> "Landmarks":
        return Landmarks(*(getattr(self, field.name)[selection] for field in fields(self)))

    def scale_depths(self, factor: np.ndarray | float) -> "Landmarks":
        """Return a copy with every depth multiplied by `factor`."""
        return Landmarks(self.frame_indices, self.rays, self.inverse_depths / factor, self.standard_errors / factor)

    def to_world_points(self, poses: np.ndarray) -> np.ndarray:
        """Return the (S, 3) points in the first camera's coordinates, given the (N, 4, 4) `poses`."""
        return poses[self.frame_indices, :3, 3] + np.einsum(
            "nij,nj->ni", poses[self.frame_indices, :3, :3], self.rays / self.inverse_depths[:, None]
        )


def build_landmarks(
    tracks: FeatureTracks,
    reconstruction: Reconstruction,
    squared_errors: np.ndarray,
    inverse_depths: np.ndarray,
    keyframes: np.ndarray,
    frame_indices: np.ndarray,
) -> Landmarks:
    """Collect the observations in the keyframes.

    `squared_errors` and `inverse_depths` come from `compute_reprojection_errors`. `frame_indices` (V,) maps views to
    frames.
    """
    rms_errors = np.sqrt(
        np.bincount(tracks.track_indices, squared_errors, len(tracks.anchor_views)) / (tracks.lengths - 1)
    )
    rows = np.flatnonzero(
        np.isin(tracks.view_indices, keyframes) & (rms_errors < MAX_REPROJECTION_ERROR)[tracks.track_indices]
    )
    track_indices, views = tracks.track_indices[rows], tracks.view_indices[rows]
    points = correct_points(tracks.points[rows], tracks.velocities[rows], reconstruction.calibration)
    rays = np.column_stack([points / reconstruction.focal, np.ones(len(rows))])
    directions = np.einsum("nij,nj->ni", reconstruction.rotations[views], rays)
    # Also use the baseline to the middle view, because a camera that returns has none between its end points.
    end_views = [tracks.anchor_views + (tracks.lengths - 1) // divisor for divisor in (1, 2)]
    baselines = (reconstruction.centers[end_views] - reconstruction.centers[tracks.anchor_views])[:, track_indices]
    lateral_baselines = np.linalg.norm(np.cross(baselines, directions), axis=2).max(axis=0)
    return Landmarks(
        frame_indices[views],
        rays,
        inverse_depths[rows],
        (NOISE_FLOOR + rms_errors[track_indices]) / (reconstruction.focal * lateral_baselines + 1e-6),
    )
