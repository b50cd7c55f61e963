"""Video input and output. Files, arrays and tensors are all read as streams of uint8 RGB frames."""

from wmenv.video.discovery import VIDEO_SUFFIXES
from wmenv.video.encoding import ENCODER_OPTIONS, VideoEncoder, encode_video
from wmenv.video.frames import MAX_FRAME_SIDE, MAX_FRAMES, ValueRange, to_rgb
from wmenv.video.reader import Video, open_video

__all__ = [
    "ENCODER_OPTIONS",
    "MAX_FRAMES",
    "MAX_FRAME_SIDE",
    "VIDEO_SUFFIXES",
    "ValueRange",
    "Video",
    "VideoEncoder",
    "encode_video",
    "open_video",
    "to_rgb",
]
