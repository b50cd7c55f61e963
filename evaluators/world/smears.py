"""Measures whether the outside of a border repeats the first frame's outermost column, under any distortion.

Dynamic time warping aligns each outer column with a column of the first frame. In a real scene, the outermost column
explains what lies beyond it about as well as its neighbors do. It explains a smear far better, even one under grain.
"""

import cv2
import numpy as np

from wmenv.evaluators.world.borders import OUTER_WIDTH, BorderStrip, convert_colors
from wmenv.evaluators.world.images import erode_mask
from wmenv.jit import jit_fastmath

OUTER_COLUMNS = np.s_[:, OUTER_WIDTH - 12 :: -7]
SOURCE_COLUMNS = np.s_[:, :19:6]  # The first is the outermost.
MAX_SHIFT = 14  # pixels along the border
# In gray levels, summed over the channels: the cost of half a pixel of stretch, and the error that noise leaves.
STRETCH_COST, ERROR_OFFSET = 4.0, 2.0
MEAN_WINDOW_SIZE = 121
CONTRAST, CONTRAST_OFFSET = 20.0, 5.0  # gray levels
MIN_COLUMNS = 2  # Fewer visible columns count less, because the nearest resembles the border in a real scene too.


def measure_smear_gain(strip: BorderStrip) -> float:
    """Return the fraction, at most 1, by which the outermost column has less error than the better of two baselines.

    They are the mean over its neighbors, and the column reversed, which has the same colors in the wrong order.
    """
    columns = _describe_columns(cv2.blur(strip.rgb, (3, 1))[OUTER_COLUMNS])
    visible = erode_mask(strip.visible, 5)[OUTER_COLUMNS].T.copy()
    sources = _describe_columns(strip.first_rgb[SOURCE_COLUMNS])
    sources = cv2.resize(np.concatenate([sources, sources[:1, ::-1]]), None, fx=2, fy=1)
    sources = cv2.copyMakeBorder(sources, 0, 0, 2 * MAX_SHIFT, 2 * MAX_SHIFT, cv2.BORDER_REPLICATE)
    sample_count = max(1, visible.sum())
    error, *neighbor_errors, reversed_error = (
        _compute_warping_cost(columns, visible, source.T.copy()) / sample_count + ERROR_OFFSET for source in sources
    )
    gain = 1 - error / min(np.mean(neighbor_errors), reversed_error)
    return float(gain * min(1, visible.mean(axis=1).sum() / MIN_COLUMNS))


def _describe_columns(rgb: np.ndarray) -> np.ndarray:
    """Return the (W, H, 3) colors of each column of an (H, W, 3) image, normalized in mean and contrast."""
    colors = cv2.GaussianBlur(convert_colors(rgb.swapaxes(0, 1).copy()), (5, 1), 0.7)
    colors = colors - cv2.blur(colors, (MEAN_WINDOW_SIZE, 1))
    return colors * (CONTRAST / (3 * np.abs(colors).mean(axis=(1, 2), keepdims=True) + CONTRAST_OFFSET))


@jit_fastmath
def _compute_warping_cost(columns: np.ndarray, visible: np.ndarray, source: np.ndarray) -> float:
    """Return the sum over the (N, L, 3) `columns` of the least cost of warping `source` to their `visible` pixels.

    `source` is (3, 2 * L + 4 * MAX_SHIFT): a column in half pixels, padded by MAX_SHIFT pixels at each end.
    """
    shift_count, stretch_cost, total = 4 * MAX_SHIFT + 1, np.float32(STRETCH_COST), 0.0
    costs, next_costs = np.empty(shift_count + 2, np.float32), np.empty(shift_count + 2, np.float32)
    for column in range(columns.shape[0]):
        costs[:] = 0
        for row in range(columns.shape[1]):
            if not visible[column, row]:
                continue
            costs[0], costs[-1] = costs[1], costs[-2]
            for shift in range(shift_count):
                cost = min(costs[shift + 1], min(costs[shift], costs[shift + 2]) + stretch_cost)
                for channel in range(3):
                    cost += abs(columns[column, row, channel] - source[channel, 2 * row + shift])
                next_costs[shift + 1] = cost
            costs, next_costs = next_costs, costs
        least = costs[1]
        for shift in range(shift_count):
            least = min(least, costs[shift + 1])
        total += least
    return total
