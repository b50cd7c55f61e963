"""Track feature patches between consecutive views.

Each patch is first aligned at its predicted position. Pyramid flow is used only for the patches where that fails, and
descriptor matching only if most of them fail.
"""

from typing import NamedTuple

import cv2
import numpy as np

from wmenv.evaluators.perception.camera.corner_detection import detect_corners
from wmenv.evaluators.perception.camera.descriptors import DESCRIPTOR_LEVEL, match_points
from wmenv.evaluators.perception.camera.global_motion import fit_homography, transform_warp
from wmenv.evaluators.perception.camera.patch_alignment import align_patch, extract_templates
from wmenv.evaluators.perception.camera.patch_sampling import PATCH_RADIUS, ImagePyramid, allocate_sampling_buffers
from wmenv.evaluators.perception.camera.pyramid_flow import refine_by_flow
from wmenv.jit import jit_fastmath

MIN_CORRELATION = 0.8
MAX_CORRELATION_DROP = 0.05  # since the previous view; a larger one at the predicted position may be a mismatch
MAX_CORRECTION = 2.5  # pixels; a larger shift during alignment indicates a mismatch
STATIC_MIN_CORRELATION = 0.97
STATIC_MAX_SHIFT = 0.15  # pixels
PROBE_COUNT = 32  # patches that are tracked first, to correct the predicted global motion
MIN_TRACKED_FRACTION = 0.5  # below this, the displacement may be too large for pyramid flow
MIN_MATCHES = 10


class Templates(NamedTuple):
    """The result of `extract_templates`."""

    patches: np.ndarray
    inverse_hessians: np.ndarray


class FeaturePoints(NamedTuple):
    """The P points that are being tracked."""

    template_indices: np.ndarray
    warps: np.ndarray
    """(P, 6) rows of the affine map from patch offsets to pixels of the latest view."""
    parallaxes: np.ndarray
    """(P, 2) the part of the last displacement that the global motion did not explain, in pixels."""
    correlations: np.ndarray

    @property
    def positions(self) -> np.ndarray:
        return self.warps[:, 2::3]

    def select_rows(self, indices: np.ndarray) -> "FeaturePoints":
        return FeaturePoints(*[column.take(indices, axis=0) for column in self])


def add_points(
    points: FeaturePoints, templates: Templates, packed: np.ndarray, corners: np.ndarray
) -> tuple[FeaturePoints, Templates]:
    """Append a point at each of the (C, 2) `corners`, and drop the templates that `points` no longer uses."""
    warps = np.zeros((len(corners), 6))
    warps[:, ::4], warps[:, 2::3] = 1, corners
    new_columns = warps, np.zeros((len(corners), 2)), np.ones(len(corners))
    columns = [np.concatenate(pair) for pair in zip(points[1:], new_columns, strict=True)]
    pairs = zip(templates, extract_templates(packed, corners), strict=True)
    return FeaturePoints(np.arange(len(columns[0])), *columns), Templates(
        *[np.concatenate([old.take(points.template_indices, axis=0), new]) for old, new in pairs]
    )


