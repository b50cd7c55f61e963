import re

import numpy as np
import pytest

from wmenv import Program, geometry
from wmenv.api.video_scoring import load_external_poses
from wmenv.camera_files import read_camera, write_camera
from wmenv.errors import InputError

POSES = Program.parse("W+→:6 A+↑:5").poses()


@pytest.fixture
def camera_file(tmp_path):
    write_camera(tmp_path / "camera.txt", POSES)
    return tmp_path / "camera.txt"


def test_write_camera_writes_19_columns_world_to_camera(camera_file):
    rows = np.loadtxt(camera_file)
    assert rows.shape == (12, 19) and len(camera_file.read_text().splitlines()[1:]) == 12
    assert rows[-1, 7:].reshape(3, 4) == pytest.approx(np.linalg.inv(POSES[-1])[:3], abs=1e-8)


@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace(" ", "\t") + "\n\n",
        lambda text: text.replace(" ", ", "),
        lambda text: text.replace(" ", ";").replace(".", ","),
        lambda text: text.replace(" ", "\t").replace(".", ","),
        lambda text: "time,fx,fy\n" + re.sub(r"(\S+) ?", r'"\1",', text) + ",,,\n",
        lambda text: "https://example.org/watch\n# a comment\n" + text,
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_camera_accepts_delimiters_headers_and_encodings(camera_file, reformat, encoding):
    camera_file.write_bytes(reformat(camera_file.read_text()).encode(encoding))
    assert read_camera(camera_file) == pytest.approx(POSES, abs=1e-8)


@pytest.mark.parametrize(
    ("corrupt", "expected_message"),
    [
        (lambda text: "", "at least 2 poses"),
        (lambda text: text.replace("0.000000000", "#REF!", 1), "line 2: .*'#REF!'"),
        (lambda text: text + "1 2 3", "line 14: expected 19 numbers"),
        (lambda text: text.replace("1.000000000", "one", 1), "line 2: .*'one'"),
        (lambda text: text.replace("1.000000000", "nan", 1), "pose 1 .*NaN"),
        (lambda text: text.replace("1.000000000", "2", 1), "pose 1 is not a rotation"),
    ],
)
def test_read_camera_reports_malformed_file(camera_file, corrupt, expected_message):
    camera_file.write_text(corrupt(camera_file.read_text()))
    with pytest.raises(InputError, match=expected_message):
        read_camera(camera_file)


@pytest.mark.parametrize(
    ("arrays", "expected_estimator"),
    [
        ({"data": POSES, "inds": np.arange(12)}, "vipe"),
        ({"extrinsic": geometry.invert_poses(POSES)[:, :3]}, "vggt"),
        ({"extrinsics": geometry.invert_poses(POSES)[None, :, :3].astype(np.float32)}, "vggt"),
    ],
)
def test_load_external_poses_applies_estimator_convention(tmp_path, arrays, expected_estimator):
    np.savez(tmp_path / "poses.npz", **arrays)
    external = load_external_poses(tmp_path / "poses.npz")
    assert external.poses == pytest.approx(POSES, abs=1e-6)
    assert external.estimator == expected_estimator


def test_read_camera_lists_keys_of_unknown_archive(tmp_path):
    np.savez(tmp_path / "poses.npz", depth=np.zeros(3))
    with pytest.raises(InputError, match="found depth"):
        read_camera(tmp_path / "poses.npz")
