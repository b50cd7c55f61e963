"""Animated WebP and PNG files. FFmpeg decodes animated PNG, but not animated WebP."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageSequence

from wmenv.errors import InputError
from wmenv.video.frames import check_frame_size

ANIMATION_SUFFIXES = frozenset({".webp", ".png"})
WEBP_ANIMATION_FLAG = 0x02


def is_webp(header: bytes) -> bool:
    return header[:4] == b"RIFF" and header[8:12] == b"WEBP"


def is_animated_image(path: Path) -> bool:
    """Return whether the header of a WebP or PNG file declares an animation, even if the file is truncated."""
    with suppress(OSError), path.open("rb") as file:
        header = file.read(21)
        if is_webp(header):
            return header[12:16] == b"VP8X" and bool(int.from_bytes(header[20:]) & WEBP_ANIMATION_FLAG)
        file.seek(8)
        while header.startswith(b"\x89PNG") and (chunk_header := file.read(8))[4:] not in (b"IDAT", b""):
            if chunk_header[4:] == b"acTL":
                return True
            file.seek(int.from_bytes(chunk_header[:4]) + 4, os.SEEK_CUR)
    return False


def read_webp_durations(file: BinaryIO) -> np.ndarray:
    """Return each frame's duration in seconds, without decoding. A still image has one frame of duration 0."""
    file.seek(12)
    durations = []
    while len(chunk_header := file.read(8)) == 8:
        length = int.from_bytes(chunk_header[4:], "little")
        end = file.tell() + length + length % 2
        if chunk_header[:4] == b"ANMF":
            durations.append(int.from_bytes(file.read(15)[12:], "little") / 1000)
        file.seek(end)
    return np.array(durations or [0.0])


def decode_webp_frames(file: BinaryIO) -> Iterator[np.ndarray]:
    """Yield uint8 RGB frames."""
    file.seek(12)
    if (header := file.read(18)).startswith(b"VP8X"):  # the decoder allocates the canvas when the file is opened
        check_frame_size(*(int.from_bytes(side, "little") + 1 for side in (header[12:15], header[15:])))
    try:
        with Image.open(file, formats=["WEBP"]) as image:
            yield from (np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(image))
    except (OSError, EOFError, Image.DecompressionBombError):
        raise InputError("the WebP file is truncated or corrupt") from None
