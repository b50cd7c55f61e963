"""The closed-model workflow: export a suite, import the generated videos, and score them as a run."""

import csv
import json
import shutil

import numpy as np
import pytest

import wmenv
from support import clips
from support.processes import make_suite, snapshot_directory
from wmenv.camera_files.realestate10k import read_camera
from wmenv.cases import Case
from wmenv.episodes import read_episode
from wmenv.errors import InputError
from wmenv.exchange.suite_export import export_suite
from wmenv.exchange.video_import import import_videos
from wmenv.exchange.video_matching import Submission
from wmenv.io.images import read_image
from wmenv.programs import Program
from wmenv.video import encode_video

SUITE_OPTIONS = ("--suite", "demo", "--cases", "1")


def read_exported_rows(export_directory):
    return [json.loads(line) for line in (export_directory / "cases.jsonl").read_text(encoding="utf-8").splitlines()]


@pytest.mark.slow
def test_export_writes_every_applicable_encoding(cli, tmp_path):
    assert cli("export", *SUITE_OPTIONS, "--out", tmp_path).status == 0
    control, memory, camera = read_exported_rows(tmp_path)
    assert (control["video"], control["program"], control["frames"]) == ("videos/control-000.mp4", "W+→:80", 81)
    assert control["text"] == "The camera pushes forward (W). The camera pans to the right (→)."
    assert np.loadtxt(tmp_path / memory["keys"], delimiter=",", skiprows=1)[[0, -1], 5].tolist() == [1, -1]
    assert np.allclose(read_camera(tmp_path / control["camera"]), Program.parse("W+→:80").poses(), atol=1e-6)
    assert (camera["text"], camera["keys"], read_image(tmp_path / camera["first_frame"]).shape) == (
        "",
        "",
        (480, 832, 3),
    )
    assert "is not empty" in cli("export", *SUITE_OPTIONS, "--out", tmp_path).err


def test_export_rejects_native_actions(tmp_path):
    with pytest.raises(InputError, match="'arm' has only native actions"):
        export_suite([Case(id="arm", scene="room:0", actions=[0, 1])], tmp_path)


def test_export_escapes_spreadsheet_formulas(cli, tmp_path):
    make_suite(tmp_path, 1)
    table = 'first_frame_path,control_txt_path,prompt\nassets/0.png,memory_1.txt,"=1+1, ""é"""'
    (tmp_path / "suite" / "metadata.csv").write_text(table, encoding="utf-8")
    cli("export", "--suite", tmp_path / "suite", "--out", tmp_path / "export")
    with (tmp_path / "export" / "cases.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["prompt"] == '\'=1+1, "é"'
    assert read_exported_rows(tmp_path / "export")[0]["prompt"] == '=1+1, "é"'


@pytest.fixture
def video_directory(tmp_path):
    """Videos whose length differs from the program's, with one name in uppercase and one case missing."""
    (directory := tmp_path / "closed" / "videos").mkdir(parents=True)
    (directory / "Control-000.MP4").write_bytes(encode_video(clips.get_frames("W+→:24"), 24))
    (directory / "memory-000.mp4").write_bytes(encode_video(clips.get_frames("→:20 ←:20"), 24))
    shutil.copy(directory / "memory-000.mp4", directory / "take 2.mp4")
    return directory


@pytest.mark.slow
def test_imported_run_is_independent_of_source_videos(cli, video_directory, tmp_path):
    unstored = cli("score", video_directory, *SUITE_OPTIONS, "--json").results
    call = cli("score", video_directory, *SUITE_OPTIONS, "--out", tmp_path / "run", "--json")
    scores = {result["case"]: (result["model"], result["status"], result["score"]) for result in call.results}
    assert scores == {result["case"]: (result["model"], result["status"], result["score"]) for result in unstored}
    assert (
        scores["camera-000"] == ("closed", "failed", 0) and min(scores["control-000"][2], scores["memory-000"][2]) > 85
    )
    assert call.err.index("extra: ") < call.err.index("missing: camera-000.mp4") < call.err.index("camera-000: failed")
    shutil.rmtree(video_directory)
    assert sorted(cli("score", tmp_path / "run", "--json").results, key=str) == sorted(call.results, key=str)


@pytest.mark.slow
def test_later_import_extends_run_and_never_replaces_video(cli, video_directory, tmp_path):
    command = (
        "score",
        video_directory,
        *SUITE_OPTIONS,
        "--metrics",
        "color_temperature",
        "--model",
        "veo",
        "--out",
        tmp_path / "run",
    )
    cli(*command)
    (video_directory / "memory-000.mp4").rename(video_directory / "camera-000.mp4")
    assert cli(*command).status == 0
    assert read_episode(tmp_path / "run" / "veo" / "camera-000").imported
    before = snapshot_directory(tmp_path / "run")
    shutil.copy(video_directory / "take 2.mp4", video_directory / "Control-000.MP4")
    assert "different video" in cli(*command).err and snapshot_directory(tmp_path / "run") == before


@pytest.mark.parametrize(
    ("duplicate_name", "kind"), [("memory-000.mov", "duplicate"), ("MEMORY-000.mp4", "differ only in case")]
)
def test_duplicate_videos_are_reported_and_unscored(cli, video_directory, duplicate_name, kind):
    shutil.copy(video_directory / "memory-000.mp4", video_directory / duplicate_name)
    call = cli("score", video_directory, *SUITE_OPTIONS, "--task", "memory", "--json")
    assert [(result["status"], result["score"]) for result in call.results] == [("unscored", None)]
    assert kind in call.err and duplicate_name in call.err and "Control-000" not in call.err


@pytest.mark.slow
def test_imported_video_may_start_with_a_black_frame(cli, tmp_path):
    frames = np.array(clips.get_frames("W+→:24"))
    frames[0] = 0
    case = Case(id="clip", scene="room:1", program="W+→:24")
    video = clips.save_video(tmp_path / "videos" / "clip.mp4", frames)
    ((directory, _),) = import_videos([Submission("closed", case, video)], tmp_path / "run", "suite").stored
    (result,) = cli("score", directory, "--json").results
    assert result["status"] == "scored" and result["score"] == wmenv.score(video, case=case).score > 70
