"""Videos and trajectories that other tools saved: discovery, units, pose counts, panels and blank frames."""

import cv2
import numpy as np
import pytest
from PIL import Image

import wmenv
from support import clips
from support.pose_writers import WRITERS
from wmenv.api.path_scoring import find_videos
from wmenv.curation.sources import find_sources
from wmenv.errors import InputError
from wmenv.video import open_video

PROGRAM = "W+→:12 A:12"
METRICS = ["trajectory_accuracy", "trajectory_tolerance"]


@pytest.fixture(scope="module")
def frames():
    return clips.get_frames(PROGRAM)


@pytest.fixture(scope="module")
def poses():
    return wmenv.Program.parse(PROGRAM).poses()


@pytest.fixture(scope="module")
def expected_metrics(frames, poses):
    metrics = score_trajectory(frames, poses)
    assert min(metrics) > 0.8
    return pytest.approx(metrics, abs=0.03)


def score_trajectory(video, camera, **options):
    result = wmenv.score(video, camera=camera, metrics=METRICS, **options)
    return [result.metrics[name] for name in METRICS]


def save_animation(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, duration=60)
    return path


def save_images(directory, frames, name="{}.png"):
    directory.mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(frames):
        cv2.imwrite(str(directory / name.format(index)), frame)


@pytest.mark.slow
@pytest.mark.parametrize(("unit", "stride"), [(0.001, 1), (100, 4)])
def test_score_is_independent_of_units_and_latent_stride(frames, poses, expected_metrics, unit, stride):
    scaled = poses[::stride].copy()
    scaled[:, :3, 3] *= unit
    assert score_trajectory(frames, scaled) == expected_metrics


@pytest.mark.slow
def test_pose_count_mismatch_needs_camera_fit(frames, expected_metrics):
    longer = wmenv.Program.parse(f"{PROGRAM} S:30").poses()
    with pytest.raises(InputError, match=r"55 poses, but the video has 25 frames.*stretch.*start"):
        wmenv.score(frames, camera=longer)
    assert score_trajectory(frames, longer, camera_fit="start") == expected_metrics
    denser = wmenv.Program.parse(PROGRAM).retime_to(54).poses()
    assert score_trajectory(frames, denser, camera_fit="stretch") == expected_metrics


@pytest.mark.slow
@pytest.mark.parametrize("first_kept_index", [0, 1], ids=["prepended", "replaced"])
def test_blank_first_frame_is_ignored(frames, poses, first_kept_index):
    assert score_trajectory(np.concatenate([frames[:1] * 0, frames[first_kept_index:]]), poses)[0] > 0.85


@pytest.mark.slow
def test_panels_are_unscored_until_cropped(frames, poses, expected_metrics):
    comparison = np.concatenate([frames[[0] * len(frames)], frames], axis=2)
    result = wmenv.score(comparison, camera=poses, metrics=METRICS)
    assert (result.status, result.score) == ("unscored", None) and "--crop" in result.notes["status"]
    assert score_trajectory(comparison, poses, crop=(416, 0, 832, 240)) == expected_metrics
    with pytest.raises(InputError, match="exceeds the frame size of 832x240"):
        wmenv.score(comparison, crop="416,0,900,240")


@pytest.mark.slow
def test_frozen_or_truncated_animation_scores_zero_against_trajectory(cli, frames, poses, tmp_path):
    small = frames[:, ::4, ::4]
    save_animation(tmp_path / "clips/frozen.gif", small[[0] * len(small)])
    truncated = save_animation(tmp_path / "clips/truncated.gif", small)
    truncated.write_bytes(truncated.read_bytes()[: truncated.stat().st_size * 9 // 10])
    call = cli("score", tmp_path / "clips", "--camera", WRITERS["KITTI"](tmp_path, poses), "--json")
    assert [(result["status"], result["score"]) for result in call.results] == [("gated", 0), ("failed", 0)]
    assert "25 KITTI poses, read as camera-to-world" in call.err


def test_find_videos_lists_each_clip_once(frames, tmp_path):
    small = frames[:8, ::8, ::8]
    for name in ("webp/out_1.webp", "webp/out_2.webp", "apng/1.png", "apng/2.png", "preview.gif", "b.gif", "a.gif"):
        save_animation(tmp_path / name, small)
    save_animation(tmp_path / "webp/out_3.webp", small[[0, 0]])
    for name in ("a.mp4", "a_depth.mp4", "depth/a.mp4"):
        clips.save_video(tmp_path / name, small)
    for name in ("a", "b", "masks"):
        save_images(tmp_path / name, small)
    save_images(tmp_path / "range", small[..., 0].astype(np.uint16))
    save_images(tmp_path / "first frames", np.random.default_rng(0).integers(0, 256, small.shape, np.uint8))
    names = [video.relative_to(tmp_path).as_posix() for video in find_videos(tmp_path)]
    assert names == ["a.mp4", "apng/1.png", "apng/2.png", "b", "preview.gif", *(f"webp/out_{n}.webp" for n in "123")]
    with pytest.raises(InputError, match="only depth maps"):
        find_videos(tmp_path / "range")


def test_depth_maps_beside_color_frames_are_skipped(frames, poses, tmp_path):
    small = frames[:8, ::8, ::8]
    save_images(tmp_path, small[..., ::-1], "frame-{:06}.color.png")
    save_images(tmp_path, small[..., 0].astype(np.uint16), "frame-{:06}.range.png")
    save_images(tmp_path, small, "frame-{:06}.depth.png")
    WRITERS["7-Scenes"](tmp_path, poses[:8])
    assert np.array_equal(list(open_video(tmp_path)), small)
    (source,) = find_sources([tmp_path])
    assert (source.images[0].name, source.pose_file) == ("frame-000000.color.png", tmp_path)


def test_worldplay_pose_string_counts_latent_frames():
    assert wmenv.Program.parse("w-4, right-2.5,roll-left-1") == wmenv.Program.parse("W:16 →:8 roll-left:4")
