"""The release's brightness, color, sharpness and memory metrics, with its exact formulas."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.metrics.base import Measure
from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.evaluators.perception.histograms import GRAY_BANDS, HUE_BANDS, compute_gray_histogram, compute_hue_histogram
from wmenv.video import Video

# The release's weights grow by e^0.2 per frame, so all frames before the last 60 total under 1e-5 of the weight.
WEIGHTED_FRAME_COUNT = 60
EXACT = "exact"
NOISE_THRESHOLD, NOISY_RUN_LENGTH = 0.5, 5
MAX_BUFFER_BYTES = 384 << 20  # fits the first and last frames up to 1280x720


class FrameSummary(NamedTuple):
    gray_bands: np.ndarray
    hue_bands: np.ndarray
    sobel_sums: list[float]


class BoundaryFrames:
    """Summarizes the first frame and the last frames, and provides the frame pairs of the memory metric.

    Frames are buffered at native resolution if they fit in MAX_BUFFER_BYTES, and are otherwise decoded again.
    """

    def __init__(self) -> None:
        self._first: list[np.ndarray] = []
        self._last = deque[np.ndarray](maxlen=WEIGHTED_FRAME_COUNT + 1)
        self._summaries: dict[int, FrameSummary] = {}
        self._frame_count = self._frame_bytes = 0

    def add(self, pyramid: FramePyramid) -> None:
        self._frame_bytes = pyramid.native.nbytes
        if 2 * (WEIGHTED_FRAME_COUNT + 1) * self._frame_bytes > MAX_BUFFER_BYTES:
            self._summaries[self._frame_count] = _summarize_frame(pyramid.native)
        else:
            if len(self._first) <= WEIGHTED_FRAME_COUNT:
                self._first.append(pyramid.native)
            self._last.append(pyramid.native)
        self._frame_count += 1

    def get_summary(self, index: int) -> FrameSummary:
        if index not in self._summaries:
            self._summaries[index] = _summarize_frame(self._get_buffered_frame(index))
        return self._summaries[index]

    def iter_mirror_pairs(self, indices: Sequence[int], video: Video) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each of the ascending `indices` in the second half of `video`, yield its frame and the mirror frame."""
        last_index = self._frame_count - 1
        if self._first:
            yield from ((self._get_buffered_frame(i), self._get_buffered_frame(last_index - i)) for i in indices)
            return
        batch_size = max(1, MAX_BUFFER_BYTES // self._frame_bytes)
        for start in range(0, len(indices), batch_size):
            batch, mirror_frames = indices[start : start + batch_size], {}
            for index, frame in enumerate(islice(video, batch[-1] + 1)):
                if last_index - index in batch:
                    mirror_frames[last_index - index] = frame
                elif index in batch:
                    yield frame, mirror_frames.pop(index)

    def _get_buffered_frame(self, index: int) -> np.ndarray:
        return self._first[index] if index < len(self._first) else self._last[index - self._frame_count]

    @property
    def weighted_indices(self) -> range:
        """Indices of the frames with a non-negligible weight. Frame 0 has none."""
        return range(max(1, self._frame_count - WEIGHTED_FRAME_COUNT), self._frame_count)


def compute_cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(axis=-1) / ((np.linalg.norm(a, axis=-1) + 1e-8) * (np.linalg.norm(b, axis=-1) + 1e-8))


def apply_exponential_scale(x: np.ndarray) -> np.ndarray:
    return np.expm1(15 * x.clip(0, 1)) / np.expm1(15)


def pool_frames(values: np.ndarray) -> float:
    """Return the release's exponentially weighted mean of `values`, which end at the last frame."""
    return float(np.average(values, weights=np.exp(0.2 * np.arange(1 - len(values), 1))).clip(0, 1))


def compute_brightness(evidence: Evidence) -> Measure:
    frames = evidence.seen[BoundaryFrames]
    bands = np.array([frames.get_summary(i).gray_bands for i in (0, *frames.weighted_indices)])
    return Measure(pool_frames(apply_exponential_scale(compute_cosines(bands[0], bands[1:]))), fidelity=EXACT)


def compute_color(evidence: Evidence) -> Measure:
    frames = evidence.seen[BoundaryFrames]
    indices = (0, frames.weighted_indices.start - 1, *frames.weighted_indices)
    bands = np.array([frames.get_summary(i).hue_bands for i in indices])
    cosines = (compute_cosines(bands[0], bands[2:]) + compute_cosines(bands[1:-1], bands[2:])) / 2
    return Measure(pool_frames(apply_exponential_scale(cosines)), fidelity=EXACT)


def compute_sharpness(frames: BoundaryFrames, noise: Sequence[float] | None) -> float:
    """Return the sharpness metric. `noise` is (N,) BRISQUE scores over 100; None disables the noise rule."""
    sums = np.array([frames.get_summary(i).sobel_sums for i in (0, *frames.weighted_indices)])
    values = compute_cosines(sums[0], sums[1:])
    if noise is not None:
        values = np.where(
            _flag_noisy_frames(np.array(noise))[frames.weighted_indices], (1 - values).clip(0, 0.2), values
        )
    return pool_frames(np.log1p(3 * values.clip(0, 1)) / np.log(4))


def compute_memory(evidence: Evidence) -> Measure:
    frames, last_index = evidence.seen[BoundaryFrames], evidence.seen.frames - 1
    # The middle frame has no mirror frame, so it takes its neighbors' value.
    later_indices = [max(i, last_index - i) + (2 * i == last_index) for i in frames.weighted_indices]
    pair_indices = sorted(set(later_indices))
    pairs = frames.iter_mirror_pairs(pair_indices, evidence.seen.video)
    errors = {i: cv2.norm(a, b, cv2.NORM_L2SQR) / a.size for i, (a, b) in zip(pair_indices, pairs, strict=True)}
    excess = np.maximum(np.array([errors[i] for i in later_indices]) - 1000, 0)
    return Measure(pool_frames(np.exp(-1e-4 * excess**1.1)), fidelity=EXACT)


def _summarize_frame(rgb: np.ndarray) -> FrameSummary:
    return FrameSummary(
        np.add.reduceat(compute_gray_histogram(_to_gray(rgb)), GRAY_BANDS),
        np.add.reduceat(compute_hue_histogram(rgb).ravel(), HUE_BANDS),
        _sum_signed_sobel(rgb),
    )


def _flag_noisy_frames(noise: np.ndarray) -> np.ndarray:
    """Return a mask of the noisy frames, and of all frames from the fifth consecutive noisy one."""
    noisy = noise >= NOISE_THRESHOLD
    noisy[0] = False
    runs = np.convolve(noisy, np.ones(NOISY_RUN_LENGTH))[: len(noisy)] == NOISY_RUN_LENGTH
    return noisy | np.logical_or.accumulate(runs)


def _sum_signed_sobel(rgb: np.ndarray) -> list[float]:
    """Return the sums of the signed x and y gradients. They telescope, so only a 2-pixel border is read."""
    border = [0, 1, -2, -1]
    return [
        cv2.Sobel(_to_gray(strip), cv2.CV_64F, dx, 1 - dx).sum()
        for strip, dx in ((rgb[:, border], 1), (rgb[border], 0))
    ]


def _to_gray(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
