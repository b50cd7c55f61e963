"""Trajectory accuracy: mean direction agreement between estimated and commanded motion, over short windows."""

from itertools import pairwise

import numpy as np

from wmenv.evaluators import thresholds
from wmenv.evaluators.camera_motion import TRANSLATION, compute_component_weights, compute_direction_agreement
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.metrics.base import Measure, Metric


def compute_trajectory_accuracy(evidence: Evidence) -> Measure:
    step_count = len(evidence.program)
    window_length = max(2, step_count / thresholds.WINDOW_COUNT)
    curve = np.full(step_count + 1, np.nan)
    for _, start, end in evidence.program.get_segments():
        edges = np.linspace(start, end, max(1, round((end - start) / window_length)) + 1).round().astype(int)
        windows = [slice(*pair) for pair in pairwise(edges)]
        for span, value in zip(windows, _compute_window_agreements(evidence, windows), strict=True):
            curve[1:][span] = value
    validity = evidence.frame_validity
    curve[1:][(validity.faded | validity.lost)[1:]] = 0
    values = curve[1:][~validity.ignored[1:]]
    curve[validity.ignored] = np.nan
    # Average before clipping, so that oscillating motion cancels.
    return Measure(float(values.mean()) if values.size else 0.0, curve.clip(0, 1))


def _compute_window_agreements(evidence: Evidence, windows: list[slice]) -> list[float]:
    estimated = np.array([evidence.made.steps[span].mean(axis=0) for span in windows])
    commanded = np.array([evidence.asked.steps[span].mean(axis=0) for span in windows])
    # Translation looks slower as the scene recedes, as when the camera tilts toward the sky, but rotation does not.
    depths = np.array([evidence.made.depth[span].mean() for span in windows]) / evidence.made.depth[0]
    is_compound = np.array([compute_component_weights(step).all() for step in commanded])
    estimated[is_compound, TRANSLATION] *= depths[is_compound, None].clip(1, thresholds.MAX_DEPTH_COMPENSATION)
    speeds, commanded_speeds = np.linalg.norm(estimated, axis=1), np.linalg.norm(commanded, axis=1)
    # A window stalls if it is too slow to become readable within the clip, or much slower than its segment.
    min_displacement = min(thresholds.MIN_READABLE_MOTION, evidence.asked.max_displacement / 4 or np.inf)
    min_speed = min_displacement / len(evidence.program)
    speed_ratio = np.quantile(speeds / np.maximum(commanded_speeds, 1e-9), 0.75, method="lower")
    return [
        compute_direction_agreement(
            step, commanded_step, max(min_speed, thresholds.STALL_SPEED_FRACTION * speed_ratio * commanded_speed)
        )
        if commanded_speed
        else _compute_stillness(speed, span)
        for step, commanded_step, speed, commanded_speed, span in zip(
            estimated, commanded, speeds, commanded_speeds, windows, strict=True
        )
    ]


def _compute_stillness(speed: float, span: slice) -> float:
    motion_range = [thresholds.MIN_DETECTABLE_MOTION / 2, thresholds.MIN_READABLE_MOTION / 2]
    return float(np.interp(speed * (span.stop - span.start), motion_range, [1, 0]))


TRAJECTORY_ACCURACY = Metric(
    compute_trajectory_accuracy,
    MOTION_EXTRACTORS,
    label="Trajectory accuracy",
    category="control",
    description="Agreement of the camera's direction of motion with the command.",
)
