import numpy as np
import pytest

import wmenv
from support import clips
from wmenv.camera_files.realestate10k import write_camera


def scale_positions(poses, factor):
    poses = poses.copy()
    poses[:, :3, 3] *= factor
    return poses


@pytest.mark.parametrize("unit", [0.001, 1, 1000])
def test_score_is_invariant_to_external_pose_scale(unit):
    result = wmenv.score(clips.get_frames("D+←:40"), "D+←", poses=scale_positions(clips.get_poses("D+←:40"), unit))
    assert result.score > 99
    assert result.estimator == "given"


@pytest.mark.slow
def test_external_poses_replace_builtin_estimate():
    clip, backward = clips.get_frames("W:40"), wmenv.Program.parse("S:40").poses()
    assert wmenv.score(clip, "W", poses=backward).score == 0
    assert wmenv.score(clip, "S", poses=backward).score > 99


@pytest.mark.slow
def test_external_pose_jitter_is_not_scaled_into_translation():
    poses = clips.get_poses("→:40").copy()
    poses[:, :3, 3] = np.linspace(0, 0.004, 41)[:, None]
    assert wmenv.score(clips.get_frames("→:40"), "→", poses=poses).score > 95


@pytest.mark.slow
def test_pose_directory_is_matched_by_video_name(tmp_path, cli):
    for name in ("a", "b", "c", "d"):
        clips.save_video(tmp_path / "videos" / f"{name}.mp4", clips.get_frames("W:40"))
    poses = clips.get_poses("W:40")
    np.savez(tmp_path / "a.npz", data=poses, inds=np.arange(41))
    write_camera(tmp_path / "b.txt", poses)
    write_camera(tmp_path / "c.txt", poses[:30])
    call = cli("score", tmp_path / "videos", "--program", "W", "--poses", tmp_path, "--json")
    a, b, c, d = call.results
    assert [(result["estimator"], result["task_score"]) for result in (a, b)] == [("vipe", 100), ("given", 100)]
    assert (c["status"], d["status"], call.status) == ("unscored", "unscored", 1)
    assert "30 poses were given for 41 frames" in call.err
    assert "has no d.npz" in call.err
