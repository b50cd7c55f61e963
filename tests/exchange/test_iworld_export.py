import csv

import numpy as np
import pytest

import wmenv
from wmenv.cli import main
from wmenv.suites import load_suite


@pytest.fixture(scope="module")
def export_directory(tmp_path_factory):
    run_directory, output_directory = tmp_path_factory.mktemp("run"), tmp_path_factory.mktemp("out")
    tasks = ["--task", "control-2", "--task", "memory", "--task", "camera", "--cases", "1"]
    size = ["--set", "width=208", "--set", "height=120", "--metrics", "color_temperature"]
    assert main(["run", "--model", "sim", "--suite", "iworld-sim", *tasks, *size, "--out", str(run_directory)]) == 0
    assert main(["export", str(run_directory), "--out", str(output_directory)]) == 0
    return output_directory / "sim"


def read_csv(path):
    return list(csv.reader(path.read_text(encoding="utf-8").splitlines()))


@pytest.mark.slow
def test_exported_video_names_encode_the_command(export_directory):
    names = sorted(video.relative_to(export_directory).as_posix() for video in export_directory.rglob("*.mp4"))
    assert names == [
        "CameraFollowing/generated_videos/camera-000.mp4",
        "Diff/generated_videos/control-2-000_camera_2_0_5.mp4",
        "Mem/generated_videos/memory-000_memory_1.mp4",
    ]
    reference = np.load(export_directory / "CameraFollowing/source_reference_npz/camera-000.npz")["data"]
    poses = load_suite("iworld-sim", 1)[-1].program.poses()
    assert np.allclose(reference[:, :, :3] * [1, -1, -1], poses[:, :3, :3].swapaxes(1, 2))


def test_exported_reports_match_scores_of_exported_videos(export_directory):
    reports, (video,) = export_directory / "Diff" / "reports", export_directory.glob("Diff/*/*.mp4")
    metrics = wmenv.score(video, protocol="iworld").metrics
    assert read_csv(reports / "video_Hue_Diff_generated_videos_L15.csv") == [
        ["Video_Name", "Hue_Score"],
        [video.name, str(metrics["color_temperature"])],
    ]
    passed = int(metrics["trajectory_accuracy"] >= 0.55)
    assert read_csv(reports / "video_Trajectory_Acc_vipe_output_pose_MAX_WORKERS4.csv")[1] == [
        f"{video.stem}.npz",
        str(passed),
        str(metrics["trajectory_accuracy"]),
    ]
    (levels,) = reports.glob("level_success_rate_Trajectory_Acc_*")
    assert read_csv(levels)[1] == ["2", f"{passed}.0", "1", str(passed), str(1 - passed)]
    assert ["Trajectory_Acc", "substitute: our poses for ViPE's"] in read_csv(reports / "fidelity.csv")
    assert not list(reports.glob("*Memory*")) and list(export_directory.glob("Mem/reports/summary_Memory_MSE_*"))
