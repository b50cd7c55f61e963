"""The extractor for camera estimation: tracks features, excluding the pixels of a tracked subject."""

from functools import cached_property

from wmenv.evaluators.perception import camera
from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.evaluators.perception.subject import SubjectTracker
from wmenv.geometry import Intrinsics

ESTIMATOR_NAME = "wmenv-tracks/2"


class TrackExtractor:
    def __init__(self, subject_tracker: SubjectTracker | None = None) -> None:
        self._feature_tracker, self.subject_tracker = camera.FeatureTracker(), subject_tracker

    def add(self, pyramid: FramePyramid) -> None:
        self._feature_tracker.add_frame(
            pyramid.gray, self.subject_tracker.add_frame(pyramid) if self.subject_tracker else None
        )
        self._last_pyramid = pyramid

    @cached_property
    def tracking(self) -> camera.TrackingResult:
        """The feature tracks of the whole video. Read it only after the last frame."""
        return self._feature_tracker.get_result()

    def estimate_camera(self) -> camera.CameraEstimate:
        return camera.estimate_camera(self.tracking)

    @property
    def content_width_fraction(self) -> float:
        return self._last_pyramid.content_width_fraction

    def get_intrinsics(self, estimate: camera.CameraEstimate) -> Intrinsics:
        """Return the intrinsics of the full frame, including the bars that `estimate` excludes."""
        height, width = self._last_pyramid.native.shape[:2]
        focal, x, y = (value * self.content_width_fraction for value in (estimate.focal, *estimate.principal_point))
        return Intrinsics(focal, focal * width / height, 0.5 + x, 0.5 + y * width / height)
