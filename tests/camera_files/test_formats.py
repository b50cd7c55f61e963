"""Seeded property tests of the pose readers."""

import json
from pathlib import Path

import numpy as np
import pytest

from support.pose_writers import WRITERS, sample_poses, save_arrays, write_colmap_binary
from wmenv import Program
from wmenv.camera_files import read_camera
from wmenv.camera_files.formats import load_trajectory, read_poses
from wmenv.camera_files.scale import normalize_translation
from wmenv.errors import InputError
from wmenv.geometry import rebase_to_first_pose


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("format_name", WRITERS)
def test_random_trajectory_round_trips(format_name, seed, tmp_path):
    poses = sample_poses(seed)
    assert read_camera(WRITERS[format_name](tmp_path, poses)) == pytest.approx(poses, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("format_name", WRITERS)
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::SyntaxWarning")
def test_corrupt_file_loads_or_raises_single_line_error(format_name, tmp_path):
    rng, source = np.random.default_rng(0), WRITERS[format_name](tmp_path, sample_poses(0)[:3])
    files = sorted(filter(Path.is_file, tmp_path.rglob("*")))
    for _ in range(40):
        file = files[rng.integers(len(files))]
        content = bytearray(original := file.read_bytes())
        content[rng.integers(len(content))] = rng.choice(list(b'\0\xff9e-,[]{" \n'))
        file.write_bytes(content[: rng.integers(len(content))] if rng.random() < 0.2 else content)
        try:
            assert np.isfinite(read_camera(source)).all()
        except InputError as error:
            assert "\n" not in str(error)
        file.write_bytes(original)


@pytest.mark.parametrize(
    ("convention", "convert"),
    [
        ("w2c", np.linalg.inv),
        ("OpenGL", lambda poses: poses * [1, -1, -1, 1]),
        ("world-to-camera-opengl", lambda poses: np.linalg.inv(poses * [1, -1, -1, 1])),
        ("unity", lambda poses: np.diag([1, -1, 1, 1]) @ poses * [1, -1, 1, 1]),
    ],
)
def test_convention_overrides_format(convention, convert, tmp_path):
    path = WRITERS["KITTI"](tmp_path, convert(poses := sample_poses(1)))
    assert read_camera(path, convention) == pytest.approx(poses, abs=1e-6)


@pytest.mark.parametrize("convention", ["", "w2c-c2w", "blender"])
def test_invalid_convention_lists_choices(convention):
    with pytest.raises(InputError, match="c2w, w2c"):
        load_trajectory(sample_poses(0), convention)


def test_recammaster_file_needs_camera_name_and_uses_unreal_axes(tmp_path):
    start = "[1 0 0 0] [0 1 0 0] [0 0 1 0] [0 0 0 1] "
    yawed_right_and_raised = "[0 1 0 0] [-1 0 0 0] [0 0 1 0] [3 0 2 1] "
    entries = {"frame0": {"cam01": start, "cam02": start}, "frame1": {"cam01": start, "cam02": yawed_right_and_raised}}
    (path := tmp_path / "a.json").write_text(json.dumps(entries))
    _, _, forward, position = read_camera(f"{path}:cam02")[1, :3].T
    assert (forward.tolist(), position.tolist()) == ([1, 0, 0], [0, -2, 3])
    with pytest.raises(InputError, match=r"cam01, cam02; select one, as in .*a\.json:cam01"):
        read_camera(path)


@pytest.mark.parametrize(
    ("model_id", "parameters", "expected"),
    [
        (0, [32, 16, 24], (0.5, 2 / 3, 0.25, 0.5)),
        (7, [32, 48, 16, 24, 0.1], (0.5, 1, 0.25, 0.5)),
        (11, [32, 48, 16, 24, *[0.1] * 12], (0.5, 1, 0.25, 0.5)),
        (12, [32, 16, 24, 0.1], (0.5, 2 / 3, 0.25, 0.5)),
        (17, [64, 48], None),
    ],
)
def test_colmap_intrinsics_follow_camera_model(model_id, parameters, expected, tmp_path):
    write_colmap_binary(tmp_path, sample_poses(0), model_id, parameters)
    assert read_poses(tmp_path).intrinsics == pytest.approx(expected)


def test_vipe_keyframes_are_interpolated(tmp_path):
    poses, indices = Program.parse("W:4 →:6").poses(), np.array([0, 4, 5, 10])
    assert read_camera(save_arrays(tmp_path, data=poses[indices], inds=indices)) == pytest.approx(poses)
    with pytest.raises(InputError, match="'inds' must be"):
        read_camera(save_arrays(tmp_path, data=poses[indices], inds=indices[::-1]))


@pytest.mark.parametrize("unit", [1e-6, 0.01, 1, 1e4])
def test_normalize_translation_restores_key_speed(unit):
    poses = Program.parse("W:8 none:4 →:8 A+S:8").poses()
    moved = sample_poses(0)[0] @ poses
    moved[:, :3, 3] *= unit
    assert rebase_to_first_pose(normalize_translation(moved, 28)) == pytest.approx(poses, abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_normalize_translation_does_not_amplify_jitter(seed):
    poses = Program.parse("→:40").poses()
    poses[:, :3, 3] = np.random.default_rng(seed).normal(0, 1e-4, (41, 3))
    assert not normalize_translation(poses, 40)[:, :3, 3].any()
