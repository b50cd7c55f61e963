"""Common video and image formats give the same result as the reference frames."""

import os
import subprocess
import sys
import unicodedata
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import wmenv
from support import clips
from wmenv.camera_files.realestate10k import write_camera
from wmenv.errors import InputError
from wmenv.io.images import read_image, read_image_size
from wmenv.suites import load_suite
from wmenv.video import open_video

PROGRAM = "W+→:12 A:12"
FRAMES = clips.get_frames(PROGRAM)
MILLISECOND = Fraction(1, 1000)


def write_video(
    path, frames=FRAMES, codec="libx264", pixel_format="yuv420p", times=None, rotation=None, has_audio=False, **tags
):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 20, options={} if codec == "gif" else {"crf": "18"})
        context = stream.codec_context
        first = frames[0]
        context.height, context.width = first.shape[:2] if hasattr(first, "shape") else (first.height, first.width)
        context.pix_fmt, context.time_base = pixel_format, MILLISECOND
        for name, value in tags.items():
            setattr(context, name, value)
        if rotation:
            stream.set_display_rotation(*rotation)
        if has_audio:
            audio = container.add_stream("aac", 8000)
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
            silence.sample_rate = 8000
            container.mux([*audio.encode(silence), *audio.encode()])
        for image, time in zip(frames, times or range(0, 50 * len(frames), 50), strict=True):
            frame = (
                image if isinstance(image, av.VideoFrame) else av.VideoFrame.from_ndarray(image.copy(), format="rgb24")
            )
            frame.pts, frame.time_base = time, MILLISECOND
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_frame_directory(directory, frames=FRAMES):
    directory.mkdir()
    for index, frame in enumerate(frames, 1):
        name = f"frame{index}.png" if index % 2 else f"Frame{index}.PNG"
        (directory / name).write_bytes(cv2.imencode(".png", frame[..., ::-1])[1])
        (directory / f"._{name}").write_bytes(b"macOS")
    return directory


VIDEO_FORMATS = {
    "hevc.mp4": {"codec": "libx265"},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "av1.mkv": {"codec": "libsvtav1"},
    "animation.gif": {"codec": "gif", "pixel_format": "rgb8"},
    "10-bit.mov": {"pixel_format": "yuv420p10le"},
    "sparse.avi": {},
    "gray.mp4": {"pixel_format": "gray"},
    "odd.mp4": {"frames": FRAMES[:, :-1, :-3], "pixel_format": "yuv444p"},
    "rotated 90.mp4": {"frames": np.rot90(FRAMES, 1, (1, 2)), "rotation": [-90]},
    "anamorphic.mp4": {
        "frames": [cv2.resize(image, (312, 240)) for image in FRAMES],
        "sample_aspect_ratio": Fraction(4, 3),
    },
    "uneven.mp4": {"times": np.cumsum(np.resize([33, 33, 70, 100], len(FRAMES))).tolist()},
    "bars.mp4": {"frames": np.pad(FRAMES, ((0, 0), (40, 40), (0, 0), (0, 0)))},
    "Café, with sound.MP4": {"has_audio": True},
}


@pytest.fixture(scope="module")
def reference_result():
    return wmenv.score(FRAMES, PROGRAM)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*VIDEO_FORMATS, "frames"])
def test_score_is_independent_of_video_format(cli, reference_result, tmp_path, name):
    path = (
        write_video(tmp_path / name, **VIDEO_FORMATS[name])
        if name in VIDEO_FORMATS
        else write_frame_directory(tmp_path / name)
    )
    (tmp_path / f"._{name}").write_bytes(b"macOS")
    (result,) = cli("score", tmp_path, "--program", PROGRAM, "--json").results
    assert (result["case"], result["segments"][-1]["frames"]) == (path.stem, [12, 24])
    assert result["score"] == pytest.approx(reference_result.score, abs=3)
    assert result["segments"][0]["turn_made"] == pytest.approx(reference_result.segments[0].turn_made, abs=1)


@pytest.mark.parametrize("name", ["rotated 90.mp4", "anamorphic.mp4", "bars.mp4", "Café, with sound.MP4", "frames"])
def test_cases_command_finds_first_frame_and_poses_in_each_format(cli, tmp_path, name):
    (directory := tmp_path / "mes vidéos").mkdir()
    stored = directory / unicodedata.normalize("NFD", name)
    write_video(stored, **VIDEO_FORMATS[name]) if name in VIDEO_FORMATS else write_frame_directory(stored)
    write_camera(directory / f"{Path(name).stem}.TXT", clips.get_poses(PROGRAM))
    (directory / f"._{name}").write_bytes(b"macOS")
    call = cli("cases", directory, "--out", tmp_path / "suite", "--size", "416x240", "--shortest", 1, "--frames", 41)
    assert (call.status, call.err) == (0, "") and "| 0 to 24 | RE10K |" in (tmp_path / "suite/summary.md").read_text()
    assert np.abs(read_image(load_suite(tmp_path / "suite")[0].image).astype(int) - FRAMES[0]).mean() < 4


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_rotations", range(4))
def test_open_video_applies_display_matrix(tmp_path, quarter_rotations, mirrored):
    stored = np.rot90(FRAMES[:2, :, :: -1 if mirrored else 1], -quarter_rotations, (1, 2))
    decoded, _ = open_video(write_video(tmp_path / "a.mp4", stored, rotation=[90 * quarter_rotations, mirrored]))
    assert np.abs(decoded.astype(int) - FRAMES[0]).mean() < 4


