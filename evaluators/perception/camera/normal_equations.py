"""Numba kernels that build the normal equations of bundle adjustment from the observations.

A view has six unknowns: a rotation increment in world coordinates, then a translation of its center. Tracks span
consecutive views, so the camera matrix is banded. It is stored as `band[i, k] = matrix[i, i + k]`. Its border has
BORDER_SIZE columns: the gradient, then one for each calibration parameter.
"""

from typing import NamedTuple

import numpy as np

from wmenv.evaluators.perception.camera.calibration import (
    CALIBRATION_SIZE,
    CENTER_X,
    CENTER_Y,
    DISTORTION,
    LOG_FOCAL,
    READOUT,
    correct_point,
)
from wmenv.evaluators.perception.camera.reprojection import MIN_Z, whiten_error
from wmenv.evaluators.perception.camera.vectors import (
    Vector,
    add_scaled,
    compute_baseline,
    cross_product,
    dot_product,
    rotate_to_camera,
    rotate_to_world,
)
from wmenv.jit import jit_fastmath, jit_inline

BORDER_SIZE = 1 + CALIBRATION_SIZE
_ROW_SIZE = 6 + BORDER_SIZE


class NormalEquations(NamedTuple):
    band: np.ndarray
    """(6V, bandwidth) poses by poses."""
    border: np.ndarray
    """(6V, BORDER_SIZE) poses by the border."""
    corner: np.ndarray
    """(BORDER_SIZE, BORDER_SIZE) the border by itself."""
    coupling: np.ndarray
    """(6S,) the pose of each observation by the inverse depth of its track."""
    depth_terms: np.ndarray
    """(T, 1 + BORDER_SIZE) each inverse depth by itself, then by the border."""

    @classmethod
    def allocate(cls, view_count: int, band_views: int, track_count: int, observation_count: int) -> "NormalEquations":
        return cls(
            np.zeros((6 * view_count, 6 * band_views)),
            np.zeros((6 * view_count, BORDER_SIZE)),
            np.zeros((BORDER_SIZE, BORDER_SIZE)),
            np.zeros(6 * observation_count),
            np.zeros((track_count, 1 + BORDER_SIZE)),
        )


