"""Close loops by adjusting the steps of a trajectory.

A node is a frame's similarity transform: its pose, scaled by its scene depth. A twist has seven elements: a rotation
vector, a translation in scene depths, and a log scale. The unknowns are one twist for each step. There are far fewer
loops than steps, so the least-squares problem is solved in its dual form, with seven unknowns for each loop.
"""

from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np

from wmenv.geometry import exp_so3, invert_poses, log_so3

_BLOCK_SIZES = [3, 3, 1]
# Standard deviations of rotation, translation and log scale
DRIFT_SIGMAS = np.repeat([0.02, 0.03, 0.15], _BLOCK_SIZES)  # after one apparent radian of motion
LOOP_SIGMAS = np.repeat([0.005, 0.005, 0.2], _BLOCK_SIZES)
RELIABLE_POINT_COUNT = 50  # the drift of a step with fewer inliers is larger in proportion
GAP_SPEED_SIGMA = 0.6  # of the speed around an untracked gap; a cut is far faster than that, so it is not closed
GAP_LOG_SCALE_SIGMA = 0.3  # the error of assuming a constant speed across a gap
GAP_SPEED_WINDOW = 17  # steps
MAX_MAHALANOBIS_DISTANCE = 4.5  # the weight of a loop falls steeply beyond this distance from the trajectory
ITERATION_COUNT = 3


class LoopConstraints(NamedTuple):
    """L measured transforms between frames."""

    starts: np.ndarray
    ends: np.ndarray
    relative_poses: np.ndarray
    """(L, 4, 4) in scene depths of the start."""
    log_depth_ratios: np.ndarray
    confidences: np.ndarray


def close_loops(
    poses: np.ndarray, depths: np.ndarray, point_counts: np.ndarray, loops: LoopConstraints
) -> tuple[np.ndarray, np.ndarray]:
    """Return the adjusted (N, 4, 4) `poses` and (N,) scene `depths`.

    `point_counts` (N-1,) are the inliers of each step, and 0 for an untracked step. A loop that the drift cannot
    explain has no effect: the view only looks like the earlier one, or the video was cut back to it.
    """
    steps, log_ratios = invert_poses(poses[:-1]) @ poses[1:], np.diff(np.log(depths))
    steps[:, :3, 3] /= depths[:-1, None]
    variances = _compute_step_variances(steps, point_counts)
    twists, noise = np.zeros((len(steps), 7)), None
    for _ in range(ITERATION_COUNT):
        to_world = _build_adjoints(poses[1:], depths[1:])
        to_loop = np.linalg.inv(to_world[loops.ends - 1])
        covariances = _sum_cumulatively(to_world * variances[:, None] @ to_world.swapaxes(1, 2))
        first, last = np.maximum.outer(loops.starts, loops.starts), np.minimum.outer(loops.ends, loops.ends)
        gram = to_loop[:, None] @ (covariances[np.maximum(first, last)] - covariances[first]) @ to_loop.swapaxes(1, 2)
        applied = _sum_cumulatively(to_world @ twists[..., None])
        residuals = (
            _compute_residuals(poses, depths, loops) + (to_loop @ (applied[loops.ends] - applied[loops.starts]))[..., 0]
        )
        diagonal = np.diag_indices(len(residuals))
        noise = _compute_loop_covariances(gram[diagonal], residuals, loops.confidences) if noise is None else noise
        gram[diagonal] += noise
        multipliers = np.linalg.solve(gram.swapaxes(1, 2).reshape(residuals.size, -1), residuals.ravel())
        forces, impulses = np.einsum("lji,lj->li", to_loop, multipliers.reshape(-1, 7)), np.zeros((len(poses), 7))
        np.add.at(impulses, loops.starts, forces)
        np.subtract.at(impulses, loops.ends, forces)
        twists = variances * np.einsum("nji,nj->ni", to_world, impulses.cumsum(axis=0)[:-1])
        poses, depths = _integrate_steps(steps, log_ratios, twists)
    return poses, depths


