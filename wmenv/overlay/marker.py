"""Marks overlay videos, so that a later search of their directory does not score them as clips."""

import os
from contextlib import suppress
from pathlib import Path

_MARKER_BOX_CONTENT = b"freewmenv overlay"
# An MP4 box of the type "free", which players skip.
MARKER_BOX = (4 + len(_MARKER_BOX_CONTENT)).to_bytes(4) + _MARKER_BOX_CONTENT
OVERLAY_SUFFIX = ".mp4"


def append_overlay_marker(path: Path) -> None:
    with path.open("ab") as file:
        file.write(MARKER_BOX)
        file.flush()
        os.fsync(file.fileno())


def is_overlay_video(path: Path) -> bool:
    if path.suffix.lower() != OVERLAY_SUFFIX or not path.is_file():
        return False
    with suppress(OSError), path.open("rb", buffering=0) as file:  # scoring reports an unreadable file
        file.seek(-len(MARKER_BOX), os.SEEK_END)
        return file.read() == MARKER_BOX
    return False
