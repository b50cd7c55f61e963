import json

import cv2
import numpy as np
import pytest

from support.pose_writers import to_quaternions, write_colmap_binary, write_seven_scenes, write_worldplay
from wmenv.camera_files.formats import read_poses
from wmenv.camera_files.realestate10k import write_camera
from wmenv.curation.frame_reader import compute_frame_times
from wmenv.curation.pose_check import check_poses
from wmenv.curation.pose_timing import assign_pose_times, covers_interval
from wmenv.curation.sources import find_sources
from wmenv.errors import InputError
from wmenv.geometry import Intrinsics, compose_poses, interpolate_poses, invert_poses, rebase_to_first_pose

COUNT, WIDTH, HEIGHT = 12, 64, 48
INTRINSICS = Intrinsics.from_focal_length(0.5, WIDTH, HEIGHT)


def make_trajectory(time):
    """Return poses that translate along and rotate about every axis, starting away from the origin."""
    time = np.asarray(time)[:, None]
    start = compose_poses(np.array([1.0, 2, 3]), np.array([0.3, -0.5, 0.2]))
    return start @ compose_poses(time * [0.3, -0.2, 0.5] + time**2 * [0.1, 0, 0], time * [0.15, 0.3, -0.1])


POSES = make_trajectory(np.arange(COUNT) / 10)


def write_frames(directory, name):
    directory.mkdir(parents=True)
    for index in range(COUNT):
        cv2.imwrite(str(directory / name(index)), np.zeros((HEIGHT, WIDTH, 3), np.uint8))


def write_re10k(root):
    write_frames(root / "abc", lambda index: f"{900_000 + index * 100_000}.png")
    write_camera(root / "abc.txt", POSES, INTRINSICS)
    (root / "abc.txt").write_text("https://example.org/watch\n" + (root / "abc.txt").read_text())


def write_tum(root):
    write_frames(root / "rgb", lambda index: f"{1305031102 + index / 10:.6f}.png")
    write_frames(root / "depth", lambda index: f"{1305031102 + index / 10:.6f}.png")
    time = np.arange(-50, 150) / 100 + 0.003
    rows = np.column_stack([1305031102 + time, make_trajectory(time)[:, :3, 3], to_quaternions(make_trajectory(time))])
    np.savetxt(root / "groundtruth.txt", rows, "%.6f", header="timestamp tx ty tz qx qy qz qw")


def write_kitti(root):
    write_frames(root / "sequences/04/image_2", "{:06}.png".format)
    (root / "sequences/04/calib.txt").write_text("P0: 32 0 32 0 0 32 24 0 0 0 1 0\n")
    (root / "poses").mkdir()
    np.savetxt(root / "poses/04.txt", POSES[:, :3].reshape(-1, 12))


def write_tartanair(root):
    write_frames(root / "P001/image_left", "{:06}_left.png".format)
    right, down, forward = POSES[:, :3, :3].transpose(2, 0, 1)
    body = np.stack([forward, right, down], axis=2)
    np.savetxt(root / "P001/pose_left.txt", np.column_stack([POSES[:, :3, 3], to_quaternions(body)]))


def write_colmap(root):
    write_frames(root / "images", "frame {}.jpg".format)
    (root / "sparse/0").mkdir(parents=True)
    (root / "sparse/0/cameras.txt").write_text("# Camera list\n7 SIMPLE_RADIAL 128 96 64 64 48 0.01\n")
    rows = np.column_stack([np.roll(to_quaternions(invert_poses(POSES)), 1, axis=1), invert_poses(POSES)[:, :3, 3]])
    points = ["", "1.5 2.5 -1 " * 4]
    lines = [f"{n + 1} {' '.join(map(str, row))} 7 frame {n}.jpg\n{points[n % 2]}\n" for n, row in enumerate(rows)]
    (root / "sparse/0/images.txt").write_text("# Image list\n" + "".join(reversed(lines)))


