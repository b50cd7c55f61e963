"""The reward components that compare the estimated camera motion with the commanded one."""

from collections.abc import Sequence

import numpy as np

from wmenv.evaluators import thresholds
from wmenv.evaluators.camera_motion import (
    compute_component_norms,
    compute_component_weights,
    compute_direction_agreement,
)
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.perception.camera import CameraEstimate

MIN_REWARD = -1.0
MIN_WINDOW_STEPS = 4
# Ratios of estimated to commanded motion, for translation and rotation. "control" is proportional to the motion up to
# the first pair, and "speed" is 1 between the other two. Translation is uncertain by the depth of the scene.
FULL_CONTROL_RATIOS = np.array([0.25, 0.75])
MIN_SPEED_RATIOS, MAX_SPEED_RATIOS = np.array([0.6, 0.8]), np.array([1.4, 1.25])
# Speed is measured against near points, such as the ground, whose depth varies far less between scenes than the median.
NEAR_QUANTILE, MAX_INVERSE_DEPTH = 0.9, 4.0


def compute_control_components(
    evidence: Evidence, frame_indices: np.ndarray, segments: Sequence[tuple[int, int]]
) -> dict[str, np.ndarray]:
    """Return "control" and "speed" for each step of the clip, with NaN at frames that are ignored.

    `evidence` holds the frames at `frame_indices`, which include both ends of each of `segments`.
    """
    validity, step_counts = evidence.frame_validity, np.diff(frame_indices)
    control, speed = np.full((2, len(step_counts)), np.nan)
    window_length = max(MIN_WINDOW_STEPS, frame_indices[-1] // thresholds.WINDOW_COUNT)
    scales = np.array([_estimate_inverse_depth(evidence.camera), 1])
    for start, end in np.searchsorted(frame_indices, segments):
        observable = start + np.flatnonzero(~validity.ignored[1:][start:end])
        window_count = min(len(observable), step_counts[observable].sum() // window_length)
        for window in np.array_split(observable, max(1, window_count)):
            estimated, commanded = (motion.steps[window].sum(axis=0) for motion in (evidence.made, evidence.asked))
            control[window] = _score_direction(estimated, commanded)
            speed[window] = _score_speed(scales * compute_component_norms(estimated), commanded)
    control[(validity.faded | validity.lost)[1:]] = MIN_REWARD
    return {"control": np.repeat(control, step_counts), "speed": np.repeat(speed, step_counts)}


def _score_direction(estimated: np.ndarray, commanded: np.ndarray) -> float:
    if _has_motion(commanded):
        min_norm = float(np.linalg.norm(FULL_CONTROL_RATIOS * compute_component_norms(commanded)))
        return compute_direction_agreement(estimated, commanded, min_norm)
    motion_range = [thresholds.MIN_DETECTABLE_MOTION / 2, 2 * thresholds.MIN_READABLE_MOTION]
    return float(np.interp(np.linalg.norm(estimated), motion_range, [1, MIN_REWARD]))


def _score_speed(amounts: np.ndarray, commanded: np.ndarray) -> float:
    """Compare the (2,) estimated `amounts` of translation and rotation with the commanded motion vector."""
    if not _has_motion(commanded):
        return 1.0
    lower, upper = (ratios * compute_component_norms(commanded) for ratios in (MIN_SPEED_RATIOS, MAX_SPEED_RATIOS))
    reached = compute_component_weights(commanded) @ np.minimum(1, amounts / np.maximum(lower, 1e-12))
    excess = np.linalg.norm(np.maximum(amounts - upper, 0)) / np.linalg.norm(upper)
    return float(np.sqrt(min(1, reached)) / (1 + excess))


def _estimate_inverse_depth(camera: CameraEstimate) -> float:
    """Return the median scene depth over the depth of the near landmarks."""
    ratios = camera.landmarks.inverse_depths * camera.scene_depths[camera.landmarks.frame_indices]
    return float(np.clip(np.quantile(ratios, NEAR_QUANTILE), 1, MAX_INVERSE_DEPTH)) if ratios.size else 1.0


def _has_motion(commanded: np.ndarray) -> bool:
    return bool(np.linalg.norm(commanded) > 1e-6)  # composing poses leaves a rounding error
