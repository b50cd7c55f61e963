"""The subject's depth: relative changes from image cues, and the scale from landmarks at its ground contact."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # scipy.ndimage is imported lazily

from wmenv.evaluators import thresholds
from wmenv.evaluators.perception.camera import CameraEstimate
from wmenv.evaluators.perception.ground_plane import GroundPlane
from wmenv.evaluators.perception.subject.track import SubjectTrack

# Cues are averaged over 1 / WINDOW_COUNT of the clip, which cancels most of the gait oscillation.
WINDOW_COUNT, MAX_WINDOW_LENGTH = 6, 60
ROTATION_ANISOTROPY = 0.1  # difference between horizontal and vertical log scale over a window that indicates rotation
# Weights in the weighted median of cues; most cues have weight 1.
ZERO_CUE_WEIGHT = 1.15
MAX_ELEVATION_WEIGHT, MAX_ELEVATION_WEIGHT_WITHOUT_GROUND = 2.5, 1.5

# Selection of the contact landmarks.
LANDMARKS_PER_FRAME = 5
MAX_RELATIVE_DEPTH_ERROR = 0.35  # standard error relative to the larger of the landmark's and the median inverse depth
LOWER_IMAGE_Y, MIN_LOWER_INVERSE_DEPTH = 0.05, 0.25  # y / z; fraction of the scene's median inverse depth
MIN_INVERSE_DEPTH = 0.05  # fraction of the first view's median inverse depth
MAX_CONTEXT_OBSERVATIONS = 1000  # on each side of a segment, so that its cost does not grow with the clip length


def estimate_relative_depths(track: SubjectTrack, camera: CameraEstimate, ground: GroundPlane) -> np.ndarray:
    """Return the subject's (N,) depths relative to the first frame, from a weighted median of cues and zero change.

    Each cue can fail: the mask grows when it includes a shadow, the affine scale changes when the subject rotates,
    and the image position rises when it climbs.
    """
    observations, tracked_steps = track.observations, track.tracked_steps
    heights = track.box_heights
    truncated = observations.truncated[:, 1] | observations.truncated[:, 3]
    untruncated = tracked_steps & ~truncated[:-1] & ~truncated[1:]
    # On level ground, the angle below the horizon is proportional to the apparent size.
    depressions = -camera.compute_rays(observations.center) @ ground.up
    source_positions = track.compute_source_positions(estimate_image_shifts(track, np.ones(len(depressions))))
    depression_rates = np.log(
        depressions[1:].clip(0.02) / (-camera.compute_rays(source_positions) @ ground.up)[:-1].clip(0.02)
    )
    elevation_weights = np.clip(
        depressions * camera.focal / heights,
        0,
        MAX_ELEVATION_WEIGHT if ground.is_observed else MAX_ELEVATION_WEIGHT_WITHOUT_GROUND,
    )
    rates = [np.diff(np.log(heights)), depression_rates, *observations.log_scale[1:].T]
    valid = np.array([untruncated, untruncated, tracked_steps, tracked_steps])
    cues, coverage = _compute_moving_averages(np.array(rates), valid)
    isotropy = 1 / (1 + (_get_window_length(tracked_steps) * (cues[2] - cues[3]) / ROTATION_ANISOTROPY) ** 2)
    weights = np.array([(1 + isotropy) / 2, elevation_weights[1:], isotropy, (1 + isotropy) / 2]) * coverage
    return np.exp(-np.append(0, np.cumsum(_fuse_cues(cues, weights) * tracked_steps)))


def estimate_image_shifts(track: SubjectTrack, depths: np.ndarray) -> np.ndarray:
    """Return the subject's (N-1, 2) shifts in image widths: affine shifts, with drift corrected by the mask position.

    The top of the mask is a separate cue, because the centroid rises when the legs are occluded.
    """
    observations, tracked_steps = track.observations, track.tracked_steps
    shifts, (center_dx, center_dy) = observations.shift[1:], np.diff(observations.center, axis=0).T
    # A small offset at redetection corrects earlier drift. A large one is a discontinuity and is ignored.
    is_continuous = track.visible[1:] & (
        np.hypot(center_dx, center_dy) < thresholds.SUBJECT_JUMP * track.box_heights[1:]
    )
    left, top, right, bottom = is_continuous & ~(observations.truncated[:-1] | observations.truncated[1:]).T
    top_dy = np.diff(observations.box[:, 1]) - (observations.center[1:, 1] - observations.box[1:, 1]) * np.diff(
        np.log(depths)
    )
    axes = [
        ([shifts[:, 0], center_dx], [tracked_steps, left & right], [1, 2.5]),
        ([shifts[:, 1], center_dy, top_dy], [tracked_steps, top & bottom, top], [1.3, 1.2, 1]),
    ]
    drifts = []
    for rates, valid, weights in axes:
        cues, coverage = _compute_moving_averages(np.array(rates), np.array(valid))
        drifts.append(_fuse_cues(cues, coverage * np.array(weights)[:, None]) - cues[0])
    return shifts + np.transpose(drifts)


def compute_weighted_quantile(values: np.ndarray, weights: np.ndarray, quantile: float) -> np.ndarray:
    """Compute the weighted `quantile` along the first axis. NumPy supports weights only from 2.0."""
    order = np.argsort(values, axis=0)
    totals = np.take_along_axis(weights, order, axis=0).cumsum(axis=0)
    index = (totals >= quantile * totals[-1]).argmax(axis=0, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, index, axis=0), axis=0)[0]


def _fuse_cues(cues: np.ndarray, weights: np.ndarray) -> np.ndarray:
    zero_cue = np.zeros((1, cues.shape[1]))
    return compute_weighted_quantile(np.vstack([cues, zero_cue]), np.vstack([weights, zero_cue + ZERO_CUE_WEIGHT]), 0.5)


def _compute_moving_averages(rates: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's moving average over the `valid` steps, and its valid count relative to the largest row's."""
    sums, counts = (
        scipy.ndimage.convolve1d(rows.astype(float), np.ones(_get_window_length(rates[0])), mode="reflect")
        for rows in (rates * valid, valid)
    )
    return sums / counts.clip(1), counts / counts.max(axis=0).clip(1)


