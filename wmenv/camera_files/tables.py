"""Trajectories that are plain numbers, identified by their shape: text tables, arrays and per-frame matrix files."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from wmenv.camera_files.conventions import WORLD_TO_CAMERA, Convention
from wmenv.camera_files.pose_file import FrameSize, PoseFile, compose_matrices, normalize_intrinsics, parse_matrices
from wmenv.camera_files.table_header import PoseColumns, find_pose_columns
from wmenv.errors import InputError
from wmenv.geometry import ROTATION_TOLERANCE, Intrinsics
from wmenv.io.images import get_natural_sort_key
from wmenv.io.text import read_data_lines, read_numbers

# 7-Scenes' frame-000000.pose.txt, and ScanNet's pose/0.txt.
MATRIX_FILE_PATTERN = re.compile(r"(.*\d)[._-]pose\.txt|(\d+)\.txt", re.IGNORECASE)
TUM_COLUMNS = PoseColumns([1, 2, 3], [4, 5, 6, 7], 0)


def read_pose_table(path: Path, frame_size: FrameSize | None, max_lines: int | None) -> PoseFile:
    rows = read_numbers(path, max_lines=max_lines)
    if not rows.size:
        raise InputError(f"{path}: not a table of numbers; expected at least 2 poses, one on each line")
    if columns := find_pose_columns(path, rows.shape[1]):
        matrices = compose_matrices(rows[:, columns.position], rows[:, columns.quaternion], str(path))
        times = None if columns.time is None else rows[:, columns.time]
        return PoseFile("TUM", matrices, times=times, is_convention_assumed=columns != TUM_COLUMNS)
    if rows.shape[1] == 4:
        rows = _split_stacked_matrices(rows, path)
    pose_file = parse_pose_array(rows, str(path), frame_size)
    if pose_file.format == "KITTI" and frame_size:
        return pose_file._replace(intrinsics=_read_kitti_intrinsics(path, frame_size))
    return pose_file


def parse_pose_array(values: Any, source: str, frame_size: FrameSize | None = None) -> PoseFile:
    """Parse an array or tensor of one matrix or table row per pose, with an optional batch axis of 1."""
    try:
        rows = np.array(values.detach().cpu().double().numpy() if hasattr(values, "detach") else values, float)
    except (ValueError, TypeError) as error:
        raise InputError(f"{source}: the poses are not an array of numbers ({error!s:.100})") from None
    if rows.ndim > 2 and len(rows) == 1 and rows.shape[1:] not in ((3, 4), (4, 4)):
        rows = rows[0]
    match rows.shape[1] if rows.ndim == 2 else None:
        case None | 16:
            return PoseFile("matrix", parse_matrices(rows, source), is_convention_assumed=True)
        case 19:
            matrices = parse_matrices(rows[:, 7:], source)
            intrinsics = Intrinsics(*rows[0, 1:5].tolist())
            return PoseFile("RE10K", matrices, WORLD_TO_CAMERA, rows[:, 0] / 1e6, intrinsics=intrinsics)
        case 12:
            return PoseFile("KITTI", parse_matrices(rows, source), is_convention_assumed=True)
        case 8:
            return PoseFile("TUM", compose_matrices(rows[:, 1:4], rows[:, 4:], source), times=rows[:, 0])
        case 7:
            return PoseFile(
                "TartanAir",
                compose_matrices(rows[:, :3], rows[:, 3:], source),
                Convention(axes="ned"),
                intrinsics=Intrinsics.from_focal_length(0.5, *frame_size) if frame_size else None,
                is_convention_assumed=True,
            )
    raise InputError(
        f"{source}: {rows.shape[1]} columns; poses have 19 (RE10K), 16 (matrix), 12 (KITTI), 8 (TUM) or 7 (TartanAir)"
    )


def list_matrix_files(directory: Path) -> dict[str, Path]:
    """Return the per-frame matrix files in `directory` by frame name, in natural sort order."""
    files = sorted(directory.glob("[!.]*"), key=lambda file: get_natural_sort_key(file.name))
    return {match[1] or match[2]: file for file in files if (match := MATRIX_FILE_PATTERN.fullmatch(file.name))}


def read_matrix_files(files: dict[str, Path], source: str) -> PoseFile:
    """Read one camera-to-world matrix from each of `files`, as returned by `list_matrix_files`."""
    matrices = []
    for file in files.values():
        if len(matrix := read_numbers(file, 4)) not in (3, 4):
            raise InputError(f"{file}: expected one 3x4 or 4x4 matrix, found {len(matrix)} rows")
        matrices.append(matrix[:3])
    return PoseFile("7-Scenes", parse_matrices(matrices, source), names=list(files))


def _split_stacked_matrices(rows: np.ndarray, path: Path) -> np.ndarray:
    """Convert (3 N, 4) or (4 N, 4) `rows` to N matrices."""
    row_count = 4 if len(rows) > 3 and np.allclose(rows[3], [0, 0, 0, 1], atol=ROTATION_TOLERANCE) else 3
    if len(rows) % row_count:
        raise InputError(f"{path}: {len(rows)} rows of 4 columns are not a sequence of {row_count}x4 matrices")
    return rows.reshape(-1, row_count, 4)


def _read_kitti_intrinsics(path: Path, frame_size: FrameSize) -> Intrinsics | None:
    """Read the intrinsics from calib.txt. All four rectified cameras share them."""
    for calibration in (path.with_name("calib.txt"), path.parent.parent / "sequences" / path.stem / "calib.txt"):
        with suppress(ValueError, StopIteration):
            line = next(line for line in read_data_lines(calibration) if line.startswith("P"))
            fx, _, cx, _, _, fy, cy = map(float, line.split()[1:8])
            return normalize_intrinsics(fx, fy, cx, cy, frame_size)
    return None
