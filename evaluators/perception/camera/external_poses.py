"""Replace the built-in camera estimate with poses and depths from an external estimator."""

from dataclasses import replace

import numpy as np

from wmenv.camera_files.scale import normalize_translation
from wmenv.evaluators.perception.camera.depth_maps import DepthMaps
from wmenv.evaluators.perception.camera.pose_estimation import CameraEstimate

# With fewer tracked frames, the built-in estimate does not determine the scale.
MIN_TRACKED_FRACTION = 0.5


def apply_external_poses(estimate: CameraEstimate, poses: np.ndarray, default_depth: float) -> CameraEstimate:
    """Return `estimate` with the external (N, 4, 4) `poses`, rescaled to its maximum displacement.

    If the video could not be tracked, the poses get the speed of a key in a scene at `default_depth`. Either way
    the result does not depend on their units.
    """
    scaled = normalize_translation(poses, len(poses) - 1)
    estimated_displacement, external_displacement = (
        np.linalg.norm(trajectory[:, :3, 3], axis=1).max() for trajectory in (estimate.poses, scaled)
    )
    is_tracked = estimate.tracked[0] and estimate.tracked.mean() >= MIN_TRACKED_FRACTION
    scaled[:, :3, 3] *= estimated_displacement / (external_displacement or 1) if is_tracked else 1 / default_depth
    # If the first frame has no texture, tracking cannot contradict the external poses: mark all frames as tracked.
    return replace(estimate, poses=scaled, tracked=estimate.tracked | ~estimate.tracked[0])


def apply_external_depths(estimate: CameraEstimate, poses: np.ndarray, depth_maps: DepthMaps) -> CameraEstimate:
    """Return `estimate` with the external `poses` and `depth_maps`, in units of the first frame's median depth."""
    median_depths = np.nanmedian(depth_maps.maps, axis=(1, 2))
    maps, focal = replace(depth_maps, maps=depth_maps.maps / median_depths[0]), depth_maps.focal or estimate.focal
    camera = apply_external_poses(estimate, poses, 1.0)
    camera.poses[:, :3, 3] = poses[:, :3, 3] / median_depths[0]
    return replace(
        camera,
        focal=focal,
        principal_point=(0.0, 0.0),
        scene_depths=median_depths / median_depths[0],
        landmarks=maps.sample_landmarks(focal),
        depth_maps=maps,
    )
