"""Distinguish a digital zoom from forward translation, in which near objects expand faster than distant ones."""

import math
from functools import cache

import numpy as np

from wmenv.evaluators.perception.camera.bundle_adjustment import Reconstruction
from wmenv.evaluators.perception.camera.feature_tracker import MIN_POINTS
from wmenv.evaluators.perception.camera.tracks import FeatureTracks
from wmenv.geometry import compute_rotation_angle

# Each range is a ratio to the flow that the scale change causes. The zoom weight falls from 1 to 0 across it.
PARALLAX_RANGE = 0.04, 0.07
RESIDUAL_RANGE = 0.25, 0.5
ROTATION_RANGE = 0.4, 0.8  # pitching down can cancel the parallax of the ground
SHIFT_RANGE = 2.0, 4.0
RESIDUAL_QUANTILE = 0.93  # high, because a wall may fill the view except for a strip of floor
NOISE_FLOOR = 0.1  # pixels


def estimate_zoom_weights(
    keyframe_tracks: FeatureTracks, reconstruction: Reconstruction, keyframes: np.ndarray
) -> np.ndarray:
    """Return (V,) weights in [0, 1] for all views: 1 if the motion into the view is a 2D scaling without parallax.

    Parallax grows with the baseline and noise does not, so each keyframe interval is tested together with the
    neighboring interval that gives the longest baseline.
    """
    tracks, centers = keyframe_tracks, reconstruction.centers
    row_offsets = tracks.anchor_indices - tracks.anchor_views
    positions = tracks.points[:, 0] + 1j * tracks.points[:, 1]

    @cache
    def find_common_offsets(first: int, last: int) -> np.ndarray:
        return row_offsets[(tracks.anchor_views <= first) & (tracks.end_views > last)]

    @cache
    def compute_pair_weight(first: int, last: int) -> float:
        offsets = find_common_offsets(first, last)
        angle = compute_rotation_angle(reconstruction.rotations[first], reconstruction.rotations[last])
        old, new = positions[offsets + first], positions[offsets + last]
        return _compute_zoom_weight(old, new, tracks.whitenings[offsets + last], reconstruction.focal * float(angle))

    weights = np.zeros(len(keyframes))
    for end in range(1, len(keyframes)):
        pairs = [(end - 1, end), (end - 2, end), (end - 1, end + 1)]
        if pairs := [pair for pair in pairs if len(find_common_offsets(*pair)) >= MIN_POINTS]:
            weights[end] = compute_pair_weight(*max(pairs, key=lambda pair: math.dist(*centers[list(pair)])))
    return weights[np.searchsorted(keyframes, np.arange(keyframes[-1] + 1))]


def _compute_zoom_weight(old: np.ndarray, new: np.ndarray, whitenings: np.ndarray, rotation_flow: float) -> float:
    """`old` and `new` are complex pixel positions in two views; `rotation_flow` is in pixels."""
    scale_flow, shift, residuals = _fit_similarity_transform(old, new)

    def compute_ramp(flow: float, ratio_range: tuple[float, float]) -> float:
        return float(np.interp(flow / (scale_flow + 1e-6), ratio_range, (1, 0)))

    weight = compute_ramp(rotation_flow, ROTATION_RANGE) * compute_ramp(shift, SHIFT_RANGE)
    if not weight:
        return 0.0
    # Parallax residuals are parallel to the flow, whereas noise is as large perpendicular to it.
    directions = np.exp(1j * np.angle(new - old)) * np.array([[1], [1j]])
    a, b, c = whitenings.T
    errors = np.abs((residuals / directions).real) * np.hypot(
        a * directions.real + b * directions.imag, c * directions.imag
    )
    parallel, perpendicular = np.sort(errors)[:, int(RESIDUAL_QUANTILE * len(old))]
    parallax = parallel - perpendicular / 2 - NOISE_FLOOR
    return weight * compute_ramp(parallax, PARALLAX_RANGE) * compute_ramp(perpendicular, RESIDUAL_RANGE)


def _fit_similarity_transform(old: np.ndarray, new: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Fit a robust 2D similarity; return the flows of its scale change and shift, and the complex residuals."""
    weights = np.ones(len(old))
    for _ in range(3):
        weights /= weights.sum()
        old_center, new_center = weights @ old, weights @ new
        a, b = old - old_center, new - new_center
        factor = weights @ (a.conj() * b) / (weights @ np.abs(a) ** 2)
        errors = np.abs(residuals := b - factor * a)
        weights = 1 / (1 + (errors / (errors.sum() / len(errors) + 1e-3)) ** 2)
    return abs(abs(factor) - 1) * np.abs(a).mean(), abs(new_center - factor * old_center), residuals
