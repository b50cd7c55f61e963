"""Decoding video files and reading their timing with FFmpeg."""

import io
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from wmenv.errors import InputError, VideoError
from wmenv.video.animations import decode_webp_frames, is_webp, read_webp_durations
from wmenv.video.containers import is_truncated
from wmenv.video.display_transform import DecodedFrame
from wmenv.video.frames import MAX_FRAME_SIDE, MAX_FRAMES, check_frame_size

# FFmpeg receives an open file and cannot open others, so a playlist named clip.mp4 is not followed.
NO_PROTOCOL_OPTIONS = {"protocol_whitelist": "none"}
# A decoder allocates a frame before its size can be checked, and one also runs while the file is being opened.
MAX_PIXELS_OPTIONS = {"max_pixels": str(MAX_FRAME_SIDE**2)}
# PyAV before 19 needs this option to ignore metadata that is not UTF-8. Later versions do so by default and reject the
# option.
METADATA_OPTIONS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
# A stream that ends at most this many seconds before its declared duration is not considered truncated.
DURATION_TOLERANCE = 0.25
# A frame longer than this multiple of the median duration is a freeze; one longer than this many seconds has an invalid
# timestamp.
FREEZE_DURATION_RATIO, MAX_FRAME_DURATION = 4.5, 600
# Resizing with FFmpeg leaves slightly non-square pixels, which do not justify the blur of resampling.
PIXEL_ASPECT_TOLERANCE = 0.05
# Up to this frame size, slice threads can double the CPU time of decoding, and save little wall time.
MAX_SINGLE_THREAD_PIXELS = 1280 * 720
ANIMATION_FORMATS = ("gif", "apng")
# A frozen animation is stored as one frame, which is repeated at this rate for its duration, and at least 1 s.
STILL_FPS = 16

VideoFile = str | PathLike[str] | bytes


class VideoTiming(NamedTuple):
    fps: float | None
    frame_count: int
    """Counting stops as soon as MAX_FRAMES is exceeded."""
    repeat_counts: list[int]
    """Number of output frames for each stored frame."""
    is_still: bool = False


def read_frame_rate(file: VideoFile) -> float | None:
    if _is_webp_file(file):
        return read_timing(file).fps
    with _open_container(file) as container:
        return _get_frame_rate(container)


def read_format_and_codec(file: VideoFile) -> tuple[str, str]:
    """Return FFmpeg's names of the container format and the video codec."""
    if _is_webp_file(file):
        return "webp", "webp"
    with _open_container(file) as container:
        return container.format.name, container.streams.video[0].codec_context.name


def read_timing(file: VideoFile) -> VideoTiming:
    """Read the frame rate and count, expanding long frames into repeats.

    GIF writers and screen recorders store a freeze as one long frame, which must still be detected as a freeze.
    Smaller variations in duration are ignored, because each frame is one model step.
    """
    if _is_webp_file(file):
        with _open_file(file) as reader:
            durations = read_webp_durations(reader)
        return _compute_timing(durations, 1 / float(durations.mean()) if durations.any() else None, is_animation=True)
    with _open_container(file) as container:
        stream, rate, spans = container.streams.video[0], _get_frame_rate(container), []
        if len(stream.index_entries) > MAX_FRAMES:  # the MP4 index avoids reading the whole file
            return VideoTiming(rate, len(stream.index_entries), [])
        with suppress(av.FFmpegError):  # decoding reports the position of the corruption
            for packet in islice(container.demux(stream), MAX_FRAMES + 1):
                if packet.pts is not None and not packet.is_discard:
                    spans.append((packet.pts, packet.pts + (packet.duration or 0)))
        starts, ends = np.reshape(sorted(spans), (-1, 2)).T * float(stream.time_base or 0)
        return _compute_timing(np.diff(starts, append=ends[-1:]), rate, container.format.name in ANIMATION_FORMATS)


def _compute_timing(durations: np.ndarray, rate: float | None, is_animation: bool) -> VideoTiming:
    """Compute the timing from each stored frame's duration in seconds. Animation encoders merge equal frames."""
    if is_animation and len(durations) == 1:
        frame_count = max(STILL_FPS + 1, round(min(durations[0], MAX_FRAME_DURATION) * STILL_FPS))
        return VideoTiming(STILL_FPS, frame_count, [frame_count], is_still=True)
    positive_durations = durations[durations > 0]
    step_duration = positive_durations.min(initial=np.inf) if is_animation else np.inf
    step_duration = np.median(positive_durations) if len(positive_durations) > 2 else step_duration
    is_freeze = (durations > FREEZE_DURATION_RATIO * step_duration) & (durations < MAX_FRAME_DURATION)
    repeat_counts = np.where(is_freeze, np.rint(durations / step_duration), 1).astype(int).tolist()
    return VideoTiming(1 / float(step_duration) if is_freeze.any() else rate, sum(repeat_counts), repeat_counts)


