"""Numba kernels that solve the normal equations: they eliminate the inverse depths, then the poses.

The array arguments are the fields of `FeatureTracks` and `NormalEquations`.
"""

import numpy as np

from wmenv.evaluators.perception.camera.linear_systems import solve_symmetric
from wmenv.evaluators.perception.camera.normal_equations import BORDER_SIZE
from wmenv.evaluators.perception.camera.vectors import add_scaled, cross_product, dot_product
from wmenv.jit import jit_fastmath

FIXED_POSE_CURVATURE = 1e14  # added to the Hessian diagonal to fix a pose
_BATCH_SIZE = 4  # tracks that update the band together, which saves most of the loads and stores


@jit_fastmath
def damp_equations(
    band: np.ndarray, depth_terms: np.ndarray, corner: np.ndarray, fixed_views: np.ndarray, damping: float
) -> None:
    for i in range(len(band)):
        band[i, 0] = band[i, 0] * (1 + damping) + 1e-3
    for view in fixed_views:
        for i in range(6):
            band[6 * view + i, 0] += FIXED_POSE_CURVATURE
    for track in range(len(depth_terms)):
        depth_terms[track, 0] *= 1 + damping
    for i in range(BORDER_SIZE):
        corner[i, i] *= 1 + damping


@jit_fastmath
def eliminate_depths(
    anchor_views: np.ndarray,
    lengths: np.ndarray,
    band: np.ndarray,
    border: np.ndarray,
    corner: np.ndarray,
    coupling: np.ndarray,
    depth_terms: np.ndarray,
) -> None:
    """Eliminate the inverse depths from `band`, `border` and `corner` in place, by the Schur complement."""
    batch, terms = np.zeros((_BATCH_SIZE, band.shape[1] + 16)), np.zeros((_BATCH_SIZE, BORDER_SIZE))
    start = count = size = 0
    for track in range(len(anchor_views)):
        anchor, gain = anchor_views[track], 1 / np.sqrt(depth_terms[track, 0])
        for i in range(6 * lengths[track]):
            batch[count, i] = gain * coupling[np.uint64(start + i)]
        for i in range(BORDER_SIZE):
            terms[count, i] = gain * depth_terms[track, 1 + i]
        start, count, size = start + 6 * lengths[track], count + 1, max(size, 6 * lengths[track])
        if count < _BATCH_SIZE and track + 1 < len(anchor_views) and anchor_views[track + 1] == anchor:
            continue
        for i in range(size):
            a, b, c, d, row = batch[0, i], batch[1, i], batch[2, i], batch[3, i], np.uint64(6 * anchor + i)
            for k in range(BORDER_SIZE):
                border[row, k] -= a * terms[0, k] + b * terms[1, k] + c * terms[2, k] + d * terms[3, k]
            for k in range(size - i):
                j = np.uint64(i + k)
                band[row, k] -= a * batch[0, j] + b * batch[1, j] + c * batch[2, j] + d * batch[3, j]
        for m in range(count):
            for i in range(BORDER_SIZE):
                for k in range(BORDER_SIZE):
                    corner[i, k] -= terms[m, i] * terms[m, k]
            for i in range(size):
                batch[m, i] = 0.0
        count = size = 0


@jit_fastmath
def solve_bordered_band(band: np.ndarray, border: np.ndarray, corner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (6V,) pose update and the calibration update, by LDLᵀ factorization. Overwrites the arguments."""
    size, width = band.shape
    for i in range(size):
        band[i, 0], row_width = max(band[i, 0], 1e-9), min(width, size - i)
        while band[i, row_width - 1] == 0.0:
            row_width -= 1
        for j in range(1, row_width):
            factor, row = band[i, j] / band[i, 0], np.uint64(i + j)
            for k in range(row_width - j):
                band[row, k] -= factor * band[i, np.uint64(j + k)]
            for k in range(BORDER_SIZE):
                border[row, k] -= factor * border[i, k]
        for j in range(BORDER_SIZE):
            for k in range(BORDER_SIZE):
                corner[j, k] -= border[i, j] * border[i, k] / band[i, 0]
    system = np.empty((BORDER_SIZE - 1, BORDER_SIZE))
    for j in range(BORDER_SIZE - 1):
        for k in range(BORDER_SIZE):
            system[j, k] = corner[1 + j, (1 + k) % BORDER_SIZE]
    solve_symmetric(system)
    pose_update, calibration_update = np.empty(size), np.empty(BORDER_SIZE - 1)
    for j in range(BORDER_SIZE - 1):
        calibration_update[j] = -system[j, BORDER_SIZE - 1] / max(1.0, abs(system[0, BORDER_SIZE - 1]) / 0.3)
    for i in range(size - 1, -1, -1):
        total = border[i, 0]
        for j in range(BORDER_SIZE - 1):
            total += border[i, 1 + j] * calibration_update[j]
        for j in range(1, min(width, size - i)):
            total += band[i, np.uint64(j)] * pose_update[np.uint64(i + j)]
        pose_update[i] = -total / band[i, 0]
    return pose_update, calibration_update


@jit_fastmath
def solve_depths(
    anchor_views: np.ndarray,
    lengths: np.ndarray,
    coupling: np.ndarray,
    depth_terms: np.ndarray,
    pose_update: np.ndarray,
    calibration_update: np.ndarray,
) -> np.ndarray:
    """Return the (T,) update of the inverse depths, by back substitution."""
    update, start = np.empty(len(anchor_views)), 0
    for track in range(len(anchor_views)):
        gradient = depth_terms[track, 1]
        for i in range(6 * lengths[track]):
            gradient += coupling[np.uint64(start + i)] * pose_update[np.uint64(6 * anchor_views[track] + i)]
        for i in range(BORDER_SIZE - 1):
            gradient += depth_terms[track, 2 + i] * calibration_update[i]
        update[track] = -gradient / depth_terms[track, 0]
        start += 6 * lengths[track]
    return update


@jit_fastmath
def update_poses(rotations: np.ndarray, centers: np.ndarray, update: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rotations and centers after the (6V,) `update`. The Cayley transform keeps rotations orthonormal."""
    new_rotations, new_centers = np.empty_like(rotations), np.empty_like(centers)
    for view in range(len(centers)):
        half = update[6 * view] / 2, update[6 * view + 1] / 2, update[6 * view + 2] / 2
        gain = 2 / (1 + dot_product(half, half))
        for j in range(3):
            new_centers[view, j] = centers[view, j] + update[6 * view + 3 + j]
            column = rotations[view, 0, j], rotations[view, 1, j], rotations[view, 2, j]
            tangent = cross_product(half, column)
            rotated = add_scaled(column, gain, add_scaled(tangent, 1.0, cross_product(half, tangent)))
            new_rotations[view, 0, j], new_rotations[view, 1, j], new_rotations[view, 2, j] = rotated
    return new_rotations, new_centers
