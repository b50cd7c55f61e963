"""Relocalize keyframes against earlier ones with which they share no tracks."""

from typing import NamedTuple

import cv2
import numpy as np

from wmenv.evaluators.perception.camera.bundle_adjustment import (
    BundleProblem,
    Reconstruction,
    compute_reprojection_errors,
    run_bundle_adjustment,
)
from wmenv.evaluators.perception.camera.descriptors import match_points
from wmenv.evaluators.perception.camera.tracks import FeatureTracks, TrackingResult

QUERY_STRIDE, MAX_QUERY_COUNT = 6, 24  # keyframes; the bound keeps the pose graph small
QUERY_OFFSETS_AFTER_GAP = np.array([0, 3])  # keyframes
MIN_THUMBNAIL_SIMILARITY = 0.45
NOISE_SCALES = (16.0, 4.0, 1.5)  # pixels; a graduated loss finds the inliers without RANSAC
INLIER_THRESHOLD = 2.5  # pixels
INLIER_COUNT_RANGE = 18, 45  # the confidence rises from 0 to 1
INLIER_FRACTION_RANGE = 0.25, 0.5


class Loop(NamedTuple):
    """The pose of a view relative to an earlier view of the same part of the scene."""

    earlier_view: int
    later_view: int
    rotation: np.ndarray
    center: np.ndarray
    """In the reconstruction's units at the earlier view."""
    scale: float
    """The reconstruction's unit at the later view, in its units at the earlier view."""
    confidence: float


def find_loops(tracking: TrackingResult, problem: BundleProblem, reconstruction: Reconstruction) -> list[Loop]:
    """Return the loops of a sample of the keyframes. `problem` and `reconstruction` are those of the keyframes."""
    tracks, keyframe_count = problem.tracks, len(tracking.keyframes)
    # The keyframes before a keyframe's horizon have almost no tracks in common with it.
    horizons = tracks.compute_view_quantiles(tracks.anchor_views[tracks.track_indices] * 1.0, 0.1, keyframe_count, 0.0)
    queries = [query for query in _select_queries(tracking.linked[tracking.keyframes]) if horizons[query] > 0]
    if not queries:
        return []
    thumbnails = np.array([_compute_thumbnail(image) for image in tracking.keyframe_images])
    inverse_depths = compute_reprojection_errors(tracks, reconstruction)[1]
    loops = []
    for query in queries:
        similarities = thumbnails[: int(horizons[query])] @ thumbnails[query]
        # Also try the start from the end, because that is the return which most commands ask for.
        for candidate in sorted({int(similarities.argmax()), *([0] if query == keyframe_count - 1 else [])}):
            if similarities[candidate] < MIN_THUMBNAIL_SIMILARITY:
                continue
            rows = _match_keyframes(tracking, tracks, candidate, query)
            if len(rows) > INLIER_COUNT_RANGE[0]:
                solution = _solve_loop(problem, reconstruction.calibration, rows, inverse_depths[rows])
                loops.append(Loop(tracking.keyframes[candidate], tracking.keyframes[query], *solution))
    return [loop for loop in loops if loop.confidence > 0]


def _select_queries(linked: np.ndarray) -> np.ndarray:
    """Return evenly spaced keyframes that include the last, and keyframes after the first tracking failures."""
    stride = max(QUERY_STRIDE, -(-len(linked) // MAX_QUERY_COUNT))
    restarts = np.flatnonzero(~linked[:-1] & linked[1:])[: MAX_QUERY_COUNT // 4, None] + QUERY_OFFSETS_AFTER_GAP
    return np.union1d(np.arange(len(linked) - 1, 0, -stride), restarts[restarts < len(linked)])


def _compute_thumbnail(image: np.ndarray) -> np.ndarray:
    """Return a band-passed image of about 26x15 pixels as a unit vector."""
    small = cv2.pyrDown(cv2.pyrDown(cv2.pyrDown(image))).astype(np.float32)
    detail = (cv2.blur(small, (3, 3)) - cv2.blur(small, (9, 9))).ravel()
    return detail / (np.linalg.norm(detail) + 1e-3)


def _match_keyframes(tracking: TrackingResult, tracks: FeatureTracks, earlier: int, later: int) -> np.ndarray:
    """Return the (M, 2) rows of `tracks.points` in the two keyframes whose descriptors match."""
    center = np.array([tracking.width - 1, tracking.height - 1]) / 2
    old_rows, new_rows = tracks.find_view_rows(earlier), tracks.find_view_rows(later)
    old, new = match_points(
        tracking.keyframe_images[earlier],
        tracks.points[old_rows] + center,
        tracking.keyframe_images[later],
        tracks.points[new_rows] + center,
    )
    return np.column_stack([old_rows[old], new_rows[new]])


def _solve_loop(
    problem: BundleProblem, calibration: np.ndarray, rows: np.ndarray, inverse_depths: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Return a loop's rotation, center, scale and confidence, from the (M, 2) matched `rows` and their depths."""
    tracks, count = problem.tracks, len(rows)
    isotropic = np.tile([1.0, 0.0, 1.0], (2 * count, 1))  # the error of a match is that of corner detection
    pairs = FeatureTracks(
        np.zeros(count, int), np.full(count, 2), tracks.points[rows.ravel()], tracks.velocities[rows.ravel()], isotropic
    )
    prior_inverse_depth = problem.prior_inverse_depths[tracks.view_indices[rows[0, 0]]]
    pair_problem = BundleProblem(
        pairs, np.full(2, prior_inverse_depth), problem.calibration_prior, 1.0, np.ones(1), poses_only=True
    )
    pair = Reconstruction(np.tile(np.eye(3), (2, 1, 1)), np.zeros((2, 3)), inverse_depths[:, 0].copy(), calibration)
    for noise_scale in NOISE_SCALES:
        # The weight keeps the ratio of the observations to the motion prior constant.
        pair, _ = run_bundle_adjustment(
            pair_problem._replace(noise_scale=noise_scale, observation_weight=3 * noise_scale), pair, 3
        )
    squared_errors, predicted_inverse_depths = (values[1::2] for values in compute_reprojection_errors(pairs, pair))
    inliers = squared_errors < INLIER_THRESHOLD**2
    confidence = np.interp(inliers.sum(), INLIER_COUNT_RANGE, (0, 1)) * np.interp(
        inliers.mean(), INLIER_FRACTION_RANGE, (0, 1)
    )
    measured, predicted = (
        values[inliers].clip(0).sum() + 1e-3 for values in (inverse_depths[:, 1], predicted_inverse_depths)
    )
    return pair.rotations[1], pair.centers[1], measured / predicted, float(confidence)
