"""NumPy files: .npy arrays, and the .npz archives of ViPE, VGGT, MegaSaM and others."""

from os import PathLike
from pathlib import Path

import numpy as np

from wmenv.camera_files.pose_file import FrameSize, PoseFile
from wmenv.camera_files.realestate10k import MAX_POSES
from wmenv.camera_files.tables import parse_pose_array
from wmenv.errors import InputError
from wmenv.geometry import interpolate_poses
from wmenv.io.arrays import read_arrays

# (format, direction) by archive key, in order of precedence.
KNOWN_KEYS = {
    "data": ("ViPE", "c2w"),
    "cam_c2w": ("MegaSaM", "c2w"),
    "extrinsic": ("VGGT", "w2c"),
    "extrinsics": ("VGGT", "w2c"),
    **{f"{direction}{plural}": ("matrix", direction) for direction in ("c2w", "w2c") for plural in ("", "s")},
}
# These keys do not identify a convention. "" is the array of an .npy file.
GENERIC_KEYS = ("", "poses", "camera_poses", "arr_0")


def read_array_poses(path: Path, frame_size: FrameSize | None) -> PoseFile:
    keys = (*KNOWN_KEYS, *GENERIC_KEYS)
    arrays = read_arrays(path, (*keys, "inds"))
    key = next((key for key in keys if key in arrays), None)
    if key is None:
        raise InputError(f"{path}: has none of the keys {', '.join(filter(None, keys))}; found {', '.join(arrays)}")
    pose_file = parse_pose_array(arrays[key], str(path), frame_size)
    if key in KNOWN_KEYS:
        format_name, direction = KNOWN_KEYS[key]
        pose_file = PoseFile(format_name, pose_file.matrices, pose_file.convention.apply_override(direction))
    if "inds" in arrays and not np.array_equal(arrays["inds"], np.arange(len(pose_file.matrices))):
        return pose_file._replace(matrices=_interpolate_skipped_frames(pose_file.matrices, arrays["inds"], path))
    return pose_file


def read_external_depths(path: str | PathLike[str], frame_count: int) -> tuple[np.ndarray, float | None] | None:
    """Return VGGT's depth maps and its focal length in map widths, or None if `path` has no depth maps.

    The maps are (`frame_count`, height, width), with NaN for missing depth. The focal length is None without
    intrinsics.
    """
    arrays = read_arrays(path, ("depth", "intrinsic", "intrinsics")) if Path(path).suffix.lower() == ".npz" else {}
    if "depth" not in arrays:
        return None
    depths = arrays["depth"].squeeze().astype(np.float32)
    if depths.ndim != 3 or len(depths) != frame_count:
        raise InputError(f"{path}: depth has shape {arrays['depth'].shape}; expected ({frame_count}, height, width)")
    depths[~np.isfinite(depths) | (depths <= 0)] = np.nan
    if (empty := np.isnan(depths).all(axis=(1, 2))).any():
        raise InputError(f"{path}: depth map {empty.argmax() + 1} has no positive depth")
    matrices = arrays.get("intrinsic", arrays.get("intrinsics"))
    if matrices is None:
        return depths, None
    if matrices.shape[-2:] != (3, 3) or not 0 < (focal := np.median(matrices[..., 0, 0])) < np.inf:
        raise InputError(f"{path}: the intrinsics must be 3x3 matrices, in pixels of the depth maps")
    return depths, float(focal) / depths.shape[2]


def _interpolate_skipped_frames(matrices: np.ndarray, frame_indices: np.ndarray, path: Path) -> np.ndarray:
    """Return one matrix per frame, given those of the frames at `frame_indices`."""
    is_valid = frame_indices.shape == (len(matrices),) and frame_indices[0] == 0 and frame_indices[-1] < MAX_POSES
    if not is_valid or not (frame_indices[1:] > frame_indices[:-1]).all() or np.linalg.det(matrices[0]) < 0:
        raise InputError(f"{path}: 'inds' must be one increasing frame index per right-handed pose, starting at 0")
    return interpolate_poses(frame_indices, matrices, np.arange(frame_indices[-1] + 1))
