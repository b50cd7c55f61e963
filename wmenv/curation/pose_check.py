"""Validates external poses against the trajectory estimated from the video, and detects convention errors."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from wmenv.geometry import compute_rotation_angle, invert_poses, rebase_to_first_pose

# Errors are relative to the estimated motion: 0 for an identical trajectory, 1 for a stationary one.
MAX_RELATIVE_ERROR = 0.35
# A correction is accepted only if its error is below CORRECTION_RATIO * uncorrected error - ERROR_TOLERANCE.
CORRECTION_RATIO, ERROR_TOLERANCE = 0.5, 0.03


class PoseCheckResult(NamedTuple):
    poses: np.ndarray | None
    """(N, 4, 4), relative to the first camera, in median scene depths. None if no convention fits."""
    convention_error: str | None
    relative_error: float
    """Error of the uncorrected poses."""


class _ConventionFit(NamedTuple):
    poses: np.ndarray
    convention_error: str | None
    relative_error: float


def check_poses(external: np.ndarray, estimated: np.ndarray) -> PoseCheckResult:
    """Find the convention under which `external` matches `estimated`. Both are (N, 4, 4); `estimated` must move."""
    fits = [
        _fit_convention(poses, convention_error, estimated) for convention_error, poses in _iter_conventions(external)
    ]
    uncorrected, min_error = fits[0], min(fit.relative_error for fit in fits)
    # A simple trajectory fits several conventions equally well; report the simplest.
    best = next(fit for fit in fits if fit.relative_error <= min_error + ERROR_TOLERANCE / 2)
    best = (
        best if best.relative_error < CORRECTION_RATIO * uncorrected.relative_error - ERROR_TOLERANCE else uncorrected
    )
    return (
        PoseCheckResult(best.poses, best.convention_error, uncorrected.relative_error)
        if best.relative_error < MAX_RELATIVE_ERROR
        else PoseCheckResult(None, None, uncorrected.relative_error)
    )


def _iter_conventions(external: np.ndarray) -> Iterator[tuple[str | None, np.ndarray]]:
    """Yield (error description, corrected poses) for 16 conventions, most likely first; the first is unchanged."""
    flips = ("", "yz", "y", "z", "x", "xy", "xz", "xyz")
    for axes, inverted in sorted(product(flips, (False, True)), key=lambda pair: bool(pair[0]) + pair[1]):
        flip = np.diag([-1.0 if axis in axes else 1.0 for axis in "xyzw"])
        errors = ["the matrices are inverted"] * inverted + ([_describe_flip(axes)] if axes else [])
        yield (
            " and ".join(errors) or None,
            flip @ rebase_to_first_pose(invert_poses(external) if inverted else external) @ flip,
        )


def _describe_flip(axes: str) -> str:
    if len(axes) == 1:
        return f"the {axes} axis is flipped"
    hint = {"yz": ", as in OpenGL", "xyz": ", which negates the positions"}.get(axes, "")
    return f"the {', '.join(axes[:-1])} and {axes[-1]} axes are flipped{hint}"


def _fit_convention(poses: np.ndarray, convention_error: str | None, estimated: np.ndarray) -> _ConventionFit:
    positions, estimated_positions = poses[:, :3, 3], estimated[:, :3, 3]
    scaled = poses.copy()
    # Match the norms. A least-squares scale would shrink a misdirected trajectory to zero and hide the error.
    scaled[:, :3, 3] *= np.linalg.norm(estimated_positions) / (np.linalg.norm(positions) or 1)
    errors = np.linalg.norm(scaled[:, :3, 3] - estimated_positions, axis=1) + compute_rotation_angle(poses, estimated)
    return _ConventionFit(scaled, convention_error, float(errors.mean() / compute_view_displacement(estimated).mean()))


def compute_view_displacement(poses: np.ndarray) -> np.ndarray:
    """Return each pose's distance from the first: translation in scene depths plus rotation in radians."""
    return np.linalg.norm(poses[:, :3, 3], axis=1) + compute_rotation_angle(poses[0], poses)
