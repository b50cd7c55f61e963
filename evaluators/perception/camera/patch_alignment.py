"""Affine alignment of each corner to the template from its first view.

Frame-to-frame flow drifts as a patch scales or rotates. Alignment to the first template does not, and its
correlation detects tracking failures.
"""

import numpy as np

from wmenv.evaluators.perception.camera.linear_systems import solve_symmetric
from wmenv.evaluators.perception.camera.patch_sampling import (
    OFFSETS_X,
    OFFSETS_Y,
    PATCH_RADIUS,
    SAMPLE_COUNT,
    Warp,
    get_pixel,
    normalize_patch,
    sample_patch,
)
from wmenv.jit import jit_fastmath, jit_inline

SHAPE_DAMPING = 0.02  # an ideal corner is scale-invariant, so the linear part of its warp needs damping
MAX_ITERATIONS = 6
SHIFT_TOLERANCE = 0.08  # pixels
MAX_SCALE_CHANGE = 2.0  # beyond this factor or its reciprocal, the template no longer matches the point
# The position variance relative to a typical observation is MIN_VARIANCE plus VARIANCE_GAIN times the estimate from
# the Hessian and the correlation. Fitted to reprojection errors on real footage.
MIN_VARIANCE, VARIANCE_GAIN = 0.35, 3.0


