"""A compact image descriptor, with which rewards compare two frames in microseconds."""

from os import PathLike, fspath

import cv2
import numpy as np

from wmenv.geometry import BENCHMARK_INTRINSICS
from wmenv.io.images import fit_image, read_image
from wmenv.video.frames import to_rgb

DESCRIPTOR_SIZE, BLUR_SIGMA = (32, 20), 1.0
MIN_CONTRAST = 2.0  # RMS, in gray levels

ImageLike = np.ndarray | str | PathLike[str]


def load_goal_image(goal: ImageLike, width: int, height: int) -> np.ndarray:
    """Return an RGB array or an image file as a uint8 frame of shape (height, width, 3)."""
    image = read_image(fspath(goal)) if isinstance(goal, str | PathLike) else to_rgb(goal)
    return fit_image(image, BENCHMARK_INTRINSICS, width, height)[0]


def compute_image_descriptor(frame: np.ndarray) -> np.ndarray:
    """Return a vector for an (H, W, 3) `frame`. The dot product of two is their normalized cross-correlation.

    Each row's mean is subtracted, since sky and ground look alike in every direction. A frame with less than
    `MIN_CONTRAST` left gets a norm below 1, so that a flat frame is similar to nothing, not even itself.
    """
    thumbnail = cv2.GaussianBlur(
        cv2.resize(frame, DESCRIPTOR_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32), (5, 5), BLUR_SIGMA
    )
    centered = (thumbnail - cv2.reduce(thumbnail, 1, cv2.REDUCE_AVG)).ravel()
    return centered / max(float(np.linalg.norm(centered)), MIN_CONTRAST * centered.size**0.5)
