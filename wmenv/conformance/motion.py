"""Compares the estimated camera motion with the commanded action, and describes both."""

import numpy as np

from wmenv import geometry
from wmenv.actions import Action
from wmenv.api.camera_estimation import recover_camera
from wmenv.conformance.contract import CheckResult, make_check_result
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.motion_descriptions import describe_motion

# Translation is in units of scene depth and rotation in radians, which cause about equal image motion.
MIN_MOTION = np.radians(1)
# The detection thresholds of a commanded and an uncommanded axis, as fractions of the largest component.
COMMANDED_FRACTION, UNCOMMANDED_FRACTION = 0.1, 0.5


def check_motion(action: Action, frames: np.ndarray) -> CheckResult:
    """Check that the camera in `frames` moves along every axis of `action`, and most along one of them."""
    keys, commanded = str(action.keys), np.sign(action)
    expected = f"it should {describe_motion(commanded)}"
    try:
        camera = recover_camera(frames)
    except UnmeasurableError as error:
        return CheckResult(keys, "failed", f"{keys} cannot be tracked: {error}")
    if camera.tracked[1:].mean() < 0.5:
        return CheckResult(keys, "failed", f"{keys} gives frames that cannot be tracked; {expected}")
    estimated = geometry.compute_pose_deltas(camera.poses).sum(axis=0)
    threshold = np.maximum(
        MIN_MOTION, np.abs(estimated).max() * np.where(commanded, COMMANDED_FRACTION, UNCOMMANDED_FRACTION)
    )
    detected = np.sign(estimated) * (np.abs(estimated) > threshold)
    follows = (detected[commanded != 0] == commanded[commanded != 0]).all() and (
        not detected.any() or commanded[np.abs(estimated).argmax()]
    )
    actual = f"{keys} {describe_motion(detected, verb_suffix='s')}"
    return make_check_result(
        keys, None if follows else f"{actual}; {expected}", actual + _describe_rotation(estimated, commanded)
    )


def _describe_rotation(estimated: np.ndarray, commanded: np.ndarray) -> str:
    return f", by {np.degrees(np.linalg.norm(estimated[3:])):.0f}°" if commanded[3:].any() else ""
