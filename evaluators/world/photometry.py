"""Measures changes of exposure, contrast, sharpness and color between aligned views."""

from typing import NamedTuple

import cv2
import numpy as np

from wmenv.evaluators.world.anchors import APPEARANCE_STRIDE, BLUE_CHROMA, COARSE_ENERGY, FINE_ENERGY, LUMA, RED_CHROMA
from wmenv.evaluators.world.images import compute_weighted_mean

MIN_SAMPLES = 20
# Added to both sides of a ratio, in gray levels, so that noise in a dark, blank or gray view is no change.
LUMA_OFFSET, ENERGY_OFFSET, CHROMA_OFFSET = 8.0, 0.1, 3.0
# The squared length of a change, in tolerances, that halves its score.
HALVING_CHANGE = 3.2


class PhotometricChange(NamedTuple):
    """Natural logarithms of the ratio of the current view to the reference, except `color` and `noise`."""

    exposure: float = 0.0
    contrast: float = 0.0
    sharpness: float = 0.0
    saturation: float = 0.0
    color: float = 0.0
    """The mean chroma distance, in gray levels."""
    noise: float = 0.0
    """See `Keyframe.added_noise`."""
    flicker: float = 0.0
    """The change of exposure since the previous keyframe."""


# About the largest changes in hand-held footage with automatic exposure and white balance.
TOLERANCES = PhotometricChange(
    exposure=0.8, contrast=0.4, sharpness=0.33, saturation=0.5, color=9.0, noise=7.0, flicker=0.3
)
BLUR_SPEED = 8.0  # pixels per frame at which motion blur doubles the tolerance of sharpness
SCALE_TOLERANCE = 1.5  # growth with each doubling of scale, of the tolerances of contrast and of added detail
# The verbs for a decrease and for an increase.
_DEFECTS = {
    "exposure": ("is darker", "is brighter"),
    "contrast": ("has less contrast", "has more contrast"),
    "sharpness": ("is blurrier", "has harsher texture"),
    "saturation": ("is less saturated", "is more saturated"),
    "color": ("has other colors",) * 2,
    "noise": ("is noisier",) * 2,
    "flicker": ("flickers, and is darker", "flickers, and is brighter"),
}


def measure_photometric_change(appearance: np.ndarray, weights: np.ndarray) -> PhotometricChange:
    """`appearance` is from `sample_appearance`, and `weights` is (H, W)."""
    weights = weights[::APPEARANCE_STRIDE, ::APPEARANCE_STRIDE].astype(np.float32)
    if (weights > 0).sum() < MIN_SAMPLES:
        return PhotometricChange()
    means = np.einsum("vcyx,yx->cv", appearance, weights / weights.sum())
    gain = compute_gain(*means[LUMA])
    contrast, fine = ((a + ENERGY_OFFSET) / (b + ENERGY_OFFSET) for a, b in means[[COARSE_ENERGY, FINE_ENERGY]])
    current, reference = appearance[:, [RED_CHROMA, BLUE_CHROMA]]
    reference *= gain
    saturation, reference_saturation, color = (
        compute_weighted_mean(cv2.magnitude(*chromas), weights) for chromas in (current, reference, current - reference)
    )
    return PhotometricChange(
        exposure=float(np.log(gain)),
        contrast=float(np.log(contrast / gain)),
        sharpness=float(np.log(fine / contrast)),
        saturation=float(np.log((saturation + CHROMA_OFFSET) / (reference_saturation + CHROMA_OFFSET))),
        color=color,
    )


def compute_gain(current_luma: float, reference_luma: float) -> float:
    return float((current_luma + LUMA_OFFSET) / (reference_luma + LUMA_OFFSET))


def score_photometric_change(change: PhotometricChange, speed: float, log_scale: float) -> tuple[float, str]:
    """Return a score in (0, 1], and the largest change as a predicate, such as "is blurrier".

    `speed` is the image motion in pixels per frame, and `log_scale` the mean absolute LOG_SCALE between the views.
    """
    scale_factor = 1 + SCALE_TOLERANCE * log_scale
    tolerances = TOLERANCES._replace(
        contrast=TOLERANCES.contrast * scale_factor,
        sharpness=TOLERANCES.sharpness * (scale_factor if change.sharpness > 0 else 1) * (1 + speed / BLUR_SPEED),
    )
    relative = np.divide(change, tolerances)
    largest = int(np.abs(relative).argmax())
    score = 1 / (1 + (relative @ relative / HALVING_CHANGE) ** 2)
    return float(score), _DEFECTS[change._fields[largest]][int(relative[largest] > 0)]
