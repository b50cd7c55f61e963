"""Monocular structure from motion on the CPU. docs/reference/metrics.md describes the method."""

from wmenv.evaluators.perception.camera.depth_maps import DepthMaps
from wmenv.evaluators.perception.camera.external_poses import apply_external_depths, apply_external_poses
from wmenv.evaluators.perception.camera.feature_tracker import FeatureTracker
from wmenv.evaluators.perception.camera.pose_estimation import CameraEstimate, estimate_camera
from wmenv.evaluators.perception.camera.tracks import TrackingResult

__all__ = [
    "CameraEstimate",
    "DepthMaps",
    "FeatureTracker",
    "TrackingResult",
    "apply_external_depths",
    "apply_external_poses",
    "estimate_camera",
]
