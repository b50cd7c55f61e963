"""Measures whether the regions that the camera reveals hold new, plausible detail."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np

from wmenv.evaluators.perception.dense_flow import get_identity_map
from wmenv.evaluators.world import borders
from wmenv.evaluators.world.borders import INNER, NEAR_INNER, NEAR_OUTER, OUTER, BorderStrip
from wmenv.evaluators.world.correspondence import Correspondence, apply_homography
from wmenv.evaluators.world.fill_evidence import FILL_DEFECTS, measure_fill_evidence
from wmenv.evaluators.world.findings import FrameFinding, make_error_map, select_main_defect
from wmenv.evaluators.world.images import (
    blur_box,
    blur_gaussian,
    compute_corner_strength,
    compute_weighted_mean,
    erode_mask,
    is_in_view,
    ramp,
)
from wmenv.evaluators.world.keyframes import Keyframe, KeyframeSequence

MIN_REVEALED_FRACTION, FULL_REVEALED_FRACTION = 0.03, 0.15  # of the frame
MAX_FRAMES = 12
# Each pair is the values that score 0 and 1.
DETAIL_RATIOS, BLANK_RATIOS = (0.25, 0.7), (0.05, 0.25)  # revealed detail over the first frame's
BORDER_DETAIL_RATIOS = 0.1, 0.3  # detail outside the border over that inside
FOREIGN_FRACTIONS = 0.8, 0.5
SEAM_FRACTIONS = 0.7, 0.35
FILL_EVIDENCES = 0.9, 0.55
HIDDEN_BORDER_RATIOS, BLANK_EVIDENCE = (0.2, 0.05), 2.0  # detail ratios that give 0 and this much fill evidence
DETAIL_OFFSET = 0.04  # the corner strength of a blank wall after compression
MIN_VALUE = 0.1
CELL_SIZE, MAX_CELL_DISTANCE = 8, 1.5
# The differences that count as 1 in a cell's luma, two chromas, and the logarithms of its luma and chroma energies.
CELL_UNITS = np.array([40, 12, 12, 0.5, 0.25], np.float32)


class NovelViews(NamedTuple):
    findings: list[FrameFinding]
    """For up to MAX_FRAMES keyframes that show what the first frame did not."""
    fill_evidence: float | None = None
    """The evidence that a copy, a smear or noise surrounds the first frame, which is about 1 or more for a fill.

    If no border can be inspected, which `findings` do not penalize, it is the evidence that a blank fill hides them.
    None if nothing is revealed.
    """


class _BorderScores(NamedTuple):
    detail: float = 1.0
    """How much the amount of detail continues across the first frame's borders."""
    appearance: float = 1.0
    """How much the colors and the kind of texture do."""
    fill_evidences: np.ndarray = np.zeros(len(FILL_DEFECTS))
    """For each of FILL_DEFECTS."""


