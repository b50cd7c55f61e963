"""The commanded and estimated paths of the camera or the subject, as per-frame curves for plotting."""

import numpy as np

from wmenv.evaluators.camera_motion import CameraMotion
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.subject_motion import compute_commanded_ground_steps, integrate_steps
from wmenv.evaluators.thresholds import NOMINAL_DEPTH

Curves = dict[str, np.ndarray]
"""(N,) "right", "up" and "forward" in units of median scene depth, and "pan" and "tilt" in degrees."""


def compute_commanded_curves(evidence: Evidence) -> Curves:
    """With a controlled subject, the position is the subject's and the orientation is the camera's."""
    curves = _compute_camera_curves(evidence.asked)
    if evidence.controls_subject:
        right, forward = integrate_steps(compute_commanded_ground_steps(evidence.program)).T / NOMINAL_DEPTH
        return curves | {"right": right, "forward": forward}
    return curves


def compute_estimated_curves(evidence: Evidence) -> Curves:
    curves = _compute_camera_curves(evidence.made)
    if evidence.command.program is not None and evidence.controls_subject:
        right, forward, up = integrate_steps(evidence.subject_motion.steps).T
        return curves | {"right": right, "forward": forward, "up": up}
    return curves


def _compute_camera_curves(motion: CameraMotion) -> Curves:
    right, down, forward = motion.poses[:, :3, 3].T / np.median(motion.depth)
    optical_axis = motion.poses[:, :3, 2]
    pan = np.degrees(np.unwrap(np.arctan2(optical_axis[:, 0], optical_axis[:, 2])))
    tilt = np.degrees(np.arcsin(np.clip(-optical_axis[:, 1], -1, 1)))
    return {"right": right, "up": -down, "forward": forward, "pan": pan, "tilt": tilt}