def decode_frames(file: VideoFile, seek_timestamp: int | None = None) -> Iterator[DecodedFrame]:
    """Yield all frames or, if `seek_timestamp` is set, those from the keyframe that seeking to it selects."""
    return _decode_webp(file) if _is_webp_file(file) else _decode_with_ffmpeg(file, seek_timestamp)


def _is_webp_file(file: VideoFile) -> bool:
    with _open_file(file) as reader:
        return is_webp(reader.read(12))


def _decode_webp(file: VideoFile) -> Iterator[DecodedFrame]:
    with _open_file(file) as reader:
        durations = read_webp_durations(reader)
        for pixels, start in zip(decode_webp_frames(reader), durations.cumsum() - durations, strict=False):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = round(1000 * start), Fraction(1, 1000)
            yield DecodedFrame(frame, 1)


def _decode_with_ffmpeg(file: VideoFile, seek_timestamp: int | None) -> Iterator[DecodedFrame]:
    count = 0
    with _open_container(file) as container:
        stream = container.streams.video[0]
        pixel_aspect_ratio, has_declared_size = _get_pixel_aspect_ratio(stream), stream.codec_context.width > 0
        try:
            if seek_timestamp is not None:
                container.seek(seek_timestamp, stream=stream)
            for packet in _demux_checking_truncation(container) if seek_timestamp is None else container.demux(stream):
                for frame in packet.decode():
                    check_frame_size(round(frame.width * pixel_aspect_ratio), frame.height)
                    yield DecodedFrame(frame, pixel_aspect_ratio)
                    count += 1
            with _open_binary(file) as reader:
                if is_truncated(reader):
                    raise EOFError
        except (av.FFmpegError, EOFError):
            if not has_declared_size and not count:
                raise InputError(
                    f"the frames are truncated, corrupt or too large: the maximum side is {MAX_FRAME_SIDE} pixels"
                ) from None
            raise InputError(f"the video is truncated or corrupt after {count} frames") from None


@contextmanager
def _open_container(file: VideoFile) -> Iterator[InputContainer]:
    with (
        _open_file(file) as reader,
        av.open(reader, "r", options=NO_PROTOCOL_OPTIONS | MAX_PIXELS_OPTIONS, **METADATA_OPTIONS) as container,
    ):
        if not container.streams.video:
            raise InputError("the file has no video stream, or is truncated")
        if (codec := container.streams.video[0].codec_context) is None:
            raise InputError("no decoder is available for the video codec")
        check_frame_size(codec.width, codec.height)
        codec.options = dict(MAX_PIXELS_OPTIONS)
        if codec.width * codec.height <= MAX_SINGLE_THREAD_PIXELS:
            codec.thread_count = 1
        yield container


@contextmanager
def _open_file(file: VideoFile) -> Iterator[BinaryIO]:
    """Open `file`. Any error while it is opened or read is raised as a VideoError that names the file."""
    try:
        with _open_binary(file) as reader:
            yield reader
        return
    except av.FFmpegError as error:
        cause = f"not a video, or truncated ({error.strerror})"
    except OSError as error:
        cause = str(error.strerror)
    except InputError as error:
        cause = str(error)
    raise VideoError(f"{'the recorded video' if isinstance(file, bytes) else file}: {cause}")


def _open_binary(file: VideoFile) -> BinaryIO:
    if isinstance(file, bytes):
        return io.BytesIO(file)
    if not Path(file).is_file():
        raise InputError("no such file")
    if Path(file).stat().st_size == 0:
        raise InputError("the file is empty")
    return Path(file).open("rb")


def _get_frame_rate(container: InputContainer) -> float | None:
    stream = container.streams.video[0]
    return float(stream.average_rate or stream.guessed_rate or 0) or None


def _get_pixel_aspect_ratio(stream: av.VideoStream) -> float:
    declared_ratio = float(stream.sample_aspect_ratio or 1)
    return declared_ratio if abs(declared_ratio - 1) > PIXEL_ASPECT_TOLERANCE else 1


def _demux_checking_truncation(container: InputContainer) -> Iterator[Any]:
    """Yield the video packets. Raises EOFError if they end before the duration declared in the header."""
    stream, count, end = container.streams.video[0], 0, 0.0
    timestamps = deque[int](maxlen=2)
    for packet in container.demux():
        if packet.pts is not None and packet.time_base:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream:
            if packet.is_corrupt:
                raise EOFError
            count += packet.size > 0
            timestamps.extend([] if packet.dts is None else [packet.dts])
            yield packet
    if timestamps:  # AVI declares a duration of one tick per frame, whatever the interval to the next
        end = max(end, float((2 * timestamps[-1] - timestamps[0]) * (stream.time_base or 0)))
    declared_duration = (container.duration or 0) / av.time_base
    # Some containers count frames that they do not store, so a low packet count alone does not prove truncation.
    tolerance = 1e-3 if count < stream.frames else DURATION_TOLERANCE
    if count != stream.frames and end < declared_duration - tolerance:
        raise EOFError
