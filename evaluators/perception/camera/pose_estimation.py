"""Estimate the camera trajectory, focal length and landmarks from feature tracks."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from wmenv.evaluators.perception.camera.bundle_adjustment import (
    BundleProblem,
    Reconstruction,
    compute_median_inverse_depths,
    compute_reprojection_errors,
    estimate_noise_scale,
    estimate_track_noise,
    run_bundle_adjustment,
    triangulate_tracks,
)
from wmenv.evaluators.perception.camera.calibration import (
    CENTER_X,
    CENTER_Y,
    COARSE_SIGMAS,
    FINE_SIGMAS,
    CalibrationPrior,
)
from wmenv.evaluators.perception.camera.depth_maps import DepthMaps
from wmenv.evaluators.perception.camera.feature_tracker import MIN_POINTS
from wmenv.evaluators.perception.camera.landmarks import Landmarks, build_landmarks
from wmenv.evaluators.perception.camera.overlay_filter import remove_overlay_tracks
from wmenv.evaluators.perception.camera.pose_graph import LoopConstraints, close_loops
from wmenv.evaluators.perception.camera.relocalization import Loop, find_loops
from wmenv.evaluators.perception.camera.scale_propagation import compute_scale_corrections
from wmenv.evaluators.perception.camera.sliding_window import chain_windows
from wmenv.evaluators.perception.camera.tracks import FeatureTracks, TrackingResult
from wmenv.evaluators.perception.camera.zoom_detection import estimate_zoom_weights
from wmenv.geometry import exp_so3, invert_poses, log_so3

SPARSE_TRACK_COUNT = 100  # per view; enough to initialize the solution
DENSE_OBSERVATION_WEIGHT = 1.5
SPARSE_ITERATIONS = 12
GLOBAL_COST_TOLERANCE = 2e-4
DENSE_ITERATIONS = 3, 4  # of each round of track weighting
INLIER_THRESHOLD = 3.0  # pixels


@dataclass(frozen=True)
class CameraEstimate:
    """The estimated camera of each of N frames."""

    poses: np.ndarray
    """(N, 4, 4) camera-to-world in OpenCV axes, starting at the identity, in median depths of the first view."""
    focal: float
    """In image widths, for square pixels."""
    scene_depths: np.ndarray
    """(N,) median scene depth of each frame, in the units of `poses`."""
    tracked: np.ndarray
    """(N,) whether the motion into each frame was measured; for the first frame, whether it has enough corners."""
    repeated: np.ndarray
    """(N,) whether each frame duplicates the previous one."""
    zoomed: np.ndarray
    """(N,) in [0, 1]: how certainly the motion into each frame is a 2D scaling without parallax."""
    landmarks: Landmarks
    """The points observed in the keyframes."""
    principal_point: tuple[float, float] = (0.0, 0.0)
    """In image widths from the image center."""
    depth_maps: DepthMaps | None = None
    """From an external estimator, if any."""

    def build_camera_matrix(self, width: int, height: int) -> np.ndarray:
        """Return the (3, 3) intrinsics in pixels, for the frame resized to `width` by `height`."""
        focal, x, y = width * np.array([self.focal, *self.principal_point])
        return np.array([[focal, 0, x + (width - 1) / 2], [0, focal, y + (height - 1) / 2], [0, 0, 1]])

    def compute_rays(self, positions: np.ndarray) -> np.ndarray:
        """Return (N, 3) world rays of unit z-depth through the (N, 2) `positions`, in image widths from the center."""
        rays = np.column_stack([(positions - self.principal_point) / self.focal, np.ones(len(positions))])
        return np.einsum("nij,nj->ni", self.poses[:, :3, :3], rays)


def estimate_camera(tracking: TrackingResult) -> CameraEstimate:
    """Estimate the camera of every frame.

    A frame whose motion cannot be measured keeps the previous pose, unless a loop spans it.
    """
    tracks = remove_overlay_tracks(tracking)
    keyframe_tracks, track_indices = tracks.restrict_to_views(tracking.keyframes)
    problem, reconstruction, track_noise = _solve_keyframes(tracking, keyframe_tracks)
    zoomed = estimate_zoom_weights(keyframe_tracks, reconstruction, tracking.keyframes)
    loops = find_loops(tracking, problem, reconstruction)
    tracks = tracks.select_tracks(np.bincount(track_indices, minlength=len(tracks.lengths)) > 0)
    reconstruction = _solve_intermediate_views(
        tracking.keyframes, tracks.scale_noise(track_noise), problem, reconstruction
    )
    return _build_estimate(tracking, tracks, reconstruction, zoomed, loops)


def _solve_keyframes(
    tracking: TrackingResult, keyframe_tracks: FeatureTracks
) -> tuple[BundleProblem, Reconstruction, np.ndarray]:
    """Reconstruct the keyframes window by window, then refine them globally. Also return each track's noise factor."""
    prior = CalibrationPrior.from_image_size(tracking.width, tracking.height, COARSE_SIGMAS)
    keyframe_count, subset = len(tracking.keyframes), keyframe_tracks.select_sparse_subset(SPARSE_TRACK_COUNT)
    sparse_tracks = keyframe_tracks.select_tracks(subset)
    problem, reconstruction = chain_windows(sparse_tracks, tracking.linked[tracking.keyframes], prior)
    problem = problem._replace(cost_tolerance=GLOBAL_COST_TOLERANCE)
    reconstruction, _ = run_bundle_adjustment(problem, reconstruction, SPARSE_ITERATIONS)
    problem = problem._replace(
        calibration_prior=CalibrationPrior.from_image_size(tracking.width, tracking.height, FINE_SIGMAS),
        tracks=keyframe_tracks,
        prior_inverse_depths=compute_median_inverse_depths(
            sparse_tracks, compute_reprojection_errors(sparse_tracks, reconstruction)[1], keyframe_count
        ),
        noise_scale=estimate_noise_scale(sparse_tracks, reconstruction),
        observation_weight=DENSE_OBSERVATION_WEIGHT,
    )
    inverse_depths = problem.prior_inverse_depths[keyframe_tracks.anchor_views]
    inverse_depths[subset] = reconstruction.inverse_depths
    reconstruction = triangulate_tracks(problem, reconstruction._replace(inverse_depths=inverse_depths))
    for iteration_count in DENSE_ITERATIONS:
        track_noise = estimate_track_noise(keyframe_tracks, reconstruction)
        problem = problem._replace(tracks=keyframe_tracks.scale_noise(track_noise))
        reconstruction, _ = run_bundle_adjustment(problem, reconstruction, iteration_count)
    return problem, reconstruction, track_noise


