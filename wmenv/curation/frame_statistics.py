"""First filter stage: per-frame statistics, and dissolve detection. `segment_filter` decides what is an anomaly."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from wmenv.evaluators.thresholds import BLACK_LEVEL

ANALYSIS_SIZE, COARSE_SIZE = (128, 72), (16, 9)
MAX_SHIFT = 8, 5  # search range in x and y between consecutive frames, in pixels of the 64x36 edge map
MIN_MOTION_FOR_SEARCH = 0.15  # below this motion, skip the shift search, which is the slowest step
WHITE_LEVEL, NOISE_LEVELS = 245, 2
FLASH_LEVELS, FLASH_FRAMES = 12, 16

DISSOLVE_DURATIONS = (0.35, 0.5, 0.7, 1.0, 1.4, 2.0)  # candidate durations in seconds
MAX_DETAIL_RATIO = 0.8  # detail at the center over the mean of both ends; a complete dissolve reaches 0.5
MAX_FIT_ERROR = 0.18  # RMS of log(detail / parabola)
COLOR_TOLERANCE = 8

# The field names are stored in the suite cache.
STATISTICS_DTYPE = np.dtype(
    [
        ("stamp", "i8"),  # presentation timestamp, for seeking
        ("time", "f8"),  # seconds
        ("colour", "f4", 3),  # mean red, green and blue
        ("black", "f4"),  # fraction of pixels
        ("white", "f4"),
        ("sharpness", "f4"),  # ratio of fine to coarser Laplacian RMS, which cancels contrast
        ("detail", "f4", 2),  # Laplacian energy at a medium and a coarse scale
        ("motion", "f4"),  # 1 - correlation with the previous frame's edge map: 0 if identical, 1 if unrelated
        ("change", "f4"),  # the same at the best shift: about 0.85 across a cut
        ("brighter", "u1"),  # number of immediately preceding, much brighter frames; 0 if FLASH_FRAMES or more
        ("change_across", "f4"),  # `change` relative to the frame before the brighter ones
    ]
)


class AnalysisFrame(NamedTuple):
    pts: int
    time: float
    pixels: np.ndarray
    """RGB, resized to ANALYSIS_SIZE regardless of aspect ratio."""


class _FrameSignature(NamedTuple):
    level: float
    edge_map: np.ndarray


def compute_frame_statistics(frames: Iterable[AnalysisFrame]) -> np.ndarray:
    """Return one STATISTICS_DTYPE record per frame."""
    return np.fromiter(_iter_statistics(frames), STATISTICS_DTYPE)


def _iter_statistics(frames: Iterable[AnalysisFrame]) -> Iterator[tuple[object, ...]]:
    recent: deque[_FrameSignature] = deque(maxlen=FLASH_FRAMES)  # newest first
    for pts, time, pixels in frames:
        gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(gray, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        current = _FrameSignature(cv2.mean(small)[0], compute_edge_map(small))
        black, white = (np.count_nonzero(part) / small.size for part in (small < BLACK_LEVEL, small > WHITE_LEVEL))
        motion, change = _compute_edge_distances(recent[0], current) if recent else (0.0, 0.0)
        brighter = next((count for count, old in enumerate(recent) if old.level < current.level + FLASH_LEVELS), 0)
        across = _compute_edge_distances(recent[brighter], current)[1] if brighter else change
        recent.appendleft(current)
        medium = _compute_laplacian_rms(small)
        coarse = _compute_laplacian_rms(cv2.resize(small, COARSE_SIZE, interpolation=cv2.INTER_AREA))
        sharpness = _compute_laplacian_rms(gray) / (medium + NOISE_LEVELS)
        detail = medium**2 + NOISE_LEVELS**2, coarse**2 + NOISE_LEVELS**2
        color = cv2.mean(pixels[::4])[:3]
        yield pts, time, color, black, white, sharpness, detail, motion, change, brighter, across


def compute_edge_map(gray: np.ndarray) -> np.ndarray:
    """Band-pass a small grayscale image, since unrelated images share low frequencies; compress strong edges."""
    levels = gray.astype(np.float32)
    edges = cv2.GaussianBlur(levels, (3, 3), 0) - cv2.blur(levels, (7, 7))
    return edges / (np.abs(edges) + 4)


def _compute_edge_distances(before: _FrameSignature, after: _FrameSignature) -> tuple[float, float]:
    """Return 1 - normalized correlation of the edge maps, without a shift and at the best shift."""
    old, new = before.edge_map, after.edge_map
    motion = 1 - float(np.vdot(old, new)) / (cv2.norm(old) * cv2.norm(new) + 1e-6)
    if motion < MIN_MOTION_FOR_SEARCH:
        return motion, motion
    x, y = MAX_SHIFT
    return motion, 1 - float(cv2.matchTemplate(old, new[y:-y, x:-x], cv2.TM_CCORR_NORMED).max())


def _compute_laplacian_rms(gray: np.ndarray) -> float:
    """Use the RMS so that edges outweigh compression noise in a blurred frame."""
    return cv2.norm(cv2.Laplacian(gray, cv2.CV_16S)) / gray.size**0.5


def detect_dissolves(statistics: np.ndarray, frame_interval: float) -> np.ndarray:
    """Return a per-frame mask of dissolves, in which no consecutive frames differ enough to count as a cut.

    Blending uncorrelated images with weights 1 - s and s gives Laplacian energy (1 - s)² E₁ + s² E₂: a parabola at
    every scale. Motion blur reduces only the fine scale, and an exposure change also moves the mean color.
    `frame_interval` is in seconds.
    """
    inside = np.zeros(len(statistics), bool)
    for half_length in {max(3, round(seconds / frame_interval / 2)) for seconds in DISSOLVE_DURATIONS}:
        for center in _find_dissolve_centers(statistics["detail"], statistics["colour"], half_length):
            inside[center - half_length + 1 : center + half_length] = True
    return inside


def _find_dissolve_centers(detail: np.ndarray, color: np.ndarray, half_length: int) -> np.ndarray:
    """Return the center indices of the dissolves that last 2 * `half_length` frame intervals."""
    centers = np.arange(half_length, len(detail) - half_length)
    before, after = centers - half_length, centers + half_length
    dips = (detail[centers] < MAX_DETAIL_RATIO * (detail[before] + detail[after]) / 2).all(axis=1)
    blends = (np.abs(color[centers] - (color[before] + color[after]) / 2) < COLOR_TOLERANCE).all(axis=1)
    centers = centers[dips & blends]
    observed = detail[centers[:, None] + np.arange(-half_length, half_length + 1)]
    alpha = np.linspace(0, 1, 2 * half_length + 1)[:, None]
    parabola = (1 - alpha) ** 2 * observed[:, :1] + alpha**2 * observed[:, -1:]
    return centers[((np.log(observed / parabola) ** 2).mean(axis=1) < MAX_FIT_ERROR**2).all(axis=1)]
