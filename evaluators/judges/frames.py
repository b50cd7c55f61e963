"""Frame sampling for judges, and encoding of the frames as a grid image or as JPEG data URLs."""

import base64
import math
from collections.abc import Sequence

import cv2
import numpy as np

from wmenv.evaluators.perception.frame_pyramid import downscale_image
from wmenv.evaluators.perception.frame_sampler import FrameSampler
from wmenv.io.images import encode_image

JUDGE_FRAME_COUNT = 10
MAX_JUDGE_FRAME_PIXELS = 640 * 360
# Keeps each selected frame within 1 % of the video length of its ideal index, and the buffer under 70 MB.
MAX_BUFFERED_FRAMES = 100
JPEG_QUALITY = 90


class JudgeFrameSampler(FrameSampler):
    """Buffers downscaled frames of a video of unknown length, in bounded memory."""

    def __init__(self) -> None:
        super().__init__(MAX_BUFFERED_FRAMES, lambda pyramid: downscale_image(pyramid.native, MAX_JUDGE_FRAME_PIXELS))

    def select_frames(self) -> list[np.ndarray]:
        """Return JUDGE_FRAME_COUNT evenly spaced frames including the first and last, or all frames if fewer."""
        samples = self.get_samples()
        target_indices = np.linspace(0, max(samples), min(JUDGE_FRAME_COUNT, len(samples)))
        return [samples[min(samples, key=lambda index: abs(index - target))] for target in target_indices]


def make_frame_grid(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Tile (height, width, 3) uint8 `frames`, numbered in row-major order: a local model's cost is per image.

    The grid is the one closest to square with no empty cell, which a judge could mistake for a blank frame.
    """
    height, width = frames[0].shape[:2]
    divisors = [columns for columns in range(1, len(frames) + 1) if len(frames) % columns == 0]
    columns = min(divisors, key=lambda columns: abs(math.log(columns * width / (len(frames) / columns * height))))
    cells = [_draw_frame_number(frame, number) for number, frame in enumerate(frames, 1)]
    return np.vstack([np.hstack(cells[start : start + columns]) for start in range(0, len(cells), columns)])


def _draw_frame_number(frame: np.ndarray, number: int) -> np.ndarray:
    cell, min_side = frame.copy(), min(frame.shape[:2])
    label, font, scale, thickness = str(number), cv2.FONT_HERSHEY_SIMPLEX, min_side / 240, 1 + min_side // 160
    (width, height), margin = cv2.getTextSize(label, font, scale, thickness)[0], 1 + min_side // 60
    cell[: height + 2 * margin, : width + 2 * margin] = 0
    cv2.putText(cell, label, (margin, height + margin), font, scale, (255, 255, 255), thickness, cv2.LINE_AA)
    return cell


def encode_data_url(frame: np.ndarray) -> str:
    """Encode a (height, width, 3) uint8 RGB `frame` as a base64 JPEG data URL."""
    return f"data:image/jpeg;base64,{base64.b64encode(encode_image(frame, '.jpg', JPEG_QUALITY)).decode()}"
