"""Bundle adjustment: robust Levenberg-Marquardt over poses, inverse depths and one calibration.

In array shapes, V is the number of views, T of tracks and S of observations.
"""

import math
from typing import NamedTuple

import numpy as np

from wmenv.evaluators.perception.camera import normal_equations, priors, reprojection, schur_solver
from wmenv.evaluators.perception.camera.calibration import LOG_FOCAL, CalibrationPrior
from wmenv.evaluators.perception.camera.normal_equations import NormalEquations
from wmenv.evaluators.perception.camera.tracks import FeatureTracks

NOISE_SCALE, NOISE_RANGE = 1.5, (0.1, 2.0)  # multiple of the median reprojection error; limits in pixels
OBSERVATION_WEIGHT = 3.0  # relative to the priors
TRACK_NOISE_PRIOR_COUNT = 0.7  # observations with the median error that are added to each track
INITIAL_DAMPING = 1e-5
COST_TOLERANCE = 1e-3  # relative cost decrease at convergence


class Reconstruction(NamedTuple):
    """The optimized variables."""

    rotations: np.ndarray
    """(V, 3, 3) camera-to-world."""
    centers: np.ndarray
    """(V, 3) camera centers."""
    inverse_depths: np.ndarray
    """(T,) inverse depth of each track in its anchor view."""
    calibration: np.ndarray

    @property
    def focal(self) -> float:
        """In pixels."""
        return math.exp(self.calibration[LOG_FOCAL])


class BundleProblem(NamedTuple):
    """The observations and the priors."""

    tracks: FeatureTracks
    prior_inverse_depths: np.ndarray
    """(V,) mode of the inverse depth prior in each view."""
    calibration_prior: CalibrationPrior
    noise_scale: float
    """Scale of the Cauchy loss: the reprojection error in pixels at which an observation has half weight."""
    translation_weights: np.ndarray
    """(V-1,) prior cost per pixel of flow caused by the translation between consecutive views."""
    fixed_views: np.ndarray = np.array([0])
    """Indices of the views whose poses are not optimized."""
    poses_only: bool = False
    """Fix the depths and the calibration. Every track must then be anchored in a fixed view."""
    observation_weight: float = OBSERVATION_WEIGHT
    cost_tolerance: float = COST_TOLERANCE


def compute_reprojection_errors(tracks: FeatureTracks, reconstruction: Reconstruction) -> tuple[np.ndarray, np.ndarray]:
    """Return each observation's squared reprojection error in pixels and its inverse depth in that view, both (S,)."""
    return reprojection.reproject_tracks(*_get_kernel_arguments(tracks, reconstruction))


def compute_median_reprojection_error(tracks: FeatureTracks, reconstruction: Reconstruction) -> float:
    """Return the median reprojection error in pixels, excluding anchor observations; 1.0 if there are no tracks."""
    if not len(tracks.lengths):
        return 1.0
    squared_errors = compute_reprojection_errors(tracks, reconstruction)[0]
    rank = (len(squared_errors) + len(tracks.lengths)) // 2  # the anchors have no error, so they sort first
    squared_errors.partition(rank)
    return math.sqrt(squared_errors[rank] + 1e-4)


def estimate_noise_scale(tracks: FeatureTracks, reconstruction: Reconstruction) -> float:
    return min(
        max(NOISE_SCALE * compute_median_reprojection_error(tracks, reconstruction), NOISE_RANGE[0]), NOISE_RANGE[1]
    )


def estimate_track_noise(tracks: FeatureTracks, reconstruction: Reconstruction) -> np.ndarray:
    """Return each track's (T,) reprojection error relative to the median, as a robust mean that is shrunk toward 1.

    The errors of a track are correlated: one on a reflection or an occluding edge is also biased where it seems to fit.
    """
    squared_errors = compute_reprojection_errors(tracks, reconstruction)[0]
    losses = np.log1p(squared_errors / compute_median_reprojection_error(tracks, reconstruction) ** 2)
    sums = np.bincount(tracks.track_indices, losses, len(tracks.lengths)) + TRACK_NOISE_PRIOR_COUNT * math.log(2)
    return np.sqrt(np.expm1(sums / (tracks.lengths - 1 + TRACK_NOISE_PRIOR_COUNT)))


def compute_median_inverse_depths(
    tracks: FeatureTracks, observed_inverse_depths: np.ndarray, view_count: int
) -> np.ndarray:
    """Return each view's median of the (S,) `observed_inverse_depths`, at least 0.05."""
    return np.maximum(tracks.compute_view_quantiles(observed_inverse_depths, 0.5, view_count, default=1.0), 0.05)


