"""Camera trajectories in apparent radians, and their direction agreement with commanded motion.

Monocular video has no absolute scale, so translation is divided by scene depth. A lateral translation of 0.1 depths
shifts the image about as far as a rotation of 0.1 radians, so both use one unit: apparent radians.
A motion vector has shape (6,): the translation, then a rotation vector.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wmenv import geometry
from wmenv.actions import DEGREES_PER_STEP, TRANSLATION_PER_STEP
from wmenv.evaluators import thresholds
from wmenv.evaluators.perception.camera import CameraEstimate
from wmenv.programs import Program

TRANSLATION, ROTATION = slice(0, 3), slice(3, 6)
MAX_SAMPLES = 400
_KEY_SPEEDS = np.array([TRANSLATION_PER_STEP / thresholds.NOMINAL_DEPTH, np.radians(DEGREES_PER_STEP)])
_EPSILON = 1e-9


@dataclass(frozen=True)
class CameraMotion:
    poses: np.ndarray
    """(N, 4, 4) camera-to-world."""
    depth: np.ndarray
    """(N,) scene depth in each frame, in the units of `poses`."""

    @classmethod
    def from_program(cls, program: Program) -> "CameraMotion":
        return cls(program.poses(), np.full(len(program) + 1, thresholds.NOMINAL_DEPTH))

    @classmethod
    def from_estimate(cls, camera: CameraEstimate) -> "CameraMotion":
        """Return the estimated trajectory without cuts and digital zooms, which are not camera motion."""
        motion = cls(camera.poses, camera.scene_depths)
        steps = geometry.compute_pose_deltas(camera.poses)
        steps[detect_jumps(np.linalg.norm(motion.steps, axis=1), motion.max_displacement)] = 0
        steps *= 1 - camera.zoomed[1:, None]
        return cls(
            geometry.integrate_pose_deltas(_spread_over_repeats(steps, camera.repeated[1:])), camera.scene_depths
        )

    @cached_property
    def steps(self) -> np.ndarray:
        """(N-1, 6) pose deltas in apparent radians, each in the camera axes of its starting frame."""
        steps = geometry.compute_pose_deltas(self.poses)
        steps[:, TRANSLATION] /= self.depth[:-1, None]
        return steps

    @cached_property
    def max_displacement(self) -> float:
        """The largest pose distance from the first frame, in apparent radians."""
        return float(np.hypot(*self.compute_distances(np.array([0]), np.arange(len(self.poses)))).max())

    def compute_distances(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return pairwise apparent translations and rotation angles, each (len(rows), len(columns)), by frame index."""
        a, b = self.poses[rows, None], self.poses[None, columns]
        depth = (self.depth[rows, None] + self.depth[None, columns]) / 2
        distances = np.sqrt(sum((a[..., axis, 3] - b[..., axis, 3]) ** 2 for axis in range(3)))
        return distances / depth, geometry.compute_rotation_angle(a, b)

    def sample_frame_indices(self) -> np.ndarray:
        """Return up to about MAX_SAMPLES evenly spaced indices, including the last, for pairwise comparison."""
        count = len(self.poses)
        return np.append(np.arange(0, count - 1, -(-count // MAX_SAMPLES)), count - 1)


def detect_jumps(step_norms: np.ndarray, max_displacement: float) -> np.ndarray:
    """Return a boolean mask of the steps that are cuts, from their (N-1,) norms."""
    is_large = step_norms > thresholds.JUMP_DISPLACEMENT_FRACTION * max_displacement
    return is_large & (step_norms > thresholds.JUMP_MEAN_STEP_RATIO * step_norms.mean())


class Revisit(NamedTuple):
    earlier_index: int
    later_index: int
    gap: float
    """Pose distance between the two frames, in apparent radians."""
    excursion: float
    """The largest pose distance from the earlier frame up to the later one."""


def find_revisits(motion: CameraMotion, frame_indices: np.ndarray, max_gap_fraction: float) -> list[Revisit]:
    """Return each of `frame_indices` that is within `max_gap_fraction` times its excursion of an earlier one."""
    gaps = np.triu(np.hypot(*motion.compute_distances(frame_indices, frame_indices)), 1)
    excursions = np.maximum.accumulate(gaps, axis=1)
    gap_fractions = np.where(
        excursions > thresholds.MIN_READABLE_MOTION,
        gaps / np.maximum(excursions, thresholds.MIN_READABLE_MOTION),
        np.inf,
    )
    # Break ties toward the earliest frame, which is the view that all later frames should reproduce.
    matched_rows = (gap_fractions <= gap_fractions.min(axis=0) + 1e-3).argmax(axis=0)
    return [
        Revisit(int(frame_indices[row]), int(frame_indices[column]), gaps[row, column], excursions[row, column])
        for column, row in enumerate(matched_rows)
        if gap_fractions[row, column] <= max_gap_fraction
    ]


def _spread_over_repeats(steps: np.ndarray, repeated: np.ndarray) -> np.ndarray:
    """Divide the step after a short run of repeated frames evenly over the run, which is just a lower frame rate."""
    spread, start = steps.copy(), 0
    for end in np.flatnonzero(~repeated).tolist():
        if 0 < end - start <= thresholds.MAX_REPEATED_FRAMES:
            spread[start : end + 1] = steps[start : end + 1].mean(axis=0)
        start = end + 1
    return spread


def compute_component_norms(motion: np.ndarray) -> np.ndarray:
    """Return the (2,) norms of the translation and the rotation of a motion vector."""
    return np.array([np.linalg.norm(motion[TRANSLATION]), np.linalg.norm(motion[ROTATION])])


def compute_component_weights(commanded: np.ndarray) -> np.ndarray:
    """Return the fractions of a command that are translation and rotation: (1, 0) for W, (0.5, 0.5) for W+→."""
    key_presses = compute_component_norms(commanded) / _KEY_SPEEDS
    return key_presses / key_presses.sum() if key_presses.sum() > _EPSILON else np.zeros(2)


def compute_component_cosines(estimated: np.ndarray, commanded: np.ndarray) -> np.ndarray:
    """Return the (2,) signed cosine similarities of the translations and of the rotations."""
    dots = np.array([estimated[TRANSLATION] @ commanded[TRANSLATION], estimated[ROTATION] @ commanded[ROTATION]])
    return dots / np.maximum(compute_component_norms(estimated) * compute_component_norms(commanded), _EPSILON**2)


def compute_direction_agreement(estimated: np.ndarray, commanded: np.ndarray, min_norm: float) -> float:
    """Return the weighted mean of the translation and rotation cosines: -1 opposite, 0 static or orthogonal, 1 aligned.

    A component with weight w is scaled down unless it makes up w**3 of the estimated motion: all of it if commanded
    alone, and 1/8 in a compound action, because scene depth sets the ratio of translation to rotation.
    Motion whose norm is below `min_norm` is also scaled down.
    """
    weights, total_norm = compute_component_weights(commanded), float(np.linalg.norm(estimated))
    required_norms = np.maximum(weights**3 * max(total_norm, min_norm), _EPSILON)
    scales = np.minimum(1, compute_component_norms(estimated) / required_norms)
    return float(weights @ (compute_component_cosines(estimated, commanded) * scales))
