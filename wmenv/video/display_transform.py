"""The display transform: orientation, pixel aspect ratio, and conversion to standard dynamic range RGB."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorTrc, VideoReformatter

from wmenv.errors import VideoError

HDR_TRANSFER_FUNCTIONS = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67


class DecodedFrame(NamedTuple):
    """A frame from the decoder, before the display transform."""

    frame: av.VideoFrame
    pixel_aspect_ratio: float
    """Pixel width divided by pixel height."""


def apply_display_transform(frames: Iterable[DecodedFrame]) -> Iterator[np.ndarray]:
    """Yield uint8 RGB frames. The first frame determines the size and orientation of all frames."""
    convert_frame = None
    try:
        for frame, pixel_aspect_ratio in frames:
            if convert_frame is None:
                convert_frame, matrix = (
                    _make_rgb_converter(frame, round(frame.width * pixel_aspect_ratio)),
                    _get_display_matrix(frame),
                )
            yield np.ascontiguousarray(_apply_orientation(convert_frame(frame).to_ndarray(), matrix))
    except av.FFmpegError as error:
        raise VideoError(f"FFmpeg cannot convert the video's color space to RGB ({error.strerror})") from None


def _make_rgb_converter(first_frame: av.VideoFrame, width: int) -> Callable[[av.VideoFrame], av.VideoFrame]:
    if first_frame.color_trc not in HDR_TRANSFER_FUNCTIONS:
        # The conversion takes less time than dispatching it to threads does.
        return partial(VideoReformatter().reformat, width=width, height=first_frame.height, format="rgb24", threads=1)
    # The reformatter would only relabel the colors, which gives a desaturated image.
    graph = Graph()
    graph.link_nodes(
        graph.add_buffer(first_frame, time_base=Fraction(1)),
        graph.add("scale", f"{width}:{first_frame.height}:out_transfer=bt709:out_primaries=bt709"),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()

    def convert_frame(frame: av.VideoFrame) -> av.VideoFrame:
        graph.vpush(frame)
        return graph.vpull()

    return convert_frame


def _get_display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """Return the 2x2 matrix whose rows are the displayed x and y axes. `frame.rotation` reads a flip as 180°."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if side_data is None else np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2] / 2**16


def _apply_orientation(pixels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    return pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1]
