"""The result of reading a trajectory, in any format."""

from typing import Any, NamedTuple

import numpy as np

from wmenv.camera_files.conventions import DIRECTIONS, Convention
from wmenv.errors import InputError
from wmenv.geometry import Intrinsics, validate_poses

FrameSize = tuple[int, int]
MAX_ROUNDING_ERROR = 1e-6  # in the zeros of a 4x4 matrix, after an inversion in single precision


class PoseFile(NamedTuple):
    format: str
    matrices: np.ndarray
    """(N, 4, 4), in `convention`."""
    convention: Convention = Convention()
    times: np.ndarray | None = None
    """Per-pose timestamps in seconds, if the format has them."""
    names: list[str] | None = None
    """Per-pose image names, if the format has them. The poses are in the natural sort order of these names."""
    intrinsics: Intrinsics | None = None
    is_convention_assumed: bool = False
    """Whether other tools write the same layout in another convention."""

    @property
    def poses(self) -> np.ndarray:
        """(N, 4, 4) camera-to-world, in OpenCV axes."""
        return self.convention.convert_matrices(self.matrices)

    def describe_convention(self) -> str:
        direction, axes = self.convention
        return f"{len(self.matrices)} {self.format} poses, read as {DIRECTIONS[direction]} ({direction}-{axes})"


def parse_matrices(values: Any, source: str) -> np.ndarray:
    """Return validated (N, 4, 4) matrices from 3x4 or 4x4 ones, which may be flattened or for row vectors."""
    matrices = np.asarray(values, float)
    if matrices.ndim == 2 and matrices.shape[1] in (12, 16):
        matrices = matrices.reshape(len(matrices), matrices.shape[1] // 4, 4)
    if matrices.shape[1:] == (4, 4):
        has_row_translation = (np.abs(matrices[:, 3, :3]) > MAX_ROUNDING_ERROR).any(axis=1)
        if has_row_translation.any() and (np.abs(matrices[:, :3, 3]) > MAX_ROUNDING_ERROR).any():
            raise InputError(f"{source}: the last row of pose {has_row_translation.argmax() + 1} is not 0 0 0 1")
        if has_row_translation.any():
            matrices = matrices.swapaxes(1, 2)
    return validate_poses(matrices, source)


def compose_matrices(positions: np.ndarray, quaternions: np.ndarray, source: str) -> np.ndarray:
    """Build (N, 4, 4) matrices from (N, 3) `positions` and (N, 4) xyzw `quaternions`."""
    from scipy.spatial.transform import Rotation  # slow to import, and most commands read no quaternions

    is_unit = np.abs(np.linalg.norm(quaternions.clip(-2, 2), axis=1) - 1) < 0.05
    if not is_unit.all():
        raise InputError(f"{source}: the quaternion of pose {is_unit.argmin() + 1} is not a rotation")
    rotations = Rotation.from_quat(quaternions).as_matrix() if len(is_unit) else np.zeros((0, 3, 3))
    return validate_poses(np.concatenate([rotations, positions[..., None]], axis=2), source)


def normalize_intrinsics(fx: float, fy: float, cx: float, cy: float, frame_size: FrameSize) -> Intrinsics:
    """Convert intrinsics in pixels of an image of `frame_size`."""
    width, height = frame_size
    return Intrinsics(fx / width, fy / height, cx / width, cy / height)
