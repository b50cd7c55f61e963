"""SSIM with scikit-image's defaults: a uniform window, the sample covariance, K1 = 0.01 and K2 = 0.03."""

import numpy as np

from wmenv.jit import jit_fastmath, jit_inline

WINDOW = 7
_COUNT = WINDOW**2
# The window sums are integers, so the means are scaled by _COUNT and the variances by _COUNT * (_COUNT - 1).
_MEAN_STABILIZER = np.float32((0.01 * 255 * _COUNT) ** 2)
_VARIANCE_STABILIZER = np.float32((0.03 * 255) ** 2 * _COUNT * (_COUNT - 1))


def compute_ssim(image: np.ndarray, reference: np.ndarray) -> float:
    """Return the structural similarity of two uint8 RGB images, averaged over the channels."""
    return _compute_mean_similarity(*(np.array(rgb, order="C").reshape(len(rgb), -1) for rgb in (image, reference)))


@jit_fastmath
def _compute_mean_similarity(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean over the whole windows of two (height, 3 * width) images."""
    height, length = first.shape
    window_count, total = length - 3 * (WINDOW - 1), 0.0
    # The sums of x, y, x² + y² and xy: over the last WINDOW rows, and then over each window.
    columns, windows = np.zeros((4, length), np.int32), np.zeros((4, window_count), np.int32)
    for row in range(height):
        for source_row, sign in ((row, 1), (row - WINDOW, -1)):
            for i in range(length if source_row >= 0 else 0):
                x, y = np.int32(first[source_row, i]), np.int32(second[source_row, i])
                columns[0, i] += sign * x
                columns[1, i] += sign * y
                columns[2, i] += sign * (x * x + y * y)
                columns[3, i] += sign * x * y
        if row < WINDOW - 1:
            continue
        for term in range(4):
            for i in range(window_count):
                window_sum = 0
                for offset in range(WINDOW):
                    window_sum += columns[term, np.uint64(i + 3 * offset)]
                windows[term, i] = window_sum
        for i in range(window_count):
            product, squares = windows[0, i] * windows[1, i], windows[0, i] ** 2 + windows[1, i] ** 2
            covariance, variances = _COUNT * windows[3, i] - product, _COUNT * windows[2, i] - squares
            luminance = _compute_ratio(2 * product, squares, _MEAN_STABILIZER)
            total += luminance * _compute_ratio(2 * covariance, variances, _VARIANCE_STABILIZER)
    return total / (window_count * (height - WINDOW + 1))


@jit_inline
def _compute_ratio(numerator: int, denominator: int, stabilizer: np.float32) -> np.float32:
    return (np.float32(np.int32(numerator)) + stabilizer) / (np.float32(np.int32(denominator)) + stabilizer)
