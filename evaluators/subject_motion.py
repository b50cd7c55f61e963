"""Commanded and estimated subject motion relative to the ground plane. Axes are right, forward and up."""

from dataclasses import dataclass

import numpy as np

from wmenv.evaluators import thresholds
from wmenv.evaluators.camera_motion import detect_jumps
from wmenv.evaluators.perception.ground_plane import GroundPlane
from wmenv.evaluators.perception.subject import StationaryDetector, SubjectTrajectory
from wmenv.programs import Program


@dataclass(frozen=True)
class SubjectGroundMotion:
    steps: np.ndarray
    """(N-1, 3) in first-frame scene depths. Zero where the subject is stationary, is untracked or jumps."""
    measured: np.ndarray
    """(N-1,) whether the step was tracked and is not a jump."""

    @classmethod
    def from_trajectory(
        cls, trajectory: SubjectTrajectory, ground: GroundPlane, program: Program
    ) -> "SubjectGroundMotion":
        steps = trajectory.compute_translations() @ ground.axes.T
        step_norms = np.linalg.norm(steps, axis=1)
        jumps = detect_jumps(step_norms, _compute_max_displacement(steps)) & (
            step_norms > thresholds.SUBJECT_JUMP * trajectory.subject_height
        )
        steps[jumps] = 0
        detector = StationaryDetector(trajectory)
        for _, start, end in program.get_segments():
            if trajectory.track.is_overlay or detector.is_stationary(start, end):
                steps[start:end] = 0
        return cls(steps, trajectory.measured_steps & ~jumps)

    @property
    def max_displacement(self) -> float:
        """The largest horizontal distance from the starting position."""
        return _compute_max_displacement(self.steps)


def compute_commanded_ground_steps(program: Program) -> np.ndarray:
    """Return (N-1, 2) right and forward steps. The axes rotate with a commanded pan, not with the subject."""
    right, _, forward, _, pan, _ = program.to_pose_deltas().T
    steps = (right + 1j * forward) * np.exp(-1j * (pan.cumsum() - pan))
    return np.column_stack([steps.real, steps.imag])


def compute_cosine(estimated: np.ndarray, commanded: np.ndarray) -> float:
    """Return the cosine similarity of two vectors; 0 if either is zero."""
    return float(
        np.clip(estimated @ commanded / max(np.linalg.norm(estimated) * np.linalg.norm(commanded), 1e-18), -1, 1)
    )


def integrate_steps(steps: np.ndarray) -> np.ndarray:
    """Return the (N, D) positions that (N-1, D) steps produce from the origin."""
    return np.vstack([np.zeros(steps.shape[1]), steps.cumsum(axis=0)])


def _compute_max_displacement(steps: np.ndarray) -> float:
    return float(np.linalg.norm(integrate_steps(steps)[:, :2], axis=1).max())
