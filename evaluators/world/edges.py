"""Statistics of the edges outside a border, which reveal a fill that is too distorted or blended to be matched.

The edges of a scene are sparse and mostly straight. Blending makes them dense, and a distortion bends them.
"""

from typing import NamedTuple

import cv2
import numpy as np

from wmenv.evaluators.world.borders import OUTER_WIDTH, BorderStrip, convert_colors
from wmenv.evaluators.world.images import blur_box, blur_gaussian, erode_mask, ramp

BAND = np.s_[:, : OUTER_WIDTH - 10]
# Each pair is the values that give no loss of sparsity and the full loss.
NORM_RATIOS = 0.76, 0.84  # of the gradient's mean magnitude to its root mean square; noise has 0.89 or more
NORM_RATIO_STEPS = 0.02, 0.09  # from the first frame to the outside
AMPLITUDES = 20.0, 40.0  # of the Sobel operator, which has a gain of 8; a blank wall has less
FINE_WINDOW_SIZE, SHORT_WINDOW_SIZE, LONG_WINDOW_SIZE = 3, 9, 21
# Each pair is the values that give no turbulence and full turbulence: the coherence that the outer edges lose from the
# fine window to the long one, under 0.46 for 99 % of real borders, and the excess over that of the inner edges.
COHERENCE_LOSSES, COHERENCE_LOSS_STEPS = (0.45, 0.52), (0.08, 0.16)
ENERGY_OFFSET = 400.0  # the squared gradient at which an edge has half its weight
MIN_AREA = 2000  # visible pixels. A smaller sample can deviate by chance, and counts less.


class EdgeStatistics(NamedTuple):
    sparsity_loss: float = 0.0
    """In [0, 1]: whether gradients are dense outside the border, and sparser inside it."""
    curvature: float = 0.0
    """The fraction of the outer edges that have one orientation in a short window, but not in a long one."""
    waviness: float = 0.0
    """How much the edges of all rows tilt up and down together, from column to column."""
    turbulence: float = 0.0
    """In [0, 1]: whether the outer edges are sharp lines that curl in all directions, and the inner ones are not."""


def measure_edges(strip: BorderStrip) -> EdgeStatistics:
    visible, inside = erode_mask(strip.visible, 5)[BAND], strip.first_rgb[BAND]
    if not visible.any() or inside.shape[:2] != visible.shape:
        return EdgeStatistics()
    tensor, inner_tensor = (_compute_structure_tensor(image) for image in (strip.rgb[BAND], inside))
    outer, inner = (np.sqrt(each[..., 0][visible]) for each in (tensor, inner_tensor))
    outer_ratio, inner_ratio = (values.mean() / np.sqrt((values**2).mean() + 1e-6) for values in (outer, inner))
    sparsity_loss = (
        ramp(outer_ratio, *NORM_RATIOS)
        * ramp(outer_ratio - inner_ratio, *NORM_RATIO_STEPS)
        * ramp(outer.mean(), *AMPLITUDES)
    )
    for each in (tensor, inner_tensor):
        each *= (visible / (blur_box(each[..., 0], 3) + ENERGY_OFFSET))[..., None]
    loss, inner_loss = (_compute_coherence_loss(each, FINE_WINDOW_SIZE) for each in (tensor, inner_tensor))
    turbulence = ramp(loss, *COHERENCE_LOSSES) * ramp(loss - inner_loss, *COHERENCE_LOSS_STEPS)
    curvature, weight = _compute_coherence_loss(tensor, SHORT_WINDOW_SIZE), min(1, visible.sum() / MIN_AREA)
    values = sparsity_loss, curvature, _compute_waviness(tensor, visible), turbulence
    return EdgeStatistics(*(float(weight * value) for value in values))


def _compute_structure_tensor(rgb: np.ndarray) -> np.ndarray:
    """Return (H, W, 3): the squared color gradient, and its products with the cosine and sine of twice its angle."""
    colors = blur_gaussian(convert_colors(rgb), 0.8)
    by_x, by_y = cv2.Sobel(colors, -1, 1, 0), cv2.Sobel(colors, -1, 0, 1)
    xx, yy, xy = (np.einsum("hwc,hwc->hw", *pair) for pair in ((by_x, by_x), (by_y, by_y), (by_x, by_y)))
    return cv2.merge([xx + yy, xx - yy, 2 * xy])


def _compute_coherence_loss(tensor: np.ndarray, window_size: int) -> float:
    """Return the fraction of the edges that have one orientation within `window_size`, but not in a long window."""
    energy, *orientation = cv2.split(tensor)
    short, long = (
        cv2.magnitude(*(blur_box(part, size) for part in orientation)).sum() for size in (window_size, LONG_WINDOW_SIZE)
    )
    return float((short - long) / (energy.sum() + 1))


def _compute_waviness(tensor: np.ndarray, visible: np.ndarray) -> float:
    """Return the standard deviation over the columns of their mean tilt. A single oblique object adds little."""
    row_counts = visible.sum(axis=0)
    tilts = tensor[..., 2].sum(axis=0) / len(visible)
    deviations = tilts - np.average(tilts, weights=row_counts)
    return float(np.sqrt(np.average(deviations**2, weights=row_counts)))
