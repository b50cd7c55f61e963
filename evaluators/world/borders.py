"""Inspects the borders of the first frame in later keyframes, where generated content meets the start image.

In a real scene nothing happens at that border. A fill that is blank, smeared or copied begins exactly there.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from wmenv.evaluators.perception.dense_flow import compute_flow, get_identity_map
from wmenv.evaluators.world.anchors import compute_log_scale
from wmenv.evaluators.world.correspondence import Correspondence, apply_homography, fit_homography
from wmenv.evaluators.world.images import (
    blur_gaussian,
    compare_patches,
    compute_weighted_mean,
    interpolate_sparse,
    is_in_view,
    ramp,
    sample_image,
    sample_mask,
)
from wmenv.evaluators.world.keyframes import KeyframeSequence

OUTER_WIDTH, INNER_WIDTH = 56, 28  # of a strip, outside and inside the border
# The parts of a strip. Those with a margin exclude the columns that an alignment error could move across the border.
OUTSIDE, INSIDE = np.s_[:, :OUTER_WIDTH], np.s_[:, OUTER_WIDTH:]
OUTER, NEAR_OUTER = np.s_[:, : OUTER_WIDTH - 6], np.s_[:, OUTER_WIDTH - INNER_WIDTH : OUTER_WIDTH - 6]
INNER, NEAR_INNER = np.s_[:, OUTER_WIDTH + 4 :], np.s_[:, OUTER_WIDTH + 2 : OUTER_WIDTH + 8]
MIN_VISIBLE_FRACTION, MIN_INNER_MATCH = 0.1, 0.6
MIN_RELATIVE_AREA = 1 / 3  # of a strip's visible part, relative to the largest strip's
MAX_STRIPS, MAX_CANDIDATES = 2, 12
SAMPLE_STRIDE, MIN_SAMPLES = 6, 40
SEAM_RATIOS = 1.3, 2.5  # of the color step at the border to the steps beside it
MAX_LOG_SCALE = 1.0


class BorderStrip(NamedTuple):
    """A keyframe rectified into the first frame's image plane, around one border, and rotated to make it the left."""

    rgb: np.ndarray
    """(L, OUTER_WIDTH + INNER_WIDTH, 3). Column OUTER_WIDTH is the first frame's first column."""
    gray: np.ndarray
    visible: np.ndarray
    first_rgb: np.ndarray
    """The whole first frame, with the same rotation."""


class _BorderView(NamedTuple):
    """The keyframe that shows most of one border's strip."""

    area: float
    """Proportional to the visible area of the strip."""
    quarter_turns: int
    keyframe_index: int
    homography: np.ndarray


def extract_border_strips(sequence: KeyframeSequence, chains: Sequence[Correspondence]) -> list[BorderStrip]:
    """Return the strips of up to MAX_STRIPS borders, the most visible first. `chains[i]` maps keyframe i + 1 to 0."""
    if min(sequence.shape) < INNER_WIDTH:
        return []
    views = sorted(_select_border_views(sequence, chains), key=lambda view: -view.area)
    views = [view for view in views if view.area >= MIN_RELATIVE_AREA * views[0].area]
    strips = (_rectify_strip(sequence, view, chains[view.keyframe_index - 1]) for view in views)
    return list(islice(filter(None, strips), MAX_STRIPS))