def track_points(
    points: FeaturePoints, templates: Templates, before: ImagePyramid, after: ImagePyramid, motion: np.ndarray
) -> tuple[FeaturePoints, np.ndarray]:
    """Return the points that were tracked into `after`, and their global motion.

    The global motion and its prediction `motion` are 3x3 homographies in pixels.
    """
    probes = points.select_rows(np.arange(0, len(points.warps), max(1, len(points.warps) // PROBE_COUNT)))
    warps, _, found, found_fraction = _locate_points(probes, templates, before, after, motion)
    if found_fraction < MIN_TRACKED_FRACTION and (matched := _match_homography(points, before, after)) is not None:
        matched_warps, _, matched_found, _ = _locate_points(probes, templates, before, after, matched)
        if len(matched_found) > len(found):
            motion, warps, found = matched, matched_warps, matched_found
    if len(found) >= MIN_MATCHES:
        motion, _ = fit_homography(probes.positions[found], warps[found, 2::3] - probes.parallaxes[found], motion)
    warps, correlations, found, _ = _locate_points(points, templates, before, after, motion)
    motion, parallaxes = fit_homography(points.positions[found], warps[found, 2::3], motion)
    return FeaturePoints(points.template_indices[found], warps[found], parallaxes, correlations[found]), motion


def _locate_points(
    points: FeaturePoints, templates: Templates, before: ImagePyramid, after: ImagePyramid, motion: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return the new warps and correlations, the indices found, and their fraction of those predicted in view."""
    image, indices = after.packed[0], points.template_indices
    predicted, visible = _predict_warps(points.warps, points.parallaxes, motion, image.shape)
    warps, correlations = predicted.copy(), np.zeros(len(predicted))

    def align_rows(rows: np.ndarray, initial_warps: np.ndarray, max_shift: float, min_correlation: float) -> None:
        _align_points(image, *templates, indices, rows, initial_warps, max_shift, min_correlation, warps, correlations)

    align_rows(visible, predicted[visible], MAX_CORRECTION, MIN_CORRELATION)
    doubtful = visible[(correlations < points.correlations - MAX_CORRELATION_DROP)[visible]]
    refine_by_flow(before.packed, after.packed, points.warps[doubtful], flow_warps := predicted[doubtful])
    align_rows(doubtful, flow_warps, MAX_CORRECTION, MIN_CORRELATION)
    # Coarse pyramid levels move a static overlay with the surrounding scene, so retry lost points at zero motion.
    lost = (correlations == 0).nonzero()[0]
    align_rows(lost, points.warps[lost], STATIC_MAX_SHIFT, STATIC_MIN_CORRELATION)
    found = correlations.nonzero()[0]
    return warps, correlations, found, len(found) / max(len(visible), MIN_MATCHES)


@jit_fastmath
def _predict_warps(
    warps: np.ndarray, parallaxes: np.ndarray, motion: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the predicted (P, 6) warps, and the indices of those inside an image of `shape`."""
    predicted, visible, count = np.empty((len(warps), 6)), np.empty(len(warps), np.int64), 0
    for i in range(len(warps)):
        warp = warps[i, 0], warps[i, 1], warps[i, 2], warps[i, 3], warps[i, 4], warps[i, 5]
        a, b, x, c, d, y = transform_warp(motion, warp)
        x, y = x + parallaxes[i, 0], y + parallaxes[i, 1]
        for k in range(6):
            predicted[i, k] = (a, b, x, c, d, y)[k]
        visible[count] = i
        count += min(x, y, shape[1] - x, shape[0] - y) > PATCH_RADIUS - MAX_CORRECTION
    return predicted, visible[:count]


@jit_fastmath
def _align_points(
    packed: np.ndarray,
    patches: np.ndarray,
    inverse_hessians: np.ndarray,
    template_indices: np.ndarray,
    rows: np.ndarray,
    initial_warps: np.ndarray,
    max_shift: float,
    min_correlation: float,
    warps: np.ndarray,
    correlations: np.ndarray,
) -> None:
    """Align each point of `rows` from its initial warp. Update `warps` and `correlations` where that is better."""
    samples, words = allocate_sampling_buffers()
    for i in range(len(rows)):
        w, row = initial_warps, rows[i]
        initial = w[i, 0], w[i, 1], w[i, 2], w[i, 3], w[i, 4], w[i, 5]
        warp, correlation = align_patch(
            packed, patches, inverse_hessians, template_indices[row], initial, max_shift, samples, words
        )
        if correlation > max(min_correlation, correlations[row]):
            correlations[row] = correlation
            for k in range(6):
                warps[row, k] = warp[k]


def _match_homography(points: FeaturePoints, before: ImagePyramid, after: ImagePyramid) -> np.ndarray | None:
    """Fit a homography to descriptor matches with RANSAC; return None if it has fewer than MIN_MATCHES inliers."""
    corners = detect_corners(after.packed[0], np.empty((0, 2)), None)
    old_rows, new_rows = match_points(
        before.grays[DESCRIPTOR_LEVEL], points.positions, after.grays[DESCRIPTOR_LEVEL], corners
    )
    old, new = points.positions[old_rows], corners[new_rows].astype(float)
    # Drop static matches: they add nothing to the flow's result, and those on an overlay could dominate RANSAC.
    moving = np.linalg.norm(new - old, axis=1) > MAX_CORRECTION
    if moving.sum() < MIN_MATCHES:
        return None
    motion, inliers = cv2.findHomography(old[moving], new[moving], cv2.USAC_FAST, 5.0, maxIters=300)
    return motion / motion[2, 2] if motion is not None and inliers.sum() >= MIN_MATCHES else None
