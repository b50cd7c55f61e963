"""Smoothed image pyramids, and bilinear sampling of square patches from them.

An element of a packed image holds a pixel in its low 16 bits and the pixel to its right in the high 16 bits, so a
bilinear sample takes two loads instead of four.
"""

from typing import NamedTuple

import cv2
import numpy as np

from wmenv.jit import jit_fastmath, jit_inline

LEVEL_COUNT = 4
INTENSITY_SCALE = 16  # units of a packed pixel per gray level
PATCH_RADIUS = 5
PATCH_SIZE = 2 * PATCH_RADIUS + 1
# The patch in row-major order, then seven repeats of its center, so that loops have no scalar remainder.
SAMPLE_COUNT = 128
OFFSETS_Y, OFFSETS_X = np.pad(
    np.indices((PATCH_SIZE, PATCH_SIZE), np.float32).reshape(2, -1) - PATCH_RADIUS,
    [(0, 0), (0, SAMPLE_COUNT - PATCH_SIZE**2)],
)

Warp = tuple[float, float, float, float, float, float]
"""The rows of a 2x3 affine map from patch offsets to pixels."""


class ImagePyramid(NamedTuple):
    """Level n has 2**-n of the width and height."""

    grays: tuple[np.ndarray, ...]
    packed: tuple[np.ndarray, ...]

    @classmethod
    def from_gray(cls, gray: np.ndarray) -> "ImagePyramid":
        grays = [gray.copy()]
        for _ in range(LEVEL_COUNT - 1):
            grays.append(cv2.pyrDown(grays[-1]))
        return cls(tuple(grays), tuple(map(pack_image, grays)))


@jit_fastmath
def pack_image(gray: np.ndarray) -> np.ndarray:
    """Smooth the uint8 image with a 3x3 binomial filter, which suppresses codec noise and aliasing, and pack it.

    The result repeats its last row, so that a sample in that row can load the next one.
    """
    height, width = gray.shape
    packed, sums = np.empty((height + 1, width), np.uint32), np.empty(width + 3, np.uint16)
    for row in range(height + 1):
        center = min(row, height - 1)
        above, middle, below = gray[max(center - 1, 0)], gray[center], gray[min(center + 1, height - 1)]
        for column in range(width):
            sums[column + 1] = above[column] + 2 * middle[column] + below[column]
        sums[0], sums[width + 1], sums[width + 2] = sums[1], sums[width], sums[width]
        for column in range(width):
            pixel = np.uint16(sums[column] + 2 * sums[column + 1] + sums[column + 2])
            neighbor = np.uint16(sums[column + 1] + 2 * sums[column + 2] + sums[column + 3])
            packed[row, column] = pixel | (neighbor << 16)
    return packed


@jit_inline
def get_pixel(packed: np.ndarray, row: int, column: int) -> np.float32:
    return np.float32(np.uint16(packed[np.uint64(row), np.uint64(column)]))


@jit_inline
def allocate_sampling_buffers() -> tuple[np.ndarray, np.ndarray]:
    """Return `samples`, whose row 0 receives a patch, and `words`. The other rows are scratch space."""
    return np.empty((3, SAMPLE_COUNT), np.float32), np.empty((2, SAMPLE_COUNT), np.uint32)


@jit_inline
def sample_patch(packed: np.ndarray, warp: Warp, samples: np.ndarray, words: np.ndarray) -> None:
    """Sample `packed` under `warp` into `samples[0]`, replicating the border.

    The loads have their own loop, so that the other two are vectorized.
    """
    a, b, x0 = np.float32(warp[0]), np.float32(warp[1]), np.float32(warp[2])
    c, d, y0 = np.float32(warp[3]), np.float32(warp[4]), np.float32(warp[5])
    last_row, last_column = np.int32(packed.shape[0] - 2), np.int32(packed.shape[1] - 1)
    for k in range(SAMPLE_COUNT):
        x, y = x0 + a * OFFSETS_X[k] + b * OFFSETS_Y[k], y0 + c * OFFSETS_X[k] + d * OFFSETS_Y[k]
        left, top = np.int32(x), np.int32(y)
        samples[1, k], samples[2, k] = x - np.float32(left), y - np.float32(top)
        left, top = min(max(left, np.int32(0)), last_column), min(max(top, np.int32(0)), last_row)
        words[0, k] = top * packed.shape[1] + left
    for k in range(SAMPLE_COUNT):
        index = words[0, k]
        words[0, k], words[1, k] = packed[0, index], packed[1, index]  # `index` continues into the following rows
    for k in range(SAMPLE_COUNT):
        upper, lower = _interpolate_pair(words[0, k], samples[1, k]), _interpolate_pair(words[1, k], samples[1, k])
        samples[0, k] = upper + samples[2, k] * (lower - upper)


@jit_inline
def _interpolate_pair(word: np.uint32, weight: np.float32) -> np.float32:
    left, right = np.float32(np.uint16(word)), np.float32(np.uint16(word >> 16))
    return left + weight * (right - left)


@jit_inline
def normalize_patch(samples: np.ndarray) -> np.float32:
    """Give `samples[0]` zero mean and unit norm; return the gain that was applied."""
    total, energy = np.float32(0), np.float32(1e-3)
    for k in range(SAMPLE_COUNT):
        total += samples[0, k]
    mean = total / np.float32(SAMPLE_COUNT)
    for k in range(SAMPLE_COUNT):
        energy += (samples[0, k] - mean) * (samples[0, k] - mean)
    gain = np.float32(1) / np.sqrt(energy)
    for k in range(SAMPLE_COUNT):
        samples[0, k] = (samples[0, k] - mean) * gain
    return gain
