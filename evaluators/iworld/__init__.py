"""A reimplementation of iWorld-Bench's released evaluator, including its bugs, for comparison with published tables."""

from collections.abc import Callable
from dataclasses import replace

from wmenv.errors import UnmeasurableError
from wmenv.evaluators import metrics
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.iworld import pixel_metrics, trajectory_metrics
from wmenv.evaluators.iworld.pixel_metrics import BoundaryFrames
from wmenv.evaluators.metrics import IMAGE_QUALITY, LPIPS_SMOOTHNESS
from wmenv.evaluators.metrics.base import Measure, Metric
from wmenv.evaluators.metrics.motion_smoothness import MOTION_SMOOTHNESS
from wmenv.evaluators.neural.brisque import BrisqueExtractor
from wmenv.evaluators.perception.extraction import FeatureExtractor
from wmenv.evaluators.perception.track_extractor import TrackExtractor


def _compute_noise(evidence: Evidence) -> Measure:
    """Return the pooled BRISQUE score. This is the only metric for which lower is better."""
    return Measure(
        pixel_metrics.pool_frames(evidence.seen[BrisqueExtractor].get_scores()[1:]), fidelity=pixel_metrics.EXACT
    )


def _compute_sharpness(evidence: Evidence) -> Measure:
    noise = _get_noise_scores(evidence)
    fidelity = "substitute: without the noise rule" if noise is None else pixel_metrics.EXACT
    return Measure(pixel_metrics.compute_sharpness(evidence.seen[BoundaryFrames], noise), fidelity=fidelity)


def _get_noise_scores(evidence: Evidence) -> list[float] | None:
    try:
        return (
            evidence.seen[BrisqueExtractor].get_scores().tolist()
            if BrisqueExtractor in evidence.seen.extractors
            else None
        )
    except UnmeasurableError:  # the `noise` metric's note has the reason
        return None


def _mark_as_substitute(metric: Metric, description: str) -> Metric:
    """Reuse a default-protocol metric for one whose code the release does not fully publish."""
    return replace(
        metric,
        function=lambda evidence: Measure(metric.function(evidence).value, fidelity=f"substitute: {description}"),
    )


def _reimplement_metric(
    name: str, function: Callable[[Evidence], Measure], extractor: type[FeatureExtractor]
) -> Metric:
    """Return the release's version of the default protocol's metric `name`, with the same label and category."""
    metric = metrics.METRICS[name]
    description = f"{metric.label}, as iWorld-Bench's released evaluator computes it."
    return replace(metric, function=function, senses=(extractor,), description=description)


METRICS = {
    "image_quality": _mark_as_substitute(IMAGE_QUALITY, "pyiqa's MUSIQ for the release's unpublished script"),
    "brightness_consistency": _reimplement_metric(
        "brightness_consistency", pixel_metrics.compute_brightness, BoundaryFrames
    ),
    "color_temperature": _reimplement_metric("color_temperature", pixel_metrics.compute_color, BoundaryFrames),
    "noise": Metric(
        _compute_noise,
        (BrisqueExtractor,),
        on_request=True,
        label="Noise",
        category="image",
        description="The pooled BRISQUE score of the frames.",
        higher_is_better=False,
    ),
    "sharpness_retention": _reimplement_metric("sharpness_retention", _compute_sharpness, BoundaryFrames),
    "motion_smoothness": _mark_as_substitute(MOTION_SMOOTHNESS, "optical flow for AMT"),
    "motion_smoothness_lpips": _mark_as_substitute(LPIPS_SMOOTHNESS, "optical flow for AMT"),
    "trajectory_accuracy": _reimplement_metric(
        "trajectory_accuracy", trajectory_metrics.compute_accuracy, TrackExtractor
    ),
    "trajectory_tolerance": _reimplement_metric(
        "trajectory_tolerance", trajectory_metrics.compute_tolerance, TrackExtractor
    ),
    "memory_symmetry": _reimplement_metric("memory_symmetry", pixel_metrics.compute_memory, BoundaryFrames),
    "trajectory_alignment": _reimplement_metric(
        "trajectory_alignment", trajectory_metrics.compute_alignment, TrackExtractor
    ),
}
