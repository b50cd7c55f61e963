"""A mask tracker that reads the masks of an external segmenter."""

from pathlib import Path

import numpy as np

from wmenv.cases import Subject
from wmenv.errors import InputError
from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.evaluators.perception.subject.frame_motion import FrameMotion
from wmenv.evaluators.perception.subject.initial_mask import resize_mask, validate_initial_mask
from wmenv.evaluators.perception.subject.subject_tracker import MaskTracker
from wmenv.video.masks import read_masks


class ExternalMaskTracker(MaskTracker):
    name = "given"
    is_external = True

    def __init__(self, path: Path) -> None:
        self._path, self._masks, self._frame_count = path, read_masks(path), 0

    def initialize_mask(self, pyramid: FramePyramid, subject: Subject) -> np.ndarray:
        return validate_initial_mask(self.propagate_mask(pyramid, None), f"the first mask of {self._path}", pyramid)

    def propagate_mask(self, pyramid: FramePyramid, frame_motion: FrameMotion | None) -> np.ndarray:
        mask = next(self._masks, None)
        if mask is None:
            raise InputError(f"{self._path} has {self._frame_count} masks, and the video has more frames")
        self._frame_count += 1
        return resize_mask(pyramid, mask)

    def finish_video(self) -> None:
        if extra_count := sum(1 for _ in self._masks):
            raise InputError(
                f"{self._path} has {self._frame_count + extra_count} masks, for {self._frame_count} frames"
            )
