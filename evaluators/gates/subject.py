"""The four gates for programs that control a subject. Camera motion does not satisfy them."""

import numpy as np

from wmenv.evaluators import thresholds
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.gates.camera import Gate, compute_readable_threshold, describe_low_agreement
from wmenv.evaluators.subject_motion import compute_commanded_ground_steps, compute_cosine


def check_moved(evidence: Evidence) -> str | None:
    if not _is_translation_commanded(evidence):
        return None
    motion = evidence.subject_motion
    if motion.max_displacement < thresholds.MIN_SUBJECT_DISPLACEMENT:
        if evidence.subject_track.is_overlay and evidence.made.max_displacement >= thresholds.MIN_READABLE_MOTION:
            return "the subject is fixed to the screen like an overlay: only the camera moved"
        if motion.measured.mean() < 0.5:
            return f"the subject was tracked in only {motion.measured.sum()} of {len(motion.measured)} steps"
        suffix = ": only the camera did" if evidence.made.max_displacement >= thresholds.MIN_READABLE_MOTION else ""
        return f"the subject did not move{suffix}"
    return None


def check_readable(evidence: Evidence) -> str | None:
    if not _is_translation_commanded(evidence):
        return None
    displacement = evidence.subject_motion.max_displacement
    if displacement < compute_readable_threshold(evidence):
        return f"the subject moved by {displacement:.1%} of the scene depth, too little to estimate a direction"
    return None


def check_executed(evidence: Evidence) -> str | None:
    motion, commanded = evidence.subject_motion, compute_commanded_ground_steps(evidence.program)
    if not commanded.any():
        if motion.max_displacement < thresholds.MIN_READABLE_MOTION:
            return None
        return f"no motion was commanded, but the subject moved by {motion.max_displacement:.0%} of the scene depth"
    spans = [slice(start, end) for _, start, end in evidence.program.get_segments() if commanded[start:end].any()]
    cosines = [compute_cosine(motion.steps[span, :2].sum(axis=0), commanded[span].sum(axis=0)) for span in spans]
    agreement = np.average(cosines, weights=[span.stop - span.start for span in spans])
    if agreement >= thresholds.MIN_AGREEMENT:
        return None
    return f"the subject's net motion is not along the command: {describe_low_agreement(agreement)}"


def check_intact(evidence: Evidence) -> str | None:
    faults = evidence.frame_validity.describe_faults()
    vanished = evidence.subject_track.vanished[evidence.seen.frames // 2 :]
    if vanished.mean() > thresholds.MAX_LOST_FRACTION:
        faults.append(f"the subject is missing from {vanished.sum()} of the last {len(vanished)} frames")
    return "; ".join(faults) or None


SUBJECT_GATES: dict[str, Gate] = {
    "moved": check_moved,
    "readable": check_readable,
    "executed": check_executed,
    "intact": check_intact,
}


def _is_translation_commanded(evidence: Evidence) -> bool:
    return bool(compute_commanded_ground_steps(evidence.program).any())
