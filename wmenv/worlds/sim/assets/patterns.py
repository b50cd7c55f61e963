"""Seamlessly tiling square patterns from which the textures are generated."""

from collections.abc import Sequence

import cv2
import numpy as np

from wmenv.worlds.sim.render.kernels import Vector

TEXTURE_SIZE = 512


def generate_noise(
    rng: np.random.Generator, columns: int, rows: int, octaves: int = 4, decay: float = 0.6
) -> np.ndarray:
    """Return (TEXTURE_SIZE, TEXTURE_SIZE, 1) fractal noise of unit variance. The first octave is `columns` x `rows`."""
    total = np.zeros((rows, columns), np.float32)
    for octave in range(octaves):
        total += decay**octave * rng.standard_normal(total.shape, np.float32)
        total = _upsample_tiling(total)
    while total.shape != (TEXTURE_SIZE, TEXTURE_SIZE):
        total = _upsample_tiling(total)
    return (total / total[::4, ::4].std())[..., None]


def _upsample_tiling(image: np.ndarray) -> np.ndarray:
    """Double each axis of `image` that is shorter than TEXTURE_SIZE, wrapping at the borders."""
    scale_y, scale_x = (2 if side < TEXTURE_SIZE else 1 for side in image.shape)
    padded = cv2.copyMakeBorder(image, 2, 2, 2, 2, cv2.BORDER_WRAP)
    larger = cv2.resize(padded, None, fx=scale_x, fy=scale_y, interpolation=cv2.INTER_CUBIC)
    return larger[2 * scale_y : -2 * scale_y, 2 * scale_x : -2 * scale_x].copy()


def generate_block_pattern(
    rng: np.random.Generator, rows: int, columns: int, joint_width: int, joint_brightness: float, spread: float
) -> np.ndarray:
    """Return rows of blocks with random lengths and brightness, for bricks, planks and paving."""
    image = np.empty((TEXTURE_SIZE, TEXTURE_SIZE, 3), np.float32)
    for band in np.array_split(image, rows):
        ends = (np.arange(columns) + rng.uniform(-0.22, 0.22, columns) + 0.25) * TEXTURE_SIZE / columns
        shades = 0.8 + spread * (rng.uniform(-1, 1, (columns, 1)) + rng.uniform(-0.15, 0.15, (columns, 3)))
        line = shades[np.searchsorted(ends, np.arange(TEXTURE_SIZE)) % columns]
        line[(ends.astype(int)[:, None] + np.arange(joint_width)) % TEXTURE_SIZE] = joint_brightness
        band[:] = np.roll(line, rng.integers(TEXTURE_SIZE), axis=0)
        band[:joint_width] = joint_brightness
        band[-1] *= 0.85
    return image


def scatter_ovals(
    rng: np.random.Generator,
    image: np.ndarray,
    count: int,
    size: tuple[float, float],
    colors: Sequence[Vector],
    spread: float = 0.12,
) -> np.ndarray:
    """Return `image` with `count` randomly rotated ovals, whose semi-axes are about `size` pixels."""
    margin = int(1.5 * size[0]) + 2
    canvas = cv2.copyMakeBorder(to_uint8(image), margin, margin, margin, margin, cv2.BORDER_WRAP)
    angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    oval = size[0] * np.cos(angles) + 1j * size[1] * np.sin(angles) * np.abs(np.sin(angles)) ** 0.3
    ovals = oval * rng.uniform(0.5, 1.4, (count, 1)) * np.exp(2j * np.pi * rng.random((count, 1)))
    centers = rng.uniform(margin, TEXTURE_SIZE + margin, (count, 2))
    polygons = (16 * (np.stack([ovals.real, ovals.imag], axis=-1) + centers[:, None])).astype(np.int32)
    fill_colors = 255 * rng.choice(colors, count) * rng.uniform(1 - spread, 1 + spread, (count, 1))
    for polygon, fill_color, (x, y) in zip(polygons, fill_colors.tolist(), centers.tolist(), strict=True):
        for shift in {
            (dx, dy) for dx in (0, _compute_wrap_offset(x, margin)) for dy in (0, _compute_wrap_offset(y, margin))
        }:
            cv2.fillConvexPoly(canvas, polygon + np.array(shift, np.int32) * 16, fill_color, cv2.LINE_AA, shift=4)
    return canvas[margin:-margin, margin:-margin] / np.float32(255)


def _compute_wrap_offset(position: float, margin: int) -> int:
    """Return the offset of the wrapped copy of an oval near a border; 0 if no copy is needed."""
    return TEXTURE_SIZE if position < 2 * margin else -TEXTURE_SIZE if position > TEXTURE_SIZE else 0


def create_solid_image(color: Vector | np.ndarray, height: int = TEXTURE_SIZE, width: int = TEXTURE_SIZE) -> np.ndarray:
    return np.tile(np.asarray(color, np.float32), (height, width, 1))


def lerp_images(background: np.ndarray | Vector, foreground: np.ndarray | Vector, alpha: np.ndarray) -> np.ndarray:
    background, foreground = np.asarray(background, np.float32), np.asarray(foreground, np.float32)
    return background + (foreground - background) * np.clip(alpha, 0, 1)


def to_uint8(image: np.ndarray) -> np.ndarray:
    return (np.clip(np.broadcast_to(image, (TEXTURE_SIZE, TEXTURE_SIZE, 3)), 0, 1) * 255).astype(np.uint8)
