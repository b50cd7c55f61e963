"""Per-frame gradient magnitude, noise level and local contrast."""

import math

import cv2
import numpy as np
from numpy import float32

from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.simd import jit_kernel

CELL_GRID = (16, 9)
# The gain for noise of the separable Laplacian-difference kernel (Immerkær, 1996), which ignores axis-aligned edges.
_NOISE_GAIN = 6
# Noise is uniform over the frame and texture is not, so noise is estimated at a low quantile of the cells.
_NOISE_QUANTILE = 0.2


class ImageStatistics:
    def __init__(self) -> None:
        self.fine_gradients: list[np.ndarray] = []
        """Per frame, (2,) root mean square of the Sobel x and y responses."""
        self.coarse_gradients: list[np.ndarray] = []
        """Like `fine_gradients`, at a quarter of the width and height."""
        self.noise_levels: list[float] = []
        """Per frame, the noise standard deviation in gray levels."""
        self.cell_contrasts: list[np.ndarray] = []
        """Per frame, (9, 16) mean absolute deviation of each cell from the local mean, in gray levels."""

    def add(self, pyramid: FramePyramid) -> None:
        gray, small_gray = pyramid.gray, pyramid.small_gray
        self.fine_gradients.append(_compute_rms_gradients(gray))
        self.coarse_gradients.append(_compute_rms_gradients(cv2.pyrDown(cv2.pyrDown(gray))))
        self.noise_levels.append(estimate_noise_level(gray))
        self.cell_contrasts.append(
            _compute_cell_means(cv2.absdiff(small_gray, cv2.blur(small_gray, (7, 7))).astype(np.float32))
        )
        self.height_to_width = gray.shape[0] / gray.shape[1]


def estimate_noise_level(gray: np.ndarray) -> float:
    """Return the standard deviation of the noise in a uint8 image, in gray levels."""
    columns, rows = (min(count, side) for count, side in zip(CELL_GRID, gray.shape[::-1], strict=True))
    cell_height, cell_width = gray.shape[0] // rows, gray.shape[1] // columns
    sums = np.zeros((rows, columns * cell_width), float32)
    _sum_noise_energy(cv2.copyMakeBorder(gray, 1, 1, 1, 1, cv2.BORDER_REFLECT_101), cell_height, sums)
    energies = np.sort(sums.reshape(-1, cell_width).sum(axis=1))
    return math.sqrt(energies[int(_NOISE_QUANTILE * len(energies))] / (cell_height * cell_width)) / _NOISE_GAIN


@jit_kernel
def _sum_noise_energy(padded: np.ndarray, cell_height: int, sums: np.ndarray) -> None:
    """Add the squared response of each pixel to its column in its row of cells."""
    for y in range(len(sums) * cell_height):
        above, middle, below, row_sums = padded[y], padded[y + 1], padded[y + 2], sums[y // cell_height]
        for x in range(len(row_sums)):
            corners = np.int16(above[x] + above[x + 2] + below[x] + below[x + 2])
            sides = np.int16(above[x + 1] + middle[x] + middle[x + 2] + below[x + 1])
            response = float32(np.int16(corners - 2 * sides + 4 * np.int16(middle[x + 1])))
            row_sums[x] += response * response


def _compute_rms_gradients(gray: np.ndarray) -> np.ndarray:
    return np.array([cv2.norm(gradient) for gradient in cv2.spatialGradient(gray)]) / np.sqrt(gray.size)


def _compute_cell_means(image: np.ndarray) -> np.ndarray:
    columns, rows = CELL_GRID
    height, width = image.shape
    if height >= rows and width >= columns:  # an integer scale factor selects OpenCV's fast path
        image = image[: height - height % rows, : width - width % columns]
    return cv2.resize(image, CELL_GRID, interpolation=cv2.INTER_AREA)