@jit_fastmath
def extract_templates(packed: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the terms for inverse-compositional alignment at each of the (C, 2) integer `corners`.

    They are the (C, 3, SAMPLE_COUNT) normalized patches with their x and y gradients, and (C, 6, 6) inverse Hessians.
    """
    templates = np.empty((len(corners), 3, SAMPLE_COUNT), np.float32)
    inverse_hessians = np.empty((len(corners), 6, 6), np.float32)
    jacobian, system = np.empty((6, SAMPLE_COUNT), np.float32), np.empty((6, 12))
    for i in range(len(corners)):
        template = templates[i]
        for k in range(SAMPLE_COUNT):
            x, y = corners[i, 0] + int(OFFSETS_X[k]), corners[i, 1] + int(OFFSETS_Y[k])
            template[0, k] = get_pixel(packed, y, x)
            template[1, k] = get_pixel(packed, y, x + 1) - get_pixel(packed, y, x - 1)
            template[2, k] = get_pixel(packed, y + 1, x) - get_pixel(packed, y - 1, x)
        gain = normalize_patch(template) / np.float32(2)
        for axis in range(2):
            for k in range(SAMPLE_COUNT):
                template[1 + axis, k] *= gain
            for k in range(SAMPLE_COUNT):
                jacobian[3 * axis, k] = template[1 + axis, k] * OFFSETS_X[k]
                jacobian[3 * axis + 1, k] = template[1 + axis, k] * OFFSETS_Y[k]
                jacobian[3 * axis + 2, k] = template[1 + axis, k]
        _invert_hessian(jacobian, template, system)
        for k in range(36):
            inverse_hessians[i, k // 6, k % 6] = system[k // 6, 6 + k % 6]
    return templates, inverse_hessians


@jit_inline
def _invert_hessian(jacobian: np.ndarray, template: np.ndarray, system: np.ndarray) -> None:
    """Write the inverse Hessian to the right half of the (6, 12) `system`."""
    for j in range(6):
        # Project out brightness and contrast changes, so that they do not affect the warp.
        mean = projection = np.float32(0)
        for k in range(SAMPLE_COUNT):
            mean += jacobian[j, k] / np.float32(SAMPLE_COUNT)
            projection += jacobian[j, k] * template[0, k]
        for k in range(SAMPLE_COUNT):
            jacobian[j, k] -= mean + projection * template[0, k]
        for m in range(j + 1):
            product = np.float32(0)
            for k in range(SAMPLE_COUNT):
                product += jacobian[j, k] * jacobian[m, k]
            system[j, m] = system[m, j] = product
            system[j, 6 + m] = system[m, 6 + j] = j == m
    damping = SHAPE_DAMPING * PATCH_RADIUS**2 * (system[2, 2] + system[5, 5])
    for j in range(6):
        system[j, j] += 1e-6 if j % 3 == 2 else 1e-6 + damping
    solve_symmetric(system)


@jit_inline
def align_patch(
    packed: np.ndarray,
    templates: np.ndarray,
    inverse_hessians: np.ndarray,
    index: int,
    warp: Warp,
    max_shift: float,
    samples: np.ndarray,
    words: np.ndarray,
) -> tuple[Warp, float]:
    """Refine `warp` for the template `index`; return it with the correlation.

    The correlation is 0 if the patch leaves the image, exceeds MAX_SCALE_CHANGE, or moves by over `max_shift` pixels.
    """
    a, b, x, c, d, y = warp
    correlation = np.float32(0)
    for _ in range(MAX_ITERATIONS):
        sample_patch(packed, (a, b, x, c, d, y), samples, words)
        normalize_patch(samples)
        correlation = np.float32(0)
        for k in range(SAMPLE_COUNT):
            correlation += samples[0, k] * templates[index, 0, k]
        g0 = g1 = g2 = g3 = g4 = g5 = np.float32(0)
        for k in range(SAMPLE_COUNT):
            residual = samples[0, k] - correlation * templates[index, 0, k]
            along_x, along_y = residual * templates[index, 1, k], residual * templates[index, 2, k]
            g0, g1, g2 = g0 + along_x * OFFSETS_X[k], g1 + along_x * OFFSETS_Y[k], g2 + along_x
            g3, g4, g5 = g3 + along_y * OFFSETS_X[k], g4 + along_y * OFFSETS_Y[k], g5 + along_y
        step = samples[1]
        for j in range(6):
            h = inverse_hessians[index, j]
            step[j] = h[0] * g0 + h[1] * g1 + h[2] * g2 + h[3] * g3 + h[4] * g4 + h[5] * g5
        a, b, x = a - a * step[0] - b * step[3], b - a * step[1] - b * step[4], x - a * step[2] - b * step[5]
        c, d, y = c - c * step[0] - d * step[3], d - c * step[1] - d * step[4], y - c * step[2] - d * step[5]
        if (x - warp[2]) ** 2 + (y - warp[5]) ** 2 > max_shift**2:
            correlation = np.float32(0)
            break
        if step[2] ** 2 + step[5] ** 2 < SHIFT_TOLERANCE**2:
            break
    return (a, b, x, c, d, y), correlation * _is_valid_warp((a, b, x, c, d, y), packed.shape)


@jit_fastmath
def compute_whitenings(
    inverse_hessians: np.ndarray, indices: np.ndarray, warps: np.ndarray, correlations: np.ndarray
) -> np.ndarray:
    """Return the (P, 3) upper triangular Cholesky factors of the aligned positions' inverse covariances.

    The covariance grows with the appearance change and along an edge. A typical observation has the identity.
    """
    whitenings = np.empty((len(indices), 3))
    for i in range(len(indices)):
        a, b, c, d, index = warps[i, 0], warps[i, 1], warps[i, 3], warps[i, 4], indices[i]
        uu, uv, vv = inverse_hessians[index, 2, 2], inverse_hessians[index, 2, 5], inverse_hessians[index, 5, 5]
        gain = max(1 - correlations[i], 0.0) * VARIANCE_GAIN
        xx = MIN_VARIANCE + gain * (a * a * uu + 2 * a * b * uv + b * b * vv)
        yy = MIN_VARIANCE + gain * (c * c * uu + 2 * c * d * uv + d * d * vv)
        xy = gain * (a * c * uu + (a * d + b * c) * uv + b * d * vv)
        whitenings[i, 0] = 1 / np.sqrt(max(xx - xy * xy / yy, MIN_VARIANCE))
        whitenings[i, 1], whitenings[i, 2] = -whitenings[i, 0] * xy / yy, 1 / np.sqrt(yy)
    return whitenings


@jit_inline
def _is_valid_warp(warp: Warp, shape: tuple[int, int]) -> bool:
    a, b, x, c, d, y = warp
    extent_x, extent_y = PATCH_RADIUS * (abs(a) + abs(b)), PATCH_RADIUS * (abs(c) + abs(d))
    mean_scale, anisotropy = np.sqrt((a + d) ** 2 + (b - c) ** 2) / 2, np.sqrt((a - d) ** 2 + (b + c) ** 2) / 2
    margin = min(x - extent_x, shape[1] - 1 - extent_x - x, y - extent_y, shape[0] - 2 - extent_y - y)
    return min(margin, MAX_SCALE_CHANGE - mean_scale - anisotropy, mean_scale - anisotropy - 1 / MAX_SCALE_CHANGE) > 0
