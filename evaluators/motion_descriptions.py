"""Describes commanded and estimated motion in words, such as "moves forward and turns left"."""

from itertools import groupby

import numpy as np

from wmenv.evaluators import thresholds
from wmenv.evaluators.camera_motion import TRANSLATION, compute_component_weights
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.subject_motion import compute_commanded_ground_steps, compute_cosine

# For each axis of a motion vector: the verb, and the negative and positive direction.
AXES = (
    ("move", "left", "right"),
    ("move", "up", "down"),
    ("move", "backward", "forward"),
    ("tilt", "down", "up"),
    ("turn", "left", "right"),
    ("roll", "left", "right"),
)
MIN_AXIS_FRACTION = 0.3  # of the largest component; a smaller one is not named
MIN_DESCRIBED_ANGLE = 10  # degrees
MIN_EXCURSION = np.radians(3)  # a smaller round trip is camera shake
MAX_RETURN_FRACTION = 0.2  # of the excursion; the net motion of a round trip is smaller
MIN_TRANSLATION_WEIGHT = 0.1  # the fraction of a command below which its translation is incidental


def describe_motion(motion: np.ndarray, min_norm: float = 1e-9, verb_suffix: str = "") -> str:
    """Describe a (6,) motion vector in apparent radians. `verb_suffix` is "s" for the third person."""
    if np.linalg.norm(motion) < min_norm:
        return f"stay{verb_suffix} still"
    described_axes = np.flatnonzero(np.abs(motion) >= MIN_AXIS_FRACTION * np.abs(motion).max())
    return " and ".join(
        f"{verb}{verb_suffix} " + "-".join(reversed([AXES[axis][1 + int(motion[axis] > 0)] for axis in axes]))
        for verb, axes in groupby(described_axes, key=lambda axis: AXES[axis][0])
    )


def describe_deviation(evidence: Evidence, start: int, end: int) -> str:
    """Return a clause that compares the motion from frame `start` to frame `end` with the command."""
    span = slice(start, end)
    if evidence.controls_subject:
        target, is_tracked = "subject", evidence.subject_motion.measured[span]
        estimated_steps, commanded_steps = (
            _to_motion_vectors(ground_steps[span])
            for ground_steps in (evidence.subject_motion.steps, compute_commanded_ground_steps(evidence.program))
        )
        estimated, commanded = estimated_steps.sum(axis=0), commanded_steps.sum(axis=0)
    else:
        target, is_tracked = "camera", evidence.camera.tracked[1:][span]
        estimated_steps = evidence.made.steps[span]
        estimated = estimated_steps.sum(axis=0)
        commanded = _match_translation_scale(evidence.asked.steps[span].sum(axis=0), estimated)
    command = describe_motion(commanded)
    if is_tracked.mean() < 0.5:
        return f"the {target} cannot be tracked, while the command is to {command}"
    if (excursion := _find_round_trip_excursion(estimated_steps)) is not None:
        outbound_motion = describe_motion(excursion, verb_suffix="s")
        return f"the {target} {outbound_motion} and returns, but the command is to {command}"
    min_norm = thresholds.MIN_DETECTABLE_MOTION * (end - start) / len(evidence.program)
    if describe_motion(estimated, min_norm) != command:
        return f"the {target} {describe_motion(estimated, min_norm, 's')}, but the command is to {command}"
    if not commanded.any():
        return f"the {target} shakes, but the command is to {command}"
    angle = np.degrees(np.arccos(compute_cosine(estimated, commanded)))
    fault = f"{angle:.0f}° off the commanded direction" if angle >= MIN_DESCRIBED_ANGLE else "unevenly"
    return f"the {target} {describe_motion(estimated, min_norm, 's')}, but {fault}"


def _to_motion_vectors(ground_steps: np.ndarray) -> np.ndarray:
    """Convert steps whose first two columns are right and forward to (N, 6) motion vectors."""
    vectors = np.zeros((len(ground_steps), 6))
    vectors[:, [0, 2]] = ground_steps[:, :2]
    return vectors


def _find_round_trip_excursion(steps: np.ndarray) -> np.ndarray | None:
    """Return the farthest offset of (N, 6) `steps` if they return from it, since their net motion then hides it."""
    offsets = steps.cumsum(axis=0)
    distances = np.linalg.norm(offsets, axis=1)
    has_returned = distances[-1] < MAX_RETURN_FRACTION * distances.max()
    return offsets[distances.argmax()] if has_returned and distances.max() >= MIN_EXCURSION else None


def _match_translation_scale(commanded: np.ndarray, estimated: np.ndarray) -> np.ndarray:
    """Scale a commanded translation up to the estimated one, since a nearer scene magnifies it at no fault."""
    if compute_component_weights(commanded)[0] < MIN_TRANSLATION_WEIGHT:
        return commanded
    scale = max(1.0, float(np.linalg.norm(estimated[TRANSLATION]) / np.linalg.norm(commanded[TRANSLATION])))
    return commanded * np.repeat([scale, 1], 3)
