"""Estimate the up vector as the direction along which landmark heights are most concentrated.

Horizontal surfaces at any height contribute, so both ends of a staircase agree. Parallel planes stay parallel under
a wrong focal length, whereas the direction of a vanishing point would change.
"""

from dataclasses import dataclass

import numpy as np

from wmenv.evaluators import thresholds
from wmenv.evaluators.perception.camera import CameraEstimate

MAX_LANDMARKS = 2000
MAX_RELATIVE_DEPTH_ERROR = 0.1  # standard error as a fraction of the inverse depth
PITCH_RANGE, ROLL_RANGE = np.radians([-15, 65]), np.radians([-12, 12])
INITIAL_ANGLE_STEP, SEARCH_LEVELS = np.radians(3), 4
MIN_BIN_WIDTH = 0.004  # fraction of the median landmark depth
INITIAL_MOTION_FRACTION = 0.15  # fraction of the maximum displacement
LEVEL_MOTION_WEIGHT = 5.0
MAX_INITIAL_SLOPE = 0.7  # sine of the slope above which the initial motion is not treated as horizontal
HEIGHT_SAMPLE_COUNT = 12


@dataclass(frozen=True)
class GroundPlane:
    up: np.ndarray
    """(3,) unit vector opposite to gravity, in the first camera's coordinates."""
    camera_height: float | None = None
    """Height of the first camera above the ground just ahead; None if too few landmarks lie there."""
    is_observed: bool = False
    """Whether `up` was fitted to a horizontal plane.

    If False, `up` assumes that the initial motion is horizontal or, failing that, the default pitch.
    """

    @property
    def axes(self) -> np.ndarray:
        """(3, 3) rows right, forward and up. Forward is the first optical axis projected onto the ground."""
        right = np.cross([0, 0, 1], self.up)
        right /= np.linalg.norm(right)
        return np.array([right, np.cross(self.up, right), self.up])


