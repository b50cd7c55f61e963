"""Brightness consistency and color temperature: histogram intersection of each frame with the first."""

import cv2
import numpy as np

from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.metrics.base import Measure, Metric, average_over_time
from wmenv.evaluators.perception.histograms import GRAY_BANDS, HUE_BANDS, HUE_BIN_COUNT, FrameHistograms

# Band edges are smoothed, so that one level of noise cannot move a uniform surface into another band.
GRAY_SIGMA, HUE_SIGMA = 20, 4


def _build_band_weights(starts: tuple[int, ...], level_count: int, sigma: float, pad_mode: str) -> np.ndarray:
    """Return the (level_count, band_count) soft assignment of levels to the bands that begin at `starts`."""
    one_hot = np.eye(len(starts))[np.searchsorted(starts, np.arange(level_count), side="right") - 1]
    padded = np.pad(one_hot, ((level_count, level_count), (0, 0)), mode=pad_mode)  # type: ignore[call-overload]
    return cv2.GaussianBlur(padded, (1, 0), sigmaX=0, sigmaY=sigma)[level_count:-level_count]


_GRAY_BAND_WEIGHTS = _build_band_weights(GRAY_BANDS, 256, GRAY_SIGMA, "edge")
_HUE_BAND_WEIGHTS = _build_band_weights(HUE_BANDS, HUE_BIN_COUNT, HUE_SIGMA, "wrap")


def compute_brightness_consistency(evidence: Evidence) -> Measure:
    bands = np.array(evidence.seen[FrameHistograms].gray_histograms) @ _GRAY_BAND_WEIGHTS
    return average_over_time(_intersect_with_first(bands), last_weight=2)


def compute_color_temperature(evidence: Evidence) -> Measure:
    hues = np.array(evidence.seen[FrameHistograms].hue_histograms) @ _HUE_BAND_WEIGHTS
    return average_over_time(_intersect_with_first(np.column_stack([hues, 1 - hues.sum(axis=1)])), last_weight=4)


def _intersect_with_first(histograms: np.ndarray) -> np.ndarray:
    """Return the (N,) intersection of each of the (N, band_count) histograms with the first."""
    return np.minimum(histograms, histograms[0]).sum(axis=1)


BRIGHTNESS_CONSISTENCY = Metric(
    compute_brightness_consistency,
    (FrameHistograms,),
    label="Brightness consistency",
    category="image",
    description="Similarity of each frame's brightness distribution to the first frame's.",
)
COLOR_TEMPERATURE = Metric(
    compute_color_temperature,
    (FrameHistograms,),
    label="Color temperature",
    category="image",
    description="Similarity of each frame's hue distribution to the first frame's.",
)
