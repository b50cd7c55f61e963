"""Motion smoothness: the error of interpolating each odd frame from its neighbors."""

import numpy as np

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.metrics.base import Measure, Metric, average_at_frames
from wmenv.evaluators.perception.interpolation_error import InterpolationErrors, InterpolationExtractor

# In gray levels. An error this small is quantization, even in a frame without contrast.
QUANTIZATION_ERROR = 1.0


def compute_motion_smoothness(evidence: Evidence) -> Measure:
    extractor = evidence.seen[InterpolationErrors]
    # Flow error grows with step size. Subtract it so that a low frame rate does not count as jerky motion.
    errors = np.sqrt(np.maximum(0, np.square(extractor.errors) - np.square(extractor.flow_errors)))
    relative_errors = errors / (np.array(extractor.contrasts) + QUANTIZATION_ERROR)
    return average_over_odd_frames(evidence, extractor, np.exp(-(relative_errors**2) / 0.25))


def average_over_odd_frames(evidence: Evidence, extractor: InterpolationExtractor, values: np.ndarray) -> Measure:
    """Average one value per odd frame, weighted by frame difference so that static frames do not count as smooth."""
    if not len(values):
        raise UnmeasurableError("needs at least 3 frames")
    frame_indices = 2 * np.arange(len(values)) + 1
    return average_at_frames(evidence.seen.frames, frame_indices, values, np.array(extractor.frame_differences) + 1e-3)


MOTION_SMOOTHNESS = Metric(
    compute_motion_smoothness,
    (InterpolationErrors,),
    label="Motion smoothness",
    category="image",
    description="How well each frame is interpolated from its two neighbors.",
)
