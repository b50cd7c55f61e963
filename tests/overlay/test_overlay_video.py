import cv2
import numpy as np
import pytest

import wmenv
from support import clips
from support.full_disk import limit_file_size
from wmenv.errors import InputError
from wmenv.evaluators import assess
from wmenv.evaluators.commands import Command
from wmenv.evaluators.perception.camera import FeatureTracker
from wmenv.evaluators.protocols import Scoring
from wmenv.io.storage import stage_file
from wmenv.overlay import drawing
from wmenv.overlay.renderer import OverlayRenderer
from wmenv.overlay.track_index import TrackIndex
from wmenv.overlay.video_panes import draw_error_map
from wmenv.overlay.writer import capture_scored_video
from wmenv.video import open_video

PROGRAM = "W:32"


def get_short_clip():
    return clips.get_frames(PROGRAM)[:17:4]


def render_overlay(frames, command):
    _, scored = capture_scored_video(
        lambda scoring: assess.score_video(open_video(frames), command, scoring), Scoring.choose()
    )
    return np.array(list(OverlayRenderer(scored).render_frames()))


def track_shifting_texture(shift):
    """Track 3 frames of 200x100 that move right by `shift` pixels each, for a pane of twice that size."""
    texture = cv2.resize(np.random.default_rng(0).integers(0, 255, (25, 60), np.uint8), (240, 100))
    tracker = FeatureTracker()
    for frame_index in range(3):
        tracker.add_frame(np.roll(texture, shift * frame_index, axis=1)[:, 30:230].copy())
    return TrackIndex(tracker.get_result(), (400, 200))


@pytest.mark.slow
def test_track_histories_are_in_pane_pixels_and_mark_tracks_that_leave_the_frame():
    histories, is_ending = track_shifting_texture(6).get_track_histories(1, 2)
    assert np.median(histories[:, 1] - histories[:, 0], axis=0) == pytest.approx([12, 0], abs=0.2)
    assert histories[:, 1].mean(axis=0) == pytest.approx([200, 100], abs=20)
    assert np.median(histories[is_ending, 1, 0]) > 350


@pytest.mark.slow
def test_error_map_follows_tracks_from_its_keyframe():
    error_map = np.zeros((50, 100), np.float16)
    error_map[20:30, 20:30] = 1
    pane = np.full((200, 400, 3), 100, np.uint8)
    draw_error_map(pane, {0: error_map}, track_shifting_texture(6), 2)
    rows, columns = np.nonzero(pane[..., 0] > 180)
    assert (rows.mean(), columns.mean()) == pytest.approx((99.5, 99.5 + 24), abs=1)


@pytest.mark.slow
def test_cli_scores_once_and_keeps_frame_count_and_result(cli, tmp_path, monkeypatch):
    clip, calls = clips.save_video(tmp_path / "clip.mp4", get_short_clip(), fps=12), []
    (expected,) = cli("score", clip, "--program", "W", "--json").results
    extract_features = assess.extract_features
    monkeypatch.setattr(assess, "extract_features", lambda *args: calls.append(1) or extract_features(*args))
    assert cli("score", clip, "--program", "W", "--json", "--overlay", tmp_path / "a/why.mp4").results == [expected]
    overlay = open_video(tmp_path / "a/why.mp4")
    assert (len(calls), len(list(overlay)), overlay.fps) == (1, 5, 12)
    assert [path.name for path in (tmp_path / "a").iterdir()] == ["why.mp4"]


@pytest.mark.slow
def test_overlay_keeps_frame_count_if_a_blank_first_frame_is_dropped(tmp_path):
    frames, poses = clips.get_frames(PROGRAM)[:12:2], clips.get_poses(PROGRAM)[:12:2]
    wmenv.score([np.zeros_like(frames[0]), *frames], camera=poses, overlay=tmp_path / "why.mp4")
    assert len(list(open_video(tmp_path / "why.mp4"))) == 7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("transform", "program", "options"),
    [
        pytest.param(lambda frames: frames[:, :17, :19], "W", {}, id="tiny"),
        pytest.param(lambda frames: frames.swapaxes(1, 2), None, {}, id="portrait without a command"),
        pytest.param(lambda frames: frames[[0, 0, 0]], "W", {}, id="gated"),
        pytest.param(np.zeros_like, "W", {}, id="black"),
        pytest.param(np.array, "W", {"crop": (3, 5, 150, 100)}, id="cropped"),
        pytest.param(np.array, "W", {"metrics": "sharpness_retention"}, id="no tracks"),
    ],
)
def test_every_kind_of_clip_gets_an_overlay(tmp_path, transform, program, options):
    frames = transform(get_short_clip()[:3])
    wmenv.score(frames, program, overlay=tmp_path / "why.mp4", **options)
    assert [frame.shape[1] for frame in open_video(tmp_path / "why.mp4")] == [1280] * 3