@jit_fastmath
def accumulate_observations(
    anchor_views: np.ndarray,
    lengths: np.ndarray,
    points: np.ndarray,
    velocities: np.ndarray,
    whitenings: np.ndarray,
    rotations: np.ndarray,
    centers: np.ndarray,
    inverse_depths: np.ndarray,
    calibration: np.ndarray,
    weights: np.ndarray,
    band: np.ndarray,
    border: np.ndarray,
    corner: np.ndarray,
    coupling: np.ndarray,
    depth_terms: np.ndarray,
) -> None:
    """Add all observations to the normal equations.

    The Jacobian of the anchor's pose is a linear function of that of the observing view's pose. So products are summed
    for the view alone, and expanded once for each pair of views.
    """
    pair_sums = np.zeros((band.shape[1] // 6, _ROW_SIZE, _ROW_SIZE))
    expanded = np.empty((6, _ROW_SIZE))
    first, second = np.empty(_ROW_SIZE), np.empty(_ROW_SIZE)  # the Jacobian rows of x and y
    focal, start = np.exp(calibration[LOG_FOCAL]), 0
    for track in range(len(anchor_views)):
        anchor, inverse_depth = anchor_views[track], inverse_depths[track]
        u, v, _ = correct_point(points, velocities, start, calibration)
        ray = rotate_to_world(rotations, anchor, (u / focal, v / focal, 1.0))
        anchor_terms = u, v, points[start, 0], points[start, 1], velocities[start, 0], velocities[start, 1]
        for offset in range(1, lengths[track]):
            view, row = np.uint64(anchor + offset), np.uint64(start + offset)
            baseline = compute_baseline(centers, anchor, view)
            point = add_scaled(ray, inverse_depth, baseline)
            x, y, z = rotate_to_camera(rotations, view, point)
            if z <= MIN_Z:
                continue
            x, y, gain = x / z, y / z, focal / z
            u, v, magnification = correct_point(points, velocities, row, calibration)
            along_x = rotate_to_world(rotations, view, (gain, 0.0, -gain * x))
            along_y = rotate_to_world(rotations, view, (0.0, gain, -gain * y))
            _write_pose_row(first, along_x, point, inverse_depth)
            _write_pose_row(second, along_y, point, inverse_depth)
            gradient_x, gradient_y = (
                rotate_to_camera(rotations, anchor, along_x),
                rotate_to_camera(rotations, anchor, along_y),
            )
            _write_border_row(first, gradient_x, focal, x, u, anchor_terms, points, velocities, row, 0)
            _write_border_row(second, gradient_y, focal, y, v, anchor_terms, points, velocities, row, 1)
            weight, pair = weights[row] / magnification**2, np.uint64(offset)
            for i in range(_ROW_SIZE):
                first[i], second[i] = whiten_error(whitenings, row, first[i], second[i])
            for i in range(_ROW_SIZE):
                a, b = weight * first[i], weight * second[i]
                for j in range(_ROW_SIZE):
                    if j >= i:
                        pair_sums[pair, i, j] += a * first[j] + b * second[j]
            depth_x, depth_y = whiten_error(
                whitenings, row, dot_product(along_x, baseline), dot_product(along_y, baseline)
            )
            depth_terms[track, 0] += weight * (depth_x**2 + depth_y**2)
            depth_x, depth_y = weight * depth_x, weight * depth_y
            for i in range(BORDER_SIZE):
                depth_terms[track, 1 + i] += depth_x * first[6 + i] + depth_y * second[6 + i]
            index = np.uint64(6 * (start + offset))
            for i in range(6):
                coupling[index + np.uint64(i)] = depth_x * first[i] + depth_y * second[i]
            for i in range(6):
                coupling[np.uint64(6 * start + i)] += _transfer_to_anchor(coupling, index, baseline, i)
        start += lengths[track]
        if track + 1 == len(anchor_views) or anchor_views[track + 1] != anchor:
            _flush_pair_sums(pair_sums, expanded, centers, anchor, band, border, corner)


@jit_inline
def _write_pose_row(output: np.ndarray, gradient: Vector, point: Vector, inverse_depth: float) -> None:
    """Write the derivatives of one image coordinate by the view's pose, from its `gradient` by the world `point`."""
    output[0], output[1], output[2] = cross_product(gradient, point)
    output[3], output[4], output[5] = add_scaled((0.0, 0.0, 0.0), -inverse_depth, gradient)


@jit_inline
def _write_border_row(
    output: np.ndarray,
    gradient: Vector,
    focal: float,
    projection: float,
    observed: float,
    anchor_terms: tuple,
    points: np.ndarray,
    velocities: np.ndarray,
    row: int,
    axis: int,
) -> None:
    """Write the residual along `axis` and its derivatives by the calibration. `gradient` is by the anchor's ray."""
    u, v, x, y, velocity_x, velocity_y = anchor_terms
    gx, gy, residual = gradient[0] / focal, gradient[1] / focal, focal * projection - observed
    squared_radius = points[row, 0] ** 2 + points[row, 1] ** 2
    output[6] = residual
    output[7 + LOG_FOCAL] = focal * projection - gx * u - gy * v
    output[7 + DISTORTION] = (gx * x + gy * y) * (x * x + y * y) - squared_radius * (points[row, axis] + 2 * residual)
    output[7 + READOUT] = points[row, 1] * velocities[row, axis] - y * (gx * velocity_x + gy * velocity_y)
    output[7 + CENTER_X], output[7 + CENTER_Y] = (axis == 0) - gx, (axis == 1) - gy


@jit_inline
def _transfer_to_anchor(values: np.ndarray, index: int, baseline: Vector, i: int) -> float:
    """Return the derivative by the anchor's unknown `i`, from the six by the view's that start at `values[index]`."""
    if i >= 3:
        return -values[index + np.uint64(i)]
    j, k = (i + 1) % 3, (i + 2) % 3
    cross = values[index + np.uint64(3 + j)] * baseline[k] - values[index + np.uint64(3 + k)] * baseline[j]
    return -values[index + np.uint64(i)] - cross


@jit_inline
def _flush_pair_sums(
    pair_sums: np.ndarray,
    expanded: np.ndarray,
    centers: np.ndarray,
    anchor: int,
    band: np.ndarray,
    border: np.ndarray,
    corner: np.ndarray,
) -> None:
    """Add the upper triangles `pair_sums` of `anchor` and each later view to the equations, and reset them."""
    for offset in range(1, len(pair_sums)):
        sums, view = pair_sums[offset], anchor + offset
        if sums[0, 0] == 0:
            continue
        baseline = compute_baseline(centers, anchor, view)
        for i in range(_ROW_SIZE):
            for j in range(i):
                sums[i, j] = sums[j, i]
        for j in range(_ROW_SIZE):
            for i in range(6):
                expanded[i, j] = _transfer_to_anchor(sums[j], np.uint64(0), baseline, i)
        for i in range(6):
            for j in range(6):
                band[6 * anchor + i, 6 * offset + j - i] += expanded[i, j]
                if j >= i:
                    band[6 * view + i, j - i] += sums[i, j]
                    band[6 * anchor + i, j - i] += _transfer_to_anchor(expanded[i], np.uint64(0), baseline, j)
            for j in range(BORDER_SIZE):
                border[6 * view + i, j] += sums[i, 6 + j]
                border[6 * anchor + i, j] += expanded[i, 6 + j]
        for i in range(BORDER_SIZE):
            for j in range(BORDER_SIZE):
                corner[i, j] += sums[6 + i, 6 + j]
        sums[:] = 0.0


@jit_fastmath
def accumulate_pose_observations(
    anchor_views: np.ndarray,
    lengths: np.ndarray,
    points: np.ndarray,
    velocities: np.ndarray,
    whitenings: np.ndarray,
    rotations: np.ndarray,
    centers: np.ndarray,
    inverse_depths: np.ndarray,
    calibration: np.ndarray,
    weights: np.ndarray,
    band: np.ndarray,
    border: np.ndarray,
) -> None:
    """Add all observations to the equations of the observing poses, with the anchors and all else fixed."""
    first, second = np.empty(6), np.empty(6)
    focal, start = np.exp(calibration[LOG_FOCAL]), 0
    for track in range(len(anchor_views)):
        anchor, inverse_depth = anchor_views[track], inverse_depths[track]
        u, v, _ = correct_point(points, velocities, start, calibration)
        ray = rotate_to_world(rotations, anchor, (u / focal, v / focal, 1.0))
        for offset in range(1, lengths[track]):
            view, row = np.uint64(anchor + offset), np.uint64(start + offset)
            point = add_scaled(ray, inverse_depth, compute_baseline(centers, anchor, view))
            x, y, z = rotate_to_camera(rotations, view, point)
            if z <= MIN_Z:
                continue
            x, y, gain, weight = x / z, y / z, focal / z, weights[row]
            u, v, _ = correct_point(points, velocities, row, calibration)
            _write_pose_row(first, rotate_to_world(rotations, view, (gain, 0.0, -gain * x)), point, inverse_depth)
            _write_pose_row(second, rotate_to_world(rotations, view, (0.0, gain, -gain * y)), point, inverse_depth)
            error_x, error_y = whiten_error(whitenings, row, focal * x - u, focal * y - v)
            for i in range(6):
                first[i], second[i] = whiten_error(whitenings, row, first[i], second[i])
            for i in range(6):
                matrix_row, a, b = np.uint64(6 * (anchor + offset) + i), weight * first[i], weight * second[i]
                border[matrix_row, 0] += a * error_x + b * error_y
                for j in range(6):
                    if j >= i:
                        band[matrix_row, j - i] += a * first[j] + b * second[j]
        start += lengths[track]
