"""Camera intrinsics, poses and trajectories.

A pose is a 4x4 camera-to-world matrix in OpenCV axes: x right, y down, z forward. A pose delta is the translation and
the rotation vector (radians) from one camera to the next, in the axes of the earlier camera.

Rotations are converted without `scipy.spatial`, whose import would take a quarter of every command's startup time.
"""

from typing import Any, NamedTuple

import numpy as np

from wmenv.errors import InputError

# Accepts rotation matrices that were rounded to three decimals.
ROTATION_TOLERANCE = 0.01


class Intrinsics(NamedTuple):
    """Focal lengths and principal point, as fractions of the image width (fx, cx) and height (fy, cy)."""

    fx: float
    fy: float
    cx: float = 0.5
    cy: float = 0.5

    @classmethod
    def from_focal_length(cls, focal: float, width: int, height: int) -> "Intrinsics":
        """Return intrinsics with square pixels and a centered principal point. `focal` is in image widths."""
        return cls(focal, focal * width / height)

    def to_pixels(self, width: int, height: int) -> tuple[float, float, float, float]:
        return self.fx * width, self.fy * height, self.cx * width, self.cy * height


# From iWorld-Bench's command files: an 86° horizontal field of view at 16:9.
BENCHMARK_INTRINSICS = Intrinsics(0.532139961, 0.946026558)


def compose_poses(translations: np.ndarray, rotation_vectors: np.ndarray) -> np.ndarray:
    """Return (..., 4, 4) poses from (..., 3) translations and (..., 3) rotation vectors in radians."""
    poses = np.zeros((*translations.shape[:-1], 4, 4))
    poses[..., :3, :3] = exp_so3(rotation_vectors.reshape(-1, 3)).reshape(*rotation_vectors.shape, 3)
    poses[..., :3, 3] = translations
    poses[..., 3, 3] = 1
    return poses


def validate_poses(matrices: Any, source: str) -> np.ndarray:
    """Return (N, 4, 4) poses from (N, 3, 4) or (N, 4, 4) `matrices`, or raise an InputError that names `source`."""
    input_poses = np.asarray(matrices, dtype=float)
    if input_poses.shape[1:] not in ((3, 4), (4, 4)):
        raise InputError(f"{source}: poses have shape {input_poses.shape}; expected (N, 3, 4) or (N, 4, 4)")
    if len(input_poses) < 2:
        raise InputError(f"{source}: a camera path needs at least 2 poses, and this has {len(input_poses)}")
    finite = (np.abs(input_poses) < 1e100).all(axis=(1, 2))  # so that their squares are finite too
    if not finite.all():
        raise InputError(f"{source}: pose {finite.argmin() + 1} holds NaN or an infinite number")
    rotations = input_poses[:, :3, :3]
    non_orthogonal = np.abs(rotations @ rotations.swapaxes(1, 2) - np.eye(3)).max(axis=(1, 2)) > ROTATION_TOLERANCE
    # A uniformly mirrored trajectory is valid: relative to its first camera, its rotations are proper.
    mirrored = np.linalg.det(rotations) * np.linalg.det(rotations[0]) < 0
    if (invalid := non_orthogonal | mirrored).any():
        raise InputError(f"{source}: the 3x3 part of pose {invalid.argmax() + 1} is not a rotation")
    poses = np.tile(np.eye(4), (len(input_poses), 1, 1))
    poses[:, :3] = input_poses[:, :3]
    return poses


def invert_poses(poses: np.ndarray) -> np.ndarray:
    """Invert (..., 4, 4) rigid transforms."""
    inverse = poses.copy()
    inverse[..., :3, :3] = poses[..., :3, :3].swapaxes(-1, -2)
    inverse[..., :3, 3:] = -inverse[..., :3, :3] @ poses[..., :3, 3:]
    return inverse


def rebase_to_first_pose(poses: np.ndarray) -> np.ndarray:
    """Express (N, 4, 4) `poses` in the coordinate frame of the first camera."""
    return invert_poses(poses[0]) @ poses


def compute_pose_deltas(poses: np.ndarray) -> np.ndarray:
    """Return the (N - 1, 6) pose deltas between consecutive (N, 4, 4) `poses`."""
    if len(poses) < 2:
        return np.zeros((0, 6))
    relative_poses = invert_poses(poses[:-1]) @ poses[1:]
    return np.hstack([relative_poses[:, :3, 3], log_so3(_orthonormalize_rotations(relative_poses[:, :3, :3]))])