def estimate_ground_plane(camera: CameraEstimate) -> GroundPlane:
    landmarks, default_up = camera.landmarks, _compute_up_vector(thresholds.DEFAULT_PITCH, 0.0)
    reliable = np.flatnonzero(landmarks.standard_errors < MAX_RELATIVE_DEPTH_ERROR * landmarks.inverse_depths)
    if len(reliable) < thresholds.MIN_GROUND_POINTS:
        return GroundPlane(default_up)
    landmarks = landmarks.select_rows(reliable[:: -(-len(reliable) // MAX_LANDMARKS)])
    initial_direction = _compute_initial_direction(camera)
    points, camera_centers = landmarks.to_world_points(camera.poses), camera.poses[landmarks.frame_indices, :3, 3]
    up = _search_up_vector(points, camera_centers, float(np.median(1 / landmarks.inverse_depths)), initial_direction)
    if _has_horizontal_plane(points, camera_centers, up):
        return GroundPlane(up, _estimate_camera_height(points, camera_centers, up), is_observed=True)
    if abs(default_up @ initial_direction) > MAX_INITIAL_SLOPE:
        return GroundPlane(default_up)
    up = default_up - (default_up @ initial_direction) * initial_direction
    up /= np.linalg.norm(up)
    return GroundPlane(up, _estimate_camera_height(points, camera_centers, up))


def _compute_up_vector(pitch: np.ndarray | float, roll: np.ndarray | float) -> np.ndarray:
    """Return the (..., 3) up vector of a camera pitched down by `pitch` and rolled by `roll`, in radians."""
    return -np.stack([np.sin(roll) * np.cos(pitch), np.cos(roll) * np.cos(pitch), np.sin(pitch)], axis=-1)


def _compute_initial_direction(camera: CameraEstimate) -> np.ndarray:
    """Return the (3,) unit direction of the camera's initial translation."""
    centers = camera.poses[:, :3, 3]
    distances = np.linalg.norm(centers, axis=1)
    first_index = (distances >= INITIAL_MOTION_FRACTION * distances.max()).argmax()
    return centers[first_index] / max(distances[first_index], 1e-9)


def _search_up_vector(
    points: np.ndarray, camera_centers: np.ndarray, median_depth: float, initial_direction: np.ndarray
) -> np.ndarray:
    """Search pitch and roll coarse to fine, with a height bin width proportional to the angular step."""
    step = INITIAL_ANGLE_STEP
    pitches, rolls = (np.arange(low, high + 1e-6, step) for low, high in (PITCH_RANGE, ROLL_RANGE))
    for _ in range(SEARCH_LEVELS):
        pitch, roll = (grid.ravel() for grid in np.meshgrid(pitches, rolls))
        up_vectors = _compute_up_vector(pitch, roll)
        # A ramp can have more landmarks than the level ground before it, so prefer planes parallel to the initial
        # motion.
        prior_weights = 1 + LEVEL_MOTION_WEIGHT / (1 + (up_vectors @ initial_direction / INITIAL_ANGLE_STEP) ** 4)
        pair_counts = _count_coplanar_pairs(
            points, camera_centers, up_vectors, median_depth * max(step / 4, MIN_BIN_WIDTH)
        )
        best = (prior_weights * pair_counts).argmax()
        step /= 3
        pitches, rolls = (angle[best] + step * np.arange(-3, 4) for angle in (pitch, roll))
    return up_vectors[best]


def _count_coplanar_pairs(
    points: np.ndarray, camera_centers: np.ndarray, up_vectors: np.ndarray, bin_width: float
) -> np.ndarray:
    """Count, for each of the (U, 3) `up_vectors`, the pairs of `points` at the same height within `bin_width`.

    Only points below the camera that observes them can be ground. `points` and `camera_centers` are (S, 3).
    """
    heights = up_vectors @ points.T
    below = heights < up_vectors @ camera_centers.T - 2 * bin_width
    positions = np.clip((heights - np.median(heights, axis=1, keepdims=True)) / bin_width + 128, 0, 256)
    bins = positions.astype(int) + 258 * np.arange(len(up_vectors))[:, None]
    upper_weights = positions % 1
    counts = sum(
        np.bincount((bins + offset).ravel(), (fraction * below).ravel(), 258 * len(up_vectors))
        for offset, fraction in enumerate((1 - upper_weights, upper_weights))
    )
    histograms = np.reshape(counts, (-1, 258))[:, 2:-3]
    return ((histograms[:, 1:] + histograms[:, :-1]) ** 2).sum(axis=1)


def _has_horizontal_plane(points: np.ndarray, camera_centers: np.ndarray, up: np.ndarray) -> bool:
    """Return whether enough of the `points` below their cameras have the same height along `up`."""
    vertical_offsets = (camera_centers - points) @ up
    heights = np.sort(points[vertical_offsets > 0] @ up)
    if len(heights) < thresholds.MIN_GROUND_POINTS:
        return False
    tolerance = thresholds.GROUND_THICKNESS * np.median(vertical_offsets[vertical_offsets > 0])
    inlier_count = (np.searchsorted(heights, heights + tolerance) - np.arange(len(heights))).max()
    return bool(inlier_count >= max(thresholds.MIN_GROUND_POINTS, thresholds.MIN_GROUND_FRACTION * len(heights)))


def _estimate_camera_height(points: np.ndarray, camera_centers: np.ndarray, up: np.ndarray) -> float | None:
    """Estimate the first camera's height from the points nearest to its projection onto the ground."""
    right, forward, heights = GroundPlane(up).axes @ points[points @ up < np.minimum(0, camera_centers @ up)].T
    if len(heights) < thresholds.MIN_GROUND_POINTS:
        return None
    # Prefer central points (fences and walls are at the sides) and low points (objects stand above the ground).
    order = np.argsort(np.hypot(3 * right, forward) / np.sqrt(-heights))
    return -float(np.median(heights[order[:HEIGHT_SAMPLE_COUNT]]))
