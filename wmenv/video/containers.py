"""Detects truncation from a container's structure. FFmpeg decodes most truncated files as shorter videos."""

import os
from collections.abc import Callable
from typing import BinaryIO

TS_PACKET_BYTES, TS_SYNC_BYTE = 188, 0x47
UNKNOWN_RIFF_SIZES = (0, 0xFFFFFFFF)


def is_truncated(file: BinaryIO) -> bool:
    """Return whether `file` ends inside an element of its container, or lacks a mandatory trailer."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    skip_elements = _select_parser(file.read(TS_PACKET_BYTES + 1))
    file.seek(0)
    try:
        skip_elements(file, size)
    except EOFError:
        return True
    return False


def _select_parser(header: bytes) -> Callable[[BinaryIO, int], object]:
    signatures = {b"GIF8": _skip_gif, b"\x89PNG": _skip_png, b"RIFF": _skip_riff, b"FLV\x01": _skip_flv}
    signatures[b"\x1a\x45\xdf\xa3"] = _skip_matroska
    if header[4:8] == b"ftyp":
        return _skip_mp4
    is_transport_stream = header[::TS_PACKET_BYTES] == bytes([TS_SYNC_BYTE] * 2)
    return signatures.get(header[:4], _skip_transport_stream if is_transport_stream else lambda *_: None)


def _read_bytes(file: BinaryIO, count: int) -> bytes:
    if len(content := file.read(count)) < count:
        raise EOFError
    return content


def _read_integer(file: BinaryIO, byte_count: int) -> int:
    return int.from_bytes(_read_bytes(file, byte_count))


def _skip_bytes(file: BinaryIO, count: int, size: int) -> None:
    if file.tell() + count > size:
        raise EOFError
    file.seek(count, os.SEEK_CUR)


def _skip_gif(file: BinaryIO, size: int) -> None:
    def skip_color_table(flags: int) -> None:
        _skip_bytes(file, 6 << (flags & 7) if flags & 0x80 else 0, size)

    skip_color_table(_read_bytes(file, 13)[10])
    while (introducer := _read_bytes(file, 1)) in (b"!", b","):  # an extension or an image; ";" is the trailer
        if introducer == b",":
            skip_color_table(_read_bytes(file, 9)[8])
        _read_bytes(file, 1)  # the extension's label, or the LZW code size
        while block_size := _read_integer(file, 1):
            _read_bytes(file, block_size)


def _skip_png(file: BinaryIO, size: int) -> None:
    file.seek(8)
    chunk_type = b""
    while chunk_type != b"IEND":
        length, chunk_type = _read_integer(file, 4), _read_bytes(file, 4)
        _skip_bytes(file, length + 4, size)


def _skip_riff(file: BinaryIO, size: int) -> None:
    """Skip a WebP or AVI file. An AVI over 1 GB has several RIFF chunks."""
    while file.read(4) == b"RIFF":
        if (length := int.from_bytes(_read_bytes(file, 4), "little")) in UNKNOWN_RIFF_SIZES:
            return
        _skip_bytes(file, length, size)


def _skip_flv(file: BinaryIO, size: int) -> None:
    file.seek(5)
    file.seek(_read_integer(file, 4) + 4)
    while file.read(1):
        _skip_bytes(file, _read_integer(file, 3) + 11, size)


def _skip_mp4(file: BinaryIO, size: int) -> None:
    box_types = [b""]
    while (start := file.tell()) < size:
        header = file.read(8)
        length = _read_integer(file, 8) if header[:4] == b"\0\0\0\1" else int.from_bytes(header[:4])
        if not 8 <= length <= size - start:
            is_open_ended = len(header) == 8 and length == 0
            # Cameras append data that is not a box, but not to a fragmented file.
            if not is_open_ended and (header[4:] in (b"moov", b"moof", b"mdat") or b"moof" in box_types):
                raise EOFError
            return
        box_types.append(header[4:])
        file.seek(start + length)
    if box_types[-1] == b"moof":  # a fragment's header without its samples
        raise EOFError


def _skip_matroska(file: BinaryIO, size: int) -> None:
    """Skip EBML elements. One of unknown size, as a streaming writer leaves, is entered instead."""
    segment_id = 0x18538067
    while file.tell() < size:
        element_id, _ = _read_variable_integer(file)
        encoded_length, marker = _read_variable_integer(file)
        if marker <= encoded_length < 2 * marker - 1:
            _skip_bytes(file, encoded_length - marker, size)
            if element_id == segment_id:
                return


def _read_variable_integer(file: BinaryIO) -> tuple[int, int]:
    """Return an EBML integer including its length marker bit, and the value of that bit."""
    first = _read_bytes(file, 1)
    byte_count = min(8, 9 - first[0].bit_length())
    return int.from_bytes(first + _read_bytes(file, byte_count - 1)), 1 << 7 * byte_count


def _skip_transport_stream(file: BinaryIO, size: int) -> None:
    _skip_bytes(file, size + -size % TS_PACKET_BYTES, size)
