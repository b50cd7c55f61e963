"""The release's accuracy, tolerance and alignment metrics, with its exact formulas on raw 3x4 pose matrices."""

import numpy as np

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.iworld.pixel_metrics import EXACT, compute_cosines
from wmenv.evaluators.metrics.base import Measure

AXIS_FLIP = np.array([1.0, -1.0, -1.0])
MIN_NORM = 1e-8


def compute_accuracy(evidence: Evidence) -> Measure:
    if evidence.command.task == "camera":
        raise UnmeasurableError("the release has no accuracy for camera following")
    return compute_tolerance(evidence)


def compute_tolerance(evidence: Evidence) -> Measure:
    commanded, estimated = (
        np.diff(_get_reference_matrices(evidence), axis=0),
        np.diff(_get_estimated_matrices(evidence), axis=0),
    )
    return _compute_mean_absolute_cosine(estimated[: len(commanded)], commanded[: len(estimated)], evidence)


def compute_alignment(evidence: Evidence) -> Measure:
    steps = np.diff(_get_estimated_matrices(evidence), axis=0)
    half = len(steps) // 2
    if not half:
        raise UnmeasurableError("needs at least 3 frames")
    return _compute_mean_absolute_cosine(steps[:half], -steps[::-1][:half], evidence)


def _get_estimated_matrices(evidence: Evidence) -> np.ndarray:
    poses = evidence.camera.poses if evidence.external_poses is None else evidence.external_poses.poses
    return np.dstack([poses[:, :3, :3] * AXIS_FLIP, poses[:, :3, 3] * AXIS_FLIP])


def get_camera_file_matrices(command: Command) -> np.ndarray:
    """Return the (N, 3, 4) matrices that the release reads from the command's camera file, which it never validates."""
    if command.raw_reference is not None:
        return np.reshape(command.raw_reference, (-1, 3, 4))
    if command.program is None:
        raise UnmeasurableError("needs a command")
    poses = command.program.poses() if command.poses is None else command.poses
    # Undo `invert_poses` exactly. A file's rotations are orthogonal only to about 1e-6, so transposing them again would
    # displace a camera that is kilometers from the origin by more than a slow step.
    rotations = poses[:, :3, :3]
    return np.dstack([rotations.swapaxes(1, 2), -np.linalg.solve(rotations, poses[:, :3, 3:])])


def _get_reference_matrices(evidence: Evidence) -> np.ndarray:
    command = evidence.command
    rows = get_camera_file_matrices(command)
    if command.task == "camera":  # the release's references undo the axis flip for rotation, not for translation
        rows[:, :, 3] *= AXIS_FLIP
    return rows


def _compute_mean_absolute_cosine(a: np.ndarray, b: np.ndarray, evidence: Evidence) -> Measure:
    components = [(a[:, :, 3], b[:, :, 3]), (_to_euler_angles(a), _to_euler_angles(b))]
    cosines = np.array([np.abs(compute_cosines(*component)) for component in components])
    valid = np.array([np.linalg.norm(component, axis=-1).min(axis=0) >= MIN_NORM for component in components])
    value = ((cosines * valid).sum(axis=0) / np.maximum(1, valid.sum(axis=0))).mean()
    estimator = "our" if evidence.external_poses is None else evidence.external_poses.estimator
    return Measure(float(value), fidelity=EXACT if estimator == "vipe" else f"substitute: {estimator} poses for ViPE's")


def _to_euler_angles(differences: np.ndarray) -> np.ndarray:
    """Return (N, 3) Euler angles of matrix differences, which the release treats as rotation matrices."""
    gimbal_locked = np.abs(differences[:, 2, 0]) > 0.9999
    return np.column_stack(
        [
            np.where(gimbal_locked, 0, np.arctan2(differences[:, 1, 0], differences[:, 0, 0])),
            np.arctan2(-differences[:, 2, 0], np.hypot(differences[:, 0, 0], differences[:, 1, 0]) + 1e-8),
            np.where(
                gimbal_locked,
                np.arctan2(-differences[:, 0, 1], differences[:, 1, 1]),
                np.arctan2(differences[:, 2, 1], differences[:, 2, 2]),
            ),
        ]
    )