def encode_hlg(rgb):
    """Apply BT.2100 hybrid log-gamma, as phone cameras do, with reference white at 203 of 1,000 nits."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    display_light = 0.203 * rgb**2.4 @ to_bt2020.T + 1e-9
    scene_light = display_light * (display_light @ [0.2627, 0.678, 0.0593])[..., None] ** (-1 / 6)
    return np.where(
        scene_light < 1 / 12,
        np.sqrt(3 * scene_light),
        0.178833 * np.log(np.abs(12 * scene_light - 0.284669)) + 0.559911,
    )


BT601, BT709, BT2020 = (6, 0.299, 0.114), (1, 0.2126, 0.0722), (9, 0.2627, 0.0593)


@pytest.mark.slow
@pytest.mark.parametrize(("matrix", "is_full_range"), [(BT601, True), (BT709, False), (BT709, True), (BT2020, False)])
def test_open_video_applies_color_tags(tmp_path, matrix, is_full_range):
    colors = np.random.default_rng(0).integers(0, 256, (4, 4, 3)).repeat(16, 0).repeat(16, 1)
    (space, red, blue), rgb = matrix, encode_hlg(colors / 255) if matrix is BT2020 else colors / 255
    luma = rgb @ [red, 1 - red - blue, blue]
    planes = np.array([luma, (rgb[..., 2] - luma) / (2 - 2 * blue), (rgb[..., 0] - luma) / (2 - 2 * red)])
    scales, offsets = ([255, 255, 255], [0, 128, 128]) if is_full_range else ([219, 224, 224], [16, 128, 128])
    frame = av.VideoFrame.from_ndarray(np.rint(planes.T * scales + offsets).T.astype(np.uint8, "C"), format="yuv444p")
    tags = {"colorspace": space, "color_range": 1 + is_full_range}
    tags |= {"color_trc": 18, "color_primaries": 9} if matrix is BT2020 else {}
    for name, value in tags.items():
        setattr(frame, name, value)
    (decoded,) = open_video(write_video(tmp_path / "a.mp4", [frame], pixel_format="yuv444p", **tags))
    assert np.abs(decoded - colors).mean() < (5 if matrix is BT2020 else 1.5)


def test_unsupported_color_space_gives_failed_status(cli, tmp_path):
    frames = [av.VideoFrame.from_ndarray(np.full((96, 64), 128, np.uint8), format="yuv420p") for _ in range(2)]
    for frame in frames:
        frame.colorspace = 8  # YCgCo
    write_video(tmp_path / "a.mp4", frames, colorspace=8)
    (result,) = cli("score", tmp_path, "--json").results
    assert result["status"] == "failed" and "color space" in result["notes"]["status"]


@pytest.mark.parametrize(("name", "file_format"), [("a.gif", VIDEO_FORMATS["animation.gif"]), ("a.mp4", {})])
def test_open_video_expands_long_frame_into_repeats(tmp_path, name, file_format):
    times = [50 * index + 1000 * (index > 12) for index in range(len(FRAMES))]
    video = open_video(write_video(tmp_path / name, times=times, **file_format))
    frames = list(video)
    assert (len(frames), video.fps) == (len(FRAMES) + 20, pytest.approx(20))
    assert np.array_equal(frames[12], frames[32]) and not np.array_equal(frames[12], frames[33])


def test_score_rejects_directory_with_two_sequences(tmp_path):
    directory = write_frame_directory(tmp_path / "clip")
    (directory / "frame1.png").rename(directory / "other_1.png")
    with pytest.raises(InputError, match=r"not one numbered sequence: .*other_1\.png"):
        wmenv.score(directory)


@pytest.mark.slow
def test_cli_prints_actions_on_non_unicode_terminal():
    command = [sys.executable, "-m", "wmenv", "list", "actions"]
    process = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert process.returncode == 0 and b"pans to the right" in process.stdout


@pytest.mark.parametrize(
    "file_format",
    ["exif.jpg", "exif.png", "exif.tif", "exif.webp", "alpha.png", "16-bit.png", "cmyk.jpg", "Café 1.WEBP"],
)
def test_read_image_decodes_each_format_and_rejects_truncation(tmp_path, file_format):
    image, path = Image.fromarray(FRAMES[0]), tmp_path / file_format
    if file_format.startswith("exif"):
        (exif := Image.Exif())[0x0112] = 6
        image.rotate(90, expand=True).save(path, exif=exif, quality=95)
    elif file_format == "16-bit.png":
        cv2.imwrite(str(path), FRAMES[0][..., ::-1].astype(np.uint16) * 257)
    else:
        image.convert({"alpha.png": "RGBA", "cmyk.jpg": "CMYK"}.get(file_format, "RGB")).save(path, quality=95)
    assert np.abs(read_image(path).astype(int) - FRAMES[0]).mean() < 3
    assert read_image_size(path) == (416, 240)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)
