"""Trajectory alignment: whether the camera returns when commanded, and along its outbound trajectory."""

import numpy as np

from wmenv.evaluators import thresholds
from wmenv.evaluators.camera_motion import CameraMotion, Revisit
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.metrics.base import Measure, Metric


def compute_trajectory_alignment(evidence: Evidence) -> Measure:
    revisit = evidence.find_commanded_revisits(thresholds.MAX_COMMANDED_GAP_FRACTION)[-1]
    closure = 1 - max(
        0.0, _compute_closure_gap(evidence.made, evidence.asked, revisit) - revisit.gap / revisit.excursion
    )
    retracing = _compute_retracing(evidence.made, evidence.asked, revisit) if evidence.program.is_round_trip() else 1
    return Measure(max(0.0, closure) * retracing)


def _compute_closure_gap(estimated: CameraMotion, commanded: CameraMotion, revisit: Revisit) -> float:
    """Return the smallest remaining distance over the excursion, at or after `revisit.later_index`."""
    start, indices = np.array([revisit.earlier_index]), np.arange(revisit.earlier_index, len(estimated.poses))
    span = revisit.later_index - revisit.earlier_index
    gaps = np.vstack(estimated.compute_distances(start, indices))
    commanded_gaps = np.vstack(commanded.compute_distances(start, indices[:span]))
    is_commanded = commanded_gaps.max(axis=1) > thresholds.MIN_DETECTABLE_MOTION
    # Normalize translation and rotation separately, so that each commanded component must return.
    excursions = np.where(is_commanded, gaps[:, : span + 1].max(axis=1), np.hypot(*gaps[:, : span + 1]).max())
    if (excursions < thresholds.MIN_DETECTABLE_MOTION).any():
        return 1.0
    return float(np.hypot(*(gaps[:, span:] / excursions[:, None])).min())


def _compute_retracing(estimated: CameraMotion, commanded: CameraMotion, revisit: Revisit) -> float:
    """Return 1 minus the mean distance from each outbound pose to the nearest return pose, over the excursion."""
    arc_lengths = np.linalg.norm(commanded.steps[revisit.earlier_index : revisit.later_index], axis=1).cumsum()
    turnaround = revisit.earlier_index + 1 + int(np.searchsorted(arc_lengths, arc_lengths[-1] / 2 - 1e-9))
    samples = np.union1d(estimated.sample_frame_indices(), [revisit.earlier_index, turnaround])
    outbound = samples[(samples >= revisit.earlier_index) & (samples <= turnaround)]
    inbound = samples[samples >= turnaround]
    excursion = np.hypot(*estimated.compute_distances(outbound[:1], outbound)).max()
    mean_distance = np.hypot(*estimated.compute_distances(outbound, inbound)).min(axis=1).mean()
    return max(0.0, 1 - float(mean_distance / max(excursion, thresholds.MIN_DETECTABLE_MOTION)))


TRAJECTORY_ALIGNMENT = Metric(
    compute_trajectory_alignment,
    MOTION_EXTRACTORS,
    label="Trajectory alignment",
    category="memory",
    description="Whether the camera returns when commanded to, by the commanded route.",
)