def run_bundle_adjustment(
    problem: BundleProblem, reconstruction: Reconstruction, iterations: int
) -> tuple[Reconstruction, float]:
    """Take at most `iterations` steps toward a local minimum; return the reconstruction and its cost."""
    band_views = 2 if problem.poses_only else int(problem.tracks.lengths.max(initial=2))
    cost, weights, equations = _evaluate_reconstruction(problem, reconstruction, band_views)
    damping = INITIAL_DAMPING
    for _ in range(iterations):
        candidate = _take_damped_step(problem, reconstruction, weights, equations, damping)
        candidate_cost, candidate_weights, equations = _evaluate_reconstruction(problem, candidate, band_views)
        if not candidate_cost <= cost:
            damping, equations = 30 * damping, _evaluate_reconstruction(problem, reconstruction, band_views)[2]
            continue
        has_converged = cost - candidate_cost <= problem.cost_tolerance * cost
        reconstruction, cost, weights, damping = candidate, candidate_cost, candidate_weights, damping / 5
        if has_converged:
            break
    return reconstruction, cost


def refine_inverse_depths(
    problem: BundleProblem, reconstruction: Reconstruction, weights: np.ndarray
) -> Reconstruction:
    """Take one Gauss-Newton step in the inverse depths alone.

    Flow is bilinear in inverse depth and translation, so a joint linear step overshoots without this correction.
    """
    inverse_depths = reprojection.step_inverse_depths(
        *_get_kernel_arguments(problem.tracks, reconstruction), weights, problem.prior_inverse_depths
    )
    return Reconstruction(reconstruction.rotations, reconstruction.centers, inverse_depths, reconstruction.calibration)


def triangulate_tracks(problem: BundleProblem, reconstruction: Reconstruction) -> Reconstruction:
    """Solve for the inverse depths from rough initial values, with all other variables fixed."""
    for _ in range(3):
        squared_errors = compute_reprojection_errors(problem.tracks, reconstruction)[0]
        weights = problem.observation_weight / (problem.noise_scale**2 + squared_errors)
        reconstruction = refine_inverse_depths(problem, reconstruction, weights)
    return reconstruction


def _get_kernel_arguments(tracks: FeatureTracks, reconstruction: Reconstruction) -> tuple:
    return tracks.anchor_views, tracks.lengths, tracks.points, tracks.velocities, tracks.whitenings, *reconstruction


def _evaluate_reconstruction(
    problem: BundleProblem, reconstruction: Reconstruction, band_views: int
) -> tuple[float, np.ndarray, NormalEquations]:
    """Return the cost, the (S,) IRLS weights of the observations, and normal equations that hold only the priors."""
    tracks, (rotations, centers, inverse_depths, calibration) = problem.tracks, reconstruction
    cost, weights = reprojection.compute_cauchy_loss(
        compute_reprojection_errors(tracks, reconstruction)[0], problem.noise_scale, problem.observation_weight
    )
    observation_count = 0 if problem.poses_only else len(tracks.points)
    equations = NormalEquations.allocate(len(centers), band_views, len(inverse_depths), observation_count)
    band, border, corner, _, depth_terms = equations
    cost += priors.add_depth_prior(inverse_depths, tracks.anchor_views, problem.prior_inverse_depths, depth_terms)
    cost += priors.add_calibration_prior(calibration, *problem.calibration_prior, corner)
    cost += priors.add_motion_prior(
        rotations,
        centers,
        problem.prior_inverse_depths,
        problem.translation_weights,
        reconstruction.focal,
        math.exp(problem.calibration_prior.mean[LOG_FOCAL]),
        band,
        border,
        corner,
    )
    return cost, weights, equations


def _take_damped_step(
    problem: BundleProblem,
    reconstruction: Reconstruction,
    weights: np.ndarray,
    equations: NormalEquations,
    damping: float,
) -> Reconstruction:
    """Return the reconstruction after one damped Gauss-Newton step. Overwrites `equations`."""
    arguments, (band, border, corner, coupling, depth_terms) = (
        _get_kernel_arguments(problem.tracks, reconstruction),
        equations,
    )
    rotations, centers, inverse_depths, calibration = reconstruction
    if problem.poses_only:
        normal_equations.accumulate_pose_observations(*arguments, weights, band, border)
        schur_solver.damp_equations(band, depth_terms, corner, problem.fixed_views, damping)
        pose_update, _ = schur_solver.solve_bordered_band(band, border, corner)
        rotations, centers = schur_solver.update_poses(rotations, centers, pose_update)
        return Reconstruction(rotations, centers, inverse_depths, calibration)
    normal_equations.accumulate_observations(*arguments, weights, *equations)
    schur_solver.damp_equations(band, depth_terms, corner, problem.fixed_views, damping)
    schur_solver.eliminate_depths(*arguments[:2], *equations)
    pose_update, calibration_update = schur_solver.solve_bordered_band(band, border, corner)
    depth_update = schur_solver.solve_depths(*arguments[:2], coupling, depth_terms, pose_update, calibration_update)
    rotations, centers = schur_solver.update_poses(rotations, centers, pose_update)
    candidate = Reconstruction(rotations, centers, inverse_depths + depth_update, calibration + calibration_update)
    return refine_inverse_depths(problem, candidate, weights)
