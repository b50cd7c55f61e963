"""Affine motion of the subject and of the surrounding background between consecutive frames."""

from dataclasses import dataclass

import cv2
import numpy as np

from wmenv.evaluators.perception.subject.affine_alignment import AffineAligner
from wmenv.evaluators.perception.subject.roi import ROI_CENTER, SubjectCrop, warp_crop

NOISE_FLOOR = 2.0  # gray levels
MIN_SUBJECT_CORRELATION = 0.6


@dataclass(frozen=True)
class FrameMotion:
    """Two frames cropped to one ROI. Motions are 3x3 affine maps in ROI pixels, from `before` to `after`."""

    before: SubjectCrop
    after: np.ndarray
    subject_motion: np.ndarray
    background_motion: np.ndarray

    @classmethod
    def from_frames(cls, before: SubjectCrop, image: np.ndarray, previous: "FrameMotion | None") -> "FrameMotion":
        """Estimate both motions into the full frame `image`, using those of `previous` as the prediction."""
        after, mask = before.roi.crop_image(image), before.mask
        background = (cv2.blur(mask, (41, 41)) > 0.01) & (cv2.blur(mask, (9, 9)) < 0.02)
        regions = before.interior & (mask > 0.5), before.interior & background
        predicted = (previous.subject_motion, previous.background_motion) if previous else (np.eye(3),) * 2
        shifts = (motion[:2] @ ROI_CENTER - ROI_CENTER[:2] for motion in predicted)
        return cls(before, after, *map(AffineAligner(before.image, after).estimate_motion, regions, shifts))

    def to_frame_coordinates(self) -> np.ndarray:
        """Return the (2, 3, 3) subject and background motions in frame pixels."""
        roi_to_frame = self.before.roi.roi_to_frame
        return roi_to_frame @ np.array([self.subject_motion, self.background_motion]) @ np.linalg.inv(roi_to_frame)

    def is_subject_unchanged(self) -> bool:
        """Return whether the subject's pixels, moved by its motion, still correlate with the later frame."""
        region = warp_crop(self.before.mask * self.before.interior, self.subject_motion) > 0.5
        if not region.any():
            return False
        pixels = [
            image[region].astype(float) for image in (warp_crop(self.before.image, self.subject_motion), self.after)
        ]
        old, new = ((values - values.mean(axis=0)).ravel() for values in pixels)
        return bool(old @ new > MIN_SUBJECT_CORRELATION * np.linalg.norm(old) * np.linalg.norm(new))

    def compute_photometric_error(self, motion: np.ndarray) -> np.ndarray:
        """Return the per-pixel absolute error under `motion` in gray levels, box-filtered, plus NOISE_FLOOR."""
        difference = cv2.cvtColor(cv2.absdiff(warp_crop(self.before.image, motion), self.after), cv2.COLOR_RGB2GRAY)
        return cv2.boxFilter(difference, cv2.CV_32F, (3, 3)) + NOISE_FLOOR
