"""Assigns each external pose a time in the source video."""

import re
from pathlib import PureWindowsPath

import numpy as np

from wmenv.camera_files.pose_file import PoseFile
from wmenv.camera_files.timing import is_frame_aligned
from wmenv.curation.sources import MediaSource
from wmenv.errors import InputError

# Limits for interpolating between poses, and for extrapolating past the first or last pose.
MAX_GAP_SECONDS, MAX_EXTRAPOLATION_SECONDS = 1.0, 0.15


def assign_pose_times(pose_file: PoseFile, source: MediaSource, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return increasing times on the clock of the frame `times`, in seconds, and the (N, 4, 4) poses."""
    poses = pose_file.poses
    if pose_file.names is not None:
        frames, pose_indices = _match_by_name(pose_file.names, source, len(times))
        return times[frames], poses[pose_indices]
    if len(poses) == len(times):
        return times, poses
    if pose_file.times is not None and np.ptp(pose_file.times) > 0:
        file_times, distinct = np.unique(pose_file.times, return_index=True)
        same_clock = file_times[0] <= times[-1] and times[0] <= file_times[-1]
        return (file_times if same_clock else file_times - file_times[0] + times[0]), poses[distinct]
    if is_frame_aligned(len(poses), len(times)):
        return times[:: (len(times) - 1) // (len(poses) - 1)], poses
    raise InputError(f"{source.pose_file}: {len(poses)} poses with no times, for {len(times)} frames")


def find_enclosing_slice(pose_times: np.ndarray, start: float, end: float) -> slice:
    """Return the slice of `pose_times` within [start, end], plus the nearest time on each side."""
    return slice(max(0, int(np.searchsorted(pose_times, start, "right")) - 1), np.searchsorted(pose_times, end) + 1)


def covers_interval(pose_times: np.ndarray, start: float, end: float) -> bool:
    inside = pose_times[find_enclosing_slice(pose_times, start, end)]
    covers_ends = (
        pose_times[0] <= start + MAX_EXTRAPOLATION_SECONDS and pose_times[-1] >= end - MAX_EXTRAPOLATION_SECONDS
    )
    return bool(covers_ends and len(inside) > 1 and np.diff(inside).max() <= MAX_GAP_SECONDS + 1e-6)


def _match_by_name(names: list[str], source: MediaSource, frame_count: int) -> tuple[list[int], list[int]]:
    """Return matching frame and pose indices. For a video, image names are assumed to sort in frame order."""
    files = [PureWindowsPath(name) for name in names]
    if source.images:
        candidates = [index for index, file in enumerate(files) if file.parent.name == source.path.name] or range(
            len(files)
        )
        poses = {_strip_suffix(files[index]): index for index in candidates}
        # The pose of 7-Scenes' frame-000000.color.png is named frame-000000.
        stems = (
            image.stem if image.stem in poses else re.sub(r"[._-][A-Za-z]+$", "", image.stem) for image in source.images
        )
        pairs = [(frame, poses[stem]) for frame, stem in enumerate(stems) if stem in poses]
    else:
        pairs = [(index, index) for index in range(frame_count)] if len(files) == frame_count else []
    if len(pairs) < 2:
        raise InputError(f"{source.pose_file}: its {len(names)} images cannot be matched to the {frame_count} frames")
    return [frame for frame, _ in pairs], [pose for _, pose in pairs]


def _strip_suffix(file: PureWindowsPath) -> str:
    """Remove only an alphabetic suffix: NeRF names may have none and still contain a dot."""
    return re.sub(r"\.[A-Za-z]+$", "", file.name)