def _get_window_length(steps: np.ndarray) -> int:
    return int(np.clip(len(steps) / WINDOW_COUNT, 3, MAX_WINDOW_LENGTH)) | 1


@dataclass(frozen=True)
class ContactLandmarks:
    """Observations of the landmarks nearest to the subject's ground contact, in frame order."""

    frame_indices: np.ndarray
    inverse_depths: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_track(cls, track: SubjectTrack, camera: CameraEstimate) -> "ContactLandmarks":
        landmarks, median_inverse_depths = camera.landmarks, 1 / camera.scene_depths[camera.landmarks.frame_indices]
        reliable = landmarks.standard_errors < MAX_RELATIVE_DEPTH_ERROR * np.maximum(
            landmarks.inverse_depths, median_inverse_depths
        )
        # Overlays, reflections and the subject's shadow triangulate at infinity, which is implausible in the lower
        # image.
        reliable &= (landmarks.rays[:, 1] < LOWER_IMAGE_Y) | (
            landmarks.inverse_depths > MIN_LOWER_INVERSE_DEPTH * median_inverse_depths
        )
        landmarks = landmarks.select_rows(reliable & track.visible[landmarks.frame_indices])
        left, top, right, bottom = track.observations.box[landmarks.frame_indices].T
        x, y = (camera.focal * landmarks.rays[:, :2] + camera.principal_point).T
        # Ground of equal depth forms a horizontal line in the image, so horizontal distance counts less.
        distances = np.hypot((x - (left + right) / 2) / 3, y - bottom) / (bottom - top)
        order = np.lexsort((distances, landmarks.frame_indices))
        frame_indices = landmarks.frame_indices[order]
        rows = order[np.arange(len(order)) - np.searchsorted(frame_indices, frame_indices) < LANDMARKS_PER_FRAME]
        # If the feet are below the image border, they are nearer than any visible landmark.
        weights = np.where(track.observations.truncated[landmarks.frame_indices, 3], 0.1, 1) / (0.1 + distances) ** 2
        return cls(landmarks.frame_indices[rows], landmarks.inverse_depths[rows], weights[rows])

    def estimate_scales(self, get_depths: Callable[[np.ndarray], np.ndarray], first: int, last: int) -> np.ndarray:
        """Return low, median and high estimates of the factor from the subject's relative depths to scene units.

        `get_depths` maps frame indices to relative depths. Frames from `first` to `last` have the highest weight,
        because the camera's scale drifts.
        """
        if not len(self.frame_indices):
            return np.array([0.5, 1, 2]) / get_depths(np.array(0))
        start, end = np.searchsorted(self.frame_indices, [first, last])
        nearby = slice(max(0, start - MAX_CONTEXT_OBSERVATIONS), end + MAX_CONTEXT_OBSERVATIONS)
        frame_indices = self.frame_indices[nearby]
        weights = (
            self.weights[nearby]
            / (1 + 10 * np.abs(frame_indices - frame_indices.clip(first, last)) / (last - first)) ** 2
        )
        inverse_depths = self.inverse_depths[nearby].clip(MIN_INVERSE_DEPTH) * get_depths(frame_indices)
        return 1 / np.array(
            [compute_weighted_quantile(inverse_depths, weights, quantile) for quantile in (0.85, 0.5, 0.15)]
        )