def integrate_pose_deltas(pose_deltas: np.ndarray) -> np.ndarray:
    """Return the (N + 1, 4, 4) trajectory of (N, 6) `pose_deltas`, starting at the identity."""
    poses = [np.eye(4)]
    for relative_pose in compose_poses(pose_deltas[:, :3], pose_deltas[:, 3:]):
        poses.append(poses[-1] @ relative_pose)
    return np.array(poses)


def compute_rotation_angle(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the geodesic angle in radians between the rotations of poses `a` and `b`, which broadcast."""
    trace = np.einsum("...ij,...ij->...", a[..., :3, :3], b[..., :3, :3])
    return np.arccos(np.clip((trace - 1) / 2, -1, 1))


def resample_trajectory(poses: np.ndarray, pose_count: int) -> np.ndarray:
    """Resample (N, 4, 4) `poses` to `pose_count` poses at uniform times, including both endpoints."""
    return interpolate_poses(np.linspace(0, 1, len(poses)), poses, np.linspace(0, 1, pose_count))


def interpolate_poses(sample_times: np.ndarray, poses: np.ndarray, query_times: np.ndarray) -> np.ndarray:
    """Interpolate (N, 4, 4) `poses`, taken at increasing `sample_times`, at `query_times` clamped to that range."""
    query_times = query_times.clip(sample_times[0], sample_times[-1])
    starts = (np.searchsorted(sample_times, query_times) - 1).clip(0)
    fractions = (query_times - sample_times[starts]) / np.diff(sample_times)[starts]
    rotations = exp_so3(log_so3(_orthonormalize_rotations(poses[:, :3, :3])))
    steps = log_so3(rotations[starts].swapaxes(1, 2) @ rotations[starts + 1])
    positions = np.column_stack([np.interp(query_times, sample_times, axis) for axis in poses[:, :3, 3].T])
    return compose_poses(positions, log_so3(rotations[starts] @ exp_so3(fractions[:, None] * steps)))


def _orthonormalize_rotations(matrices: np.ndarray) -> np.ndarray:
    """Replace each of the (N, 3, 3) `matrices` that is not orthonormal, as after rounding, by the nearest rotation."""
    # The digests of stored cases depend on these tolerances.
    is_inexact = (np.abs(matrices @ matrices.swapaxes(1, 2) - np.eye(3)) > 1e-12 + 1e-5 * np.eye(3)).any(axis=(1, 2))
    if not is_inexact.any():
        return matrices
    left, _, right = np.linalg.svd(matrices)
    return np.where(is_inexact[:, None, None], left @ right, matrices)


_SO3_GENERATORS = np.cross(np.eye(3)[None], np.eye(3)[:, None]).reshape(3, 9)


def exp_so3(vectors: np.ndarray) -> np.ndarray:
    """Convert (N, 3) rotation vectors in radians to (N, 3, 3) rotation matrices, with Rodrigues' formula."""
    angle = np.sqrt((vectors**2).sum(axis=1) + 1e-30)[:, None]
    cross = (vectors / angle @ _SO3_GENERATORS).reshape(-1, 3, 3)
    return np.eye(3) + np.sin(angle)[:, None] * cross + (1 - np.cos(angle))[:, None] * (cross @ cross)


def log_so3(matrices: np.ndarray) -> np.ndarray:
    """Convert (N, 3, 3) rotation matrices to (N, 3) rotation vectors of at most π radians."""
    # Each row of `products` is a multiple of the xyzw quaternion. The one with the largest diagonal is the most exact.
    products, traces = np.empty((len(matrices), 4, 4)), np.trace(matrices, axis1=1, axis2=2)
    products[:, :3, :3] = matrices + matrices.swapaxes(1, 2) + (1 - traces)[:, None, None] * np.eye(3)
    products[:, 3, :3] = products[:, :3, 3] = matrices.reshape(-1, 9) @ _SO3_GENERATORS.T
    products[:, 3, 3] = 1 + traces
    quaternions = products[np.arange(len(matrices)), products.diagonal(axis1=1, axis2=2).argmax(axis=1)]
    axes, cosines = quaternions[:, :3], quaternions[:, 3]
    sines = np.sqrt((axes**2).sum(axis=1) + 1e-30)
    return axes * np.copysign(2 * np.arctan2(sines, np.abs(cosines)) / sines, cosines)[:, None]
