"""Initialize the keyframe trajectory by chaining short windows that are solved independently."""

from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter

import numpy as np

from wmenv.evaluators.perception.camera import initialization
from wmenv.evaluators.perception.camera.bundle_adjustment import (
    BundleProblem,
    Reconstruction,
    compute_median_inverse_depths,
    compute_median_reprojection_error,
    compute_reprojection_errors,
    estimate_noise_scale,
    refine_inverse_depths,
    run_bundle_adjustment,
)
from wmenv.evaluators.perception.camera.calibration import CalibrationPrior
from wmenv.evaluators.perception.camera.tracks import FeatureTracks

WINDOW_SIZE = 8  # keyframe intervals: enough parallax to resolve depth reversal, and still close to linear
COARSE_NOISE_SCALE = 4.0  # pixels
# The translation weight rises toward its maximum as the ratio of the rotation-only reprojection error to that of the
# full model falls below ERROR_RATIO_THRESHOLD.
BASE_TRANSLATION_WEIGHT, MAX_EXTRA_TRANSLATION_WEIGHT, ERROR_RATIO_THRESHOLD = 3.0, 100.0, 2.7
ROTATION_START_RATIO = 1.5  # below this ratio, the rotation-only solution is refined too
ROTATION_ONLY_WEIGHT = 1e4
MIN_COMMON_TRACKS = 5


def chain_windows(
    tracks: FeatureTracks, linked: np.ndarray, prior: CalibrationPrior
) -> tuple[BundleProblem, Reconstruction]:
    """Return the bundle adjustment problem over all keyframes, and its initial reconstruction.

    `tracks` and `linked` are restricted to the keyframes.
    """
    view_count = len(linked)
    rotations, centers = np.tile(np.eye(3), (view_count, 1, 1)), np.zeros((view_count, 3))
    prior_inverse_depths, inverse_depths = np.ones(view_count), np.ones(len(tracks.anchor_views))
    translation_weights = np.full(view_count - 1, BASE_TRANSLATION_WEIGHT)
    # Each track's inverse depth at the end of the previous window.
    last_inverse_depths = np.full(len(tracks.anchor_views), np.nan)
    calibrations: list[np.ndarray] = []
    previous_end = 0
    for begin, end in _iterate_windows(linked):
        for values in (rotations, centers, prior_inverse_depths):  # repeat the last values across a tracking failure
            values[previous_end : begin + 1] = values[previous_end]
        window_tracks, track_indices = tracks.restrict_to_views(np.arange(begin, end + 1))
        calibration = np.median(calibrations or [prior.mean], axis=0)
        reconstruction, translation_weights[begin:end] = _solve_window(
            window_tracks, end + 1 - begin, prior, calibration
        )
        observed_inverse_depths = compute_reprojection_errors(window_tracks, reconstruction)[1]
        median_inverse_depths = compute_median_inverse_depths(window_tracks, observed_inverse_depths, end + 1 - begin)
        # If the view is mostly distant, a window's median inverse depth is far below the prior of 1.
        scale = _estimate_relative_scale(
            last_inverse_depths[track_indices],
            reconstruction.inverse_depths,
            prior_inverse_depths[begin] / (median_inverse_depths[0] if begin else 1.0),
        )
        centers[begin : end + 1] = centers[begin] + reconstruction.centers @ rotations[begin].T / scale
        rotations[begin : end + 1] = rotations[begin] @ reconstruction.rotations
        prior_inverse_depths[begin : end + 1] = scale * median_inverse_depths
        is_new = tracks.anchor_views[track_indices] >= begin
        inverse_depths[track_indices[is_new]] = scale * reconstruction.inverse_depths[is_new]
        last_inverse_depths[track_indices] = (
            scale * observed_inverse_depths[window_tracks.anchor_indices + window_tracks.lengths - 1]
        )
        calibrations.append(reconstruction.calibration)
        previous_end = end
    for values in (rotations, centers, prior_inverse_depths):
        values[previous_end:] = values[previous_end]
    reconstruction = Reconstruction(rotations, centers, inverse_depths, np.median(calibrations or [prior.mean], axis=0))
    noise_scale = estimate_noise_scale(tracks, reconstruction)
    return BundleProblem(tracks, prior_inverse_depths, prior, noise_scale, translation_weights), reconstruction


