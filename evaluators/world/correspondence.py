"""Dense correspondence between keyframes: a guess from feature tracks, refined by optical flow."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32

from wmenv.evaluators.perception.dense_flow import compute_flow, get_identity_map
from wmenv.evaluators.world.images import interpolate_sparse, is_in_view, sample_image, sample_mask
from wmenv.evaluators.world.keyframes import Keyframe, KeyframeSequence
from wmenv.simd import jit_kernel

MIN_TRACK_MATCHES, MAX_FITTED_MATCHES = 8, 64
CELL_SIZE = 8
TRACK_WEIGHT = 1.5  # of one track in its cell, relative to the smooth interpolation of all others


class Correspondence(NamedTuple):
    """Where each pixel of a keyframe was in an earlier one."""

    positions: np.ndarray
    """(H, W, 2) position map."""
    in_view: np.ndarray
    """(H, W) whether the pixel was inside the earlier frame, and every frame of a chain in between."""

    def chain(self, earlier: "Correspondence") -> "Correspondence":
        """Extend this correspondence by one that starts at its source keyframe."""
        if not earlier.in_view.any():
            return earlier
        in_view = self.in_view & sample_mask(earlier.in_view, self.positions)
        return Correspondence(sample_image(earlier.positions, self.positions), in_view)


def match_consecutive_keyframes(sequence: KeyframeSequence) -> list[Correspondence]:
    """Return the correspondence from each keyframe after the first to the previous one."""
    return [
        refine_positions(target.gray, source.gray, _guess_positions(sequence, target, source))
        for source, target in pairwise(sequence.keyframes)
    ]


def refine_positions(target: np.ndarray, source: np.ndarray, guess: np.ndarray) -> Correspondence:
    """Refine the position map `guess`, from uint8 gray `target` into `source`."""
    in_view, identity = is_in_view(guess, source.shape), get_identity_map(*target.shape)
    expected = cv2.copyTo(sample_image(source, guess), in_view.view(np.uint8), target.copy())
    shifted = identity + compute_flow(target, expected)
    # Sampling the displacement instead of the position extrapolates correctly beyond the border.
    positions = shifted + sample_image(guess - identity, shifted)
    return Correspondence(positions, in_view & is_in_view(positions, source.shape))


def apply_homography(homography: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Transform a position map. Points behind the camera go far outside the image."""
    transformed = np.empty(positions.shape, float32)
    _project_positions(homography.astype(float32, order="C"), positions.ravel(), transformed.ravel())
    return transformed


@jit_kernel
def _project_positions(homography: np.ndarray, positions: np.ndarray, transformed: np.ndarray) -> None:
    a, b, c, d = homography[0, 0], homography[0, 1], homography[0, 2], homography[1, 0]
    e, f, g, h, k = homography[1, 1], homography[1, 2], homography[2, 0], homography[2, 1], homography[2, 2]
    for i in range(len(positions) // 2):
        x, y = positions[2 * i], positions[2 * i + 1]
        depth = g * x + h * y + k
        u, v, is_behind = (a * x + b * y + c) / depth, (d * x + e * y + f) / depth, depth < float32(0.05)
        transformed[2 * i] = float32(-1e4) if is_behind else u
        transformed[2 * i + 1] = float32(-1e4) if is_behind else v


def fit_homography(points: np.ndarray, matches: np.ndarray) -> np.ndarray | None:
    """Robustly fit the (3, 3) map from (M, 2) `points` to `matches`; None if there are too few."""
    if len(points) < MIN_TRACK_MATCHES:
        return None
    stride = -(-len(points) // MAX_FITTED_MATCHES)
    return cv2.findHomography(points[::stride], matches[::stride], cv2.RANSAC, 3.0, maxIters=50)[0]


def _guess_positions(sequence: KeyframeSequence, target: Keyframe, source: Keyframe) -> np.ndarray:
    """Interpolate the tracks, which follow moving objects too and do not depend on the estimated pose."""
    (height, width), (points, matches) = sequence.shape, sequence.get_track_positions([target, source])
    homography = fit_homography(points, matches)
    corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]])
    if homography is None or (corners @ homography[2] < 0.3).any():
        homography = sequence.get_plane_homography(target, source)
    guess = apply_homography(homography, get_identity_map(height, width))
    if len(points) < MIN_TRACK_MATCHES:
        return guess
    residuals = matches - cv2.perspectiveTransform(points[None], homography)[0]
    grid_shape = -(-height // CELL_SIZE), -(-width // CELL_SIZE)
    cells = (points[:, ::-1] * grid_shape / (height, width)).astype(int)
    cell_indices, cell_count = np.ravel_multi_index(tuple(cells.T), grid_shape, mode="clip"), np.prod(grid_shape)
    counts = np.bincount(cell_indices, minlength=cell_count)
    means = np.column_stack([np.bincount(cell_indices, axis, cell_count) / counts.clip(1) for axis in residuals.T])
    dense = interpolate_sparse(means.reshape(*grid_shape, 2), TRACK_WEIGHT * counts.reshape(grid_shape))
    return guess + cv2.resize(dense, (width, height))
