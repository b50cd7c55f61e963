"""Distinguish a stationary subject under camera motion from a moving subject."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wmenv.evaluators import thresholds
from wmenv.evaluators.perception.subject.trajectory_3d import SubjectTrajectory

MAX_RIGID_ANISOTROPY = 2.5  # maximum ratio of horizontal to vertical log scale that foreshortening gives a rigid object
ROTATION_LOG_SCALE = 0.2  # opposite log scale changes of this size along the two axes indicate rotation
SCALE_SAMPLE_COUNT = 40


class _MotionHypothesis(NamedTuple):
    """One estimate of the subject's motion relative to the camera."""

    source_rays: np.ndarray
    get_depths: Callable[[np.ndarray], np.ndarray]
    """Maps frame indices to the subject's depths."""


class StationaryDetector:
    """Tests segments of a `SubjectTrajectory`. In all methods, `steps` holds the indices of the measured steps."""

    def __init__(self, trajectory: SubjectTrajectory) -> None:
        self._trajectory, self._observations = trajectory, trajectory.track.observations
        self._subject_source_rays = trajectory.compute_source_rays(self._observations.shift[1:])
        self._background_source_rays = trajectory.compute_source_rays(self._observations.background_shift[1:])
        self._subject_log_scales = self._observations.log_scale.cumsum(axis=0)
        self._background_log_scales = self._observations.background_log_scale.cumsum(axis=0)

    def is_stationary(self, first: int, last: int) -> bool:
        """Return whether a static object at about the subject's depth explains frames `first` to `last`."""
        trajectory = self._trajectory
        steps = first + np.flatnonzero(trajectory.measured_steps[first:last])
        if not len(steps):
            return True
        camera_displacement = trajectory.camera_translations[steps].cumsum(axis=0)
        max_displacement = camera_displacement[np.linalg.norm(camera_displacement, axis=1).argmax()]
        whitening = self._build_whitening_matrix(max_displacement, (first + last) // 2)
        # With a fixed camera, rescaling the depth explains nothing more.
        is_fixed = np.linalg.norm(max_displacement) < thresholds.SUBJECT_SWAY * trajectory.subject_height
        moves_with_background = self._moves_with_background(steps)
        for hypothesis in self._build_hypotheses(steps, moves_with_background):
            after = trajectory.center_rays[steps + 1] * hypothesis.get_depths(steps + 1)[:, None]
            offsets = (after - hypothesis.source_rays[steps] * hypothesis.get_depths(steps)[:, None]).cumsum(axis=0)
            min_scale, max_scale = (
                (1, 1) if is_fixed else self._get_scale_range(hypothesis, first, last, moves_with_background)
            )
            scales = np.geomspace(min_scale, max_scale, SCALE_SAMPLE_COUNT)[:, None, None]
            # Test the 90th percentile, not the end point: a rotating subject changes scale as much, but abruptly.
            errors = np.quantile(
                np.linalg.norm((camera_displacement + scales * offsets) @ whitening, axis=2), 0.9, axis=1
            )
            if errors.min() < 1:
                return True
        return False

    def _build_hypotheses(self, steps: np.ndarray, moves_with_background: bool) -> list[_MotionHypothesis]:
        """Return the fused estimate, and estimates from affine motion alone, which are exact for a rigid object."""

        def from_log_scales(log_scales: np.ndarray, weights: tuple[float, float]) -> _MotionHypothesis:
            depth, start = self._trajectory.depths[steps[0]], log_scales[steps[0]]
            return _MotionHypothesis(
                self._subject_source_rays,
                lambda frame_indices: depth * np.exp((start - log_scales[frame_indices]) @ weights),
            )

        log_scale_x, log_scale_y = self._observations.log_scale[steps + 1].sum(axis=0)
        has_rotated = log_scale_x * log_scale_y <= -(ROTATION_LOG_SCALE**2)
        hypotheses = [
            _MotionHypothesis(self._trajectory.source_rays, self._trajectory.depths.take),
            from_log_scales(self._subject_log_scales, (0, 0) if has_rotated else (0, 1)),
        ]
        if (
            log_scale_x * log_scale_y > 0
            and max(log_scale_x / log_scale_y, log_scale_y / log_scale_x) < MAX_RIGID_ANISOTROPY
        ):
            hypotheses += [
                from_log_scales(self._subject_log_scales, (0.5, 0.5)),
                from_log_scales(self._subject_log_scales, (1, 0)),
            ]
        if moves_with_background:  # the background may have more texture than the subject
            hypotheses.append(from_log_scales(self._background_log_scales, (0, 1)))
        return hypotheses

    def _moves_with_background(self, steps: np.ndarray) -> bool:
        """Return whether subject and background have similar shift and scale change, after removing camera rotation."""
        observations, ends = self._observations, steps + 1
        half_sizes = (observations.box[ends, 2:] - observations.box[ends, :2]) / self._trajectory.camera.focal / 2

        def sum_image_motion(source_rays: np.ndarray, log_scale: np.ndarray) -> np.ndarray:
            return np.hstack(
                [self._trajectory.center_rays[ends] - source_rays[steps], log_scale[ends] * half_sizes]
            ).sum(axis=0)

        subject_motion = sum_image_motion(self._subject_source_rays, observations.log_scale)
        background_motion = sum_image_motion(self._background_source_rays, observations.background_log_scale)
        return bool(
            np.linalg.norm(subject_motion - background_motion)
            < thresholds.MIN_RELATIVE_MOTION_FRACTION * np.linalg.norm(subject_motion)
        )

    def _get_scale_range(
        self, hypothesis: _MotionHypothesis, first: int, last: int, moves_with_background: bool
    ) -> tuple[float, float]:
        """Return the minimum and maximum plausible factors for the depths of `hypothesis`."""
        if self._trajectory.contact_landmarks is None:
            return 1 / thresholds.EXTERNAL_DEPTH_TOLERANCE, thresholds.EXTERNAL_DEPTH_TOLERANCE
        low, _, high = self._trajectory.contact_landmarks.estimate_scales(hypothesis.get_depths, first, last)
        if moves_with_background:
            return low / thresholds.BACKGROUND_DEPTH_TOLERANCE, high * thresholds.BACKGROUND_DEPTH_TOLERANCE
        # A subject whose feet are below the image border may be much nearer than the visible ground, but not farther.
        is_bottom_truncated = self._observations.truncated[first:last, 3].mean() > 0.5
        return low / thresholds.DEPTH_TOLERANCE ** (3 if is_bottom_truncated else 1), high * thresholds.DEPTH_TOLERANCE

    def _build_whitening_matrix(self, camera_displacement: np.ndarray, frame: int) -> np.ndarray:
        """Return the 3x3 matrix that scales a displacement by the tolerance for estimation error and body sway."""
        trajectory = self._trajectory
        ray = trajectory.center_rays[frame] / np.linalg.norm(trajectory.center_rays[frame])
        sway, distance = thresholds.SUBJECT_SWAY * trajectory.subject_height, float(np.linalg.norm(camera_displacement))
        lateral = max(thresholds.STATIONARY_MOTION_FRACTION * distance, sway)
        # Depth has the larger tolerance, unless the camera translates along the line of sight.
        is_axial_motion = abs(camera_displacement @ ray) > max(distance / 2, sway)
        axial = (
            lateral
            if is_axial_motion
            else max(lateral, thresholds.SUBJECT_DEPTH_UNCERTAINTY * trajectory.depths[frame])
        )
        return np.eye(3) / lateral + np.outer(ray, ray) * (1 / axial - 1 / lateral)
