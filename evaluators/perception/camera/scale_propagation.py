"""Propagate the translation scale across a pure rotation or a tracking failure.

Only points with parallax in both translation segments constrain their relative scale. Once a rotation or an
occluder hides those points, the scale is unobservable, and constant speed is assumed.
"""

from itertools import pairwise

import numpy as np

from wmenv.geometry import log_so3

SPEED_WINDOW = 8  # frames; averaging the velocity over a window cancels jitter
MIN_TRANSLATION_RATIO = 0.1  # translational flow relative to rotational flow
MIN_SPEED_FRACTION = 0.2  # fraction of the clip's 75th-percentile speed
SCALE_LOSS_ANGLE = np.radians(40)


def compute_scale_corrections(relative_poses: np.ndarray, scene_depths: np.ndarray, tracked: np.ndarray) -> np.ndarray:
    """Return the (N,) factors for each frame's scene depth and for the translation into that frame.

    `relative_poses` is (N-1, 4, 4) and `scene_depths` and `tracked` are (N,).
    """
    corrections = np.ones(len(scene_depths))
    angles = np.linalg.norm(log_so3(relative_poses[:, :3, :3]), axis=1)
    window_starts = np.arange(0, len(relative_poses) - SPEED_WINDOW + 1, SPEED_WINDOW)
    if len(window_starts) < 3:
        return corrections
    speeds = np.linalg.norm(
        np.add.reduceat(relative_poses[: window_starts[-1] + SPEED_WINDOW, :3, 3], window_starts), axis=1
    )
    relative_speeds = speeds / scene_depths[window_starts]
    window_angles = np.add.reduceat(angles[: window_starts[-1] + SPEED_WINDOW], window_starts)
    failures = np.add.reduceat(~tracked[1:][: window_starts[-1] + SPEED_WINDOW], window_starts)
    translating = np.flatnonzero(
        (failures == 0)
        & (relative_speeds > MIN_TRANSLATION_RATIO * window_angles)
        & (relative_speeds > MIN_SPEED_FRACTION * np.quantile(relative_speeds, 0.75))
    )
    gap_angles = window_angles.cumsum()[translating[1:] - 1] - window_angles.cumsum()[translating[:-1]]
    segments = np.split(
        translating, np.flatnonzero((gap_angles > SCALE_LOSS_ANGLE) | (np.diff(failures.cumsum()[translating]) > 0)) + 1
    )
    for previous, segment in pairwise(segments):
        # Switch the scale where there is no translation: at the last failure, or in the middle of the rotation.
        start, end = window_starts[previous[-1]] + 1, window_starts[segment[0]] + 1
        failed = start + np.flatnonzero(~tracked[start:end])
        switch_index = failed[-1] if len(failed) else (start + end) // 2
        corrections[switch_index:] *= np.median(speeds[previous]) / np.median(speeds[segment])
    return corrections
