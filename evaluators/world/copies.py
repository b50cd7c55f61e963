"""Measures whether the outside of a border is a copy of any part of the first frame, in any mirroring.

A coarse search finds the most similar part, with a tolerance for each block, and optical flow then removes a smooth
distortion. The search and the flow also raise the correlation of unrelated textures, most of all that of smooth ones.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wmenv.evaluators.perception.dense_flow import compute_flow, get_identity_map
from wmenv.evaluators.world.borders import OUTER, OUTER_WIDTH, OUTSIDE, BorderStrip, convert_colors
from wmenv.evaluators.world.images import blur_box, blur_gaussian, compute_corner_strength, erode_mask, sample_image

FLIPS = (np.s_[:, :], np.s_[:, ::-1], np.s_[::-1, :], np.s_[::-1, ::-1])
CELL_SIZE = 4  # pixels. The search's lengths are in cells.
BLOCK_SIZE, BLOCK_TOLERANCE = 5, 2
CONTRAST_OFFSET = 2.0  # gray levels
ALIGNMENT_SIGMAS = 4, 3
WINDOW_SIZE = 13
HALF_WEIGHT_CORNER_STRENGTH = 1.0
CHANCE_CORRELATION = 0.35  # between unrelated parts of a typical scene
# Wallpaper and game textures repeat, so a copy of an arbitrary part must not reject a scene by itself.
MAX_SHIFTED_CORRELATION = 0.57
MIN_TOTAL_WEIGHT = 600  # pixels. Less texture could match by chance, and counts less.


class _Placement(NamedTuple):
    """Where the flipped outside of a strip lies in the periodic first frame, in cells."""

    flip_index: int
    top: int
    left: int


def measure_copy_correlation(strip: BorderStrip) -> float:
    """Return the mean local correlation of the strip's outer texture with its best match in the first frame.

    If the texture matches by chance more than a typical scene does, the result is rescaled to discount that.
    """
    correlation = _find_best_correlation(strip)
    if correlation <= CHANCE_CORRELATION:
        return correlation
    # The negative of the first frame has the same spectrum, and no fill is a copy of it.
    chance = np.clip(_find_best_correlation(strip._replace(first_rgb=~strip.first_rgb)), CHANCE_CORRELATION, 0.9)
    return float(1 - (1 - correlation) * (1 - CHANCE_CORRELATION) / (1 - chance))


def _find_best_correlation(strip: BorderStrip) -> float:
    extension, other = _search_placements(strip)
    correlation = _correlate_after_alignment(strip, extension)
    if other is None:
        return correlation
    return max(correlation, min(_correlate_after_alignment(strip, other), MAX_SHIFTED_CORRELATION))


def _correlate_after_alignment(strip: BorderStrip, placement: _Placement) -> float:
    gray, visible = strip.gray[OUTSIDE].copy(), strip.visible[OUTSIDE].copy()
    source, identity = cv2.cvtColor(strip.first_rgb, cv2.COLOR_RGB2GRAY), get_identity_map(*gray.shape)
    offset = CELL_SIZE * np.array([placement.left, placement.top], np.float32)
    positions = identity[FLIPS[placement.flip_index]] + offset
    for sigma in ALIGNMENT_SIGMAS:
        expected = np.where(visible, _sample_periodic(source, positions), gray)
        positions = sample_image(positions, identity + blur_gaussian(compute_flow(gray, expected), sigma))
    actual, expected = (_compute_cross_derivative(image) for image in (gray, _sample_periodic(source, positions)))
    variance, expected_variance, covariance = (
        blur_box(product, WINDOW_SIZE) for product in (actual**2, expected**2, actual * expected)
    )
    correlations = covariance / np.sqrt(np.abs(variance * expected_variance) + 1e-5)
    strength = compute_corner_strength(gray) ** 2  # a straight edge matches many parts of any image
    weights = (erode_mask(visible, 5) * strength / (strength + HALF_WEIGHT_CORNER_STRENGTH**2))[OUTER]
    return float((correlations[OUTER] * weights).sum() / max(weights.sum(), MIN_TOTAL_WEIGHT))


def _search_placements(strip: BorderStrip) -> tuple[_Placement, _Placement | None]:
    """Return the better of the mirrored and the tiled extension, and the best placement of all if it is another.

    A narrow strip has too few cells for the search alone to be reliable.
    """
    votes = _compute_votes(strip)
    extensions = _Placement(1, 0, 0), _Placement(0, 0, -OUTER_WIDTH // CELL_SIZE % votes.shape[2])
    extension = max(extensions, key=lambda placement: votes[placement])
    best = _Placement(*map(int, np.unravel_index(votes.argmax(), votes.shape)))
    distances = np.minimum(np.subtract(best, extension) % votes.shape, np.subtract(extension, best) % votes.shape)
    return (best, None) if (distances <= (0, 1, 1)).all() else (extension, best)


def _compute_votes(strip: BorderStrip) -> np.ndarray:
    """Return the similarity of the strip's outside to the first frame, as an array that a `_Placement` indexes."""
    source = _describe_cells(strip.first_rgb)
    outside = _describe_cells(strip.rgb[OUTSIDE]) * strip.visible[::CELL_SIZE, :OUTER_WIDTH:CELL_SIZE, None]
    height, width = source.shape[:2]
    window = BLOCK_SIZE, BLOCK_SIZE
    padded = cv2.copyMakeBorder(source, 0, BLOCK_SIZE - 1, 0, BLOCK_SIZE - 1, cv2.BORDER_WRAP)
    patches = sliding_window_view(padded, window, (0, 1)).reshape(height * width, -1)
    tops, lefts = (np.linspace(0, side - BLOCK_SIZE, round(side / BLOCK_SIZE), dtype=int) for side in outside.shape[:2])
    corners = [(top, left) for top in tops for left in lefts]
    blocks = [outside[flip][top:, left:][:BLOCK_SIZE, :BLOCK_SIZE] for top, left in corners for flip in FLIPS]
    products = np.moveaxis(np.array(blocks), -1, 1).reshape(len(blocks), -1) @ patches.T
    tolerant = cv2.dilate(products.reshape(-1, width), np.ones((2 * BLOCK_TOLERANCE + 1,) * 2, np.uint8))
    votes = np.zeros((len(FLIPS), height, width), np.float32)
    for (top, left), block_votes in zip(corners, tolerant.reshape(-1, *votes.shape), strict=True):
        votes += np.roll(block_votes, (-top, -left), axis=(1, 2))
    # The tolerance makes the maximum a plateau, and the blur selects its center.
    return np.array([blur_box(each, 3) for each in votes])


def _describe_cells(rgb: np.ndarray) -> np.ndarray:
    """Return the high-pass colors at 1 / CELL_SIZE of the resolution, divided by their local contrast."""
    colors = convert_colors(cv2.pyrDown(cv2.pyrDown(rgb)))
    detail = colors - cv2.blur(colors, (7, 3))
    return detail / (np.sqrt(np.abs(blur_box((detail**2).sum(axis=2), BLOCK_SIZE))) + CONTRAST_OFFSET)[..., None]


def _sample_periodic(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return cv2.remap(image, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _compute_cross_derivative(gray: np.ndarray) -> np.ndarray:
    """Return the derivative along both axes. It is zero on horizontal and vertical lines, which match anywhere."""
    return cv2.Sobel(blur_gaussian(gray.astype(np.float32), 1.3), -1, 1, 1, scale=1 / 8)
