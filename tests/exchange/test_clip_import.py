import shutil
from pathlib import Path

import numpy as np
import pytest

from support import clips
from wmenv.camera_files.realestate10k import write_camera
from wmenv.episodes import read_episode
from wmenv.video import open_video

PROGRAM = "W:32"
STRIDE = 4


def save_clip(path, blank_count=0):
    frames = clips.get_frames(PROGRAM)[::STRIDE]
    return clips.save_video(path, [*np.zeros_like(frames[:blank_count]), *frames])


def score_paths(cli, *arguments):
    """Return the results without the fields that identify an episode."""
    ignored = {"model", "seed"}
    results = cli("score", *arguments, "--json", "--workers", 1).results
    return [{key: value for key, value in result.items() if key not in ignored} for result in results]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "blank_count", "options"),
    [
        ("plain", 0, []),
        ("keys", 1, ["--program", "W:50 W+→:30", "--crop", "8,4,409,237"]),
        ("trajectory", 1, ["--camera", "camera.txt"]),
        ("room_camera_1_1_0", 0, []),
    ],
)
def test_stored_clip_scores_as_the_loose_one(cli, tmp_path, monkeypatch, name, blank_count, options):
    monkeypatch.chdir(tmp_path)
    write_camera(tmp_path / "camera.txt", clips.get_poses(PROGRAM)[::STRIDE])
    clip = save_clip(tmp_path / "ours" / f"{name}.mp4", blank_count)
    (expected,) = score_paths(cli, clip, *options)
    assert expected["status"] == "scored" and (expected["task"] == "quality") == (name == "plain")
    assert score_paths(cli, clip, *options, "--out", "run") == [expected]
    shutil.rmtree("ours")
    shutil.rmtree(f"run/ours/{name}/results")
    assert score_paths(cli, "run") == [expected]
    assert read_episode(Path("run/ours", name)).case.has_translation_units == ("--camera" not in options)
    assert cli("report", "run", "--details", 0).status == 0


@pytest.mark.slow
def test_stored_episode_is_never_replaced(cli, tmp_path):
    clip, options = (
        save_clip(tmp_path / "ours/walk.mp4"),
        ["--out", tmp_path / "ours/run", "--metrics", "sharpness_retention"],
    )
    for _ in range(2):  # the second search of the directory also finds the run
        assert len(score_paths(cli, clip.parent, "--program", "W", *options)) == 1
    assert cli("score", clip, "--program", "S", *options).status == 2
    clips.save_video(clip, clips.get_frames(PROGRAM)[:3])
    assert "already contains a different video" in cli("score", clip, "--program", "W", *options).err
    assert len(list(open_video(tmp_path / "ours/run/ours/walk/video.mp4"))) == 9


def test_clips_with_one_episode_name_are_rejected(cli, tmp_path):
    paths = [save_clip(tmp_path / name / "walk.mp4") for name in "ab"]
    assert "would both be the episode" in cli("score", *paths, "--model", "m", "--out", tmp_path / "run").err
    assert not (tmp_path / "run").exists()
