"""Non-tiling textures: grids of windows, shop fronts, paintings and bookshelves, and a rug."""

from collections.abc import Callable

import cv2
import numpy as np

from wmenv.worlds.sim.assets.patterns import (
    TEXTURE_SIZE,
    create_solid_image,
    generate_noise,
    lerp_images,
    scatter_ovals,
)

_PALETTE = np.array(
    [
        (0.66, 0.2, 0.17),
        (0.87, 0.6, 0.22),
        (0.16, 0.38, 0.44),
        (0.15, 0.21, 0.36),
        (0.92, 0.87, 0.75),
        (0.36, 0.5, 0.3),
        (0.8, 0.42, 0.28),
        (0.5, 0.66, 0.72),
    ]
)
_FRAME_COLOR = (0.93, 0.92, 0.88)


def make_grid_generator(draw_cell: Callable, columns: int, rows: int) -> Callable[[np.random.Generator], np.ndarray]:
    """Return a texture generator that fills a `columns` x `rows` grid with `draw_cell(rng, height, width)`."""
    return lambda rng: np.vstack(
        [
            np.hstack([draw_cell(rng, TEXTURE_SIZE // rows, TEXTURE_SIZE // columns) for _ in range(columns)])
            for _ in range(rows)
        ]
    )


def draw_window(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    image = _draw_glass(rng, height, width)
    cloth = lerp_images(rng.choice(_PALETTE), _FRAME_COLOR, np.array(0.6)) * 0.85
    if rng.random() < 0.4:
        image[: rng.integers(height // 5, height // 2)] = cloth
    else:
        folds = cloth * (0.9 + 0.1 * np.sin(np.arange(width) * 0.9))[:, None]
        left, right = rng.integers(8, width // 3, 2)
        image[:, :left], image[:, -right:] = folds[:left], folds[-right:]
    image[10:20] *= 0.6
    image[:, width // 2 - 3 : width // 2 + 3] = _FRAME_COLOR
    for y in rng.choice([(0.33, 0.33), (0.36, 0.66)]) * height:
        image[int(y) - 2 : int(y) + 2] = _FRAME_COLOR
    return _draw_border(image, 10, _FRAME_COLOR)


def draw_shop_front(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    image, woodwork = _draw_glass(rng, height, width) * 0.8, rng.choice(_PALETTE) * 0.7
    for top in (0.42, 0.62):
        image[int(top * height) :][: height // 6] = draw_books(rng, height // 6, width) * 0.9
    image[-height // 5 :] = image[: height // 5] = woodwork
    door = rng.choice([10, width - 80])
    image[height // 5 :, door : door + 70] = _draw_border(_draw_glass(rng, height - height // 5, 70), 9, woodwork * 1.3)
    name = str(rng.choice(["BAKERY", "BOOKS", "CAFE", "FLOWERS", "GROCER", "TAILOR", "MUSIC", "TOYS"]))
    lettering = np.zeros((height, width), np.uint8)
    (text_width, _), _ = cv2.getTextSize(name, cv2.FONT_HERSHEY_DUPLEX, 1.1, 2)
    cv2.putText(lettering, name, ((width - text_width) // 2, 40), cv2.FONT_HERSHEY_DUPLEX, 1.1, 255, 2, cv2.LINE_AA)
    return _draw_border(lerp_images(image, (1, 0.95, 0.8), lettering[..., None] / 255), 8, woodwork)


def draw_painting(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Draw a framed landscape of a sun above ridges."""
    y, x = np.mgrid[:height, :width][..., None] / height
    palette = rng.permutation(_PALETTE)
    image = lerp_images(palette[0], _FRAME_COLOR, 0.4 + y)
    image = lerp_images(image, palette[1], (0.12 - np.hypot(x - rng.uniform(0.25, 0.75), y - 0.3)) * height)
    for level, ridge_color in zip((0.45, 0.57, 0.68, 0.8), palette[2:], strict=False):
        ridge = level + sum(0.09 / k * np.sin(k * 3.3 * x[:1] + rng.uniform(0, 7)) for k in (1, 2, 3, 7))
        image = lerp_images(image, ridge_color, (y - ridge) * height)
    return _draw_border(_draw_border(image, 22, _FRAME_COLOR), 8, (0.25, 0.18, 0.13))


def draw_books(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    image, left = create_solid_image((0.17, 0.12, 0.1), height, width), 0
    while left < width:
        thickness, top = int(rng.integers(7, 20)), int(height * rng.uniform(0.1, 0.42))
        if rng.random() < 0.9:
            spine = image[top:, left : left + thickness - 1]
            spine[:] = rng.choice(_PALETTE) * rng.uniform(0.75, 1.1)
            spine[height // 10 : height // 10 + rng.integers(2, height // 4), 2:-2] = _PALETTE[4]
        left += thickness
    return image


def draw_rug(rng: np.random.Generator) -> np.ndarray:
    y, x = np.abs(np.mgrid[:TEXTURE_SIZE, :TEXTURE_SIZE] - TEXTURE_SIZE // 2)
    inset = TEXTURE_SIZE // 2 - np.maximum(x, y)
    rings = np.where(inset < 56, inset // 14 + 20, (x + y) // 52)
    image = lerp_images(_PALETTE[[4, 0, 4, 2, 6, 4, 3, 1]][rings % 8], (0.7, 0.6, 0.52), np.array(0.4))
    return scatter_ovals(rng, image, 700, (6, 3), list(_PALETTE * 0.6 + 0.25)) * (
        1 + 0.05 * generate_noise(rng, 32, 32, decay=1)
    )


def _draw_glass(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    y, x = np.mgrid[:height, :width][..., None] / height
    sheen = rng.uniform(0.3, 0.8) - 0.6 * y + 0.12 * np.sin(9 * (x + y) + rng.uniform(0, 7))
    return lerp_images((0.1, 0.14, 0.19), (0.5, 0.66, 0.8), sheen)


def _draw_border(image: np.ndarray, border: int, color: tuple[float, float, float] | np.ndarray) -> np.ndarray:
    image[:border] = image[-border:] = image[:, :border] = image[:, -border:] = color
    return image
