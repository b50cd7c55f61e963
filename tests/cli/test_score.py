import subprocess
import sys

import numpy as np
import pytest

from support import clips
from wmenv.camera_files.realestate10k import read_camera, write_camera


@pytest.fixture
def video(tmp_path):
    return clips.save_video(tmp_path / "clips" / "[red]walk é.MP4", clips.get_frames("W:40"))


@pytest.mark.slow
def test_score_json_prints_only_one_object(cli, video):
    response = cli("score", video, "--program", "w", "--json")
    (result,) = response.results
    assert (response.status, result["task"], result["status"], result["case"]) == (
        0,
        "control",
        "scored",
        "[red]walk é",
    )
    assert result["gates"] == dict.fromkeys(["moved", "readable", "executed", "intact"], True)
    assert result["segments"][0]["frames"] == [0, 40]
    assert (result["metrics"]["image_quality"], result["notes"]["image_quality"]) == (None, "not asked for")
    assert (result["protocol"], result["estimator"]) == ("wmenv/2", "wmenv-tracks/2")


@pytest.mark.slow
def test_gated_video_exits_0_and_prints_reason(cli, video):
    response = cli("score", video, "--program", "S")
    assert response.status == 0
    assert "[red]walk é: control, gated, score 0.0" in response.out
    assert "not along the command" in response.out


@pytest.mark.slow
def test_corrupt_video_fails_without_affecting_others(cli, video):
    video.with_name("broken.mp4").write_bytes(video.read_bytes()[:5000])
    video.with_name("._resource.mp4").write_bytes(b"not a video")
    response = cli("score", video.parent, "--program", "W", "--json")
    assert [(result["status"], round(result["score"])) for result in response.results] == [
        ("scored", 100),
        ("failed", 0),
    ]
    assert response.status == 1


@pytest.mark.slow
def test_score_infers_command_from_iworld_filename(cli, tmp_path):
    clips.save_video(tmp_path / "sample_1_camera_1_1_0.mp4", clips.get_frames("W:40"))
    clips.save_video(tmp_path / "sample_2_memory_8.mp4", clips.get_frames("→:40 ←:40"))
    results = cli("score", tmp_path, "--json").results
    assert [result["task"] for result in results] == ["control", "memory"]
    assert all(result["score"] > 90 for result in results)


@pytest.mark.slow
def test_missing_suite_video_counts_as_failed(cli, tmp_path):
    clips.save_video(tmp_path / "control-000.mp4", clips.get_frames("W+→:80", "street:2"))
    results = cli("score", tmp_path, "--suite", "demo", "--cases", "1", "--json").results
    assert [result["status"] for result in results] == ["scored", "failed", "failed"]


@pytest.mark.slow
def test_camera_file_is_invariant_to_world_frame_and_length(cli, tmp_path):
    video = clips.save_video(tmp_path / "clip.mp4", clips.get_frames("D+←:40"))
    write_camera(tmp_path / "path.txt", clips.get_poses("W+→:80", "street:2")[-1] @ clips.get_poses("D+←:40")[::2])
    (result,) = cli("score", video, "--camera", tmp_path / "path.txt", "--json").results
    assert result["task"] == "camera"
    assert result["score"] > 95


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("missing.mp4",), "no such file"),
        (("empty.mp4",), "the file is empty"),
        (("clips", "--program", "W:4 rigth:4"), "did you mean 'right'"),
        (("clips", "--camera", "empty.mp4"), "at least 2 poses"),
        (("clips", "--metrics", "sharpness"), "did you mean 'sharpness_retention'"),
        (("clips", "--program", "W", "--suite", "demo"), "only one of"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_2(cli, video, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.mp4").touch()
    response = cli("score", *arguments)
    assert (response.status, response.out, response.err.count("\n")) == (2, "", 1)
    assert cause in response.err


def test_pose_writes_one_line_per_frame(cli, video, tmp_path):
    assert cli("pose", video, "--out", tmp_path / "pose.txt").status == 0
    positions = read_camera(tmp_path / "pose.txt")[:, :3, 3]
    assert len(positions) == 41
    assert positions[-1] / np.linalg.norm(positions[-1]) == pytest.approx([0, 0, 1], abs=0.02)


def test_list_shows_models_suites_and_actions(cli):
    assert all(name in cli("list").out for name in ("wmenv/SimFrozen-v0", "long-sim", "go-and-return"))
    assert "The camera tilts up" in cli("list", "actions").out


def test_help_imports_no_heavy_dependencies():
    script = "import sys; from wmenv.cli import main; main(['--help']); print(sorted(sys.modules))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert [name for name in ("numba", "cv2", "scipy", "av", "torch") if f"'{name}'" in loaded] == []


@pytest.mark.slow
def test_score_with_cached_kernels_skips_slow_imports(cli, video):
    cli("score", video, "--program", "W")  # fills numba's cache
    script = "import sys; from wmenv.cli import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, "score", video, "--program", "W", "--json"]
    modules = set(subprocess.check_output(command, text=True).splitlines()[-1].split())
    assert "numba" in modules
    assert not modules & {"numba.np.arraymath", "scipy.linalg", "scipy.ndimage", "scipy.spatial", "wmenv.worlds.sim"}
