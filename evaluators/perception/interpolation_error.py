"""Interpolate each odd frame from its two neighbors and record the error."""

from collections import deque

import cv2
import numpy as np

from wmenv.evaluators.perception.dense_flow import compute_flow, warp_to_midpoint
from wmenv.evaluators.perception.frame_pyramid import FramePyramid

_BLUR_KERNEL = cv2.getGaussianKernel(7, 1)  # at this size, cv2.GaussianBlur takes twice as long on uint8


class InterpolationExtractor:
    """Base class of extractors that compare each odd frame with its interpolation."""

    def __init__(self) -> None:
        self._recent_frames = deque[FramePyramid](maxlen=3)
        self._frame_count = 0
        self.frame_differences: list[float] = []
        """Per odd frame, the mean absolute difference from its two neighbors, in gray levels."""

    def add(self, pyramid: FramePyramid) -> None:
        self._recent_frames.append(pyramid)
        self._frame_count += 1
        if self._frame_count >= 3 and self._frame_count % 2:
            before, middle, after = self._recent_frames
            differences = [
                _compute_mean_absolute_error(middle.small_gray, neighbor.small_gray) for neighbor in (before, after)
            ]
            self.frame_differences.append(sum(differences) / 2)
            self.compare_interpolation(
                before, middle, after, compute_flow(before.small_gray, after.small_gray, full_resolution=False)
            )

    def compare_interpolation(
        self, before: FramePyramid, middle: FramePyramid, after: FramePyramid, flow: np.ndarray
    ) -> None:
        """Compare `middle` with its interpolation. `flow` is from `before` to `after`, at the `small_gray` size."""
        raise NotImplementedError


class InterpolationErrors(InterpolationExtractor):
    def __init__(self) -> None:
        super().__init__()
        self.errors: list[float] = []
        """Per odd frame, the mean absolute difference from the interpolated frame, in gray levels."""
        self.contrasts: list[float] = []
        """Per odd frame, the difference from its local mean: the error of an interpolation with no aligned detail."""
        self.flow_errors: list[float] = []
        """Per odd frame, the error attributable to the flow: the difference between the two warped neighbors."""

    def compare_interpolation(
        self, before: FramePyramid, middle: FramePyramid, after: FramePyramid, flow: np.ndarray
    ) -> None:
        grays = before.small_gray, middle.small_gray, after.small_gray
        # Blur, so that pixel-level resampling and codec artifacts are not counted as motion error.
        first, actual, last, forward, backward = (
            cv2.sepFilter2D(gray, -1, _BLUR_KERNEL, _BLUR_KERNEL)
            for gray in (*grays, *warp_to_midpoint(grays[0], grays[2], flow))
        )
        self.errors.append(_compute_mean_absolute_error(actual, cv2.addWeighted(forward, 0.5, backward, 0.5, 0)))
        self.contrasts.append(_compute_mean_absolute_error(actual, cv2.blur(actual, (15, 15))))
        flow_error = _compute_mean_absolute_error(forward, backward)
        # Attribute nothing to the flow for a duplicate frame, or for a change that motion does not explain, such as
        # noise.
        min_difference = min(_compute_mean_absolute_error(actual, first), _compute_mean_absolute_error(actual, last))
        explained_difference = _compute_mean_absolute_error(first, last) - flow_error
        self.flow_errors.append(max(0.0, min(flow_error, min_difference, explained_difference)))


def _compute_mean_absolute_error(a: np.ndarray, b: np.ndarray) -> float:
    return cv2.norm(a, b, cv2.NORM_L1) / a.size
