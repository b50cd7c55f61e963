"""The gate that a video begins with its start image and continues from it."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.perception.frame_pyramid import FramePyramid, detect_letterbox_crop

MIN_CORRELATION = 0.6  # of band-passed images; low enough for blur and lossy coding
COMPARED_PIXELS = 104 * 60
# The magnifications that a model's crop or padding may cause, nearest to 1 first.
ZOOMS = sorted(1.04 ** np.arange(-8, 14), key=lambda zoom: abs(np.log(zoom)))
TEMPLATE_FRACTION = 0.85


def check_start_image(evidence: Evidence) -> str | None:
    first, second = islice(evidence.views.values(), 2)
    if (image := evidence.start_image) is not None and not is_same_view(image, first):
        return "the first frame does not show the start image"
    if not evidence.camera.tracked[1] and not is_same_view(first, second):
        return "the video cuts away from the start image after the first frame"
    return None


def is_start_image_known(evidence: Evidence) -> bool:
    return evidence.command.starts_with_image or evidence.start_image is not None


def is_same_view(image: np.ndarray, frame: np.ndarray) -> bool:
    """Return whether the RGB `frame` shows `image`, allowing for resizing, stretching, cropping and mild loss."""
    image, frame = (FramePyramid(rgb, detect_letterbox_crop(rgb)).small_gray for rgb in (image, frame))
    return any(correlation >= MIN_CORRELATION for correlation in _correlate_at_each_zoom(image, frame))


def _correlate_at_each_zoom(image: np.ndarray, frame: np.ndarray) -> Iterator[float]:
    size = np.array(frame.shape[::-1]) * (COMPARED_PIXELS / frame.size) ** 0.5
    frame = _filter_band(frame, size)
    # The image may have been cropped to the frame's aspect ratio, stretched to it, or extended to it.
    scales = size / image.shape[::-1]
    image_sizes = np.array(image.shape[::-1]) * np.array([[scales.max()] * 2, scales, [scales.min()] * 2])
    for zoom in ZOOMS:
        for image_size in image_sizes:
            searched = _filter_band(image, zoom * image_size)
            extent = np.ceil(TEMPLATE_FRACTION * np.minimum(frame.shape, searched.shape)).astype(int)
            top, left = (frame.shape - extent) // 2
            template = frame[top : top + extent[0], left : left + extent[1]]
            yield cv2.matchTemplate(searched, template, cv2.TM_CCORR_NORMED).max()


def _filter_band(gray: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Resize `gray` and band-pass it. Saturation keeps one strong edge, such as a horizon, from deciding the match."""
    resized = cv2.resize(gray.astype(np.float32), np.ceil(size).astype(int).tolist(), interpolation=cv2.INTER_AREA)
    return np.tanh((cv2.GaussianBlur(resized, (0, 0), 1) - cv2.GaussianBlur(resized, (0, 0), 3)) / 6)
