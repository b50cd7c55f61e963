"""Sharpness retention: horizontal and vertical gradient energy relative to the first frame."""

import numpy as np

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.metrics.base import Measure, Metric, average_over_time
from wmenv.evaluators.perception.image_statistics import ImageStatistics

# In Sobel units. Smaller gradients come from 8-bit quantization.
MIN_EDGE_MAGNITUDE = 2.0
# Standard deviation of added noise, in gray levels, that halves a frame's value.
HALVING_NOISE = 8.0
# Variance of the Sobel response to unit-variance noise.
_SOBEL_GAIN = 12


def compute_sharpness_retention(evidence: Evidence) -> Measure:
    statistics = evidence.seen[ImageStatistics]
    fine, coarse, noise = (
        np.array(statistics.fine_gradients),
        np.array(statistics.coarse_gradients),
        np.array(statistics.noise_levels),
    )
    if fine[0].max() < MIN_EDGE_MAGNITUDE:
        raise UnmeasurableError("the first frame has no edges to retain")
    added_variance = np.maximum(0, noise**2 - noise[0] ** 2)
    edges = np.sqrt(np.maximum(0, fine**2 - _SOBEL_GAIN * added_variance[:, None]))
    # Normalize by the coarse gradients: a darker or emptier view reduces both, and is not blurred.
    sharpness = edges / (coarse + MIN_EDGE_MAGNITUDE)
    valid_axes = fine[0] >= MIN_EDGE_MAGNITUDE
    retained = np.minimum(1, sharpness[:, valid_axes] / sharpness[0, valid_axes]).mean(axis=1)
    return average_over_time(retained / (1 + added_variance / HALVING_NOISE**2), last_weight=2)


SHARPNESS_RETENTION = Metric(
    compute_sharpness_retention,
    (ImageStatistics,),
    label="Sharpness retention",
    category="image",
    description="How much of the first frame's sharpness the video keeps.",
)
