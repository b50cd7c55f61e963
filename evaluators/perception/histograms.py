"""Per-frame gray-level and hue histograms. Both protocols group these histograms into the same bands."""

import cv2
import numpy as np

from wmenv.evaluators.perception.frame_pyramid import FramePyramid

HUE_BIN_COUNT = 180
# Lower edges of iWorld-Bench's bands: dark, mid and bright gray levels, and seven ranges of OpenCV's hue.
GRAY_BANDS = (0, 64, 192)
HUE_BANDS = (0, 16, 31, 61, 91, 121, 151)


def compute_gray_histogram(gray: np.ndarray) -> np.ndarray:
    """Return the (256,) fraction of pixels at each gray level."""
    return cv2.calcHist([gray], [0], None, [256], [0, 256]).ravel() / gray.size


def compute_hue_histogram(rgb: np.ndarray, saturation_bins: int = 1) -> np.ndarray:
    """Return the (180, `saturation_bins`) fraction of pixels at each hue and saturation."""
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
    counts = cv2.calcHist([hsv], [0, 1], None, [HUE_BIN_COUNT, saturation_bins], [0, HUE_BIN_COUNT, 0, 256])
    return counts.reshape(HUE_BIN_COUNT, saturation_bins) / hsv[..., 0].size


# A pixel's weight is proportional to its saturation, and 1 above 25%, because the hue of a gray pixel is noise.
_SATURATION_WEIGHTS = np.clip((np.arange(32) + 0.5) / 8, 0, 1)
# Raises black to dark gray, where codec noise of one or two levels no longer gives a high saturation.
_BLACK_OFFSET = 24


class FrameHistograms:
    def __init__(self) -> None:
        self.gray_histograms: list[np.ndarray] = []
        self.hue_histograms: list[np.ndarray] = []
        """Per frame, a (180,) saturation-weighted histogram. Its sum is the frame's chromatic fraction."""

    def add(self, pyramid: FramePyramid) -> None:
        self.gray_histograms.append(compute_gray_histogram(pyramid.small_gray))
        brightened = cv2.convertScaleAbs(pyramid.small_rgb, alpha=1 - _BLACK_OFFSET / 255, beta=_BLACK_OFFSET)
        self.hue_histograms.append(compute_hue_histogram(brightened, len(_SATURATION_WEIGHTS)) @ _SATURATION_WEIGHTS)
