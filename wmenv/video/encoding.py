"""Deterministic H.264 MP4 encoding."""

import io
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from wmenv.errors import InputError

# Equal frames must give an identical file and score. x264's threading and its AVX-512 code are each nondeterministic.
ENCODER_OPTIONS = {"crf": "16", "preset": "veryfast", "threads": "1", "x264-params": "cpu-independent=1"}
SMPTE_170M = 6  # FFmpeg's AVColorSpace of BT.601


class VideoEncoder:
    """Encodes frames incrementally to an H.264 MP4, in memory or in `file`."""

    def __init__(
        self,
        width: int,
        height: int,
        fps: float,
        options: dict[str, str] = ENCODER_OPTIONS,
        file: BinaryIO | None = None,
    ) -> None:
        self._buffer = io.BytesIO()
        self._container = av.open(file or self._buffer, "w", format="mp4")
        self._stream = self._container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options=options)
        codec = self._stream.codec_context
        codec.width, codec.height = width, height
        # 4:2:0 is the most widely supported format, but requires an even width and height.
        codec.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"
        # Frames are converted with the BT.601 matrix, which OpenCV assumes; untagged, players assume BT.709 for HD.
        codec.colorspace, codec.color_range = SMPTE_170M, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709

    def add_frame(self, frame: np.ndarray) -> None:
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))

    def finish_encoding(self) -> bytes:
        """Return the MP4, or no bytes if it was written to a file."""
        self._container.mux(self._stream.encode())
        self._container.close()
        return self._buffer.getvalue()


def encode_video(frames: Iterable[np.ndarray], fps: float, options: dict[str, str] = ENCODER_OPTIONS) -> bytes:
    return _encode_frames(frames, fps, options, None)


def write_video(path: Path, frames: Iterable[np.ndarray], fps: float, options: dict[str, str]) -> None:
    """Encode `frames` directly to `path`, without holding the encoded video in memory."""
    with path.open("wb") as file:
        _encode_frames(frames, fps, options, file)


def encode_lossless_video(frames: Iterable[np.ndarray], fps: float) -> bytes:
    """Encode `frames` as FFV1 in an MP4, which decodes to identical pixels but does not play in browsers."""
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("ffv1", Fraction(fps).limit_denominator(1001))
        codec = stream.codec_context
        for index, frame in enumerate(frames):
            if index == 0:
                codec.height, codec.width, codec.pix_fmt = frame.shape[0], frame.shape[1], "bgr0"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return file.getvalue()


def _encode_frames(frames: Iterable[np.ndarray], fps: float, options: dict[str, str], file: BinaryIO | None) -> bytes:
    encoder = None
    for frame in frames:
        encoder = encoder or VideoEncoder(frame.shape[1], frame.shape[0], fps, options, file)
        encoder.add_frame(frame)
    if encoder is None:
        raise InputError("there are no frames to encode")
    return encoder.finish_encoding()
