"""Validates and stores an uploaded first frame. It is kept, because saved episodes refer to it by path."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory

from wmenv.errors import InputError
from wmenv.io.images import IMAGE_SUFFIXES, read_image, read_image_size
from wmenv.io.storage import write_file_atomically

MAX_UPLOAD_BYTES = 20_000_000
MAX_UPLOAD_PIXELS = 64_000_000
UPLOAD_DIRECTORY = "uploads"


def store_upload(content: bytes, filename: str, output_directory: Path) -> Path:
    """Write `content` under a name derived from its digest, and return the path. Only `filename`'s suffix is used."""
    suffix = Path(filename).suffix.lower()
    if suffix not in IMAGE_SUFFIXES:
        raise InputError(f"{filename}: expected an image file ({', '.join(sorted(IMAGE_SUFFIXES))})")
    if len(content) > MAX_UPLOAD_BYTES:
        raise InputError(f"{filename}: the file is too large; the maximum is {MAX_UPLOAD_BYTES / 1e6:.0f} MB")
    with TemporaryDirectory() as directory:
        (candidate := Path(directory, f"upload{suffix}")).write_bytes(content)
        try:
            width, height = read_image_size(candidate)
            if width * height > MAX_UPLOAD_PIXELS:
                raise InputError(
                    f"{filename}: too large at {width}x{height}; the limit is {MAX_UPLOAD_PIXELS / 1e6:.0f} megapixels"
                )
            read_image(candidate)
        except InputError as error:
            raise InputError(str(error).replace(str(candidate), filename)) from None
    path = output_directory / UPLOAD_DIRECTORY / f"photo-{hashlib.sha256(content).hexdigest()[:12]}{suffix}"
    write_file_atomically(path, content)
    return path
