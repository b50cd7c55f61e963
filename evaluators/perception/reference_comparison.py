"""Compares each frame with the matching frame of a ground-truth video."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from wmenv.errors import InputError, UnmeasurableError
from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.evaluators.perception.ssim import compute_ssim
from wmenv.geometry import BENCHMARK_INTRINSICS
from wmenv.io.images import fit_image
from wmenv.video import Video, open_video

MAX_PSNR = 100.0
"""In dB: the value for identical frames, whose PSNR is infinite."""


class ReferenceComparison:
    """The base of extractors that compare each frame of `video` after the first with the frame of `reference`.

    `reference` is anything that `open_video` accepts, and covers the same interval as `video`. It is center-cropped
    and resized to the video's size, as a model's first frame is.
    """

    def __init__(self, video: Video, reference: Any) -> None:
        self.adjustments: dict[str, str] = {}
        """How the reference was fitted to the video, by "size" and "length"."""
        self._reference_frames = self._iter_matching_frames(reference, video.count_frames())
        self._is_first_frame = True

    def add(self, pyramid: FramePyramid) -> None:
        frame, reference = pyramid.native, next(self._reference_frames)
        if reference.shape != frame.shape:
            self.adjustments["size"] = f"cropped and resized from {reference.shape[1]}x{reference.shape[0]}"
            reference = fit_image(reference, BENCHMARK_INTRINSICS, *frame.shape[1::-1])[0]
        if not self._is_first_frame:
            self.compare_frames(frame, reference)
        self._is_first_frame = False

    def compare_frames(self, frame: np.ndarray, reference: np.ndarray) -> None:
        raise NotImplementedError

    def _iter_matching_frames(self, source: Any, frame_count: int) -> Iterator[np.ndarray]:
        """Yield the frames of `source` that are nearest to `frame_count` uniform times from its start to its end."""
        try:
            reference_count = (reference := open_video(source)).count_frames()
            if reference_count != frame_count:
                self.adjustments["length"] = f"resampled from {reference_count} frames"
            indices = np.linspace(0, reference_count - 1, frame_count).round().astype(int)
            for frame, repeat_count in zip(reference, np.bincount(indices), strict=False):
                yield from [frame] * repeat_count
        except InputError as error:  # not the model's fault, so the result must not be "failed"
            raise UnmeasurableError(f"the reference video is unreadable: {error}") from None


class PixelComparison(ReferenceComparison):
    def __init__(self, video: Video, reference: Any) -> None:
        super().__init__(video, reference)
        self.psnr: list[float] = []
        self.ssim: list[float] = []

    def compare_frames(self, frame: np.ndarray, reference: np.ndarray) -> None:
        self.psnr.append(compute_psnr(frame, reference))
        self.ssim.append(compute_ssim(frame, reference))


def compute_psnr(image: np.ndarray, reference: np.ndarray) -> float:
    """Return the peak signal-to-noise ratio of two uint8 images in dB, at most MAX_PSNR."""
    return min(MAX_PSNR, cv2.PSNR(image, reference))
