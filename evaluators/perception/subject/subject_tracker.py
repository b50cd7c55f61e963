"""Streaming 2D subject tracking and detection of tracking loss."""

from abc import ABC, abstractmethod

import cv2
import numpy as np

from wmenv.cases import Subject
from wmenv.errors import UnmeasurableError
from wmenv.evaluators import thresholds
from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.evaluators.perception.subject.frame_motion import FrameMotion
from wmenv.evaluators.perception.subject.initial_mask import MIN_MASK_PIXELS
from wmenv.evaluators.perception.subject.overlay_detection import OverlayDetector
from wmenv.evaluators.perception.subject.roi import SquareRoi, SubjectCrop, compute_bounding_box
from wmenv.evaluators.perception.subject.track import SubjectObservation, SubjectTrack, build_observation

# Per-frame update rates of the running mean area.
AREA_INCREASE_RATE, AREA_DECREASE_RATE = 0.3, 0.05
EXIT_THRESHOLD = 0.7  # fraction of the distance from the image center to the border
MAX_DROPPED_FRACTION = 0.1  # of all frames
SIZE_DECAY = 0.99  # per frame
EXCLUSION_KERNEL = np.ones((11, 11), np.uint8)  # a feature patch any closer would overlap the subject


class MaskTracker(ABC):
    """Segments the subject in each frame. Masks are float32 in [0, 1], with the shape of `pyramid.gray`."""

    name: str
    is_external = False
    """Whether the masks come from the user, so that a missing one says nothing about the video."""

    @abstractmethod
    def initialize_mask(self, pyramid: FramePyramid, subject: Subject) -> np.ndarray: ...

    @abstractmethod
    def propagate_mask(self, pyramid: FramePyramid, frame_motion: FrameMotion | None) -> np.ndarray:
        """Return the next mask. `frame_motion` is None if the subject was not visible in the previous frame."""

    def finish_video(self) -> None:
        """Handle the end of the video."""
        return


class SubjectTracker:
    def __init__(self, subject: Subject, mask_tracker: MaskTracker) -> None:
        self.mask_tracker, self._subject = mask_tracker, subject
        self._observations: list[SubjectObservation | None] = []
        self._mean_area = self._subject_size = self._min_gradient = 0.0
        self._crop: SubjectCrop | None = None
        self._motion: FrameMotion | None = None
        self._is_mask_at_fault = False
        self._dropped_frames: list[int] = []
        """Frames without a mask, after a frame in which the mask lost a subject that was still visible."""

    def add_frame(self, pyramid: FramePyramid) -> np.ndarray | None:
        """Track the subject; return the boolean mask to exclude from camera estimation, or None if it is lost."""
        if self._observations:
            self._motion = FrameMotion.from_frames(self._crop, pyramid.rgb, self._motion) if self._crop else None
            mask = self.mask_tracker.propagate_mask(pyramid, self._motion)
        else:
            mask = self.mask_tracker.initialize_mask(pyramid, self._subject)
            self._min_gradient = min(
                thresholds.MIN_GRADIENT_MAGNITUDE, thresholds.MIN_GRADIENT_CONTRAST_RATIO * pyramid.gray.std()
            )
        binary_mask = (mask > 0.5).view(np.uint8)
        area = cv2.countNonZero(binary_mask)
        if not self._observations:
            self._overlay_detector = OverlayDetector(pyramid.gray, binary_mask)
        self._overlay_detector.add_frame(pyramid.gray)
        self._crop = self._crop_subject(pyramid, mask, area)
        if self._crop is None:
            if self._motion is not None:  # the first frame of the loss
                self._is_mask_at_fault = (
                    self.mask_tracker.is_external and area < MIN_MASK_PIXELS and self._motion.is_subject_unchanged()
                )
            if self._is_mask_at_fault:
                self._dropped_frames.append(len(self._observations))
            self._observations.append(None)
            self._mean_area *= SIZE_DECAY  # The subject may reappear farther away.
            return None
        self._observations.append(observation := build_observation(binary_mask, self._motion))
        # Truncation by the border does not make the subject smaller.
        decrease_rate = 0 if _is_leaving(observation, *binary_mask.shape) else AREA_DECREASE_RATE
        update_rate = 1 if not self._mean_area else AREA_INCREASE_RATE if area > self._mean_area else decrease_rate
        self._mean_area += update_rate * (area - self._mean_area)
        return cv2.dilate(binary_mask, EXCLUSION_KERNEL).view(bool)

    def _crop_subject(self, pyramid: FramePyramid, mask: np.ndarray, area: int) -> SubjectCrop | None:
        """Return None if `mask` is too small or textureless, where tracker drift would resemble subject motion."""
        if area < max(MIN_MASK_PIXELS, thresholds.MIN_SUBJECT_AREA_RATIO * self._mean_area):
            return None
        box = compute_bounding_box(mask)
        # Decay slowly, so that a part of the subject that the mask has lost stays inside the ROI.
        self._subject_size = max(SIZE_DECAY * self._subject_size, *(box[2:] - box[:2]))
        crop = SubjectCrop.from_frame(SquareRoi.from_box(box, self._subject_size), pyramid.rgb, mask)
        threshold = self._min_gradient * (1 if self._observations else thresholds.FIRST_FRAME_GRADIENT_FACTOR)
        return crop if crop.compute_min_gradient() > threshold else None

    def get_track(self) -> SubjectTrack:
        self.mask_tracker.finish_video()
        if len(self._dropped_frames) > MAX_DROPPED_FRACTION * len(self._observations):
            raise UnmeasurableError(
                f"the masks lose the subject at frame {self._dropped_frames[0]}, where it is still visible: "
                f"{len(self._dropped_frames)} of {len(self._observations)} masks are empty"
            )
        return SubjectTrack.from_observations(self._observations, self._overlay_detector.is_overlay())


def _is_leaving(observation: SubjectObservation, height: int, width: int) -> bool:
    max_offset = (np.abs(observation.center) * 2 * width / [width, height]).max()
    return bool(observation.truncated.any() and max_offset > EXIT_THRESHOLD)
