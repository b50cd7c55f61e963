"""Measures whether texture and edges continue across a border, in the few pixels on either side of it.

A fill that joins the first frame without a seam must begin as its mirror image or its smear, whatever lies farther
out. In a real scene, oblique edges cross the border without changing direction.
"""

import cv2
import numpy as np

from wmenv.evaluators.world.borders import OUTER_WIDTH, BorderStrip, convert_colors
from wmenv.evaluators.world.images import blur_gaussian, erode_mask

HALF_WIDTH = 10  # of the band around the border that is read
BAND = np.s_[:, OUTER_WIDTH - HALF_WIDTH : OUTER_WIDTH + HALF_WIDTH]
INNER_BAND_LEFTS = range(OUTER_WIDTH, OUTER_WIDTH + 8, 2)
# The columns on each side that are compared, in order of distance from the border.
OUTER_COLUMNS, INNER_COLUMNS = HALF_WIDTH - 1 - np.arange(1, 5), HALF_WIDTH + np.arange(1, 5)
AXIS_SHIFTS = -1, 0, 1  # pixels; the error of a strip's alignment
SEGMENT_LENGTH = 9
DERIVATIVE_OFFSET, ENERGY_OFFSET = 3.0, 100.0  # the noise in a derivative's magnitude and in its square
# The weights of a prior that stands in for missing texture, and its value for the fraction of edges that continue.
MIRROR_PRIOR_WEIGHT, EDGE_PRIOR_WEIGHT, PRIOR_CONTINUATION = 5.0, 1.0, 0.6


def measure_mirror_correlation(strip: BorderStrip) -> float:
    """Return the correlation of the texture just outside the border with the mirror image of that just inside.

    A smooth or periodic texture is symmetric about many lines, so the best of four inside the frame is subtracted.
    """
    rows = _find_rows(strip)
    bands = (strip.rgb[:, left : left + 2 * HALF_WIDTH] for left in INNER_BAND_LEFTS)
    chance = max(0.0, *(_correlate_with_mirror_image(band, rows) for band in bands))
    return _correlate_with_mirror_image(strip.rgb[BAND], rows) - chance


def _correlate_with_mirror_image(rgb: np.ndarray, rows: np.ndarray) -> float:
    derivatives = cv2.Sobel(blur_gaussian(convert_colors(rgb), 0.8), -1, 1, 1) * rows[..., None]
    inner = derivatives[:, INNER_COLUMNS]
    # Mirroring negates the cross derivative.
    return max(_correlate_segments(inner, -derivatives[:, OUTER_COLUMNS + shift]) for shift in AXIS_SHIFTS)


def measure_edge_continuation(strip: BorderStrip) -> float:
    """Return the part of the oblique edges inside the border that continue outside: -1 for a mirror, 0 for a smear."""
    colors = blur_gaussian(convert_colors(strip.rgb[BAND]), 0.6)
    by_x, by_y = cv2.Sobel(colors, -1, 1, 0), cv2.Sobel(colors, -1, 0, 1)
    products, energies, rows = 2 * by_x * by_y, by_x**2 + by_y**2, _find_rows(strip)
    # The sine of twice the dominant edge angle, which is 0 for edges along or across the border.
    outer, inner = (
        rows * _average_segments(products[:, columns]) / (_average_segments(energies[:, columns]) + ENERGY_OFFSET)
        for columns in (OUTER_COLUMNS[:3], INNER_COLUMNS[:3])
    )
    total = (outer * inner).sum() + EDGE_PRIOR_WEIGHT * PRIOR_CONTINUATION
    return float(total / ((inner**2).sum() + EDGE_PRIOR_WEIGHT))


def _find_rows(strip: BorderStrip) -> np.ndarray:
    """Return (L, 1) whether the band around the border is visible in each row."""
    return erode_mask(strip.visible[BAND].min(axis=1, keepdims=True), 3)


def _average_segments(values: np.ndarray) -> np.ndarray:
    """Return the (L, 1) means of (L, W, 3) `values` over segments of the border, summed over the channels."""
    return cv2.blur(values.sum(axis=2).mean(axis=1, keepdims=True), (1, SEGMENT_LENGTH))


def _correlate_segments(first: np.ndarray, second: np.ndarray) -> float:
    """Correlate two (L, W, 3) bands after normalizing their contrast, so that no single edge decides."""
    scales = 1 / (np.sqrt(np.abs(_average_segments(first**2 + second**2))) + DERIVATIVE_OFFSET)[..., None]
    first, second = first * scales, second * scales
    return float((first * second).sum() / (np.linalg.norm(first) * np.linalg.norm(second) + MIRROR_PRIOR_WEIGHT))