def write_nerf(root):
    write_frames(root / "train", "r_{}.png".format)
    listed = [
        {"file_path": f"./train/r_{index}", "transform_matrix": (pose * [1, -1, -1, 1]).tolist()}
        for index, pose in enumerate(POSES)
    ]
    (root / "transforms.json").write_text(json.dumps({"camera_angle_x": np.pi / 2, "frames": listed[::-1]}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", [write_re10k, write_tum, write_kitti, write_tartanair, write_colmap, write_nerf])
def test_read_poses_returns_same_trajectory_for_each_layout(layout, encoding, tmp_path):
    layout(tmp_path)
    (source,) = find_sources([tmp_path])
    source.pose_file.write_text(source.pose_file.read_text(), encoding, newline="\r\n")
    external, times = read_poses(source.pose_file, (WIDTH, HEIGHT)), compute_frame_times(source, np.zeros(COUNT), 10)
    assert external.format.lower() == layout.__name__.removeprefix("write_")
    assert interpolate_poses(*assign_pose_times(external, source, times), times) == pytest.approx(POSES, abs=1e-4)
    assert external.intrinsics == (None if layout is write_tum else pytest.approx(INTRINSICS))


@pytest.mark.parametrize(
    ("writer", "directory", "name"),
    [(write_colmap_binary, "images", "frame {}.png"), (write_seven_scenes, "", "frame-{:06}.color.png")],
)
def test_poses_are_matched_to_frames_by_name(writer, directory, name, tmp_path):
    write_frames(tmp_path / "scene" / directory, name.format)
    writer(tmp_path / "scene", POSES[:-2])
    (source,) = find_sources([tmp_path])
    times, poses = assign_pose_times(read_poses(source.pose_file), source, np.arange(COUNT))
    assert times.tolist() == list(range(COUNT - 2)) and poses == pytest.approx(POSES[:-2])


def test_latent_poses_are_assigned_to_every_fourth_frame(tmp_path):
    (tmp_path / "a.mp4").touch()
    write_worldplay(tmp_path, POSES[:3])
    (source,) = find_sources([tmp_path])
    assert assign_pose_times(read_poses(source.pose_file), source, np.arange(9))[0].tolist() == [0, 4, 8]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "not a table"),
        ("A caption, and no poses.\nMore of it.", "not a table"),
        ("1 2 3\n4 5 6", "3 columns"),
        ("0 0 0 0 0 0 1\n0 0 0 0 0 0 0", "pose 2 is not a rotation"),
        ("2 0 0 0 0 1 0 0 0 0 1 0\n" * 2, "pose 1 is not a rotation"),
    ],
)
def test_read_poses_rejects_invalid_file(text, expected, tmp_path):
    (tmp_path / "clip.txt").write_text(text)
    with pytest.raises(InputError, match=expected):
        read_poses(tmp_path / "clip.txt")


def test_covers_interval_rejects_gaps_and_extrapolation():
    pose_times = np.array([0, 0.5, 1, 4, 4.5])
    assert [covers_interval(pose_times, *span) for span in [(0, 1), (0.5, 4), (4, 4.6), (4, 5)]] == [
        True,
        False,
        True,
        False,
    ]


def flip_axes(*signs):
    return np.diag([*signs, 1.0]) @ POSES @ np.diag([*signs, 1.0])


@pytest.mark.parametrize(
    ("external", "convention_error"),
    [
        (POSES, None),
        (invert_poses(POSES), "the matrices are inverted"),
        (flip_axes(1, -1, 1), "the y axis is flipped"),
        (flip_axes(1, -1, -1), "the y and z axes are flipped, as in OpenGL"),
        (POSES * [-1, 1, 1, 1], "the x axis is flipped"),
        (invert_poses(flip_axes(1, 1, -1)), "the matrices are inverted and the z axis is flipped"),
    ],
)
def test_check_poses_identifies_and_corrects_convention(external, convention_error):
    estimated, in_other_units = rebase_to_first_pose(POSES), external.copy()
    in_other_units[:, :3, 3] *= 30
    result = check_poses(in_other_units, estimated)
    assert result.convention_error == convention_error
    assert result.poses == pytest.approx(estimated, abs=1e-6)


def test_check_poses_rejects_unrelated_trajectory():
    turning = compose_poses(np.zeros((COUNT, 3)), np.linspace(0, 1, COUNT)[:, None] * [0, 0, 0.6])
    assert check_poses(turning, rebase_to_first_pose(POSES)).poses is None
