"""Per-segment diagnostics: estimated rotation, direction error and response lag."""

import numpy as np
from msgspec.structs import replace

from wmenv.evaluators import thresholds
from wmenv.evaluators.camera_motion import (
    ROTATION,
    compute_component_cosines,
    compute_component_norms,
    compute_component_weights,
)
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.subject_motion import compute_commanded_ground_steps, compute_cosine
from wmenv.programs import ProgramSegment
from wmenv.results import SegmentReport

MAX_LAG_FRAMES = 240


def report_segments(evidence: Evidence) -> list[SegmentReport]:
    segments = evidence.program.get_segments()
    return [
        _report_segment(evidence, segment, previous)
        for segment, previous in zip(segments, [None, *segments], strict=False)
    ]


def _report_segment(evidence: Evidence, segment: ProgramSegment, previous: ProgramSegment | None) -> SegmentReport:
    keys, start, end = segment
    commanded, estimated = (motion.steps[start:end].sum(axis=0) for motion in (evidence.asked, evidence.made))
    commanded_angle = float(np.linalg.norm(commanded[ROTATION]))
    estimated_angle = (
        estimated[ROTATION] @ commanded[ROTATION] / commanded_angle
        if commanded_angle > 1e-9
        else np.linalg.norm(estimated[ROTATION])
    )
    tracked = evidence.camera.tracked[start + 1 : end + 1].mean() >= 0.5
    report = SegmentReport(
        keys=keys or "path",
        frames=(start, end),
        turn_asked=_to_rounded_degrees(commanded_angle),
        turn_made=_to_rounded_degrees(estimated_angle) if tracked else None,
        direction_error=_compute_direction_error(estimated, commanded) if tracked else None,
        lag_frames=_estimate_lag(evidence, segment, previous) if tracked and keys else None,
    )
    return _use_subject_motion(evidence, report) if evidence.controls_subject else report


def _use_subject_motion(evidence: Evidence, report: SegmentReport) -> SegmentReport:
    """Return `report` with the subject's direction error instead of the camera's, and without a lag."""
    span = slice(*report.frames)
    estimated, commanded = (
        evidence.subject_motion.steps[span, :2].sum(axis=0),
        compute_commanded_ground_steps(evidence.program)[span].sum(axis=0),
    )
    error = (
        _to_rounded_degrees(np.arccos(compute_cosine(estimated, commanded)))
        if estimated.any() and commanded.any()
        else None
    )
    return replace(report, direction_error=error, lag_frames=None)


def _compute_direction_error(estimated: np.ndarray, commanded: np.ndarray) -> float | None:
    readable = (compute_component_weights(commanded) > 0.1) & (
        compute_component_norms(estimated) > thresholds.MIN_DETECTABLE_MOTION
    )
    return (
        _to_rounded_degrees(np.arccos(compute_component_cosines(estimated, commanded)[readable].min().clip(-1, 1)))
        if readable.any()
        else None
    )


def _estimate_lag(evidence: Evidence, segment: ProgramSegment, previous: ProgramSegment | None) -> int | None:
    """Return the frames until the camera's velocity changes in the commanded direction; None if it does not."""
    commanded, estimated = evidence.asked.steps, evidence.made.steps
    change = commanded[segment.start_frame] - (commanded[segment.start_frame - 1] if previous else 0)
    if not change.any():
        return None
    direction = change / np.linalg.norm(change)
    previous_speed = (
        estimated[(previous.start_frame + previous.end_frame) // 2 : previous.end_frame].mean(axis=0) @ direction
        if previous
        else 0
    )
    displacement = np.cumsum(
        estimated[segment.start_frame : segment.end_frame][: 2 * MAX_LAG_FRAMES] @ direction - previous_speed
    )
    if displacement[-1] < thresholds.MIN_DETECTABLE_MOTION:
        return None
    # Fit a ramp that starts at each candidate lag, and select the least-squares best.
    time = np.arange(1, len(displacement) + 1)
    ramps = np.maximum(0, time - np.arange(len(displacement))[:, None])
    return int(np.argmax(ramps @ displacement / np.linalg.norm(ramps, axis=1)))


def _to_rounded_degrees(angle: float | np.floating) -> float:
    return round(float(np.degrees(angle)), 1) + 0.0
