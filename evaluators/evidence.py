"""The input of every gate and metric. Derived quantities are computed lazily and cached."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmenv.errors import InputError, UnmeasurableError, UnmetError
from wmenv.evaluators.camera_motion import CameraMotion, Revisit, find_revisits
from wmenv.evaluators.commands import Command
from wmenv.evaluators.frame_validity import FrameValidity, classify_frames
from wmenv.evaluators.perception.camera import CameraEstimate, DepthMaps, apply_external_depths, apply_external_poses
from wmenv.evaluators.perception.extraction import VideoFeatures
from wmenv.evaluators.perception.frame_sampler import ThumbnailSampler
from wmenv.evaluators.perception.ground_plane import GroundPlane, estimate_ground_plane
from wmenv.evaluators.perception.histograms import FrameHistograms
from wmenv.evaluators.perception.image_statistics import ImageStatistics
from wmenv.evaluators.perception.subject import SubjectTrack, SubjectTrajectory
from wmenv.evaluators.perception.track_extractor import TrackExtractor
from wmenv.evaluators.subject_motion import SubjectGroundMotion, compute_commanded_ground_steps
from wmenv.evaluators.thresholds import MIN_READABLE_MOTION, NOMINAL_DEPTH
from wmenv.evaluators.world.analysis import WorldAnalysis
from wmenv.evaluators.world.keyframes import select_keyframes
from wmenv.geometry import rebase_to_first_pose
from wmenv.io.images import read_image
from wmenv.programs import Program

# The extractors that `Evidence.camera`, `made` and `frame_validity` depend on.
MOTION_EXTRACTORS = (TrackExtractor, ImageStatistics, FrameHistograms)


@dataclass(frozen=True)
class ExternalPoses:
    """Poses from an external estimator, which replace the built-in estimate."""

    poses: np.ndarray
    """(N, 4, 4) camera-to-world, in the estimator's world frame."""
    estimator: str
    depths: DepthMaps | None = None


@dataclass
class Evidence:
    """The features extracted from one video (`seen`), its command, and quantities derived from both."""

    seen: VideoFeatures
    command: Command
    external_poses: ExternalPoses | None = None

    @cached_property
    def program(self) -> Program:
        """The commanded program, with one step for each frame after the first."""
        program = self.command.fit_program(self.seen.frames)
        if program is None:
            raise UnmeasurableError("needs a command")
        return program

    @cached_property
    def views(self) -> dict[int, np.ndarray]:
        """Evenly spaced RGB thumbnails by frame index, including the first and the last frame."""
        return self.seen[ThumbnailSampler].get_samples()

    @cached_property
    def start_image(self) -> np.ndarray | None:
        """The command's RGB start image, or None if it has none or the file is not on this machine."""
        source = self.command.start_image
        try:
            return source if source is None or isinstance(source, np.ndarray) else read_image(source)
        except InputError:
            return None

    @cached_property
    def asked(self) -> CameraMotion:
        """The commanded camera motion."""
        return CameraMotion.from_program(self.program)

    @property
    def camera(self) -> CameraEstimate:
        if not self._unchecked_camera.tracked[0]:
            raise UnmeasurableError("the first frame has no texture, so camera poses cannot be estimated")
        return self._unchecked_camera

    @cached_property
    def _unchecked_camera(self) -> CameraEstimate:
        if self.external_poses is not None and len(self.external_poses.poses) != self.seen.frames:
            raise UnmeasurableError(f"{len(self.external_poses.poses)} poses were given for {self.seen.frames} frames")
        estimate = self._estimated_camera
        if self.external_poses is None:
            return estimate
        if self.external_poses.depths is None:
            return apply_external_poses(estimate, rebase_to_first_pose(self.external_poses.poses), NOMINAL_DEPTH)
        depths = self.external_poses.depths.crop_letterbox(self.seen[TrackExtractor].content_width_fraction)
        return apply_external_depths(estimate, rebase_to_first_pose(self.external_poses.poses), depths)

    @cached_property
    def _estimated_camera(self) -> CameraEstimate:
        return self.seen[TrackExtractor].estimate_camera()

    @cached_property
    def made(self) -> CameraMotion:
        """The estimated camera motion."""
        return CameraMotion.from_estimate(self.camera)

    @cached_property
    def frame_validity(self) -> FrameValidity:
        return classify_frames(self.seen[ImageStatistics], self.seen[FrameHistograms], self.camera, self.asked.poses)

    @cached_property
    def observable_commanded_steps(self) -> np.ndarray:
        """(N-1, 6) commanded steps, zeroed at ignored frames, which have too little texture to show motion."""
        return self.asked.steps * ~self.frame_validity.ignored[1:, None]

    def find_commanded_revisits(self, max_gap_fraction: float) -> list[Revisit]:
        """Return the revisits of the commanded trajectory. Raises UnmeasurableError if there are none."""
        if revisits := find_revisits(self.asked, self.asked.sample_frame_indices(), max_gap_fraction):
            return revisits
        if self.asked.max_displacement <= MIN_READABLE_MOTION:
            raise UnmeasurableError("the commanded displacement is too small to measure a return")
        raise UnmetError("the commanded trajectory never revisits a pose")

    @cached_property
    def world(self) -> WorldAnalysis:
        """The world measurements. They depend on the frames alone, so external poses do not affect them."""
        if not self._estimated_camera.tracked[0]:
            raise UnmeasurableError("the first frame has no texture, so nothing can be compared with it")
        tracking = self.seen[TrackExtractor].tracking
        return WorldAnalysis(
            select_keyframes(self.views, self.seen[ImageStatistics].noise_levels, self._estimated_camera, tracking)
        )

    @cached_property
    def ground_plane(self) -> GroundPlane:
        return estimate_ground_plane(self.camera)

    @cached_property
    def controls_subject(self) -> bool:
        """Whether the program controls the subject. A program of only arrow keys controls the camera instead."""
        return self.command.subject is not None and bool(
            compute_commanded_ground_steps(self.program).any() or not self.asked.steps.any()
        )

    @property
    def tracker_name(self) -> str | None:
        """The name of the subject's mask tracker, or None without a subject."""
        extractor = self.seen.extractors.get(TrackExtractor)
        return (
            extractor.subject_tracker.mask_tracker.name
            if isinstance(extractor, TrackExtractor) and extractor.subject_tracker
            else None
        )

    @cached_property
    def subject_track(self) -> SubjectTrack:
        """The subject's track in image coordinates."""
        subject_tracker = self.seen[TrackExtractor].subject_tracker
        if subject_tracker is None:
            raise UnmeasurableError("needs a subject")
        return subject_tracker.get_track()

    @cached_property
    def subject_motion(self) -> SubjectGroundMotion:
        """The subject's motion relative to the ground plane."""
        trajectory = SubjectTrajectory.from_track(self.subject_track, self.camera, self.ground_plane)
        return SubjectGroundMotion.from_trajectory(trajectory, self.ground_plane, self.program)
