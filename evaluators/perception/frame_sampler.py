"""Uniform sampling of a bounded number of frames from a video of unknown length."""

from collections.abc import Callable

import numpy as np

from wmenv.evaluators.perception.frame_pyramid import FramePyramid

MAX_THUMBNAILS = 400


class FrameSampler:
    """Stores `select_image` of every nth frame, and doubles n whenever more than `max_frames` are stored."""

    def __init__(self, max_frames: int, select_image: Callable[[FramePyramid], np.ndarray]) -> None:
        self._max_frames, self._select_image = max_frames, select_image
        self._samples: dict[int, np.ndarray] = {}
        self._stride, self._frame_count = 1, 0

    def add(self, pyramid: FramePyramid) -> None:
        self._last_pyramid = pyramid
        if self._frame_count % self._stride == 0:
            # Copy, because a frame that needs no downscaling is the caller's array.
            self._samples[self._frame_count] = self._select_image(pyramid).copy()
        if len(self._samples) > self._max_frames:
            self._stride *= 2
            self._samples = {index: image for index, image in self._samples.items() if index % self._stride == 0}
        self._frame_count += 1

    def get_samples(self) -> dict[int, np.ndarray]:
        """Return the images by ascending frame index, always including the first and the last frame."""
        return self._samples | {self._frame_count - 1: self._select_image(self._last_pyramid).copy()}


class ThumbnailSampler(FrameSampler):
    """Samples up to MAX_THUMBNAILS low-resolution RGB frames."""

    def __init__(self) -> None:
        super().__init__(MAX_THUMBNAILS, lambda pyramid: pyramid.small_rgb)