def _compute_step_variances(steps: np.ndarray, point_counts: np.ndarray) -> np.ndarray:
    """Return the (N-1, 7) variances of the twists."""
    speeds = np.linalg.norm(np.hstack([log_so3(steps[:, :3, :3]), steps[:, :3, 3]]), axis=1)
    tracked = point_counts > 0
    variances = np.outer(speeds * np.maximum(1, RELIABLE_POINT_COUNT / point_counts.clip(1)) ** 2, DRIFT_SIGMAS**2)
    means = cv2.blur(np.stack([speeds, tracked]), (GAP_SPEED_WINDOW, 1), borderType=cv2.BORDER_REFLECT)
    nearby_speeds = means[0] / means[1].clip(0.1)
    for start, stop in np.flatnonzero(np.diff(tracked, prepend=True, append=True)).reshape(-1, 2):
        # The errors of a gap's steps are correlated, so the variance of their sum grows with the squared length.
        variances[start:stop, :6] = (stop - start) * (GAP_SPEED_SIGMA * nearby_speeds[start:stop].max()) ** 2
        variances[start:stop, 6] = GAP_LOG_SCALE_SIGMA**2 / (stop - start)
    return variances


def _build_adjoints(poses: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Return the (N, 7, 7) matrices that convert a twist at each node to a twist at the world origin."""
    rotations, centers = poses[:, :3, :3], poses[:, :3, 3]
    adjoints = np.zeros((len(poses), 7, 7))
    adjoints[:, :3, :3], adjoints[:, 3:6, 3:6] = rotations, rotations * depths[:, None, None]
    adjoints[:, 3:6, :3] = np.cross(centers[:, :, None], rotations, axis=1)
    adjoints[:, 3:6, 6], adjoints[:, 6, 6] = -centers, 1
    return adjoints


def _sum_cumulatively(values: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros_like(values[:1]), values.cumsum(axis=0)])


def _compute_residuals(poses: np.ndarray, depths: np.ndarray, loops: LoopConstraints) -> np.ndarray:
    """Return the (L, 7) twists from each loop's end node to its measured transform."""
    measured = loops.relative_poses.copy()
    measured[:, :3, 3] *= depths[loops.starts, None]
    errors = invert_poses(poses[loops.ends]) @ poses[loops.starts] @ measured
    scale_errors = loops.log_depth_ratios - np.log(depths[loops.ends] / depths[loops.starts])
    return np.column_stack([log_so3(errors[:, :3, :3]), errors[:, :3, 3] / depths[loops.ends, None], scale_errors])


def _compute_loop_covariances(drifts: np.ndarray, residuals: np.ndarray, confidences: np.ndarray) -> np.ndarray:
    """Return (L, 7, 7) measurement covariances, inflated for a loop that its `drifts` covariance does not explain."""
    noise = np.diag(LOOP_SIGMAS**2)
    squared_distances = residuals[:, None] @ np.linalg.solve(drifts + noise, residuals[..., None])
    inflation = (squared_distances / MAX_MAHALANOBIS_DISTANCE**2).clip(0, 30) ** 6
    return (noise + (drifts + noise) * inflation) / confidences[:, None, None] ** 2


def _integrate_steps(steps: np.ndarray, log_ratios: np.ndarray, twists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the poses and depths after applying `twists` to the `steps`, whose translations are in scene depths."""
    depths = np.exp(_sum_cumulatively(log_ratios + twists[:, 6]))
    adjusted = steps.copy()
    adjusted[:, :3, 3] += np.einsum("nij,nj->ni", steps[:, :3, :3], twists[:, 3:6]) * np.exp(log_ratios)[:, None]
    adjusted[:, :3, 3] *= depths[:-1, None]
    adjusted[:, :3, :3] = steps[:, :3, :3] @ exp_so3(twists[:, :3])
    return np.array(list(accumulate(adjusted, np.matmul, initial=np.eye(4)))), depths
