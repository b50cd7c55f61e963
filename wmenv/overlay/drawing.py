"""The overlay's colors, and drawing primitives on (H, W, 3) uint8 RGB images."""

import unicodedata
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

Color = tuple[int, int, int]

BACKGROUND, SURFACE, GRID = (20, 23, 28), (32, 38, 47), (62, 70, 82)
FOREGROUND, MUTED = (228, 232, 237), (155, 165, 178)
COMMANDED, RECOVERED, LOST, ERROR = (255, 196, 64), (72, 200, 255), (255, 96, 200), (255, 48, 32)
TEXT_SIZE, SMALL_TEXT_SIZE = 20, 16
SUBPIXEL_BITS = 3
# Characters that Pillow's built-in font lacks.
_REPLACEMENTS = str.maketrans({"→": "right", "←": "left", "↑": "up", "↓": "down", "–": "-", "—": "-", "×": "x"})


class Rect(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height

    def get_view(self, image: np.ndarray) -> np.ndarray:
        """Return the writable region of `image`. Drawing on it is clipped to the rectangle."""
        return image[self.top : self.bottom, self.left : self.right]


def measure_text(text: str, size: int = TEXT_SIZE) -> int:
    return round(_load_font(size).getlength(_replace_missing_glyphs(text)))


def draw_text(
    image: np.ndarray, text: str, left: float, top: float, color: Color = FOREGROUND, size: int = TEXT_SIZE
) -> int:
    """Draw one line of text, and return the x coordinate of its end."""
    x, y, width = max(0, round(left)), max(0, round(top)), measure_text(text, size)
    region = Rect(x, y, width + 2, 3 * size // 2).get_view(image)
    if region.size:
        patch = Image.fromarray(region)
        ImageDraw.Draw(patch).text((0, 0), _replace_missing_glyphs(text), color, _load_font(size))
        region[:] = np.asarray(patch)
    return x + width


def draw_legend(image: np.ndarray, entries: dict[str, Color], left: float, top: float) -> None:
    for label, color in entries.items():
        draw_dot(image, np.array([left + 5, top + 10]), 5, color)
        left = draw_text(image, label, left + 15, top, MUTED, SMALL_TEXT_SIZE) + 14


def wrap_text(text: str, width: int, size: int = TEXT_SIZE) -> list[str]:
    """Split `text` at spaces into lines of at most `width` pixels."""
    lines: list[str] = []
    for word in text.split():
        if lines and measure_text(joined := f"{lines[-1]} {word}", size) <= width:
            lines[-1] = joined
        else:
            lines.append(word)
    return lines


def draw_polylines(image: np.ndarray, lines: Any, color: Color, thickness: int = 1) -> None:
    """Draw each (point_count, 2) array of x and y in `lines`."""
    points = list(_to_fixed_point(lines) if isinstance(lines, np.ndarray) else map(_to_fixed_point, lines))
    cv2.polylines(image, points, False, color, thickness, cv2.LINE_AA, SUBPIXEL_BITS)


def draw_dot(image: np.ndarray, center: np.ndarray, radius: float, color: Color) -> None:
    draw_dots(image, center[None], radius, color)


def draw_dots(image: np.ndarray, centers: np.ndarray, radius: float, color: Color) -> None:
    fixed_radius = round(radius * 2**SUBPIXEL_BITS)
    for center in _to_fixed_point(centers).tolist():
        cv2.circle(image, center, fixed_radius, color, cv2.FILLED, cv2.LINE_AA, SUBPIXEL_BITS)


def _to_fixed_point(points: Any) -> np.ndarray:
    return np.rint(np.asarray(points) * 2**SUBPIXEL_BITS).astype(np.int32)


def _replace_missing_glyphs(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text.translate(_REPLACEMENTS))
    return "".join(character for character in decomposed if not unicodedata.combining(character))


@cache
def _load_font(size: int) -> Any:
    return ImageFont.load_default(size)
