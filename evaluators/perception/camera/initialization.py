"""Initial reconstructions of a window. Bundle adjustment converges only to a local minimum, so several are tried."""

from itertools import accumulate

import cv2
import numpy as np

from wmenv.evaluators.perception.camera.bundle_adjustment import Reconstruction
from wmenv.evaluators.perception.camera.calibration import LOG_FOCAL
from wmenv.evaluators.perception.camera.tracks import FeatureTracks
from wmenv.geometry import exp_so3, log_so3

ROTATION_NOISE_SCALE = 4.0  # pixels; the parallax that a rotation-only fit must tolerate
ESSENTIAL_INLIER_THRESHOLD = 0.5  # pixels
MIN_CORRESPONDENCES, MIN_CORRESPONDENCE_FRACTION = 20, 0.4


def initialize_rotation_only(tracks: FeatureTracks, view_count: int, calibration: np.ndarray) -> Reconstruction:
    """Chain the best-fit rotations between consecutive views, with zero translation."""
    focal = np.exp(calibration[LOG_FOCAL])
    rays = np.column_stack([tracks.points, np.full(len(tracks.points), focal)])
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    ends = np.flatnonzero(tracks.view_indices > tracks.anchor_views[tracks.track_indices])
    steps = _estimate_rotations(
        rays[ends - 1], rays[ends], tracks.view_indices[ends] - 1, view_count - 1, ROTATION_NOISE_SCALE / focal
    )
    rotations = list(accumulate(steps, np.matmul, initial=np.eye(3)))
    return Reconstruction(
        np.array(rotations), np.zeros((view_count, 3)), np.ones(len(tracks.anchor_views)), calibration
    )


def reverse_depths(reconstruction: Reconstruction) -> Reconstruction:
    """Return the depth-reversed (Necker) solution, which produces almost the same flow.

    Inverse depths are reflected about their mean, lateral translation is negated, and a rotation compensates.
    """
    mean_inverse_depth = reconstruction.inverse_depths.mean() if len(reconstruction.inverse_depths) else 1.0
    rotations, centers = [np.eye(3)], [np.zeros(3)]
    relative_rotations = reconstruction.rotations[:-1].swapaxes(1, 2) @ reconstruction.rotations[1:]
    translations = np.einsum("nji,nj->ni", reconstruction.rotations[:-1], np.diff(reconstruction.centers, axis=0))
    for rotation, translation in zip(
        relative_rotations @ exp_so3(2 * mean_inverse_depth * np.cross([0, 0, 1], translations)),
        translations * [-1, -1, 1],
        strict=True,
    ):
        centers.append(centers[-1] + rotations[-1] @ translation)
        rotations.append(rotations[-1] @ rotation)
    return Reconstruction(
        np.array(rotations),
        np.array(centers),
        np.maximum(2 * mean_inverse_depth - reconstruction.inverse_depths, 0),
        reconstruction.calibration,
    )


def initialize_from_essential_matrix(tracks: FeatureTracks, rotation_only: Reconstruction) -> Reconstruction | None:
    """Initialize constant-velocity motion from the essential matrix of the widest usable pair of views.

    The pair is the first view and the last one that has enough tracks in common with it. Returns None if there is no
    such pair or the fit fails.
    """
    lengths = np.where(tracks.anchor_views == 0, tracks.lengths, 0)
    min_count = max(MIN_CORRESPONDENCES, int(MIN_CORRESPONDENCE_FRACTION * np.count_nonzero(lengths)))
    if np.count_nonzero(lengths) < min_count:
        return None
    last_view = np.sort(lengths)[-min_count] - 1
    rows = tracks.anchor_indices[lengths > last_view]
    pose = _estimate_relative_pose(
        tracks.points[rows] / rotation_only.focal,
        tracks.points[rows + last_view] / rotation_only.focal,
        rotation_only.focal,
    )
    if pose is None:
        return None
    rotation, center = pose
    fractions = np.arange(len(rotation_only.centers))[:, None] / last_view
    rotations = (
        exp_so3(fractions * log_so3(rotation @ rotation_only.rotations[last_view, None].swapaxes(1, 2)))
        @ rotation_only.rotations
    )
    return Reconstruction(rotations, fractions * center, rotation_only.inverse_depths, rotation_only.calibration)


def _estimate_rotations(
    old: np.ndarray, new: np.ndarray, steps: np.ndarray, step_count: int, noise_scale: float
) -> np.ndarray:
    """Fit each step's rotation from the (P, 3) unit rays `new` to `old`, by reweighted orthogonal Procrustes."""
    products = (old[:, :, None] * new[:, None]).reshape(-1, 9)
    weights = membership = (steps == np.arange(step_count)[:, None]).astype(float)
    for _ in range(3):
        u, _, vt = np.linalg.svd((weights @ products).reshape(-1, 3, 3) + 1e-9 * np.eye(3))
        u[:, :, 2] *= np.linalg.det(u @ vt)[:, None]
        cosines = (u @ vt).reshape(-1, 9) @ products.T
        weights = membership / (1 + 2 * (1 - cosines) / noise_scale**2)
    return u @ vt


def _estimate_relative_pose(old: np.ndarray, new: np.ndarray, focal: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the second camera's rotation and center, in median depths, from (P, 2) normalized coordinates."""
    essential, _ = cv2.findEssentialMat(
        old, new, np.eye(3), cv2.USAC_FAST, 0.99, ESSENTIAL_INLIER_THRESHOLD / focal, 100
    )
    if essential is None:
        return None
    rotation_a, rotation_b, direction = cv2.decomposeEssentialMat(essential[:3])
    rotation = max(rotation_a, rotation_b, key=np.trace)
    a, b = (np.column_stack([points, np.ones(len(points))]) for points in (old, new))
    normals = np.cross(b, direction.ravel())
    inverse_depths = -(np.cross(b, a @ rotation.T) * normals).sum(axis=1) / ((normals**2).sum(axis=1) + 1e-9)
    return rotation.T, -rotation.T @ direction.ravel() * np.median(inverse_depths)
