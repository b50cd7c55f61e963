"""One frame at the fixed resolutions that extractors use, so that metrics do not depend on the video's resolution."""

import math
from functools import cached_property

import cv2
import numpy as np

WORKING_PIXELS = 416 * 240
SMALL_PIXELS = 208 * 120
# Maximum mean and peak gray level of a row in a letterbox bar; the peak allows for codec ringing at the bar's edge.
BAR_MAX_MEAN = 8
BAR_MAX_PEAK = 40
# Portrait video in a 16:9 frame has bars of 0.34 of the width. A wider dark region is scene content.
MAX_BAR_FRACTION = 0.36

Crop = tuple[slice, slice]


class FramePyramid:
    """Lazily downscaled versions of the uint8 RGB frame `native`. All except `native` exclude letterbox bars."""

    def __init__(self, native: np.ndarray, crop: Crop) -> None:
        self.native, self.crop = native, crop

    @cached_property
    def rgb(self) -> np.ndarray:
        return downscale_image(self.native[self.crop], WORKING_PIXELS)

    @cached_property
    def gray(self) -> np.ndarray:
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    @cached_property
    def small_rgb(self) -> np.ndarray:
        return downscale_image(self.rgb, SMALL_PIXELS)

    @cached_property
    def small_gray(self) -> np.ndarray:
        return cv2.cvtColor(self.small_rgb, cv2.COLOR_RGB2GRAY)

    @property
    def content_width_fraction(self) -> float:
        """Fraction of the native width that remains after cropping the bars."""
        return self.native[self.crop].shape[1] / self.native.shape[1]


def downscale_image(image: np.ndarray, max_pixels: int) -> np.ndarray:
    """Downscale `image` to about `max_pixels` pixels; return a smaller image unchanged."""
    height, width = image.shape[:2]
    scale = math.sqrt(max_pixels / (width * height))
    if scale >= 1:
        return image
    size = max(1, round(width * scale)), max(1, round(height * scale))
    # Area interpolation is fast only for integer factors; the remaining factor, below 2, causes little aliasing.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return image if image.shape[1::-1] == size else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def detect_letterbox_crop(frame: np.ndarray) -> Crop:
    """Return the slices that exclude black bars. The crop is symmetric, which preserves the principal point."""
    gray = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    return _find_content_rows(gray), _find_content_rows(gray.T)


def _find_content_rows(gray: np.ndarray) -> slice:
    content_rows = np.flatnonzero((gray.mean(axis=1) > BAR_MAX_MEAN) | (gray.max(axis=1) > BAR_MAX_PEAK))
    bar_size = int(min(content_rows[0], len(gray) - 1 - content_rows[-1])) if content_rows.size else 0
    bar_size = bar_size if bar_size < len(gray) * MAX_BAR_FRACTION else 0
    return slice(bar_size, len(gray) - bar_size)
