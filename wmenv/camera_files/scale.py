"""Removes the dependence of a trajectory on the unit of its translations."""

import numpy as np

from wmenv.actions import TRANSLATION_PER_STEP

# Rounding to single precision moves a position by less than this fraction of its distance from the origin.
POSITION_PRECISION = 5e-7
# White noise has an extent of about 1.5 times its median second difference. A circle of MIN_JITTER_POSES has 3.4.
MAX_JITTER_EXTENT_RATIO, MIN_JITTER_POSES = 2.5, 9


def has_translation(poses: np.ndarray) -> bool:
    """Return whether the positions of (N, 4, 4) `poses` vary by more than rounding error or jitter."""
    positions = poses[:, :3, 3]
    extent = np.linalg.norm(positions - positions[0], axis=1).max()
    if extent <= POSITION_PRECISION * np.abs(positions).max():
        return False
    if len(poses) < MIN_JITTER_POSES:
        return True
    return bool(extent > MAX_JITTER_EXTENT_RATIO * np.median(np.linalg.norm(np.diff(positions, 2, axis=0), axis=1)))


def normalize_translation(poses: np.ndarray, step_count: int) -> np.ndarray:
    """Return `poses` with positions relative to the first, at the speed of a key when spread over `step_count` steps.

    The speed is the mean weighted by distance, so that pauses do not count. A program of keys is left unchanged.
    """
    scaled = poses.copy()
    scaled[:, :3, 3] -= poses[0, :3, 3]
    if has_translation(poses):
        distances = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1)
        speed = np.average(distances, weights=distances) * len(distances) / step_count
        scaled[:, :3, 3] *= TRANSLATION_PER_STEP / speed
    else:
        scaled[:, :3, 3] = 0
    return scaled
