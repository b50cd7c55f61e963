"""Track a subject in 2D and estimate its 3D trajectory. docs/reference/worldcompass.md describes the method."""

from wmenv.evaluators.perception.subject.external_masks import ExternalMaskTracker
from wmenv.evaluators.perception.subject.mask_tracker import ColorMotionTracker
from wmenv.evaluators.perception.subject.stationary_detection import StationaryDetector
from wmenv.evaluators.perception.subject.subject_tracker import MaskTracker, SubjectTracker
from wmenv.evaluators.perception.subject.track import SubjectTrack
from wmenv.evaluators.perception.subject.trajectory_3d import SubjectTrajectory

__all__ = [
    "ColorMotionTracker",
    "ExternalMaskTracker",
    "MaskTracker",
    "StationaryDetector",
    "SubjectTrack",
    "SubjectTracker",
    "SubjectTrajectory",
]
