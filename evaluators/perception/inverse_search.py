"""The kernels of dense inverse search (DIS; Kroeger et al., 2016), for one level of an image pyramid.

Overlapping patches of the source are aligned with the target, and their offsets are blended into a flow per pixel. A
patch row is one SIMD vector. `source` is (H, W) float32, and `target` has a further PADDING pixels on every side.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from wmenv.simd import LANE_COUNT, Vector, broadcast, jit_callee, jit_kernel, load_vector, store_vector, sum_lanes

PATCH_SIZE, PATCH_STRIDE = LANE_COUNT, 4
PADDING = PATCH_SIZE
SOBEL_GAIN = 8
STEP_SIZE = 0.6  # of a Gauss-Newton step; a full step follows noise where there is little texture
DAMPING = 1.0  # added to the Hessian's diagonal, in squared Sobel units
MIN_CANDIDATE_DISTANCE = 0.15  # pixels; a neighbor's offset that is closer than this is not tested


class Level(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    gradient_x: np.ndarray
    """The int16 Sobel response of `source`, like `gradient_y`."""
    gradient_y: np.ndarray


@jit_kernel
def align_patches(level: Level, coarse_flow: np.ndarray, offsets: np.ndarray) -> None:
    """Write the (rows, columns, 2) `offsets` of the patches, starting from the flow of the next coarser level.

    The patches are visited forward and then backward. Each adopts the offset of a preceding neighbor if that matches
    better, and then takes a Gauss-Newton step.
    """
    row_count, column_count = offsets.shape[:2]
    for row in range(row_count):
        for column in range(column_count):
            top, left = _locate_patch(level, row, column)
            y = min((top + PATCH_SIZE // 2) // 2, coarse_flow.shape[0] - 1)
            x = min((left + PATCH_SIZE // 2) // 2, coarse_flow.shape[1] - 1)
            offsets[row, column, 0], offsets[row, column, 1] = 2 * coarse_flow[y, x, 0], 2 * coarse_flow[y, x, 1]
    for direction in (1, -1):
        for i in range(row_count):
            row = i if direction > 0 else row_count - 1 - i
            for j in range(column_count):
                _adopt_best_offset(level, offsets, row, j if direction > 0 else column_count - 1 - j, direction)
            for column in range(column_count):  # a separate loop, whose iterations are independent and overlap
                _take_step(level, offsets, row, column)


@jit_kernel
def blend_patches(level: Level, offsets: np.ndarray, sums: np.ndarray, flow: np.ndarray) -> None:
    """Write the (H, W, 2) `flow`: each pixel's mean of `offsets`, weighted by the inverse of its photometric error.

    `sums` is (3, H, W) zeros, used as scratch space.
    """
    size, width = level.source.size, level.source.shape[1]
    for row in range(offsets.shape[0]):
        for parity in range(2):  # A load that partly overlaps the preceding store would stall.
            for column in range(parity, offsets.shape[1], 2):
                top, left = _locate_patch(level, row, column)
                u, v = offsets[row, column, 0], offsets[row, column, 1]
                index, weight_x, weight_y = _locate_target(level, top, left, u, v)
                upper = _sample_row(level, index, 0, weight_x)
                for k in range(PATCH_SIZE):
                    lower, pixel = _sample_row(level, index, k + 1, weight_x), (top + k) * width + left
                    difference = upper + weight_y * (lower - upper) - load_vector(level.source, pixel)
                    weight, upper = 1 / max(max(difference, 0 - difference), 1), lower
                    store_vector(sums, pixel, load_vector(sums, pixel) + weight * u)
                    store_vector(sums, size + pixel, load_vector(sums, size + pixel) + weight * v)
                    store_vector(sums, 2 * size + pixel, load_vector(sums, 2 * size + pixel) + weight)
    for y in range(flow.shape[0]):
        for x in range(width):
            scale = float32(1) / sums[2, y, x]
            flow.flat[2 * (y * width + x)] = sums[0, y, x] * scale
            flow.flat[2 * (y * width + x) + 1] = sums[1, y, x] * scale


@jit_callee
def _locate_patch(level: Level, row: int, column: int) -> tuple[int, int]:
    """Return the patch's top and left. The last row and column are moved inward to end at the border."""
    height, width = level.source.shape
    return min(row * PATCH_STRIDE, height - PATCH_SIZE), min(column * PATCH_STRIDE, width - PATCH_SIZE)


