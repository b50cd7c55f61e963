"""The 19-column text format of RealEstate10K and iWorld-Bench."""

import io
from os import PathLike
from pathlib import Path

import numpy as np

from wmenv.geometry import BENCHMARK_INTRINSICS, Intrinsics, invert_poses, validate_poses
from wmenv.io.storage import write_file_atomically
from wmenv.io.text import read_numbers

COLUMN_COUNT = 19
MAX_POSES = 100_000


def read_camera(path: str | PathLike[str]) -> np.ndarray:
    """Read a file that must have 19 columns, as a benchmark's do, as (N, 4, 4) camera-to-world poses."""
    rows = read_numbers(path, COLUMN_COUNT, MAX_POSES)
    return invert_poses(validate_poses(rows[:, 7:].reshape(-1, 3, 4), str(path)))


def write_camera(path: str | PathLike[str], poses: np.ndarray, intrinsics: Intrinsics = BENCHMARK_INTRINSICS) -> None:
    """Write (N, 4, 4) camera-to-world `poses` as 19-column world-to-camera lines, after one empty line.

    CameraCtrl and VideoX-Fun discard the first line, which in RealEstate10K is a URL. Other readers reject text there.
    """
    write_file_atomically(Path(path), encode_camera(poses, intrinsics))


def encode_camera(poses: np.ndarray, intrinsics: Intrinsics) -> bytes:
    leading_columns = np.tile([0, *intrinsics, 0, 0], (len(poses), 1))
    rows = np.hstack([leading_columns, invert_poses(poses)[:, :3].reshape(-1, 12)])
    np.savetxt(content := io.BytesIO(), rows.round(9) + 0.0, fmt="%.9f")
    return b"\n" + content.getvalue()
