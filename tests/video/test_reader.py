import os
from pathlib import Path

import av
import numpy as np
import pytest

import wmenv
from support import clips
from wmenv.agents import Replay
from wmenv.episodes import VIDEO, read_episode
from wmenv.errors import InputError, VideoError
from wmenv.runs.generation import generate_episode
from wmenv.video import encode_video, open_video


@pytest.fixture(scope="module")
def clip():
    return clips.get_frames("W:24")


@pytest.mark.parametrize("size", [(240, 416), (51, 77), (50, 77), (17, 18)])
def test_encode_video_preserves_size_count_rate_and_color(clip, size):
    cropped = np.ascontiguousarray(clip[:, : size[0], : size[1]])
    video = open_video(encode_video(cropped, 24))
    decoded = np.array(list(video))
    assert (decoded.shape, video.fps) == (cropped.shape, 24)
    assert np.abs(decoded.astype(int) - cropped).mean() < 4


def test_encode_video_is_deterministic(clip):
    assert encode_video(clip, 16) == encode_video(clip, 16)


@pytest.mark.parametrize("value_range", [(0, 1), (-1, 1), (0, 255)])
def test_open_video_quantizes_floats_by_value_range(clip, value_range):
    low, high = value_range
    floats = (clip[:2] / 255 * (high - low) + low).transpose(0, 3, 1, 2)
    assert np.array_equal(list(open_video(floats, value_range=value_range)), clip[:2])


@pytest.mark.parametrize(
    ("transform", "value_range", "expected_message"),
    [
        (lambda clip: clip / 255, None, "require value_range"),
        (lambda clip: clip / 1, (0, 1), "outside value_range"),
        (lambda clip: clip * np.nan, (0, 1), "NaN"),
        (lambda clip: clip[0], None, "expected a video path, or frames"),
        (lambda clip: [clip[0], clip[1, :100]], None, "frame 1 has shape"),
    ],
)
def test_open_video_reports_invalid_frames(clip, transform, value_range, expected_message):
    with pytest.raises(InputError, match=expected_message):
        list(open_video(transform(clip[:2]), value_range=value_range))


@pytest.mark.parametrize(
    ("content", "expected_message"), [(None, "no such file"), (b"", "empty"), (b"hello" * 99, "not a video")]
)
def test_open_video_reports_invalid_file(tmp_path, content, expected_message):
    if content is not None:
        (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(VideoError, match=expected_message):
        open_video(tmp_path / "clip.mp4")


@pytest.mark.parametrize(
    ("suffix", "options"), [("mp4", {}), ("mp4", {"movflags": "faststart"}), ("mkv", {}), ("avi", {})]
)
def test_open_video_rejects_truncated_file(clip, tmp_path, suffix, options):
    path = tmp_path / f"clip.{suffix}"
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", 16, width=416, height=240)
        for frame in [*(av.VideoFrame.from_ndarray(rgb, format="rgb24") for rgb in clip), None]:
            container.mux(stream.encode(frame))
    assert len(list(open_video(path))) == len(clip)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(VideoError, match="truncated"):
        list(open_video(path))


def test_open_video_ignores_non_utf8_metadata(clip, tmp_path):
    data = encode_video(clip, 16)
    assert b"Lavf" in data
    (tmp_path / "clip.mp4").write_bytes(data.replace(b"Lavf", b"caf\xe9"))
    assert len(list(open_video(tmp_path / "clip.mp4"))) == len(clip)


def test_open_video_does_not_follow_playlist(clip, tmp_path):
    clips.save_video(tmp_path / "private.mp4", clip[:2])
    (tmp_path / "clip.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(VideoError, match="not a video"):
        open_video(tmp_path / "clip.mp4")


@pytest.mark.parametrize("name", ["a:b.mp4", "100%d.mp4", os.fsdecode(b"caf\xe9.mp4")])
def test_open_video_treats_file_name_literally(clip, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert len(list(open_video(clips.save_video(Path(name), clip[:2])))) == 2


def test_corrupt_video_decodes_or_raises_single_line_error(clip):
    rng, original = np.random.default_rng(0), np.frombuffer(encode_video(clip[:4, :32, :32], 16), np.uint8)
    for _ in range(300):
        corrupted = original.copy()
        corrupted[rng.integers(0, len(original), 4)] = rng.choice([0, 1, 128, 255], 4)
        try:
            assert all(frame.dtype == np.uint8 for frame in open_video(corrupted.tobytes()))
        except VideoError as error:
            assert "\n" not in str(error)


def test_episode_with_odd_frame_size_round_trips(tmp_path):
    env = wmenv.WorldEnv("sim", width=77, height=51)
    generate_episode(env, Replay(), wmenv.Case(id="a", scene="room:1", program="W:7"), seed=0).save_to(tmp_path)
    assert np.shape(list(open_video(tmp_path / VIDEO))) == (len(read_episode(tmp_path).applied) + 1, 51, 77, 3)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2), (3, 0, 1, 2)], ids=["THWC", "TCHW", "CTHW"])
def test_open_video_accepts_each_array_and_tensor_layout(axes):
    frames = np.random.default_rng(0).integers(0, 256, (5, 16, 24, 3), np.uint8)
    signed = frames.transpose(axes) / 127.5 - 1
    assert np.array_equal(list(open_video(signed, value_range=(-1, 1))), frames)
    tensor = pytest.importorskip("torch").tensor(signed, requires_grad=True)
    assert np.array_equal(list(open_video(tensor.half(), value_range=(-1, 1))), frames)
