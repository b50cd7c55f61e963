"""The calibration that all views share: the focal length, and corrections from observed to pinhole coordinates.

A calibration is an array that the constants below index. An uncorrected lens distortion, rolling shutter or
off-center crop mimics parallax: a pan is read as partly a slide, and the focal length biases every rotation.
"""

from typing import NamedTuple

import numpy as np

from wmenv.jit import jit_fastmath, jit_inline

LOG_FOCAL = 0  # of the focal length in pixels
DISTORTION = 1  # relative radial correction per squared pixel of radius
READOUT = 2  # rolling shutter delay per image row, in frame intervals
CENTER_X, CENTER_Y = 3, 4  # the principal point, in pixels from the image center
CALIBRATION_SIZE = 5

DEFAULT_FOCAL = 0.8  # times sqrt(width * height): a horizontal field of view of 80° at 16:9
# Standard deviations of the priors on the log focal length, the relative distortion at an image corner, the readout
# time of the whole image, and the principal point over sqrt(width * height). They are narrow, because the errors of a
# track's observations are correlated. The coarse prior finds a far minimum, and the fine one removes small deviations.
COARSE_SIGMAS = 0.11, 0.005, 0.05, 0.005
FINE_SIGMAS = 0.06, 0.003, 0.04, 0.0003


class CalibrationPrior(NamedTuple):
    mean: np.ndarray
    precision: np.ndarray

    @classmethod
    def from_image_size(cls, width: int, height: int, sigmas: tuple[float, ...]) -> "CalibrationPrior":
        mean, size = np.zeros(CALIBRATION_SIZE), (width * height) ** 0.5
        mean[LOG_FOCAL] = np.log(DEFAULT_FOCAL * size)
        units = np.array([1, 4 / (width**2 + height**2), 1 / height, size, size])
        return cls(mean, (units * [*sigmas, sigmas[-1]]) ** -2)

    def narrow_principal_point(self) -> "CalibrationPrior":
        """Return a copy with the fine prior's precision for the principal point, given the coarse prior."""
        precision = self.precision.copy()
        precision[[CENTER_X, CENTER_Y]] *= (COARSE_SIGMAS[-1] / FINE_SIGMAS[-1]) ** 2
        return self._replace(precision=precision)


@jit_inline
def correct_point(
    points: np.ndarray, velocities: np.ndarray, row: int, calibration: np.ndarray
) -> tuple[float, float, float]:
    """Return the pinhole coordinates of observation `row`, and the local magnification of the correction."""
    x, y = points[row, 0], points[row, 1]
    expansion, delay = calibration[DISTORTION] * (x * x + y * y), calibration[READOUT] * y
    return (
        x + expansion * x - delay * velocities[row, 0] - calibration[CENTER_X],
        y + expansion * y - delay * velocities[row, 1] - calibration[CENTER_Y],
        1 + 2 * expansion,
    )


@jit_fastmath
def correct_points(points: np.ndarray, velocities: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """Return the (S, 2) pinhole coordinates of all observations."""
    corrected = np.empty_like(points)
    for row in range(len(points)):
        corrected[row, 0], corrected[row, 1], _ = correct_point(points, velocities, row, calibration)
    return corrected
