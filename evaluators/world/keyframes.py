"""Selects keyframes at equal steps of image motion, so that no measurement depends on the speed or the frame rate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from wmenv.evaluators.perception.camera import CameraEstimate, TrackingResult
from wmenv.evaluators.perception.frame_pyramid import SMALL_PIXELS
from wmenv.geometry import invert_poses

KEYFRAME_STEP = 14.0  # pixels of mean image motion, or about 6° of rotation
MIN_STEPS, MAX_STEPS = 8, 48  # The minimum is spread over time, for scenes that change before a static camera.
MAX_BREAKS = 3
UNTRACKED_SPEED = 7.0  # pixels per frame. Fast motion can break tracking, and flow alone needs short steps.


@dataclass(frozen=True)
class Keyframe:
    frame_index: int
    rgb: np.ndarray
    gray: np.ndarray
    travel: float
    """The mean image motion accumulated since the first frame, in pixels."""
    speed: float
    """The mean image motion into this frame, in pixels."""
    added_noise: float
    """The standard deviation of the noise beyond that of the first frame, in gray levels at the tracker's size."""


@dataclass(frozen=True)
class KeyframeSequence:
    """A video's keyframes, with its camera and feature tracks in keyframe pixels."""

    keyframes: list[Keyframe]
    camera: CameraEstimate
    tracking: TrackingResult

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.keyframes[0].gray.shape
        return height, width

    @cached_property
    def frame_indices(self) -> np.ndarray:
        return np.array([keyframe.frame_index for keyframe in self.keyframes])

    @cached_property
    def camera_matrix(self) -> np.ndarray:
        return self.camera.build_camera_matrix(*self.shape[::-1])

    @cached_property
    def _inverse_poses(self) -> np.ndarray:
        return invert_poses(self.camera.poses)

    def get_relative_pose(self, target: Keyframe, source: Keyframe) -> np.ndarray:
        """Return the (4, 4) transform from `target`'s camera to `source`'s, in scene depths of `target`."""
        pose = self._inverse_poses[source.frame_index] @ self.camera.poses[target.frame_index]
        pose[:3, 3] /= self.camera.scene_depths[target.frame_index]
        return pose

    def get_plane_homography(self, target: Keyframe, source: Keyframe) -> np.ndarray:
        """Return the (3, 3) map from `target`'s pixels to `source`'s, for a plane at the median scene depth."""
        pose = self.get_relative_pose(target, source)
        motion = pose[:3, :3] + np.outer(pose[:3, 3], [0, 0, 1])
        return self.camera_matrix @ motion @ np.linalg.inv(self.camera_matrix)

    def get_track_positions(self, keyframes: Sequence[Keyframe]) -> np.ndarray:
        """Return the (len(keyframes), M, 2) positions of the feature tracks that span all of `keyframes`."""
        tracks = self.tracking.tracks
        views = self.tracking.view_of_frame[[keyframe.frame_index for keyframe in keyframes]]
        selected = np.flatnonzero((tracks.anchor_views <= views.min()) & (tracks.end_views > views.max()))
        points = tracks.points.take(tracks.anchor_indices[selected] - tracks.anchor_views[selected] + views[:, None], 0)
        center = (np.array(self.shape[::-1]) - 1) / 2
        return (points * self.shape[1] / self.tracking.width + center).astype(np.float32)

    def is_tracked_between(self, target: Keyframe, source: Keyframe) -> bool:
        return bool(self.camera.tracked[source.frame_index + 1 : target.frame_index + 1].all())


def select_keyframes(
    thumbnails: Mapping[int, np.ndarray],
    noise_levels: Sequence[float],
    camera: CameraEstimate,
    tracking: TrackingResult,
) -> KeyframeSequence:
    """Choose among RGB `thumbnails`, which are keyed by frame index and include the first and the last frame."""
    scale = math.sqrt(SMALL_PIXELS / (tracking.width * tracking.height))
    size = round(tracking.width * scale), round(tracking.height * scale)
    travel, frame_indices = scale * _compute_travel(tracking), np.array(list(thumbnails))
    assumed_travel = travel + UNTRACKED_SPEED * np.cumsum(~camera.tracked)
    progress = (assumed_travel / KEYFRAME_STEP + np.linspace(0, MIN_STEPS, len(travel)))[frame_indices]
    levels = np.linspace(0, progress[-1], min(round(progress[-1]), MAX_STEPS) + 1)
    selected = {*np.abs(progress - levels[:, None]).argmin(axis=1), *_find_breaks(camera.tracked, frame_indices)}
    speeds, keyframes = np.diff(travel, prepend=0), []
    for frame_index in frame_indices[sorted(selected)].tolist():
        rgb = cv2.resize(thumbnails[frame_index], size, interpolation=cv2.INTER_CUBIC)  # enlarges a small video
        gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        noise = math.sqrt(max(0, noise_levels[frame_index] ** 2 - noise_levels[0] ** 2))
        keyframes.append(Keyframe(frame_index, rgb, gray, travel[frame_index], speeds[frame_index], noise))
    return KeyframeSequence(keyframes, camera, tracking)


def _compute_travel(tracking: TrackingResult) -> np.ndarray:
    """Return the (N,) cumulative mean displacement of the tracked points, in the tracker's pixels."""
    tracks, view_count = tracking.tracks, tracking.view_of_frame[-1] + 1
    is_step = np.ones(len(tracks.points), bool)
    is_step[tracks.anchor_indices] = False
    steps = np.diff(tracks.points, axis=0, prepend=0)
    distances = np.sqrt(np.einsum("ij,ij->i", steps, steps))[is_step]
    views = tracks.view_indices[is_step]
    means = np.bincount(views, distances, view_count) / np.bincount(views, minlength=view_count).clip(1)
    return means.cumsum()[tracking.view_of_frame]


def _find_breaks(tracked: np.ndarray, frame_indices: np.ndarray) -> np.ndarray:
    """Return the indices into `frame_indices` on both sides of the first few losses of tracking."""
    losses = 1 + np.flatnonzero(tracked[:-1] & ~tracked[1:])[:MAX_BREAKS]
    after = np.searchsorted(frame_indices, losses)
    return np.concatenate([after - 1, after])
