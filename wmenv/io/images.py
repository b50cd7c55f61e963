"""Reading images and masks, and fitting an image and its intrinsics to a model's resolution."""

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from wmenv.cases import INLINE_IMAGE_PREFIX
from wmenv.errors import InputError
from wmenv.geometry import Intrinsics
from wmenv.io.paths import normalize_name

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"})
MAX_IMAGE_PIXELS = 150_000_000


def list_images(directory: Path) -> list[Path]:
    """Return the non-hidden images in `directory`, in natural sort order."""
    files = (file for file in directory.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != ".")
    return sorted(files, key=get_image_sort_key)


def get_image_sort_key(file: Path) -> list[str | float]:
    return get_natural_sort_key(normalize_name(file.name))


def get_natural_sort_key(name: str) -> list[str | float]:
    """Return a key that sorts numbers by value: 2.png before 10.png, and 0.25.png before 0.3.png."""
    return [float(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", name))]


def read_image(path: str | Path) -> np.ndarray:
    """Read a (height, width, 3) uint8 RGB image, applying its EXIF orientation. Also accepts `Case.image`."""
    with _open_image(path) as header:
        # Only Pillow has read an inline image, and the OpenCV versions that support NumPy 1 ignore WebP orientation.
        if header.format == "WEBP" or str(path).startswith(INLINE_IMAGE_PREFIX):
            return np.array(ImageOps.exif_transpose(header).convert("RGB"))
    return cv2.cvtColor(_decode_image(path, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def read_mask(path: str | Path) -> np.ndarray:
    """Read a (height, width) boolean mask from the alpha channel if it varies, otherwise from the brightness."""
    image = np.atleast_3d(_decode_image(path, cv2.IMREAD_UNCHANGED))
    has_transparency = image.shape[2] == 4 and image[..., 3].min() < image[..., 3].max()
    levels = image[..., 3] if has_transparency else image[..., :3].max(axis=2)
    return levels > levels.max() / 2  # handles 0/1, 0/255 with codec noise, and probabilities


def read_image_size(path: str | Path) -> tuple[int, int]:
    """Return the width and height of the result of `read_image`, without decoding the pixels."""
    with _open_image(path) as header:
        is_transposed = header.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        # Pillow already applies the orientation to the size of a TIFF.
        return header.size[::-1] if is_transposed and header.format != "TIFF" else header.size


def is_depth_image(path: Path) -> bool:
    """Return whether the image has one channel of 16 or 32 bits, as depth maps do. False if it is unreadable."""
    with suppress(InputError), _open_image(path) as header:
        return header.mode.startswith(("I", "F"))
    return False


def _decode_image(path: str | Path, flags: int) -> np.ndarray:
    with _open_image(path):
        image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if image is None:
        raise InputError(f"{path}: not an image, or truncated")
    return image


@contextmanager
def _open_image(path: str | Path) -> Iterator[Image.Image]:
    """Open the header with Pillow and reject decompression bombs; OpenCV cannot report a size without decoding."""
    is_inline = str(path).startswith(INLINE_IMAGE_PREFIX)
    name = "the inline image" if is_inline else path
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            header = Image.open(io.BytesIO(base64.b64decode(str(path).partition(",")[2])) if is_inline else path)
        with header:
            if header.width * header.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            yield header
    except (Image.DecompressionBombError, cv2.error):
        raise InputError(
            f"{name}: the image is too large; the maximum is {MAX_IMAGE_PIXELS / 1e6:.0f} megapixels"
        ) from None
    except (OSError, ValueError, SyntaxError, IndexError) as error:  # raised by Pillow for a corrupt header
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or 'not an image, or truncated'}") from None


def encode_image(image: np.ndarray, suffix: str, jpeg_quality: int | None = None) -> bytes:
    """Encode a (height, width, 3) uint8 RGB image as ".png" or ".jpg"."""
    options = [] if jpeg_quality is None else [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality]
    return cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def fit_image(image: np.ndarray, intrinsics: Intrinsics, width: int, height: int) -> tuple[np.ndarray, Intrinsics]:
    """Center-crop `image` to the aspect ratio of `width` x `height` and resize it; return it with its intrinsics."""
    full_height, full_width = image.shape[:2]
    scale = min(full_width / width, full_height / height)
    crop_width, crop_height = max(1, round(width * scale)), max(1, round(height * scale))
    left, top = (full_width - crop_width) // 2, (full_height - crop_height) // 2
    fx, fy, cx, cy = intrinsics.to_pixels(full_width, full_height)
    cropped = Intrinsics(fx / crop_width, fy / crop_height, (cx - left) / crop_width, (cy - top) / crop_height)
    crop = image[top : top + crop_height, left : left + crop_width]
    return cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA if scale >= 1 else cv2.INTER_CUBIC), cropped