def _select_border_views(sequence: KeyframeSequence, chains: Sequence[Correspondence]) -> Iterator[_BorderView]:
    candidates = list(_fit_rectifications(sequence, chains))
    for quarter_turns in range(4 if candidates else 0):
        canvas = _get_strip_canvas(sequence.shape, quarter_turns)[::4, ::4].copy()
        masks = np.array([is_in_view(apply_homography(matrix, canvas), sequence.shape) for _, matrix in candidates])
        outside, inside = np.split(masks, [OUTER_WIDTH // 4], axis=2)
        fractions = np.minimum(outside.mean(axis=2), inside.mean(axis=2)).mean(axis=1)
        if fractions.max() >= MIN_VISIBLE_FRACTION:
            yield _BorderView(fractions.max() * len(canvas), quarter_turns, *candidates[fractions.argmax()])


def _rectify_strip(sequence: KeyframeSequence, view: _BorderView, chain: Correspondence) -> BorderStrip | None:
    """Return None if the strip cannot be aligned with the first frame, since it then says nothing about the border."""
    first, keyframe = sequence.keyframes[0], sequence.keyframes[view.keyframe_index]
    expected = np.rot90(first.gray, view.quarter_turns)[:, :INNER_WIDTH].copy()
    canvas = _remove_parallax(_get_strip_canvas(sequence.shape, view.quarter_turns), view.homography, chain)
    positions = _align_strip(keyframe.gray, expected, apply_homography(view.homography, canvas))
    rgb, visible = sample_image(keyframe.rgb, positions, cv2.INTER_CUBIC), is_in_view(positions, sequence.shape)
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    patches = compare_patches(*(blur_gaussian(image.astype(np.float32), 1) for image in (gray[INSIDE], expected)))
    match = compute_weighted_mean(patches.match, (patches.texture + 0.01) * visible[INSIDE])
    log_scale = np.abs(compute_log_scale(positions[:, -2 * INNER_WIDTH :])).mean()
    if match <= MIN_INNER_MATCH or log_scale >= MAX_LOG_SCALE:
        return None
    return BorderStrip(rgb, gray, visible, np.rot90(first.rgb, view.quarter_turns).copy())


def measure_seam(strip: BorderStrip) -> float:
    """Return the fraction of the border's visible length along which color steps more than it does beside it."""
    smooth = blur_gaussian(strip.rgb.astype(np.float32), 1)
    steps = cv2.blur(np.abs(smooth[:, 4:] - smooth[:, :-4]).mean(axis=2), (1, 9))
    center = OUTER_WIDTH - 2
    beside = (steps[:, center + 6 : center + 12].max(axis=1) + steps[:, center - 12 : center - 6].max(axis=1)) / 2
    ratios = (steps[:, center - 3 : center + 3].max(axis=1) + 1) / (beside + 3)
    return compute_weighted_mean(ramp(ratios, *SEAM_RATIOS), strip.visible[:, OUTER_WIDTH - 8])


def convert_colors(rgb: np.ndarray) -> np.ndarray:
    """Return float32 YCrCb with doubled chroma, whose range is smaller than that of luma."""
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb) * np.array([1, 2, 2], np.float32)


def _get_strip_canvas(shape: tuple[int, int], quarter_turns: int) -> np.ndarray:
    """Return the position map from a strip into the image plane of a first frame of `shape`."""
    canvas = get_identity_map(shape[0] + 2 * OUTER_WIDTH, shape[1] + 2 * OUTER_WIDTH)
    strip = np.rot90(canvas, quarter_turns)[OUTER_WIDTH:-OUTER_WIDTH, : OUTER_WIDTH + INNER_WIDTH]
    return np.ascontiguousarray(strip) - OUTER_WIDTH


def _fit_rectifications(
    sequence: KeyframeSequence, chains: Sequence[Correspondence]
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the index of each early keyframe that shows part of the first, and the homography from the first."""
    sparse = np.s_[2::SAMPLE_STRIDE, 2::SAMPLE_STRIDE]
    pixels = get_identity_map(*sequence.shape)[sparse]
    indices = [index for index, chain in enumerate(chains) if chain.in_view[sparse].sum() >= MIN_SAMPLES]
    for index in indices[:: -(-len(indices) // MAX_CANDIDATES) or 1]:
        in_view = chains[index].in_view[sparse]
        homography = fit_homography(chains[index].positions[sparse][in_view], pixels[in_view])
        if homography is not None:
            yield index + 1, homography


def _remove_parallax(canvas: np.ndarray, homography: np.ndarray, chain: Correspondence) -> np.ndarray:
    """Shift a strip's `canvas` so that `homography` inverts `chain` inside the border."""
    shifted = canvas
    for _ in range(2):
        positions = apply_homography(homography, shifted[INSIDE].copy())
        offsets = shifted[INSIDE] - sample_image(chain.positions, positions)
        shifted = canvas + _extend_outward(interpolate_sparse(offsets, sample_mask(chain.in_view, positions)))
    return shifted


def _align_strip(gray: np.ndarray, expected: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Refine `guess`, the position map of a strip in `gray`, by flow against the `expected` inside."""
    inner = guess[INSIDE].copy()
    actual = np.where(is_in_view(inner, gray.shape), sample_image(gray, inner), expected)
    offsets = _extend_outward(blur_gaussian(compute_flow(expected, actual), 3))
    by_y, by_x = np.gradient(guess, axis=(0, 1))
    return guess + offsets[..., :1] * by_x + offsets[..., 1:] * by_y


def _extend_outward(inner: np.ndarray) -> np.ndarray:
    return cv2.copyMakeBorder(inner, 0, 0, OUTER_WIDTH, 0, cv2.BORDER_REPLICATE)
