"""Estimate the affine motion of masked pixels only, so that adjacent motion does not bias the estimate."""

import cv2
import numpy as np

from wmenv.evaluators.perception.camera.linear_systems import solve_symmetric
from wmenv.jit import jit_fastmath, jit_inline

SEARCH_RADIUS = 9  # pixels of the half-size ROI: about a third of the subject's longer side
SHIFT_PRIOR_WEIGHT = 0.004  # relative cost increase per squared pixel of distance from the predicted shift
SEARCH_POINTS, ALIGN_POINTS = 90, 600
ITERATIONS = 5
SHAPE_DAMPING = 0.01  # regularizes scale and shear in textureless regions
MAX_DEFORMATION = 0.3  # per frame


class AffineAligner:
    """Aligns regions between two RGB images of equal size."""

    def __init__(self, before: np.ndarray, after: np.ndarray) -> None:
        padded = cv2.copyMakeBorder(
            cv2.pyrDown(after), SEARCH_RADIUS, SEARCH_RADIUS, SEARCH_RADIUS, SEARCH_RADIUS, cv2.BORDER_REPLICATE
        )
        self._half_size = cv2.pyrDown(before), padded
        self._smoothed = [
            cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), (5, 5), 0.9)
            for image in (before, after)
        ]

    def estimate_motion(self, mask: np.ndarray, predicted_shift: np.ndarray) -> np.ndarray:
        """Return the 3x3 affine motion of the pixels in `mask`, given a (2,) `predicted_shift` in pixels."""
        translation = np.eye(3)
        translation[:2, 2] = 2 * _search_translation(
            *self._half_size, sample_mask_points(mask, SEARCH_POINTS) // 2, predicted_shift / 2
        )
        motion = _refine_affine(*self._smoothed, sample_mask_points(mask, ALIGN_POINTS), translation.copy())
        return motion if np.abs(motion[:2, :2] - np.eye(2)).max() < MAX_DEFORMATION else translation