def measure_novel_views(sequence: KeyframeSequence, steps: Sequence[Correspondence]) -> NovelViews:
    first, *keyframes = sequence.keyframes
    chains = list(accumulate(steps, lambda chain, step: step.chain(chain)))
    masks = [_find_revealed(sequence, keyframe, chain) for keyframe, chain in zip(keyframes, chains, strict=True)]
    fractions = [np.count_nonzero(mask) / mask.size for mask in masks]
    indices = [index for index, fraction in enumerate(fractions) if fraction > MIN_REVEALED_FRACTION]
    if not indices:
        return NovelViews([])
    # A defect in a sliver of the frame costs little.
    severity = (1 - MIN_VALUE) * ramp(max(fractions), MIN_REVEALED_FRACTION, FULL_REVEALED_FRACTION)
    first_cells = _describe_cells(first.rgb).reshape(-1, len(CELL_UNITS))
    strips = borders.extract_border_strips(sequence, chains)
    border = _score_borders(strips, first_cells)
    # The norm lets the parts of a blend add up, more than the weak evidence that any real scene has.
    fill_evidence = float(np.linalg.norm(border.fill_evidences))
    originality = float(ramp(fill_evidence, *FILL_EVIDENCES))
    findings = []
    for index in indices[:: -(-len(indices) // MAX_FRAMES)]:
        factors, is_implausible = _score_region(keyframes[index], masks[index], first, first_cells, border)
        factors[FILL_DEFECTS[border.fill_evidences.argmax()]] = originality
        value, weight = math.prod(factors.values()), float(ramp(fractions[index], 0, FULL_REVEALED_FRACTION))
        error_map = make_error_map(np.maximum(1 - originality, (1 - value) * is_implausible), masks[index])
        value, defect = float(1 - severity * (1 - value)), select_main_defect(factors)
        findings.append(FrameFinding(keyframes[index].frame_index, value, weight, error_map, defect))
    if strips:
        return NovelViews(findings, fill_evidence)
    largest = int(np.argmax(fractions))
    ratio = compute_weighted_mean(_compute_detail_ratios(keyframes[largest], first), masks[largest])
    return NovelViews(findings, BLANK_EVIDENCE * float(ramp(ratio, *HIDDEN_BORDER_RATIOS)))


def _score_region(
    keyframe: Keyframe, mask: np.ndarray, first: Keyframe, first_cells: np.ndarray, border: _BorderScores
) -> tuple[dict[str, float], np.ndarray]:
    """Return the factors of the revealed region `mask` by defect, and the (H, W) map of implausible pixels."""
    # A plain or unfamiliar region is plausible if it continues the scene across the border.
    if border.detail == border.appearance == 1:
        return {}, np.zeros(mask.shape, np.float32)
    ratios = _compute_detail_ratios(keyframe, first)
    is_foreign = cv2.resize(_find_foreign_cells(keyframe.rgb, first_cells), mask.shape[::-1])
    ratio = compute_weighted_mean(ratios, mask)
    factors = {
        "{region} is blank, smeared or blurred where the camera reveals it": (
            _accept_either(ramp(ratio, *DETAIL_RATIOS), border.detail)
            * _accept_either(ramp(ratio, *BLANK_RATIOS), border.appearance)
        ),
        "{region} is unlike the rest of the scene": _accept_either(
            ramp(compute_weighted_mean(is_foreign, mask), *FOREIGN_FRACTIONS), border.appearance
        ),
    }
    return factors, np.maximum(1 - ramp(ratios, *DETAIL_RATIOS), is_foreign)


def _accept_either(first: float, second: float) -> float:
    """Return the soft disjunction of two scores in [0, 1]."""
    return float(1 - (1 - first) * (1 - second))


def _find_revealed(sequence: KeyframeSequence, keyframe: Keyframe, chain: Correspondence) -> np.ndarray:
    """Return the pixels that entered the view after the first frame, and by the pose were not in it either."""
    homography = sequence.get_plane_homography(keyframe, sequence.keyframes[0])
    in_first_frame = is_in_view(apply_homography(homography, get_identity_map(*sequence.shape)), sequence.shape)
    return erode_mask(~(chain.in_view | in_first_frame), 9)


def _compute_detail(gray: np.ndarray) -> np.ndarray:
    """Return the strength of fine two-dimensional detail, which a blank, smeared or blurred fill lacks."""
    image = gray.astype(np.float32)
    return compute_corner_strength(blur_gaussian(image, 0.6) - blur_gaussian(image, 1.2))


def _compute_detail_ratios(keyframe: Keyframe, first: Keyframe) -> np.ndarray:
    return (_compute_detail(keyframe.gray) + DETAIL_OFFSET) / (_compute_detail(first.gray).mean() + DETAIL_OFFSET)


def _describe_cells(rgb: np.ndarray) -> np.ndarray:
    """Return the (rows, columns, 5) color and texture descriptors of the image's cells, in CELL_UNITS."""
    image = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb).astype(np.float32)
    size = max(1, rgb.shape[1] // CELL_SIZE), max(1, rgb.shape[0] // CELL_SIZE)
    band = cv2.absdiff(blur_box(image, 3), blur_box(image, 7))
    colors, energy = (cv2.resize(blur_box(values, 11), size) for values in (image, band))
    energy = np.log(energy + 0.7)
    return np.dstack([colors, energy[..., 0], energy[..., 1:].mean(axis=2)]) / CELL_UNITS


def _find_foreign_cells(rgb: np.ndarray, known_cells: np.ndarray) -> np.ndarray:
    """Return 1 for each cell of `rgb` that is unlike all of the (N, 5) `known_cells`, and otherwise 0."""
    cells = _describe_cells(rgb)
    distances, _ = cv2.batchDistance(cells.reshape(-1, len(CELL_UNITS)), known_cells, cv2.CV_32F, K=1)
    return (distances > MAX_CELL_DISTANCE).reshape(cells.shape[:2]).astype(np.float32)


def _score_borders(strips: Sequence[BorderStrip], first_cells: np.ndarray) -> _BorderScores:
    if not strips:
        return _BorderScores()
    areas = [1 + strip.visible[OUTER].sum() for strip in strips]
    inspections = [_inspect_strip(strip, first_cells) for strip in strips]
    inner, outer, foreign, seam = np.average(inspections, axis=0, weights=areas)
    detail = ramp((outer + DETAIL_OFFSET) / (inner + DETAIL_OFFSET), *BORDER_DETAIL_RATIOS)
    appearance = ramp(seam, *SEAM_FRACTIONS) * ramp(foreign, *FOREIGN_FRACTIONS)
    evidences = np.average([measure_fill_evidence(strip) for strip in strips], axis=0, weights=areas)
    return _BorderScores(float(detail), float(appearance), evidences)


def _inspect_strip(strip: BorderStrip, first_cells: np.ndarray) -> tuple[float, float, float, float]:
    """Return the detail inside and outside the border, the foreign fraction outside it, and the seam's fraction."""
    detail = _compute_detail(strip.gray)
    visible = erode_mask(strip.visible, 5)
    visible = visible & visible[NEAR_OUTER].any(axis=1, keepdims=True)
    is_foreign = _find_foreign_cells(np.ascontiguousarray(strip.rgb[NEAR_OUTER]), first_cells)
    return (
        min(compute_weighted_mean(detail[part], visible[part]) for part in (INNER, NEAR_INNER)),
        compute_weighted_mean(detail[NEAR_OUTER], visible[NEAR_OUTER]),
        compute_weighted_mean(cv2.resize(is_foreign, visible[NEAR_OUTER].shape[::-1]), visible[NEAR_OUTER]),
        borders.measure_seam(strip),
    )
