"""Seeded property tests: a pose file that is reformatted or damaged gives the same poses, or an InputError."""

import re
from pathlib import Path

import numpy as np
import pytest

from support.pose_writers import WRITERS, sample_poses, save_rows, to_quaternions, write_colmap_text
from wmenv.camera_files import read_camera
from wmenv.camera_files.conventions import AXES
from wmenv.camera_files.formats import load_trajectory
from wmenv.errors import InputError

BINARY_FORMATS = ("npy", "ViPE", "VGGT", "MegaSaM", "w2c key", "COLMAP binary")
TEXT_FORMATS = [name for name in WRITERS if name not in BINARY_FORMATS]
NUMBER_PATTERN = re.compile(r'(?<![\w"./-])-?\d+(\.\d+)?(e[-+]\d+)?(?![\w".])')
# The camera's x, y and z axes in each convention.
AXIS_DIRECTIONS = {
    "opencv": "right down forward",
    "opengl": "right up back",
    "ned": "forward right down",
    "unreal": "forward right up",
    "unity": "right up forward",
}
UNIT_VECTORS = dict(zip(("right", "down", "forward", "left", "up", "back"), [*np.eye(3), *-np.eye(3)], strict=True))
# The position's and the quaternion's column names, with {} for the axis.
COLUMN_NAMES = [
    ("{}", "q{}"),
    ("T{}", "Q{}"),
    ("pos_{}", "quat_{}"),
    ("{} (m)", "r{}"),
    ("p_RS_R_{} [m]", "q_RS_{} []"),
    ("field.pose.position.{}", "field.pose.orientation.{}"),
    ("Position {}", "Rotation {}"),
    ("t{}", "{}"),
]


def convert_to_convention(poses, direction, axes):
    basis = np.eye(4)
    basis[:3, :3] = np.transpose([UNIT_VECTORS[name] for name in AXIS_DIRECTIONS[axes].split()])
    matrices = basis.T @ poses @ basis if np.linalg.det(basis) < 0 else poses @ basis
    return np.linalg.inv(matrices) if direction == "w2c" else matrices


@pytest.mark.parametrize("format_name", ["TUM", "KITTI", "column-major", "stacked 4x4", "named columns", "npy"])
def test_round_trip_over_conventions_units_and_number_formats(format_name, tmp_path):
    rng = np.random.default_rng(0)
    for seed, (direction, axes) in enumerate((direction, axes) for direction in ("c2w", "w2c") for axes in AXES):
        poses, number_format = sample_poses(seed), rng.choice(["{:.9f}", "{:+.7E}", "{:18.9f}", "{:.8g}"])
        poses[:, :3, 3] *= (unit := 10.0 ** rng.integers(-3, 6)) / np.abs(poses[:, :3, 3]).max()
        path = WRITERS[format_name](tmp_path, convert_to_convention(poses, direction, axes))
        if format_name != "npy":
            path.write_text(NUMBER_PATTERN.sub(lambda m, f=number_format: f.format(float(m[0])), path.read_text()))
        actual = read_camera(path, f"{direction}-{axes}")
        assert actual[:, :3, :3] == pytest.approx(poses[:, :3, :3], abs=1e-6)
        assert actual[:, :3, 3] == pytest.approx(poses[:, :3, 3], abs=1e-5 * unit)


@pytest.mark.parametrize("format_name", TEXT_FORMATS)
def test_damaged_number_never_changes_a_pose(format_name, tmp_path):
    rng, poses = np.random.default_rng(0), sample_poses(0)[:4]
    source = WRITERS[format_name](tmp_path, poses)
    files = sorted(filter(Path.is_file, tmp_path.rglob("*")))
    for _ in range(15):
        original = (file := files[rng.integers(len(files))]).read_text()
        number = (numbers := list(NUMBER_PATTERN.finditer(original)))[rng.integers(len(numbers))]
        replacement = rng.choice(["", "nan", "-inf", "n/a", "#REF!", "null", "1e999", f"{number[0]} {number[0]}"])
        file.write_text(original[: number.start()] + replacement + original[number.end() :])
        try:
            assert read_camera(source) == pytest.approx(poses, abs=1e-5), (replacement, number)
        except InputError as error:
            assert str(tmp_path) in str(error) and "\n" not in str(error)
        file.write_text(original)


