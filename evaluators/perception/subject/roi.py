"""A square region of interest (ROI) around the subject.

It is resampled to ROI_SIZE, so that run time and tolerances do not depend on the subject's apparent size.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from wmenv.evaluators.perception.frame_pyramid import Crop

ROI_SIZE = 96
ROI_CENTER = np.array([ROI_SIZE / 2, ROI_SIZE / 2, 1])
ROI_PADDING_FACTOR = 1.7  # ROI side over the subject's longer side; allows for rotation and large displacements
MIN_ROI_SIDE = 40  # frame pixels
_BORDER_KERNEL = np.ones((7, 7), np.uint8)  # Smoothing this close to the frame border mixes in padding.
_OUTLINE_KERNEL = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class SquareRoi:
    left: int
    top: int
    side: int

    @classmethod
    def from_box(cls, box: np.ndarray, min_size: float = 0) -> "SquareRoi":
        side = max(MIN_ROI_SIDE, round(ROI_PADDING_FACTOR * max(min_size, *(box[2:] - box[:2]))))
        left, top = np.rint((box[:2] + box[2:] - side) / 2).astype(int).tolist()
        return cls(left, top, side)

    def crop_image(self, image: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        (rows, columns), (top, bottom, left, right) = self._compute_overlap(image.shape)
        square = cv2.copyMakeBorder(image[rows, columns], top, bottom, left, right, border)
        while len(square) > 1.5 * ROI_SIZE:  # halve with area interpolation to avoid aliasing
            side = max(2 * ROI_SIZE, len(square) // 4 * 2)
            square = cv2.resize(cv2.resize(square, (side, side)), (side // 2, side // 2), interpolation=cv2.INTER_AREA)
        return cv2.resize(square, (ROI_SIZE, ROI_SIZE))

    def crop_mask(self, mask: np.ndarray) -> np.ndarray:
        return self.crop_image(mask, cv2.BORDER_CONSTANT)

    def compute_valid_mask(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return an ROI-sized mask that is 1 inside a frame of `shape` and 0 outside it."""
        top, bottom, left, right = (margin * ROI_SIZE // self.side for margin in self._compute_overlap(shape)[1])
        valid = np.zeros((ROI_SIZE, ROI_SIZE), np.float32)
        valid[top : ROI_SIZE - bottom, left : ROI_SIZE - right] = 1
        return valid

    def paste_mask(self, mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        slices, (top, bottom, left, right) = self._compute_overlap(shape)
        pasted = np.zeros(shape, np.float32)
        pasted[slices] = cv2.resize(mask, (self.side, self.side))[top : self.side - bottom, left : self.side - right]
        return pasted

    def _compute_overlap(self, shape: tuple[int, ...]) -> tuple[Crop, tuple[int, int, int, int]]:
        """Return the frame slices that the ROI covers, and its overhang at the top, bottom, left and right."""
        bottom, right = self.top + self.side, self.left + self.side
        overhang = max(0, -self.top), max(0, bottom - shape[0]), max(0, -self.left), max(0, right - shape[1])
        return (slice(max(0, self.top), bottom), slice(max(0, self.left), right)), overhang

    @property
    def roi_to_frame(self) -> np.ndarray:
        """3x3 map from ROI pixels to frame pixels."""
        scale = self.side / ROI_SIZE
        return np.array([[scale, 0, self.left + (scale - 1) / 2], [0, scale, self.top + (scale - 1) / 2], [0, 0, 1]])


def compute_bounding_box(mask: np.ndarray) -> np.ndarray:
    """Return the left, top, right and bottom of the pixels where `mask` > 0.5; a box of zero area if there are none."""
    left, top, width, height = cv2.boundingRect((mask > 0.5).view(np.uint8))
    return np.array([left, top, left + width, top + height], float)


def warp_crop(image: np.ndarray, motion: np.ndarray) -> np.ndarray:
    return cv2.warpAffine(image, motion[:2], (ROI_SIZE, ROI_SIZE), borderMode=cv2.BORDER_REPLICATE)


@dataclass(frozen=True)
class SubjectCrop:
    """One frame and the subject's mask, cropped to an ROI."""

    roi: SquareRoi
    image: np.ndarray
    mask: np.ndarray
    valid: np.ndarray
    """1 where the ROI is inside the frame."""
    interior: np.ndarray
    """True where `valid` is 1, except for a strip along the frame border."""

    @classmethod
    def from_frame(cls, roi: SquareRoi, image: np.ndarray, mask: np.ndarray) -> "SubjectCrop":
        valid = roi.compute_valid_mask(mask.shape)
        return cls(roi, roi.crop_image(image), roi.crop_mask(mask), valid, cv2.erode(valid, _BORDER_KERNEL) > 0)

    def compute_min_gradient(self) -> float:
        """Return the RMS gradient of the subject and its outline along the weakest direction, in levels per pixel.

        It is zero for a textureless region, and for one with only a straight edge.
        """
        region = cv2.dilate((self.mask > 0.5).view(np.uint8), _OUTLINE_KERNEL) & self.interior
        smooth = cv2.GaussianBlur(self.image.astype(np.float32), (5, 5), 0.9)
        dx, dy = (cv2.Sobel(smooth, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
        xx, xy, yy = (sum(cv2.mean(product, region)) / 3 for product in (dx * dx, dx * dy, dy * dy))
        # The square root of the structure tensor's smaller eigenvalue.
        return max(0.0, (xx + yy) / 2 - math.hypot((xx - yy) / 2, xy)) ** 0.5
