"""Maps source frames to clip frames: removes black bars and center-crops to the clip's aspect ratio."""

from typing import NamedTuple

import cv2
import numpy as np

from wmenv.evaluators.perception.frame_pyramid import detect_letterbox_crop
from wmenv.geometry import BENCHMARK_INTRINSICS, Intrinsics
from wmenv.io.images import fit_image


class CropRegion(NamedTuple):
    """The source frame size, and the cropped region in source pixels."""

    source_width: int
    source_height: int
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def from_frame(cls, frame: np.ndarray, width: int, height: int) -> "CropRegion":
        full_height, full_width = frame.shape[:2]
        content_height, content_width = frame[detect_letterbox_crop(frame)].shape[:2]
        scale = min(content_width / width, content_height / height)
        crop_width, crop_height = max(1, round(width * scale)), max(1, round(height * scale))
        return cls(
            full_width,
            full_height,
            (full_width - crop_width) // 2,
            (full_height - crop_height) // 2,
            crop_width,
            crop_height,
        )

    def resize_to_source(self, frame: np.ndarray) -> np.ndarray:
        """Resize `frame` to the source size, since images within a sequence may differ in size."""
        return frame if frame.shape[1::-1] == self[:2] else cv2.resize(frame, self[:2], interpolation=cv2.INTER_AREA)

    def crop_frame(self, frame: np.ndarray, width: int, height: int) -> np.ndarray:
        cropped = self.resize_to_source(frame)[self.top : self.top + self.height, self.left : self.left + self.width]
        return fit_image(cropped, BENCHMARK_INTRINSICS, width, height)[0]

    def transform_intrinsics(self, source: Intrinsics) -> Intrinsics:
        fx, fy, cx, cy = source.to_pixels(self.source_width, self.source_height)
        normalized = fx / self.width, fy / self.height, (cx - self.left) / self.width, (cy - self.top) / self.height
        return Intrinsics(*(round(float(value), 6) for value in normalized))