@pytest.mark.parametrize(("position_name", "quaternion_name"), COLUMN_NAMES)
def test_header_sets_column_order(position_name, quaternion_name, tmp_path):
    rng, poses = np.random.default_rng(0), sample_poses(0)
    names = [*map(position_name.format, "xyz"), *map(quaternion_name.format, "xyzw")]
    columns = np.c_[poses[:, :3, 3], to_quaternions(poses), np.arange(len(poses)), rng.normal(size=(len(poses), 3))]
    for extra_names in ([], [""], ["#timestamp [ns]"], ["frame", "v_x", "v_y", "v_z"]):
        for delimiter in ",;\t":
            order = rng.permutation(7 + len(extra_names))
            header = delimiter.join(np.array(names + extra_names)[order]) + delimiter * (len(extra_names) > 1)
            np.savetxt(tmp_path / "a.csv", columns[:, order], delimiter=delimiter, header=header, comments="")
            assert read_camera(tmp_path / "a.csv") == pytest.approx(poses, abs=1e-9), header


@pytest.mark.parametrize(
    "header",
    [
        "time tx ty tz qw qx qy qz",
        "Format: t[s] x [m] y [m] z [m] qw qx qy qz, in the world frame",
        "x y z qw qx qy qz",
    ],
)
def test_comment_sets_quaternion_order(header, tmp_path):
    poses = sample_poses(0)
    rows = np.c_[np.arange(len(poses)), poses[:, :3, 3], np.roll(to_quaternions(poses), 1, axis=1)]
    np.savetxt(tmp_path / "a.txt", rows, header=header)
    assert read_camera(tmp_path / "a.txt") == pytest.approx(poses)


def test_header_with_ambiguous_position_is_rejected(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.ones((2, 10)), header="ax ay az bx by bz qw qx qy qz")
    with pytest.raises(InputError, match="name the columns tx, ty, tz"):
        read_camera(tmp_path / "a.txt")


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("has_translation", [False, True])
def test_rounding_error_in_constant_entries_is_ignored(is_transposed, has_translation, tmp_path):
    poses = sample_poses(0)
    poses[:, :3, 3] *= has_translation or is_transposed  # a transposed rotation cannot be recognized
    matrices = poses.copy()
    matrices[:, 3] += np.random.default_rng(0).normal(0, 1e-8, (len(poses), 4))
    rows = matrices.swapaxes(1, 2).reshape(-1, 16) if is_transposed else matrices.reshape(-1, 4)
    assert read_camera(save_rows(tmp_path / "a.txt", rows)) == pytest.approx(poses)


def test_matrix_with_translation_in_last_row_and_last_column_is_rejected():
    poses = sample_poses(0)
    poses[2] = poses[2].T.copy()
    with pytest.raises(InputError, match="the last row of pose 3"):
        load_trajectory(poses)


@pytest.mark.parametrize("times", [[2, 1, 0], [0, np.nan, 2]])
def test_rows_out_of_time_order_are_rejected(times, tmp_path):
    poses = sample_poses(0)[:3]
    with pytest.raises(InputError, match="the timestamp of pose 2"):
        read_camera(save_rows(tmp_path / "a.txt", np.c_[times, poses[:, :3, 3], to_quaternions(poses)]))


@pytest.mark.parametrize("name", ["{:04}", "frame {}", "my photos/{}.JPG"])
def test_colmap_text_model_accepts_any_image_name(name, tmp_path):
    poses = sample_poses(0)
    assert read_camera(write_colmap_text(tmp_path, poses, name)) == pytest.approx(poses)


def test_arrays_in_any_memory_layout_are_read_and_other_binary_formats_are_named(tmp_path):
    poses = sample_poses(0)
    np.save(tmp_path / "a.npy", np.asfortranarray(poses, ">f4"))
    assert read_camera(tmp_path / "a.npy") == pytest.approx(poses, abs=1e-5)
    with pytest.raises(InputError, match=r"\.pt files are not read; save the poses with numpy\.save"):
        read_camera((tmp_path / "a.npy").rename(tmp_path / "a.pt"))
