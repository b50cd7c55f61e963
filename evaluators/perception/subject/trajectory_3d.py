"""The subject's 3D motion: the camera's translation plus the change in the subject's offset from the camera."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmenv.evaluators.perception.camera import CameraEstimate
from wmenv.evaluators.perception.ground_plane import GroundPlane
from wmenv.evaluators.perception.subject.depth import ContactLandmarks, estimate_image_shifts, estimate_relative_depths
from wmenv.evaluators.perception.subject.track import SubjectTrack


@dataclass(frozen=True)
class SubjectTrajectory:
    track: SubjectTrack
    camera: CameraEstimate
    depths: np.ndarray
    """(N,) z-depth of the subject, in the units of the camera poses."""
    contact_landmarks: ContactLandmarks | None
    """None if `depths` come from external depth maps."""

    @classmethod
    def from_track(cls, track: SubjectTrack, camera: CameraEstimate, ground: GroundPlane) -> "SubjectTrajectory":
        if camera.depth_maps is not None:
            return cls(track, camera, camera.depth_maps.sample_median_depths(track.observations.sample_points), None)
        relative_depths, contact_landmarks = (
            estimate_relative_depths(track, camera, ground),
            ContactLandmarks.from_track(track, camera),
        )
        return cls(
            track,
            camera,
            relative_depths * contact_landmarks.estimate_scales(relative_depths.take, 0, len(relative_depths))[1],
            contact_landmarks,
        )

    @cached_property
    def subject_height(self) -> float:
        """In the units of the camera poses."""
        return float(np.median((self.track.box_heights * self.depths)[self.track.visible])) / self.camera.focal

    @cached_property
    def measured_steps(self) -> np.ndarray:
        """(N-1,) whether both the subject and the camera were tracked in each step."""
        return self.track.tracked_steps & self.camera.tracked[1:]

    def compute_translations(self) -> np.ndarray:
        """Return the subject's (N-1, 3) translations in the first camera's coordinates; zero for unmeasured steps."""
        offset_changes = self.center_rays[1:] * self.depths[1:, None] - self.source_rays * self.depths[:-1, None]
        return (self.camera_translations + offset_changes) * self.measured_steps[:, None]

    @cached_property
    def camera_translations(self) -> np.ndarray:
        return np.diff(self.camera.poses[:, :3, 3], axis=0)

    @cached_property
    def center_rays(self) -> np.ndarray:
        """(N, 3) world rays of unit z-depth through the subject's centroid."""
        return self.camera.compute_rays(self.track.observations.center)

    @cached_property
    def source_rays(self) -> np.ndarray:
        """(N-1, 3) rays through the point in each frame that becomes the centroid in the next frame."""
        return self.compute_source_rays(estimate_image_shifts(self.track, self.depths))

    def compute_source_rays(self, shifts: np.ndarray) -> np.ndarray:
        return self.camera.compute_rays(self.track.compute_source_positions(shifts))[:-1]
