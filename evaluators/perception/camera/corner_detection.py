"""Shi-Tomasi corner detection on a grid."""

import numpy as np

from wmenv.evaluators.perception.camera.patch_sampling import INTENSITY_SCALE, PATCH_RADIUS, get_pixel
from wmenv.jit import jit_fastmath

MARGIN = PATCH_RADIUS + 2
CELL_COUNT = 300  # one corner per cell gives a uniform density, so a point count is proportional to area
MIN_CELL_SIZE = 8
WINDOW_SIZE = 5
MIN_GRADIENT = 0.6  # gray levels per pixel in the weakest direction; above codec noise
_MIN_STRENGTH = (WINDOW_SIZE * 2 * INTENSITY_SCALE * MIN_GRADIENT) ** 2


def detect_corners(packed: np.ndarray, existing_points: np.ndarray, ignore_mask: np.ndarray | None) -> np.ndarray:
    """Return (C, 2) integer pixels: the strongest corner of each grid cell without `existing_points`."""
    strength = _compute_corner_strength(packed)
    cell_size = max(MIN_CELL_SIZE, round((strength.size / CELL_COUNT) ** 0.5))
    excluded = np.zeros(strength.shape, bool) if ignore_mask is None else ignore_mask.copy()
    return _select_corners(strength, excluded, np.rint(existing_points).astype(np.int64, order="C"), cell_size)


@jit_fastmath
def _compute_corner_strength(packed: np.ndarray) -> np.ndarray:
    """Return the smaller eigenvalue of each pixel's structure tensor; 0 near the border."""
    height, width = packed.shape[0] - 1, packed.shape[1]
    strength = np.zeros((height, width), np.float32)
    # A ring buffer of the gradient products xx, xy and yy of the last rows, and their sums over those rows.
    products, sums = np.zeros((WINDOW_SIZE, 3 * width), np.float32), np.empty(3 * width, np.float32)
    for row in range(1, height - 1):
        slot = np.uint64(row % WINDOW_SIZE)
        for column in range(width - 2):
            dx = get_pixel(packed, row, column + 2) - get_pixel(packed, row, column)
            dy = get_pixel(packed, row + 1, column + 1) - get_pixel(packed, row - 1, column + 1)
            products[slot, column] = dx * dx
            products[slot, np.uint64(width + column)] = dx * dy
            products[slot, np.uint64(2 * width + column)] = dy * dy
        if row < WINDOW_SIZE:
            continue
        for k in range(3 * width):
            sums[k] = products[0, k] + products[1, k] + products[2, k] + products[3, k] + products[4, k]
        for column in range(width - WINDOW_SIZE - 1):
            xx = xy = yy = np.float32(0)
            for k in range(WINDOW_SIZE):
                xx += sums[column + k]
                xy += sums[np.uint64(width + column + k)]
                yy += sums[np.uint64(2 * width + column + k)]
            spread = np.sqrt((xx - yy) * (xx - yy) + np.float32(4) * xy * xy)
            strength[np.uint64(row - 2), column + 3] = np.float32(0.5) * (xx + yy - spread)
    return strength


@jit_fastmath
def _select_corners(strength: np.ndarray, excluded: np.ndarray, points: np.ndarray, cell_size: int) -> np.ndarray:
    """Return the strongest local maximum of each empty cell that is not within half a cell of `points`."""
    height, width = strength.shape
    row_count, column_count = (height - 2 * MARGIN - 1) // cell_size + 1, (width - 2 * MARGIN - 1) // cell_size + 1
    if min(row_count, column_count) < 1:
        return np.empty((0, 2), np.int64)
    occupied, radius = np.zeros((row_count, column_count), np.bool_), cell_size // 2
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        for row in range(max(y - radius, 0), min(y + radius + 1, height)):
            for column in range(max(x - radius, 0), min(x + radius + 1, width)):
                excluded[np.uint64(row), np.uint64(column)] = True
        cell_row, cell_column = max(y - MARGIN, 0) // cell_size, max(x - MARGIN, 0) // cell_size
        occupied[min(cell_row, row_count - 1), min(cell_column, column_count - 1)] = True
    corners, count = np.empty((occupied.size, 2), np.int64), 0
    for cell in range(occupied.size):
        cell_row, cell_column = divmod(cell, column_count)
        if occupied[cell_row, cell_column]:
            continue
        top, left, best = MARGIN + cell_row * cell_size, MARGIN + cell_column * cell_size, np.float32(_MIN_STRENGTH)
        for y in range(top, min(top + cell_size, height - MARGIN)):
            for x in range(left, min(left + cell_size, width - MARGIN)):
                value = strength[np.uint64(y), np.uint64(x)]
                if value > best and not excluded[y, x]:
                    maximum = value
                    for k in range(9):
                        maximum = max(maximum, strength[np.uint64(y + k // 3 - 1), np.uint64(x + k % 3 - 1)])
                    if value >= maximum:
                        best, corners[count, 0], corners[count, 1] = value, x, y
        if best > np.float32(_MIN_STRENGTH):
            count += 1
    return corners[:count]
