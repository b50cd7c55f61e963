"""Trajectory tolerance: per-frame pose error against a reference trajectory, relative to a stationary camera."""

import numpy as np

from wmenv.evaluators import thresholds
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.metrics.base import Measure, Metric
from wmenv.geometry import compute_rotation_angle

# In apparent radians. The cap keeps rotation error significant on long trajectories.
MAX_TRANSLATION_WEIGHT = 0.5
# A scene may be this many times nearer than NOMINAL_DEPTH. Larger translation counts as uncommanded.
MAX_TRANSLATION_RATIO = 10


def compute_trajectory_tolerance(evidence: Evidence) -> Measure:
    observable = ~evidence.frame_validity.ignored
    estimated, commanded = evidence.made.poses[observable], evidence.asked.poses[observable]
    mean_translation = np.linalg.norm(commanded[:, :3, 3], axis=1).mean() / thresholds.NOMINAL_DEPTH
    weight = min(mean_translation, MAX_TRANSLATION_WEIGHT)
    excess_translation = np.maximum(
        0, np.linalg.norm(estimated[:, :3, 3], axis=1) - MAX_TRANSLATION_RATIO * mean_translation
    )
    if mean_translation and not evidence.command.has_translation_units:
        excess_translation[:] = 0
    errors = (
        weight * _compute_position_errors(estimated[:, :3, 3], commanded[:, :3, 3])
        + excess_translation
        + compute_rotation_angle(estimated, commanded)
    )
    # Normalize by the error of a stationary camera, which therefore scores 0.
    stationary_error = weight + compute_rotation_angle(commanded[0], commanded).mean()
    values = (
        1 - errors / stationary_error
        if stationary_error > 1e-6
        else 1 - np.maximum(0, errors - thresholds.MIN_DETECTABLE_MOTION) / thresholds.MIN_READABLE_MOTION
    )
    curve = np.full(len(observable), np.nan)
    curve[observable] = values.clip(0, 1)
    return Measure(float(values.mean()), curve)


def _compute_position_errors(estimated: np.ndarray, commanded: np.ndarray) -> np.ndarray:
    """Return (N,) errors of scale-aligned (N, 3) positions, over the mean commanded distance from the origin."""
    distances = np.linalg.norm(commanded, axis=1)
    if distances.max() < 1e-9:
        return np.zeros(len(commanded))
    # A negative scale would flip the direction, and an unbounded one would amplify jitter into a trajectory.
    scale = np.clip(
        (estimated * commanded).sum() / max((estimated * estimated).sum(), 1e-18),
        0,
        distances.max() / thresholds.MIN_DETECTABLE_MOTION,
    )
    return np.linalg.norm(scale * estimated - commanded, axis=1) / distances.mean()


TRAJECTORY_TOLERANCE = Metric(
    compute_trajectory_tolerance,
    MOTION_EXTRACTORS,
    label="Trajectory tolerance",
    category="control",
    description="How closely the camera follows the commanded poses, in position and time.",
)
