"""Reads a camera trajectory in any supported format."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wmenv.camera_files.archives import read_array_poses
from wmenv.camera_files.colmap import read_colmap_model
from wmenv.camera_files.json_formats import read_json_poses
from wmenv.camera_files.pose_file import FrameSize, PoseFile
from wmenv.camera_files.realestate10k import MAX_POSES
from wmenv.camera_files.search import POSE_FILENAMES, find_directory_poses
from wmenv.camera_files.tables import list_matrix_files, parse_pose_array, read_matrix_files, read_pose_table
from wmenv.errors import InputError

UNSUPPORTED_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".safetensors", ".mat", ".h5", ".hdf5", ".xlsx", ".parquet")


def read_camera(path: str | PathLike[str], convention: str | None = None) -> np.ndarray:
    """Read a trajectory as (N, 4, 4) camera-to-world poses in OpenCV axes, in the file's world frame and units.

    `convention` overrides the format's direction ("c2w", "w2c"), its axes (such as "opengl") or both ("w2c-opengl").
    """
    return load_trajectory(path, convention).poses


def load_trajectory(source: Any, convention: str | None = None, array_name: str = "camera") -> PoseFile:
    """Load a path, "FILE.json:CAMERA", or an array. `array_name` identifies an array in error messages."""
    if not isinstance(source, str | PathLike):
        pose_file = parse_pose_array(source, array_name)
    elif not Path(source).exists() and (match := re.fullmatch(r"(.+\.json):(\w+)", str(source), re.IGNORECASE)):
        pose_file = read_poses(Path(match[1]), camera_name=match[2])
    else:
        pose_file = read_poses(Path(source), max_lines=MAX_POSES)
    _check_time_order(pose_file, str(source) if isinstance(source, str | PathLike) else array_name)
    if convention is None:
        return pose_file
    return pose_file._replace(convention=pose_file.convention.apply_override(convention), is_convention_assumed=False)


def read_poses(
    path: Path, frame_size: FrameSize | None = None, camera_name: str | None = None, max_lines: int | None = None
) -> PoseFile:
    """Read a pose file or directory, detecting the format by name, structure or column count.

    Args:
        frame_size: The video's width and height, which some formats need for their intrinsics.
        camera_name: Selects one camera if the file has several.
        max_lines: The maximum line count of a text table.
    """
    if path.is_dir():
        if (found := find_directory_poses(path)) is None:
            raise InputError(f"{path}: the directory has no *.pose.txt files, and none of {', '.join(POSE_FILENAMES)}")
        if found.is_dir():
            return read_matrix_files(list_matrix_files(found), str(found))
        path = found
    suffix = path.suffix.lower()
    if suffix == ".json":
        return read_json_poses(path, frame_size, camera_name)
    if suffix in (".npy", ".npz"):
        return read_array_poses(path, frame_size)
    if suffix == ".bin" or path.name.lower() == "images.txt":
        return read_colmap_model(path)
    if suffix in UNSUPPORTED_SUFFIXES:
        raise InputError(f"{path}: {suffix} files are not read; save the poses with numpy.save, or as CSV")
    return read_pose_table(path, frame_size, max_lines)


def _check_time_order(pose_file: PoseFile, source: str) -> None:
    """Reject decreasing timestamps: the rows may be unsorted, or be a reversed trajectory with its old timestamps."""
    if pose_file.format == "TUM" and (times := pose_file.times) is not None:
        is_ordered = times[1:] >= times[:-1]
        if not is_ordered.all():
            raise InputError(
                f"{source}: the timestamp of pose {is_ordered.argmin() + 2} does not follow the previous one; "
                "sort the rows by time, or correct the timestamps"
            )