@jit_callee
def _locate_target(level: Level, top: int, left: int, u: float32, v: float32) -> tuple[int, float32, float32]:
    """Return the shifted patch's flat index in `target`, clamped to its bounds, and the bilinear x and y weights."""
    height, width = level.target.shape
    x = min(max(float32(left + PADDING) + u, float32(0)), float32(width - PATCH_SIZE - 1))
    y = min(max(float32(top + PADDING) + v, float32(0)), float32(height - PATCH_SIZE - 1))
    return int(y) * width + int(x), x - np.floor(x), y - np.floor(y)


@jit_callee
def _sample_row(level: Level, index: int, row: int, weight: float32) -> Vector:
    index += row * level.target.shape[1]
    left = load_vector(level.target, index)
    return left + weight * (load_vector(level.target, index + 1) - left)


@jit_callee
def _compare_patch(level: Level, top: int, left: int, u: float32, v: float32) -> tuple[float32, Vector, Vector, Vector]:
    """Return the zero-mean squared error, and the column sums of the difference times 1 and times each gradient."""
    index, weight_x, weight_y = _locate_target(level, top, left, u, v)
    total = squares = along_x = along_y = broadcast(0)
    upper = _sample_row(level, index, 0, weight_x)
    for k in range(PATCH_SIZE):
        lower, pixel = _sample_row(level, index, k + 1, weight_x), (top + k) * level.source.shape[1] + left
        difference, upper = upper + weight_y * (lower - upper) - load_vector(level.source, pixel), lower
        total += difference
        squares += difference * difference
        along_x += difference * load_vector(level.gradient_x, pixel)
        along_y += difference * load_vector(level.gradient_y, pixel)
    return sum_lanes(squares - total * (sum_lanes(total) / float32(PATCH_SIZE**2))), total, along_x, along_y


@jit_callee
def _adopt_best_offset(level: Level, offsets: np.ndarray, row: int, column: int, direction: int) -> None:
    top, left = _locate_patch(level, row, column)
    u, v, error = offsets[row, column, 0], offsets[row, column, 1], float32(-1)
    for y, x in ((row, column - direction), (row - direction, column)):
        if 0 <= y < offsets.shape[0] and 0 <= x < offsets.shape[1]:
            other_u, other_v = offsets[y, x, 0], offsets[y, x, 1]
            if abs(other_u - u) + abs(other_v - v) > float32(MIN_CANDIDATE_DISTANCE):
                if error < 0:
                    error = _compare_patch(level, top, left, u, v)[0]
                other_error = _compare_patch(level, top, left, other_u, other_v)[0]
                if other_error < error:
                    u, v, error = other_u, other_v, other_error
    offsets[row, column, 0], offsets[row, column, 1] = u, v


@jit_callee
def _take_step(level: Level, offsets: np.ndarray, row: int, column: int) -> None:
    top, left = _locate_patch(level, row, column)
    _, total, along_x, along_y = _compare_patch(level, top, left, offsets[row, column, 0], offsets[row, column, 1])
    mean = sum_lanes(total) / float32(PATCH_SIZE**2)
    products_xx = products_xy = products_yy = broadcast(0)
    for k in range(PATCH_SIZE):
        pixel = (top + k) * level.source.shape[1] + left
        x, y = load_vector(level.gradient_x, pixel), load_vector(level.gradient_y, pixel)
        products_xx, products_xy, products_yy = products_xx + x * x, products_xy + x * y, products_yy + y * y
        along_x, along_y = along_x - mean * x, along_y - mean * y
    xx, yy = sum_lanes(products_xx) + float32(DAMPING), sum_lanes(products_yy) + float32(DAMPING)
    xy, b_x, b_y = sum_lanes(products_xy), sum_lanes(along_x), sum_lanes(along_y)
    scale = float32(STEP_SIZE * SOBEL_GAIN) / (xx * yy - xy * xy)
    step_u, step_v = scale * (yy * b_x - xy * b_y), scale * (xx * b_y - xy * b_x)
    if step_u * step_u + step_v * step_v < float32(PATCH_SIZE**2):  # False for NaN
        offsets[row, column, 0] -= step_u
        offsets[row, column, 1] -= step_v
