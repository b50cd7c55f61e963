"""Numba kernels that evaluate a reconstruction against its observations.

A track is parameterized by its ray in the anchor view and an inverse depth. The array arguments are the fields of
`FeatureTracks` and `Reconstruction`.
"""

import numpy as np

from wmenv.evaluators.perception.camera.calibration import LOG_FOCAL, correct_point
from wmenv.evaluators.perception.camera.priors import NEGATIVE_DEPTH_WEIGHT
from wmenv.evaluators.perception.camera.vectors import add_scaled, compute_baseline, rotate_to_camera, rotate_to_world
from wmenv.jit import jit_fastmath, jit_inline

BEHIND_CAMERA_ERROR = 1e4  # squared error in pixels assigned to a point behind the camera
MIN_Z = 0.05


@jit_inline
def whiten_error(whitenings: np.ndarray, row: int, x: float, y: float) -> tuple[float, float]:
    return whitenings[row, 0] * x + whitenings[row, 1] * y, whitenings[row, 2] * y


@jit_fastmath
def reproject_tracks(
    anchor_views: np.ndarray,
    lengths: np.ndarray,
    points: np.ndarray,
    velocities: np.ndarray,
    whitenings: np.ndarray,
    rotations: np.ndarray,
    centers: np.ndarray,
    inverse_depths: np.ndarray,
    calibration: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each observation's squared reprojection error in pixels and its inverse depth in that view, both (S,)."""
    squared_errors, observed_inverse_depths = np.empty(len(points)), np.empty(len(points))
    focal, start = np.exp(calibration[LOG_FOCAL]), 0
    for track in range(len(anchor_views)):
        anchor, inverse_depth = anchor_views[track], inverse_depths[track]
        u, v, _ = correct_point(points, velocities, start, calibration)
        ray = rotate_to_world(rotations, anchor, (u / focal, v / focal, 1.0))
        squared_errors[start], observed_inverse_depths[start] = 0.0, inverse_depth
        for offset in range(1, lengths[track]):
            view, row = np.uint64(anchor + offset), np.uint64(start + offset)
            point = add_scaled(ray, inverse_depth, compute_baseline(centers, anchor, view))
            x, y, z = rotate_to_camera(rotations, view, point)
            u, v, magnification = correct_point(points, velocities, row, calibration)
            squared_errors[row], observed_inverse_depths[row] = BEHIND_CAMERA_ERROR, inverse_depth
            if z > MIN_Z:
                error_x, error_y = whiten_error(whitenings, row, focal * x - u * z, focal * y - v * z)
                squared_errors[row] = (error_x**2 + error_y**2) / (z * magnification) ** 2
                observed_inverse_depths[row] = inverse_depth / z
        start += lengths[track]
    return squared_errors, observed_inverse_depths


@jit_fastmath
def compute_cauchy_loss(squared_errors: np.ndarray, noise_scale: float, weight: float) -> tuple[float, np.ndarray]:
    """Return the summed Cauchy loss times `weight`, and the (S,) weights for reweighted least squares."""
    weights, loss, product = np.empty(len(squared_errors)), 0.0, 1.0
    for row in range(len(squared_errors)):
        weights[row] = weight / (noise_scale**2 + squared_errors[row])
    for row in range(len(squared_errors)):
        product *= 1 + squared_errors[row] / noise_scale**2  # one logarithm for many terms
        if product > 1e100:
            loss, product = loss + np.log(product), 1.0
    return weight * (loss + np.log(product)), weights


@jit_fastmath
def step_inverse_depths(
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
    prior_inverse_depths: np.ndarray,
) -> np.ndarray:
    """Return the inverse depths after one Gauss-Newton step under the depth prior, with all other variables fixed."""
    updated = np.empty(len(anchor_views))
    focal, start = np.exp(calibration[LOG_FOCAL]), 0
    for track in range(len(anchor_views)):
        anchor, inverse_depth = anchor_views[track], inverse_depths[track]
        u, v, _ = correct_point(points, velocities, start, calibration)
        ray, prior = rotate_to_world(rotations, anchor, (u / focal, v / focal, 1.0)), prior_inverse_depths[anchor]
        curvature = 1 / (prior**2 + (inverse_depth - prior) ** 2)
        gradient = curvature * (inverse_depth - prior)
        for offset in range(1, lengths[track]):
            view, row = np.uint64(anchor + offset), np.uint64(start + offset)
            baseline = rotate_to_camera(rotations, view, compute_baseline(centers, anchor, view))
            x, y, z = add_scaled(rotate_to_camera(rotations, view, ray), inverse_depth, baseline)
            if z > MIN_Z:
                u, v, _ = correct_point(points, velocities, row, calibration)
                x, y, gain = x / z, y / z, focal / z
                jacobian_x, jacobian_y = whiten_error(
                    whitenings, row, gain * (baseline[0] - x * baseline[2]), gain * (baseline[1] - y * baseline[2])
                )
                error_x, error_y = whiten_error(whitenings, row, focal * x - u, focal * y - v)
                curvature += weights[row] * (jacobian_x**2 + jacobian_y**2)
                gradient += weights[row] * (jacobian_x * error_x + jacobian_y * error_y)
        updated[track] = inverse_depth - gradient / curvature
        if updated[track] < 0:
            updated[track] *= curvature / (curvature + NEGATIVE_DEPTH_WEIGHT / prior**2)
        start += lengths[track]
    return updated
