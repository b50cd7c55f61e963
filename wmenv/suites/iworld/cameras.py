"""Conversion of iWorld-Bench camera files to Case fields.

An invalid file sets the field `flaw`.
"""

from pathlib import Path
from typing import Any

import numpy as np

from wmenv.camera_files.realestate10k import COLUMN_COUNT, MAX_POSES, read_camera
from wmenv.errors import InputError
from wmenv.geometry import Intrinsics, compute_pose_deltas, invert_poses, validate_poses
from wmenv.io.text import read_numbers
from wmenv.programs import Program
from wmenv.suites.iworld.filenames import KEY_SPEEDS, parse_filename_command

# A fraction of KEY_SPEEDS. The two dataset revisions differ by less on every axis, and any two actions by more.
KEY_SPEED_TOLERANCE = 0.35
# A principal point closer to the edge than this fraction of the frame is implausible, and is reset to the center.
PRINCIPAL_POINT_MARGIN = 0.2
# Some camera-following files list the 9 rotation values and then the translation. This reorders them as a 3x4 matrix.
ROTATION_FIRST_INDICES = np.array([[0, 1, 2, 9], [3, 4, 5, 10], [6, 7, 8, 11]])


def read_control_fields(file: Path | None, stem: str) -> dict[str, Any]:
    """Return the Case fields for the control or memory file named `stem`.

    In both dataset revisions `stem` encodes the keys, so the program is derived from it: every model receives the
    same command, and `file` may be None.
    """
    command = parse_filename_command(stem)
    if command is None:
        return read_camera_following_fields(file, stem)
    fields: dict[str, Any] = {"task": command.task, "group": command.group}
    try:
        poses = command.poses if file is None else read_camera(file)
    except InputError as error:
        return fields | _make_invalid_fields(error, file)
    if (
        np.abs((compute_pose_deltas(poses[:2]) - command.program.to_pose_deltas()[:1]) / KEY_SPEEDS).max()
        > KEY_SPEED_TOLERANCE
    ):
        return fields | {"flaw": f"{stem}.txt does not move the way that its name says"}
    program_poses = command.program.poses()
    matches_program = poses.shape == program_poses.shape and np.allclose(poses, program_poses, atol=1e-6)
    return fields | {"program": command.program, "reference": None if matches_program else _flatten_poses(poses)}


def read_camera_following_fields(file: Path | None, stem: str) -> dict[str, Any]:
    """Return the Case fields for a camera-following file.

    Poses are made relative to the first one, which removes an arbitrary origin and a global mirroring.
    """
    if file is None:
        hint = "set IWORLD_BENCH_ROOT to a checkout of github.com/EmbodiedCity/iWorld-Bench"
        return {"task": "camera", "flaw": f"{stem}.txt is not in camera_trajectories; {hint}"}
    try:
        poses, intrinsics, reference_fields = _read_reference(file)
    except InputError as error:
        return {"task": "camera"} | _make_invalid_fields(error, file)
    program = Program.from_poses(poses).round_actions()
    return {"task": "camera", "program": program, "intrinsics": _sanitize_intrinsics(intrinsics), **reference_fields}


def _read_reference(file: Path) -> tuple[np.ndarray, Intrinsics, dict[str, Any]]:
    """Return the (N, 4, 4) poses, the intrinsics, and the Case field that the iworld protocol compares against."""
    rows = read_numbers(file, COLUMN_COUNT, MAX_POSES)
    intrinsics, values = Intrinsics(*rows[0, 1:5].tolist()), rows[:, 7:]
    try:
        poses = invert_poses(validate_poses(values.reshape(-1, 3, 4), str(file)))
    except InputError as error:
        try:
            poses = invert_poses(validate_poses(values[:, ROTATION_FIRST_INDICES], str(file)))
        except InputError:
            raise error from None
        return poses, intrinsics, {"raw_reference": tuple(map(tuple, values.tolist()))}
    return poses, intrinsics, {"reference": _flatten_poses(poses)}


def _sanitize_intrinsics(intrinsics: Intrinsics) -> Intrinsics | None:
    """Return None for an implausible focal length, and recenter an implausible principal point."""
    if not (0 < intrinsics.fx < 10 and 0 < intrinsics.fy < 10):
        return None
    return (
        intrinsics
        if max(abs(intrinsics.cx - 0.5), abs(intrinsics.cy - 0.5)) < 0.5 - PRINCIPAL_POINT_MARGIN
        else Intrinsics(intrinsics.fx, intrinsics.fy)
    )


def _flatten_poses(poses: np.ndarray) -> tuple[tuple[float, ...], ...]:
    """Convert (frames, 4, 4) `poses` to one tuple of 12 values per frame."""
    return tuple(map(tuple, poses[:, :3].reshape(-1, 12).round(9).tolist()))


def _make_invalid_fields(error: InputError, file: Path | None) -> dict[str, Any]:
    """Return the `flaw` field for `error`, with the path of `file` reduced to its name."""
    return {"flaw": str(error).replace(str(file), file.name if file else "")}
