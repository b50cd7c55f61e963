"""The four world metrics, which need no command: each aggregates the findings on a video's keyframes."""

import math
from collections.abc import Callable, Sequence
from functools import wraps

import numpy as np

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.metrics.base import Measure, Metric
from wmenv.evaluators.perception.frame_sampler import ThumbnailSampler
from wmenv.evaluators.world.findings import FrameFinding

# A harmonic mean of squares, in which one cut or one ruined stretch dominates however long the rest is.
PERSISTENCE_EXPONENT, MIN_PERSISTENCE = -2, 0.01
MIN_TOTAL_WEIGHT = 0.05
MIN_DESCRIBED_LOSS = 0.03
REGION_CONCENTRATION = 1.5  # how many times the mean error a third of the frame must have to be named


def _cache_measure(compute: Callable[[Evidence], Measure]) -> Callable[[Evidence], Measure]:
    """Compute a part of `world_quality` once per video, although it is also a metric of its own."""

    @wraps(compute)
    def get_measure(evidence: Evidence) -> Measure:
        measures = evidence.world.measures
        if compute.__name__ not in measures:
            measures[compute.__name__] = compute(evidence)
        return measures[compute.__name__]

    return get_measure


@_cache_measure
def compute_geometric_consistency(evidence: Evidence) -> Measure:
    findings = _require_evidence(evidence.world.rigidity, "no two keyframes with texture are linked by tracking")
    return _make_measure(_compute_mean(findings), findings, evidence)


@_cache_measure
def compute_scene_persistence(evidence: Evidence) -> Measure:
    in_view, revisits = evidence.world.persistence
    _require_evidence(in_view, "the keyframes have too little texture to compare")
    values, weights = np.array([(max(finding.value, MIN_PERSISTENCE), finding.weight) for finding in in_view]).T
    value = np.average(values**PERSISTENCE_EXPONENT, weights=weights) ** (1 / PERSISTENCE_EXPONENT)
    if revisits:
        value *= 1 - np.mean([finding.weight * (1 - finding.value) for finding in revisits])
    return _make_measure(value, [*in_view, *revisits], evidence)


@_cache_measure
def compute_novel_view_quality(evidence: Evidence) -> Measure:
    findings = evidence.world.novel_views.findings
    _require_evidence(findings, "the camera reveals nothing outside the first frame")
    return _make_measure(_compute_mean(findings), findings, evidence)


def compute_world_quality(evidence: Evidence) -> Measure:
    """Return the product of the parts that can be measured, so that one bad part is not averaged away."""
    parts, errors = [], []
    for compute_part in (compute_scene_persistence, compute_geometric_consistency, compute_novel_view_quality):
        try:
            parts.append(compute_part(evidence))
        except UnmeasurableError as error:
            errors.append(str(error))
    if not parts:
        raise UnmeasurableError(errors[0])
    curves = np.array([part.curve for part in parts])
    curve = np.where(np.isnan(curves).all(axis=0), np.nan, np.nanprod(curves, axis=0))
    return Measure(
        math.prod(part.value for part in parts),
        curve,
        note=min(parts, key=lambda part: part.value).note,
        error_maps=_merge_error_maps([item for part in parts for item in (part.error_maps or {}).items()]),
    )


def _require_evidence(findings: list[FrameFinding], reason: str) -> list[FrameFinding]:
    if sum(finding.weight for finding in findings) < MIN_TOTAL_WEIGHT:
        raise UnmeasurableError(reason)
    return findings


def _compute_mean(findings: Sequence[FrameFinding]) -> float:
    values, weights = np.array([(finding.value, finding.weight) for finding in findings]).T
    return float(np.average(values, weights=weights))


def _make_measure(value: float, findings: Sequence[FrameFinding], evidence: Evidence) -> Measure:
    findings = sorted((finding for finding in findings if finding.weight > 0), key=lambda finding: finding.frame_index)
    return Measure(
        float(value),
        _interpolate_curve(findings, evidence.seen.frames),
        note=_describe_worst(findings) if value < 1 - MIN_DESCRIBED_LOSS else None,
        error_maps=_merge_error_maps([(finding.frame_index, finding.error_map) for finding in findings]),
    )


def _interpolate_curve(findings: Sequence[FrameFinding], frame_count: int) -> np.ndarray:
    """Return the (frame_count,) values, linear between keyframes, and NaN outside those that were measured."""
    values: dict[int, float] = {}
    for finding in findings:
        values[finding.frame_index] = min(finding.value, values.get(finding.frame_index, 1))
    return np.interp(np.arange(frame_count), list(values), list(values.values()), np.nan, np.nan)


def _merge_error_maps(maps: Sequence[tuple[int, np.ndarray]]) -> dict[int, np.ndarray]:
    """Return the largest error of each pixel, by ascending frame index."""
    merged: dict[int, np.ndarray] = {}
    for frame_index, error_map in sorted(maps, key=lambda item: item[0]):
        merged[frame_index] = np.fmax(merged[frame_index], error_map) if frame_index in merged else error_map
    return merged


def _describe_worst(findings: Sequence[FrameFinding]) -> str:
    """Name the worst finding's defect, from the start of the run of keyframes that have half of its loss."""
    losses = np.array([finding.weight * (1 - finding.value) for finding in findings])
    start = worst = int(losses.argmax())
    while start > 0 and losses[start - 1] > losses[worst] / 2:
        start -= 1
    defect = findings[worst].defect.format(region=_name_region(findings[worst].error_map))
    frame_index = findings[worst].frame_index
    if start == worst:
        return f"at frame {frame_index} {defect}"
    return f"at frame {frame_index} {defect}; the loss begins at frame {findings[start].frame_index}"


def _name_region(error_map: np.ndarray) -> str:
    errors = np.nan_to_num(error_map.astype(np.float32))
    thirds = [part.mean() for axis in (1, 0) for part in np.array_split(errors, 3, axis=axis) if part.size]
    if len(thirds) < 6 or max(thirds) <= REGION_CONCENTRATION * errors.mean():
        return "the scene"
    name = ("left", "central", "right", "top", "middle", "bottom")[int(np.argmax(thirds))]
    return f"the {name} third of the scene"


_EXTRACTORS = (*MOTION_EXTRACTORS, ThumbnailSampler)
GEOMETRIC_CONSISTENCY = Metric(
    compute_geometric_consistency,
    _EXTRACTORS,
    requires_command=False,
    label="Geometric consistency",
    category="world",
    description="Whether image motion is that of a rigid 3D scene. Melting and morphing lose.",
)
SCENE_PERSISTENCE = Metric(
    compute_scene_persistence,
    _EXTRACTORS,
    requires_command=False,
    label="Scene persistence",
    category="world",
    description="Whether what stays in view, or comes back into it, stays the same.",
)
NOVEL_VIEW_QUALITY = Metric(
    compute_novel_view_quality,
    _EXTRACTORS,
    requires_command=False,
    label="Novel view quality",
    category="world",
    description="Whether revealed regions hold new detail instead of a blank, smeared or copied fill.",
)
WORLD_QUALITY = Metric(
    compute_world_quality,
    _EXTRACTORS,
    requires_command=False,
    label="World quality",
    category="world",
    description="The product of geometric consistency, scene persistence and novel view quality.",
)