@pytest.mark.slow
def test_letterbox_bars_do_not_displace_tracks_or_errors():
    frames = get_short_clip()[:3]
    letterboxed = np.pad(frames, [(0, 0), (30, 30), (0, 0), (0, 0)])
    assert np.array_equal(render_overlay(letterboxed, Command()), render_overlay(frames, Command()))


@pytest.mark.slow
def test_commanded_path_is_drawn_only_with_a_command():
    commands = Command(), Command("control", wmenv.Program.parse("W"), "shares")
    overlays = [render_overlay(get_short_clip()[:3], command)[-1] for command in commands]
    plot_regions = [overlay[-240:-40, :320] for overlay in overlays]
    assert [(region == drawing.COMMANDED).all(axis=-1).any() for region in plot_regions] == [False, True]


@pytest.mark.parametrize("overlay", ["clips/a.mp4", "link.mp4", "clips"])
def test_overlay_never_overwrites_its_input(cli, tmp_path, overlay):
    clip = clips.save_video(tmp_path / "clips/a.mp4", get_short_clip()[:2])
    content = clip.read_bytes()
    (tmp_path / "link.mp4").symlink_to(clip)
    assert "would overwrite the input" in cli("score", clip, "--overlay", tmp_path / overlay).err
    with pytest.raises(InputError, match=r"would overwrite the input|must be a file"):
        wmenv.score(clip, overlay=tmp_path / overlay)
    assert clip.read_bytes() == content


@pytest.mark.slow
def test_several_videos_need_a_directory_and_keep_distinct_names(cli, tmp_path):
    paths = [clips.save_video(tmp_path / name / "clip.mp4", get_short_clip()[:2]) for name in "ab"]
    assert "pass a directory" in cli("score", *paths, "--overlay", tmp_path / "why.mp4").err
    cli("score", *paths, "--workers", 1, "--overlay", tmp_path / "why")
    assert sorted((tmp_path / "why").rglob("*.mp4")) == [tmp_path / "why" / name / "clip.mp4" for name in "ab"]


@pytest.mark.slow
def test_failed_write_names_the_overlay_and_a_rerun_skips_finished_overlays(cli, tmp_path):
    clips.save_video(tmp_path / "clip.mp4", get_short_clip())
    command = "score", tmp_path, "--program", "W", "--json", "--overlay", tmp_path / "overlays"
    first = cli(*command)
    content = (path := tmp_path / "overlays/clip.mp4").read_bytes()
    with limit_file_size(5000):
        assert f"{path}: File too large" in cli(*command).err
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == content
    assert cli(*command).results == first.results and len(first.results) == 1


@pytest.mark.slow
def test_rerun_removes_the_partial_output_of_a_killed_overlay_only(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("shutil.rmtree", lambda *arguments, **keywords: None)  # a killed process does not clean up
        for name in ("why.mp4", "other.mp4"):
            with pytest.raises(KeyboardInterrupt), stage_file(tmp_path / name) as staged_path:
                staged_path.touch()
                raise KeyboardInterrupt
    assert len(list(tmp_path.glob(".*.partial"))) == 2
    wmenv.score(get_short_clip(), "W", overlay=tmp_path / "why.mp4")
    assert sorted(tmp_path.rglob("*")) == [staged_path.parent, staged_path, tmp_path / "why.mp4"]


def test_invalid_frame_rate_is_rejected_before_scoring(tmp_path):
    with pytest.raises(InputError, match="fps must be"):
        wmenv.score(np.zeros((2, 16, 16, 3), np.uint8), fps=np.nan, overlay=tmp_path / "why.mp4")
