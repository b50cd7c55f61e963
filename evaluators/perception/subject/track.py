"""The subject's 2D track. Positions and sizes are in image widths, with the origin at the image center."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.perception.subject.affine_alignment import sample_mask_points
from wmenv.evaluators.perception.subject.frame_motion import FrameMotion

SAMPLE_COUNT = 24


class SubjectObservation(NamedTuple):
    """The subject in one frame. In a `SubjectTrack`, each field has an additional leading axis of N frames."""

    box: np.ndarray
    center: np.ndarray
    sample_points: np.ndarray
    """(SAMPLE_COUNT, 2) positions inside the mask."""
    truncated: np.ndarray
    """(4,) whether the mask touches the left, top, right and bottom image border."""
    shift: np.ndarray
    """(2,) affine displacement since the previous frame, at the centroid."""
    log_scale: np.ndarray
    """(2,) logarithm of the affine scale change along x and y."""
    background_shift: np.ndarray
    background_log_scale: np.ndarray
    """Like `shift` and `log_scale`, for the surrounding background."""


@dataclass(frozen=True)
class SubjectTrack:
    visible: np.ndarray
    """(N,) whether the subject was found in each frame."""
    observations: SubjectObservation
    """A frame without the subject repeats the last observation."""
    is_overlay: bool = False
    """Whether the tracked region is fixed to the screen, and so is not an object in the scene."""

    @classmethod
    def from_observations(cls, observations: list[SubjectObservation | None], is_overlay: bool) -> "SubjectTrack":
        if observations[0] is None:
            raise UnmeasurableError("the subject's region in the first frame has no texture: check its box or mask")
        visible = np.array([observation is not None for observation in observations])
        columns = zip(*filter(None, observations), strict=True)
        return cls(
            visible, SubjectObservation(*(np.array(column)[visible.cumsum() - 1] for column in columns)), is_overlay
        )

    @property
    def box_heights(self) -> np.ndarray:
        return self.observations.box[:, 3] - self.observations.box[:, 1]

    @property
    def tracked_steps(self) -> np.ndarray:
        """(N-1,) whether the subject is visible in both frames of each step."""
        return self.visible[:-1] & self.visible[1:]

    @property
    def vanished(self) -> np.ndarray:
        """(N,) whether the subject is missing from each frame without having crossed the image border."""
        return ~self.visible & ~self.observations.truncated.any(axis=1)

    def compute_source_positions(self, shifts: np.ndarray) -> np.ndarray:
        """Return the (N, 2) position in each frame that the (N-1, 2) `shifts` map to the next frame's centroid."""
        return self.observations.center[np.append(np.arange(1, len(self.visible)), -1)] - np.vstack([shifts, [0, 0]])


def build_observation(binary_mask: np.ndarray, frame_motion: FrameMotion | None) -> SubjectObservation:
    left, top, width, height = cv2.boundingRect(binary_mask)
    size, box = np.array(binary_mask.shape[::-1]), np.array([left, top, left + width, top + height])
    cropped = binary_mask[top : top + height, left : left + width]
    moments, sample_points = (
        cv2.moments(cropped),
        box[:2] + np.resize(sample_mask_points(cropped, SAMPLE_COUNT), (SAMPLE_COUNT, 2)),
    )
    center = box[:2] + np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    motions = frame_motion.to_frame_coordinates() if frame_motion else np.array([np.eye(3)] * 2)
    shifts = (center - np.linalg.solve(motions, np.reshape([*center, 1], (1, 3, 1)))[:, :2, 0]) / size[0]
    log_scales = np.log(motions.diagonal(axis1=1, axis2=2)[:, :2])
    return SubjectObservation(
        box=(box - np.tile(size / 2, 2)) / size[0],
        center=(center + 0.5 - size / 2) / size[0],
        sample_points=(sample_points + 0.5 - size / 2) / size[0],
        truncated=np.append(box[:2] <= 1, box[2:] >= size - 1),
        shift=shifts[0],
        log_scale=log_scales[0],
        background_shift=shifts[1],
        background_log_scale=log_scales[1],
    )
