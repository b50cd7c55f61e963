"""Depth and motion priors, which resolve only what the observations leave ambiguous.

Each function returns its cost, in units of the squared reprojection error over the squared noise scale, and adds its
terms to the normal equations in place.
"""

import numpy as np

from wmenv.evaluators.perception.camera.calibration import LOG_FOCAL
from wmenv.jit import jit_fastmath

NEGATIVE_DEPTH_WEIGHT = 20.0  # extra quadratic weight on a negative inverse depth
ROTATION_WEIGHT = 3.0  # cost per pixel of flow
FLOW_SCALE = 10.0  # pixels; the cost is logarithmic above this, so that fast motion is not underestimated
MEAN_POINT_RADIUS = 0.35  # distance of an average point from the image center, in prior focal lengths
CALIBRATION_TAIL = 12.0  # standard deviations; the cost of a calibration parameter is logarithmic above this
FLOW_EPSILON = 0.5  # pixels; makes the motion prior differentiable at zero motion


@jit_fastmath
def add_depth_prior(
    inverse_depths: np.ndarray, anchor_views: np.ndarray, prior_inverse_depths: np.ndarray, depth_terms: np.ndarray
) -> float:
    """Add a Cauchy prior centered on `prior_inverse_depths` (V,), and a quadratic penalty on negative values."""
    cost = 0.0
    for track in range(len(inverse_depths)):
        inverse_depth, prior = inverse_depths[track], prior_inverse_depths[anchor_views[track]]
        weight = 1 / (prior**2 + (inverse_depth - prior) ** 2)
        penalty = NEGATIVE_DEPTH_WEIGHT / prior**2 if inverse_depth < 0 else 0.0
        cost += penalty * inverse_depth**2 - np.log(weight * prior**2)
        depth_terms[track, 0] += weight + penalty
        depth_terms[track, 1] += weight * (inverse_depth - prior) + penalty * inverse_depth
    return cost


@jit_fastmath
def add_calibration_prior(
    calibration: np.ndarray, mean: np.ndarray, precision: np.ndarray, corner: np.ndarray
) -> float:
    """Add a Cauchy prior on each correction: most footage has no distortion or rolling shutter, and some has much.

    The prior of the focal length is Gaussian. Otherwise it would diverge in a digital zoom, which has no parallax.
    """
    cost = 0.0
    for i in range(len(calibration)):
        squared_distance = precision[i] * (calibration[i] - mean[i]) ** 2
        ratio = 1.0 if i == LOG_FOCAL else 1 + squared_distance / CALIBRATION_TAIL**2
        cost += squared_distance if i == LOG_FOCAL else CALIBRATION_TAIL**2 * np.log(ratio)
        corner[1 + i, 0] += precision[i] / ratio * (calibration[i] - mean[i])
        corner[1 + i, 1 + i] += precision[i] / ratio
    return cost


@jit_fastmath
def add_motion_prior(
    rotations: np.ndarray,
    centers: np.ndarray,
    prior_inverse_depths: np.ndarray,
    translation_weights: np.ndarray,
    focal: float,
    prior_focal: float,
    band: np.ndarray,
    border: np.ndarray,
    corner: np.ndarray,
) -> float:
    """Penalize rotation and translation by the flow that each causes.

    A rotation and a translation whose flows cancel thus cost more than a simpler motion, unless parallax supports them.
    Lateral flow is proportional to `focal`; flow along or about the optical axis to the image radius.
    """
    cost = 0.0
    radius = MEAN_POINT_RADIUS * prior_focal
    delta, metric = np.empty(3), np.empty((3, 3))
    for view in range(len(centers) - 1):
        old, new = rotations[view], rotations[view + 1]
        for is_translation in range(2):
            prior_weight, scale = (
                (translation_weights[view], prior_inverse_depths[view] ** 2)
                if is_translation
                else (ROTATION_WEIGHT, 1.0)
            )
            for i in range(3):
                j, k = (i + 1) % 3, (i + 2) % 3
                delta[i] = centers[view + 1, i] - centers[view, i] if is_translation else 0.0
                for m in range(3):
                    if not is_translation:
                        delta[i] += (new[k, m] * old[j, m] - new[j, m] * old[k, m]) / 2
                    metric[i, m] = scale * (focal**2 * (i == m) + (radius**2 - focal**2) * old[i, 2] * old[m, 2])
            axial = (delta[0] * old[0, 2] + delta[1] * old[1, 2] + delta[2] * old[2, 2]) ** 2
            lateral = scale * focal**2 * (delta[0] ** 2 + delta[1] ** 2 + delta[2] ** 2 - axial)
            flow = np.sqrt(lateral + scale * radius**2 * axial + FLOW_EPSILON**2)
            weight = prior_weight / (2 * flow) / (1 + flow / FLOW_SCALE)
            cost += prior_weight * FLOW_SCALE * np.log((FLOW_SCALE + flow) / (FLOW_SCALE + FLOW_EPSILON))
            corner[1 + LOG_FOCAL, 0] += weight * lateral
            for i in range(3):
                matrix_row = 6 * view + 3 * is_translation + i
                for j in range(3):
                    curvature = weight * metric[i, j]
                    border[matrix_row, 0] -= curvature * delta[j]
                    border[matrix_row + 6, 0] += curvature * delta[j]
                    band[matrix_row, 6 + j - i] -= curvature
                    if j >= i:
                        band[matrix_row, j - i] += curvature
                        band[matrix_row + 6, j - i] += curvature
    return cost
