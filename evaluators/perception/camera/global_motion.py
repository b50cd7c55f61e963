"""The homography between consecutive views, which predicts the position of each point in the next view."""

import numpy as np

from wmenv.evaluators.perception.camera.linear_systems import solve_symmetric
from wmenv.evaluators.perception.camera.patch_sampling import Warp
from wmenv.jit import jit_fastmath, jit_inline

COORDINATE_SCALE = 200.0  # pixels; conditions the normal equations
# Pulls the linear and the perspective terms toward the prediction, if the points cover only a part of the image.
PRIOR_WEIGHT = 0.01
ITERATION_COUNT = 3


@jit_inline
def transform_warp(motion: np.ndarray, warp: Warp) -> Warp:
    """Compose `warp` with the homography `motion`, linearized at the patch center."""
    a, b, x, c, d, y = warp
    gain = 1 / max(motion[2, 0] * x + motion[2, 1] * y + motion[2, 2], 0.1)
    u = gain * (motion[0, 0] * x + motion[0, 1] * y + motion[0, 2])
    v = gain * (motion[1, 0] * x + motion[1, 1] * y + motion[1, 2])
    ux, uy = gain * (motion[0, 0] - u * motion[2, 0]), gain * (motion[0, 1] - u * motion[2, 1])
    vx, vy = gain * (motion[1, 0] - v * motion[2, 0]), gain * (motion[1, 1] - v * motion[2, 1])
    return ux * a + uy * c, ux * b + uy * d, u, vx * a + vy * c, vx * b + vy * d, v


@jit_fastmath
def fit_homography(old: np.ndarray, new: np.ndarray, prediction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a robust homography to the (P, 2) correspondences; return it with the (P, 2) residuals of `new`."""
    motion, residuals = prediction.copy(), np.empty((len(old), 2))
    jacobian, system = np.zeros((2, 9, len(old))), np.empty((8, 9))
    for iteration in range(ITERATION_COUNT + 1):
        mean_error = 0.0
        for i in range(len(old)):
            _, _, u, _, _, v = transform_warp(motion, (1.0, 0.0, old[i, 0], 0.0, 1.0, old[i, 1]))
            residuals[i, 0], residuals[i, 1] = new[i, 0] - u, new[i, 1] - v
            mean_error += np.sqrt(np.sqrt(residuals[i, 0] ** 2 + residuals[i, 1] ** 2)) / len(old)
        if iteration == ITERATION_COUNT:
            break
        for i in range(len(old)):
            x, y = old[i, 0] / COORDINATE_SCALE, old[i, 1] / COORDINATE_SCALE
            weight = 1 / np.sqrt(1 + (residuals[i, 0] ** 2 + residuals[i, 1] ** 2) / (mean_error**4 + 0.1))
            gain = weight / max(motion[2, 0] * old[i, 0] + motion[2, 1] * old[i, 1] + motion[2, 2], 0.1)
            for axis in range(2):
                projected = (new[i, axis] - residuals[i, axis]) / COORDINATE_SCALE
                jacobian[axis, 3 * axis, i], jacobian[axis, 3 * axis + 1, i] = gain * x, gain * y
                jacobian[axis, 3 * axis + 2, i], jacobian[axis, 8, i] = gain, weight * residuals[i, axis]
                jacobian[axis, 6, i], jacobian[axis, 7, i] = -gain * x * projected, -gain * y * projected
        for j in range(8):
            for k in range(j, 9):
                product = PRIOR_WEIGHT * (j == k)
                for i in range(len(old)):
                    product += jacobian[0, j, i] * jacobian[0, k, i] + jacobian[1, j, i] * jacobian[1, k, i]
                system[j, k] = product
                if k < 8:
                    system[k, j] = product
        solve_symmetric(system)
        for j in range(8):
            motion[j // 3, j % 3] += system[j, 8] / COORDINATE_SCALE ** ((j % 3 < 2) + (j >= 6))
    return motion, residuals