@jit_fastmath
def sample_mask_points(mask: np.ndarray, max_points: int) -> np.ndarray:
    """Return the (P, 2) x and y of at most `max_points` nonzero pixels of `mask`, evenly spaced in raster order."""
    indices = np.flatnonzero(mask)
    points = np.empty((min(max_points, len(indices)), 2), np.int64)
    for point in range(len(points)):
        points[point, 1], points[point, 0] = divmod(indices[point * len(indices) // len(points)], mask.shape[1])
    return points


@jit_fastmath
def _search_translation(
    before: np.ndarray, padded: np.ndarray, points: np.ndarray, predicted_shift: np.ndarray
) -> np.ndarray:
    """Return the integer shift that minimizes the sum of absolute color differences at `points`."""
    side = 2 * SEARCH_RADIUS + 1
    # Loop over shifts inside the loop over points, for contiguous memory access.
    errors, colors, rows = (
        np.zeros((side, 3 * side), np.int32),
        np.empty(3 * side, np.int32),
        padded.reshape(len(padded), -1),
    )
    for point in range(len(points)):
        x, y = points[point, 0], points[point, 1]
        for index in range(3 * side):
            colors[index] = before[y, x, index % 3]
        for offset_y in range(side):
            row = rows[y + offset_y, 3 * x : 3 * (x + side)]
            for index in range(3 * side):
                errors[offset_y, index] += abs(np.int32(row[index] - colors[index]))
    min_cost, shift = np.inf, np.zeros(2)
    for offset_y in range(-SEARCH_RADIUS, SEARCH_RADIUS + 1):
        for offset_x in range(-SEARCH_RADIUS, SEARCH_RADIUS + 1):
            error = len(points) + 1
            for channel in range(3):
                error += errors[SEARCH_RADIUS + offset_y, 3 * (SEARCH_RADIUS + offset_x) + channel]
            cost = error * (
                1 + SHIFT_PRIOR_WEIGHT * ((offset_x - predicted_shift[0]) ** 2 + (offset_y - predicted_shift[1]) ** 2)
            )
            if cost < min_cost:
                min_cost, shift[0], shift[1] = cost, offset_x, offset_y
    return shift


@jit_fastmath
def _refine_affine(before: np.ndarray, after: np.ndarray, points: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Refine `motion` by robust Gauss-Newton. Averaging both images' gradients avoids a bias in scale."""
    if len(points) < 6:
        return motion
    mid_x, mid_y, variance = points[:, 0].mean(), points[:, 1].mean(), points[:, 0].var() + points[:, 1].var()
    template, jacobian, noise_scale = np.empty((len(points), 3)), np.zeros((6, len(points))), 16.0
    for point in range(len(points)):
        template[point, 0], template[point, 1], template[point, 2] = _sample_bilinear(
            before, points[point, 0], points[point, 1]
        )
    for _ in range(ITERATIONS):
        residuals, weights = np.zeros(len(points)), np.zeros(len(points))
        for point in range(len(points)):
            x, y = float(points[point, 0]), float(points[point, 1])
            new, new_dx, new_dy = _sample_bilinear(
                after,
                motion[0, 0] * x + motion[0, 1] * y + motion[0, 2],
                motion[1, 0] * x + motion[1, 1] * y + motion[1, 2],
            )
            if template[point, 0] < 0 or new < 0:
                continue
            dx, dy = (template[point, 1] + new_dx) / 2, (template[point, 2] + new_dy) / 2
            jacobian[0, point], jacobian[1, point], jacobian[2, point] = dx * (x - mid_x), dx * (y - mid_y), dx
            jacobian[3, point], jacobian[4, point], jacobian[5, point] = dy * (x - mid_x), dy * (y - mid_y), dy
            residuals[point] = new - template[point, 0]
            weights[point] = 1 / (1 + (residuals[point] / noise_scale) ** 2)
        system, total = np.empty((6, 7)), np.abs(residuals).sum()
        for i in range(6):
            system[i, 6] = _compute_weighted_dot(weights, jacobian[i], residuals)
            for j in range(i + 1):
                system[i, j] = system[j, i] = _compute_weighted_dot(weights, jacobian[i], jacobian[j])
        noise_scale, damping = total / len(points) + 0.5, SHAPE_DAMPING * variance * (system[2, 2] + system[5, 5])
        for i in range(6):
            system[i, i] += 1 + damping * (i % 3 < 2)
        solve_symmetric(system)
        increment = system[:, 6]
        for axis in range(2):
            x_coefficient, y_coefficient, shift = increment[3 * axis], increment[3 * axis + 1], increment[3 * axis + 2]
            motion[axis, 0] -= x_coefficient
            motion[axis, 1] -= y_coefficient
            motion[axis, 2] -= shift - x_coefficient * mid_x - y_coefficient * mid_y
    return motion


@jit_inline
def _sample_bilinear(image: np.ndarray, x: float, y: float) -> tuple[float, float, float]:
    """Return the intensity and its x and y gradients; the intensity is -1 outside the image."""
    if not (1 <= x < image.shape[1] - 2 and 1 <= y < image.shape[0] - 2):
        return -1.0, 0.0, 0.0
    intensity = dx = dy = 0.0
    for offset_y in range(2):
        for offset_x in range(2):
            row, column = int(y) + offset_y, int(x) + offset_x
            weight = (1 - abs(x - column)) * (1 - abs(y - row))
            intensity += weight * image[row, column]
            dx += weight * (image[row, column + 1] - image[row, column - 1]) / 2
            dy += weight * (image[row + 1, column] - image[row - 1, column]) / 2
    return intensity, dx, dy


@jit_inline
def _compute_weighted_dot(weights: np.ndarray, a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for index in range(len(weights)):
        total += weights[index] * a[index] * b[index]
    return total
