"""Measures whether the outside of a border is stationary noise that begins at the border.

The fine detail of a scene is sparse, and that of noise is Gaussian. Grass and sand are nearly Gaussian too, but they
are so on both sides of the border, with the same amplitude.
"""

import cv2
import numpy as np

from wmenv.evaluators.world.borders import OUTER_WIDTH, BorderStrip, convert_colors
from wmenv.evaluators.world.images import blur_gaussian, erode_mask, ramp

OUTER_BAND, INNER_BAND = np.s_[:, : OUTER_WIDTH - 10], np.s_[:, OUTER_WIDTH + 2 : OUTER_WIDTH + 14]
# Each pair is the values that give no evidence and full evidence.
NORM_RATIOS = 0.745, 0.78  # the mean magnitude over the root mean square, which is 0.8 for Gaussian noise
NORM_RATIO_STEPS = 0.01, 0.05  # from the inner band to the outer one
AMPLITUDES = 1.0, 2.0  # of the derivative; a blank wall has faint noise from the sensor and the codec
LOG_AMPLITUDE_STEPS = 0.35, 0.75  # in luma or in chroma
CHANGED_FRACTIONS = 0.25, 0.6  # of the border's length. An object that ends at the border changes little of it.
SEGMENT_LENGTH = 13
MIN_AREA = 2000  # visible pixels of the outer band. A smaller sample can be Gaussian by chance, and counts less.


def measure_grain(strip: BorderStrip) -> float:
    """Return the evidence in [0, 1] that the strip's outside is a fill of noise."""
    visible = erode_mask(strip.visible, 5)
    rows = visible[OUTER_BAND].any(axis=1) & visible[INNER_BAND].any(axis=1)
    if not rows.any():
        return 0.0
    # The cross derivative ignores a smear under the noise.
    derivatives = np.abs(cv2.Sobel(blur_gaussian(convert_colors(strip.rgb), 0.8), -1, 1, 1))
    magnitudes = cv2.transform(derivatives, np.array([[1.0, 0, 0], [0, 1, 1]])) * visible[..., None]
    bands = [(magnitudes[band][rows], visible[band][rows]) for band in (OUTER_BAND, INNER_BAND)]
    outer_ratio, inner_ratio = (_compute_norm_ratio(values[..., 0], mask) for values, mask in bands)
    outer, inner = (_compute_amplitudes(*band) for band in bands)
    log_steps = np.abs(np.log((outer + AMPLITUDES[0]) / (inner + AMPLITUDES[0]))).max(axis=1)
    return float(
        ramp(outer_ratio, *NORM_RATIOS)
        * ramp(outer_ratio - inner_ratio, *NORM_RATIO_STEPS)
        * ramp(outer[:, 0].mean(), *AMPLITUDES)
        * ramp(ramp(log_steps, *LOG_AMPLITUDE_STEPS).mean(), *CHANGED_FRACTIONS)
        * min(1, visible[OUTER_BAND].sum() / MIN_AREA)
    )


def _compute_amplitudes(magnitudes: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Return the (L, 2) means of a band's (L, W, 2) `magnitudes`, smoothed along the border."""
    return cv2.blur(magnitudes.sum(axis=1) / visible.sum(axis=1, keepdims=True), (1, SEGMENT_LENGTH))


def _compute_norm_ratio(magnitudes: np.ndarray, visible: np.ndarray) -> float:
    """Each column has its own root mean square, because rectification blurs a strip more toward its outer edge."""
    return float(magnitudes.sum() / (np.sqrt((magnitudes**2).sum(axis=0) * visible.sum(axis=0)).sum() + 1e-6))
