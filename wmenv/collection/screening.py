"""The tests that a collected episode must pass."""

from collections.abc import Iterable

import cv2
import numpy as np

from wmenv.episodes import Recording
from wmenv.errors import InputError
from wmenv.geometry import compute_rotation_angle, validate_poses
from wmenv.video import open_video

COLLIDED, BLANK, FAILED = "collided", "blank", "failed"
# Less than one step of the action dictionary, in scene units and radians.
MAX_POSITION_ERROR, MAX_ROTATION_ERROR = 0.02, np.radians(0.5)
# A frame is blank if its gray levels have a smaller standard deviation, as when it is black or faces a plain wall.
MIN_CONTRAST = 6
MAX_BLANK_FRACTION = 0.1


def find_rejection_reason(recording: Recording) -> str | None:
    """Return why `recording` is unusable as ground truth, or None."""
    if recording.video is None:
        return FAILED
    has_camera_poses = "poses" in recording.truth and not recording.episode.is_native
    if has_camera_poses and has_collided(get_true_poses(recording), recording.episode.applied.poses()):
        return COLLIDED
    return BLANK if is_blank(open_video(recording.video)) else None


def get_true_poses(recording: Recording) -> np.ndarray:
    """Return one pose per frame. A model has more if the episode ended within a chunk."""
    episode, poses = recording.episode, validate_poses(recording.truth["poses"], "the model's truth()")
    frame_count = len(episode.native_actions or episode.applied) + 1
    if len(poses) < frame_count:
        raise InputError(f"the model's truth() has {len(poses)} poses for {frame_count} frames, including the first")
    return poses[:frame_count]


def has_collided(true_poses: np.ndarray, commanded_poses: np.ndarray) -> bool:
    """Return whether the camera ever left the commanded trajectory. Both are (N, 4, 4) and start at the identity."""
    position_errors = np.linalg.norm(true_poses[:, :3, 3] - commanded_poses[:, :3, 3], axis=1)
    rotation_errors = compute_rotation_angle(true_poses, commanded_poses)
    return bool(position_errors.max() > MAX_POSITION_ERROR or rotation_errors.max() > MAX_ROTATION_ERROR)


def is_blank(frames: Iterable[np.ndarray]) -> bool:
    contrasts = np.array([cv2.meanStdDev(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY))[1].item() for frame in frames])
    return bool(contrasts[0] < MIN_CONTRAST or (contrasts < MIN_CONTRAST).mean() > MAX_BLANK_FRACTION)
