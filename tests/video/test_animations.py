"""Animations, truncated containers, in-memory layouts and the tags of encoded videos."""

import io

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from wmenv.errors import VideoError
from wmenv.video import encode_video, open_video

PANORAMA = cv2.resize(np.random.default_rng(0).integers(0, 256, (4, 12, 3), np.uint8), (96, 32))
FRAMES = np.array([PANORAMA[:, 4 * index :][:, :48] for index in range(12)])


def encode_animation(image_format, frames=FRAMES):
    first, *rest = map(Image.fromarray, frames)
    first.save(file := io.BytesIO(), image_format, save_all=True, append_images=rest, duration=50, quality=95)
    return file.getvalue()


def encode_container(container_format, codec="libx264", **options):
    with av.open(file := io.BytesIO(), "w", format=container_format, options=options) as container:
        stream = container.add_stream(codec, 20, width=48, height=32, pix_fmt="yuv420p")
        for frame in [*(av.VideoFrame.from_ndarray(rgb, format="rgb24") for rgb in FRAMES), None]:
            container.mux(stream.encode(frame))
    return file.getvalue()


ENCODERS = {
    "gif": lambda: encode_animation("GIF"),
    "webp": lambda: encode_animation("WEBP"),
    "apng": lambda: encode_animation("PNG"),
    "mp4": lambda: encode_container("mp4"),
    "fragmented mp4": lambda: encode_container("mp4", movflags="empty_moov", frag_duration="200000"),
    "mkv": lambda: encode_container("matroska"),
    "live webm": lambda: encode_container("webm", "libvpx", live="1"),
    "avi": lambda: encode_container("avi", "mpeg4"),
    "flv": lambda: encode_container("flv"),
    "ts": lambda: encode_container("mpegts"),
}


@pytest.mark.parametrize("format_name", ENCODERS)
def test_complete_file_decodes_and_truncated_file_fails(format_name):
    content = ENCODERS[format_name]()
    video = open_video(content)
    assert (np.shape(list(video)), video.fps) == (FRAMES.shape, pytest.approx(20))
    assert np.abs(np.array(list(video), int) - FRAMES).mean() < 12
    for fraction in (0.31, 0.52, 0.73, 0.9, 0.97):
        with pytest.raises(VideoError, match="truncated"):
            list(open_video(content[: int(fraction * len(content))]))


@pytest.mark.parametrize("image_format", ["GIF", "WEBP", "PNG"])
@pytest.mark.parametrize("moving_count", [2, 6])
def test_freeze_merged_by_encoder_is_restored(image_format, moving_count):
    frames = FRAMES[np.minimum(np.arange(20), moving_count - 1)]
    assert len(list(open_video(encode_animation(image_format, frames)))) == 20


@pytest.mark.parametrize(
    "convert",
    [
        lambda frames: frames[None],
        lambda frames: frames.transpose(3, 0, 1, 2)[None],
        lambda frames: [list(map(Image.fromarray, frames))],
        lambda frames: [frame[None] for frame in frames],
        lambda frames: [Image.fromarray(frame).convert("RGBA") for frame in frames],
        lambda frames: np.concatenate([frames, frames[..., :1]], axis=3).transpose(0, 3, 1, 2),
        lambda frames: np.concatenate([frames, frames[..., :1]], axis=3).transpose(3, 0, 1, 2),
    ],
)
def test_open_video_discards_batch_axis_and_alpha(convert):
    assert np.array_equal(list(open_video(convert(FRAMES))), FRAMES)


def test_encoded_video_declares_its_color_matrix():
    with av.open(io.BytesIO(encode_video(np.full((2, 32, 32, 3), [255, 0, 0], np.uint8), 16))) as container:
        frame = next(container.decode(video=0))
    bt601_limited_range_luma_of_red = 81
    assert (frame.colorspace, frame.color_range, frame.color_primaries) == (6, 1, 1)
    assert frame.to_ndarray()[0, 0] == pytest.approx(bt601_limited_range_luma_of_red, abs=1)
