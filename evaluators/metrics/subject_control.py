"""Subject control (WorldCompass T2): whether the subject moves over the ground in the commanded direction."""

import numpy as np
import scipy  # scipy.optimize is imported lazily

from wmenv.evaluators import thresholds
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.metrics.base import Measure, Metric
from wmenv.evaluators.subject_motion import compute_commanded_ground_steps, integrate_steps

STATIONARY_ERROR = 0.5  # the error of a stationary subject


def compute_segment_error(track: np.ndarray, reference: np.ndarray, scene_scale: float = 1.0) -> float:
    """Return WorldExam's e: the mean distance of (N, 2) `track` from the unit-length `reference`, at the best scale."""
    track = track - track[0]
    net_displacement = np.linalg.norm(track[-1])
    if net_displacement < thresholds.MIN_SUBJECT_DISPLACEMENT * scene_scale or track[-1] @ reference[-1] <= 0:
        return STATIONARY_ERROR
    track = track / np.linalg.norm(track, axis=1).mean()

    def compute_error(scale: float) -> float:
        return float(np.linalg.norm(scale * track - reference, axis=1).mean())

    # The error is convex, and beyond a scale of 2 it is greater than at 0.
    return float(
        scipy.optimize.minimize_scalar(compute_error, bounds=(0, 2), method="bounded", options={"xatol": 1e-9}).fun
    )


def compute_subject_control(evidence: Evidence) -> Measure:
    motion, commanded = evidence.subject_motion, compute_commanded_ground_steps(evidence.program)
    errors = np.full(len(commanded), np.nan)
    if not commanded.any():
        errors[:] = np.where(
            motion.measured & (motion.max_displacement < thresholds.MIN_READABLE_MOTION), 0, STATIONARY_ERROR
        )
    for _, start, end in evidence.program.get_segments():
        if commanded[start:end].any():
            errors[start:end] = STATIONARY_ERROR
            tracked = start + np.flatnonzero(motion.measured[start:end])
            if length := np.linalg.norm(commanded[tracked], axis=1).sum():
                errors[tracked] = compute_segment_error(
                    integrate_steps(motion.steps[tracked, :2]), integrate_steps(commanded[tracked] / length)
                )
    return Measure(
        max(0.0, 1 - float(np.nanmean(errors)) / STATIONARY_ERROR),
        np.append(np.nan, 1 - errors / STATIONARY_ERROR).clip(0, 1),
    )


SUBJECT_CONTROL = Metric(
    compute_subject_control,
    MOTION_EXTRACTORS,
    get_missing_requirement=lambda command: None if command.subject else "needs a subject",
    label="Subject control",
    category="interaction",
    description="Agreement of the subject's motion over the ground with the command.",
)