def _iterate_windows(linked: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the first and last view of windows that cover each linked run, overlapping by one view."""
    for start, stop in pairwise([*np.flatnonzero(~linked), len(linked)]):
        interval_count = stop - 1 - start
        yield from pairwise(np.linspace(start, stop - 1, -(-interval_count // WINDOW_SIZE) + 1).round().astype(int))


def _estimate_relative_scale(previous: np.ndarray, current: np.ndarray, default: float) -> float:
    """Return the factor that converts the inverse depths `current` to the scale of `previous` (NaN for new tracks)."""
    common = ~np.isnan(previous)
    if common.sum() < MIN_COMMON_TRACKS:
        return default
    return float(np.clip(previous[common].clip(0).mean() / max(current[common].mean(), 1e-3), default / 3, default * 3))


def _solve_window(
    tracks: FeatureTracks, view_count: int, prior: CalibrationPrior, calibration: np.ndarray
) -> tuple[Reconstruction, float]:
    """Return the window's reconstruction and its translation prior weight. `calibration` is the initial value."""
    problem = BundleProblem(tracks, np.ones(view_count), prior, 1.0, np.full(view_count - 1, BASE_TRANSLATION_WEIGHT))
    initial = initialization.initialize_rotation_only(tracks, view_count, calibration)
    rotation_only, _ = run_bundle_adjustment(
        problem._replace(translation_weights=np.full(view_count - 1, ROTATION_ONLY_WEIGHT)), initial, 3
    )
    rotation_only_error = compute_median_reprojection_error(tracks, rotation_only)
    # With a free principal point, a translation along a flat wall has further solutions.
    problem, full_model = _select_best_initialization(
        problem._replace(calibration_prior=prior.narrow_principal_point()),
        initial,
        min(COARSE_NOISE_SCALE, 2 * rotation_only_error),
    )
    error_ratio = rotation_only_error / compute_median_reprojection_error(tracks, full_model)
    translation_weight = BASE_TRANSLATION_WEIGHT + MAX_EXTRA_TRANSLATION_WEIGHT / (
        1 + (error_ratio / ERROR_RATIO_THRESHOLD) ** 8
    )
    if error_ratio < ERROR_RATIO_THRESHOLD:
        weights = np.full(view_count - 1, translation_weight)
        problem = problem._replace(translation_weights=weights, calibration_prior=prior)
        starts = (full_model, rotation_only) if error_ratio < ROTATION_START_RATIO else (full_model,)
        full_model, _ = min((run_bundle_adjustment(problem, start, 5) for start in starts), key=itemgetter(1))
    return full_model, translation_weight


def _select_best_initialization(
    problem: BundleProblem, initial: Reconstruction, coarse_noise_scale: float
) -> tuple[BundleProblem, Reconstruction]:
    """Refine up to three initializations; return the problem at the lowest noise scale and the lowest-cost result."""
    tracks = problem.tracks
    candidates = [_refine_coarse_to_fine(problem, initial, coarse_noise_scale)]
    if from_essential := initialization.initialize_from_essential_matrix(tracks, initial):
        candidates.append(
            _refine_coarse_to_fine(
                problem,
                refine_inverse_depths(problem, from_essential, np.ones(len(tracks.points))),
                coarse_noise_scale / 2,
            )
        )
    best = min(candidates, key=lambda reconstruction: compute_median_reprojection_error(tracks, reconstruction))
    candidates.append(
        _refine_coarse_to_fine(problem, initialization.reverse_depths(best), 3 * estimate_noise_scale(tracks, best))
    )
    problem = problem._replace(
        noise_scale=min(estimate_noise_scale(tracks, reconstruction) for reconstruction in candidates)
    )
    solutions = [run_bundle_adjustment(problem, reconstruction, 3) for reconstruction in candidates]
    return problem, min(solutions, key=itemgetter(1))[0]


def _refine_coarse_to_fine(
    problem: BundleProblem, reconstruction: Reconstruction, coarse_noise_scale: float
) -> Reconstruction:
    reconstruction, _ = run_bundle_adjustment(problem._replace(noise_scale=coarse_noise_scale), reconstruction, 3)
    return run_bundle_adjustment(
        problem._replace(noise_scale=estimate_noise_scale(problem.tracks, reconstruction)), reconstruction, 4
    )[0]