def _solve_intermediate_views(
    keyframes: np.ndarray, tracks: FeatureTracks, problem: BundleProblem, reconstruction: Reconstruction
) -> Reconstruction:
    """Solve the poses of all views, with the keyframe poses and the depths fixed."""
    keyframe_position = np.interp(np.arange(keyframes[-1] + 1), keyframes, np.arange(len(keyframes)))
    before = keyframe_position.astype(int)
    after, fraction = np.minimum(before + 1, len(keyframes) - 1), (keyframe_position - before)[:, None]
    rotations, centers = reconstruction.rotations, reconstruction.centers
    reconstruction = reconstruction._replace(
        rotations=rotations[before] @ exp_so3(fraction * log_so3(rotations[before].swapaxes(1, 2) @ rotations[after])),
        centers=centers[before] + fraction * (centers[after] - centers[before]),
    )
    translation_weights = problem.translation_weights[before[:-1]]
    problem = BundleProblem(
        tracks,
        problem.prior_inverse_depths[before],
        problem.calibration_prior,
        problem.noise_scale,
        translation_weights,
        keyframes,
        poses_only=True,
        observation_weight=problem.observation_weight,
    )
    return run_bundle_adjustment(problem, reconstruction, 3)[0]


def _build_estimate(
    tracking: TrackingResult,
    tracks: FeatureTracks,
    reconstruction: Reconstruction,
    zoomed: np.ndarray,
    loops: list[Loop],
) -> CameraEstimate:
    view_count = len(tracking.linked)
    squared_errors, observed_inverse_depths = compute_reprojection_errors(tracks, reconstruction)
    inliers = squared_errors < INLIER_THRESHOLD**2
    inliers[tracks.anchor_indices] = False
    point_counts = np.bincount(tracks.view_indices[inliers], minlength=view_count)
    views = tracking.view_of_frame
    repeated = np.diff(views, prepend=-1) == 0
    tracked = np.where(repeated | (views == 0), tracking.textured[views], point_counts[views] >= MIN_POINTS)
    # If the view is mostly sky, use the nearest points, which still show the translation.
    inverse_depths = np.maximum(
        compute_median_inverse_depths(tracks, observed_inverse_depths, view_count),
        tracks.compute_view_quantiles(observed_inverse_depths, 0.9, view_count, 0.0) / 3,
    )
    poses, scene_depths = _integrate_trajectory(
        reconstruction.rotations[views], reconstruction.centers[views], 1 / inverse_depths[views], tracked
    )
    frame_indices = np.flatnonzero(~repeated)
    if loops:
        step_counts = np.where(repeated, MIN_POINTS, point_counts[views]) * tracked
        constraints = _build_loop_constraints(loops, frame_indices, inverse_depths)
        poses, scene_depths = close_loops(poses, scene_depths, step_counts[1:], constraints)
    landmarks = build_landmarks(
        tracks, reconstruction, squared_errors, observed_inverse_depths, tracking.keyframes, frame_indices
    )
    landmarks = landmarks.scale_depths((scene_depths * inverse_depths[views])[landmarks.frame_indices])
    focal = reconstruction.focal / tracking.width
    x, y = (reconstruction.calibration[[CENTER_X, CENTER_Y]] / tracking.width).tolist()
    return CameraEstimate(poses, focal, scene_depths, tracked, repeated, zoomed[views], landmarks, (x, y))


def _build_loop_constraints(
    loops: list[Loop], frame_indices: np.ndarray, inverse_depths: np.ndarray
) -> LoopConstraints:
    """Convert `loops` from views to frames, and to units of scene depth. Both arrays have one element per view."""
    starts, ends, rotations, centers, scales, confidences = map(np.array, zip(*loops, strict=True))
    relative_poses = np.tile(np.eye(4), (len(loops), 1, 1))
    relative_poses[:, :3, :3], relative_poses[:, :3, 3] = rotations, centers * inverse_depths[starts, None]
    log_depth_ratios = np.log(scales * inverse_depths[starts] / inverse_depths[ends])
    return LoopConstraints(frame_indices[starts], frame_indices[ends], relative_poses, log_depth_ratios, confidences)


def _integrate_trajectory(
    rotations: np.ndarray, centers: np.ndarray, scene_depths: np.ndarray, tracked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Chain the relative poses of tracked frames; return poses and scene depths in units of the first depth."""
    poses = np.tile(np.eye(4), (len(scene_depths), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = rotations, centers
    relative_poses = invert_poses(poses[:-1]) @ poses[1:]
    relative_poses[~tracked[1:]] = np.eye(4)
    scales = compute_scale_corrections(relative_poses, scene_depths, tracked) / scene_depths[0]
    relative_poses[:, :3, 3] *= scales[1:, None]
    return np.array(list(accumulate(relative_poses, np.matmul, initial=np.eye(4)))), scene_depths * scales
