"""The four gates for camera motion."""

from collections.abc import Callable
from math import degrees

import numpy as np

from wmenv.evaluators import thresholds
from wmenv.evaluators.camera_motion import compute_direction_agreement
from wmenv.evaluators.evidence import Evidence

Gate = Callable[[Evidence], str | None]
"""Returns the failure reason, or None if the gate passes."""


def check_moved(evidence: Evidence) -> str | None:
    if _is_motion_commanded(evidence) and evidence.made.max_displacement < thresholds.MIN_DETECTABLE_MOTION:
        return "the camera did not move"
    return None


def check_readable(evidence: Evidence) -> str | None:
    if _is_motion_commanded(evidence) and evidence.made.max_displacement < compute_readable_threshold(evidence):
        displacement = degrees(evidence.made.max_displacement)
        return f"the camera's maximum displacement is {displacement:.1f}°, too small to estimate a direction"
    return None


def check_executed(evidence: Evidence) -> str | None:
    if not _is_motion_commanded(evidence):
        displacement = evidence.made.max_displacement
        if displacement < thresholds.MIN_READABLE_MOTION:
            return None
        return f"no motion was commanded, but the camera moved by {degrees(displacement):.1f}°"
    agreements, lengths = [], []
    for _, start, end in evidence.program.get_segments():
        commanded = evidence.observable_commanded_steps[start:end]
        if commanded.any():
            min_norm = compute_readable_threshold(evidence) * (end - start) / len(evidence.program)
            estimated = evidence.made.steps[start:end]
            agreements.append(compute_direction_agreement(estimated.sum(axis=0), commanded.sum(axis=0), min_norm))
            lengths.append(end - start)
    agreement = np.average(agreements, weights=lengths) if agreements else 0.0
    if agreement >= thresholds.MIN_AGREEMENT:
        return None
    if evidence.camera.zoomed.mean() > 0.5:
        return "the image was digitally zoomed: it was magnified without parallax"
    return f"the net motion is not along the command: {describe_low_agreement(agreement)}"


def check_intact(evidence: Evidence) -> str | None:
    return "; ".join(evidence.frame_validity.describe_faults()) or None


CAMERA_GATES: dict[str, Gate] = {
    "moved": check_moved,
    "readable": check_readable,
    "executed": check_executed,
    "intact": check_intact,
}


def compute_readable_threshold(evidence: Evidence) -> float:
    """Return the minimum displacement in apparent radians; for a short program, a quarter of the commanded one."""
    quarter = evidence.asked.max_displacement / 4
    return float(np.clip(quarter, thresholds.MIN_DETECTABLE_MOTION, thresholds.MIN_READABLE_MOTION))


def describe_low_agreement(agreement: float) -> str:
    return f"direction agreement is {agreement:.2f} (range -1 to 1, minimum {thresholds.MIN_AGREEMENT})"


def _is_motion_commanded(evidence: Evidence) -> bool:
    return bool(evidence.asked.steps.any())
