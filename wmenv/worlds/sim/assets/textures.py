"""Procedural textures and their mipmap atlas, shared by all scenes. Most are gray, to be tinted by a material."""

from collections.abc import Callable
from enum import IntEnum
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from wmenv.worlds.sim.assets import decals
from wmenv.worlds.sim.assets.patterns import (
    TEXTURE_SIZE,
    create_solid_image,
    generate_block_pattern,
    generate_noise,
    lerp_images,
    scatter_ovals,
    to_uint8,
)
from wmenv.worlds.sim.scene import ATLAS_WIDTH

MIP_LEVEL_COUNT = TEXTURE_SIZE.bit_length()


class Texture(IntEnum):
    PLASTER = 0
    WALLPAPER = 1
    PLANKS = 2
    WOOD = 3
    BRICKS = 4
    PAVING = 5
    ROCK = 6
    GRASS = 7
    LEAVES = 8
    CLOUDS = 9
    RUG = 10
    BOOKS = 11
    PAINTINGS = 12
    WINDOWS = 13
    SHOPS = 14


def _generate_plaster(rng: Generator) -> np.ndarray:
    return 0.85 + 0.04 * generate_noise(rng, 8, 8, octaves=6, decay=0.9)


def _generate_wallpaper(rng: Generator) -> np.ndarray:
    leafy = scatter_ovals(
        rng, create_solid_image((0.9, 0.9, 0.88)), 420, (13, 5), [(0.7, 0.76, 0.72), (0.78, 0.8, 0.8)], spread=0.08
    )
    return scatter_ovals(rng, leafy, 130, (5, 5), [(1, 1, 0.96), (0.86, 0.66, 0.56)], spread=0.04)


def _generate_wood(rng: Generator) -> np.ndarray:
    return 0.85 + 0.05 * generate_noise(rng, 2, 32, decay=0.9) + 0.025 * generate_noise(rng, 16, 16)


def _generate_planks(rng: Generator) -> np.ndarray:
    knotty = scatter_ovals(rng, generate_block_pattern(rng, 20, 4, 1, 0.4, 0.13), 110, (3.5, 2.2), [(0.56, 0.52, 0.48)])
    return knotty * (_generate_wood(rng) + 0.18)


def _generate_bricks(rng: Generator) -> np.ndarray:
    return generate_block_pattern(rng, 36, 13, 2, 0.95, 0.16) * (
        1 + 0.06 * generate_noise(rng, 8, 8, octaves=6, decay=0.9)
    )


def _generate_paving(rng: Generator) -> np.ndarray:
    return generate_block_pattern(rng, 18, 12, 2, 0.5, 0.13) * (
        1 + 0.06 * generate_noise(rng, 8, 8, octaves=6, decay=0.95)
    )


def _generate_rock(rng: Generator) -> np.ndarray:
    cracks = np.exp(-12 * np.abs(generate_noise(rng, 4, 8, octaves=5, decay=0.5)))
    stone = 0.8 + 0.09 * generate_noise(rng, 8, 8, octaves=6, decay=0.8) - 0.25 * cracks
    return scatter_ovals(rng, stone, 250, (4, 3), [(0.85, 0.88, 0.7), (0.6, 0.6, 0.58)])


def _generate_grass(rng: Generator) -> np.ndarray:
    turf = lerp_images(
        (0.62, 0.72, 0.6), (0.92, 0.88, 0.72), 0.5 + 0.3 * generate_noise(rng, 8, 8, octaves=5, decay=0.85)
    )
    turf = scatter_ovals(rng, turf, 2500, (6, 1.1), [(0.52, 0.64, 0.5), (0.9, 0.95, 0.72)])
    turf = turf * (1 + 0.07 * generate_noise(rng, 32, 32, decay=1))
    return scatter_ovals(
        rng, turf * (0.6, 0.75, 0.42), 160, (2.4, 2.2), [(0.95, 0.95, 0.9), (0.95, 0.82, 0.3), (0.6, 0.58, 0.5)]
    )


def _generate_leaves(rng: Generator) -> np.ndarray:
    inner = scatter_ovals(rng, create_solid_image((0.42, 0.48, 0.48)), 1300, (15, 7), [(0.62, 0.67, 0.62)], spread=0.2)
    outer = scatter_ovals(rng, inner, 1300, (13, 6), [(0.82, 0.84, 0.72), (0.92, 0.9, 0.68)], spread=0.15)
    return outer * (1 + 0.13 * generate_noise(rng, 8, 8, octaves=2))


def _generate_clouds(rng: Generator) -> np.ndarray:
    density = generate_noise(rng, 8, 8, octaves=6, decay=0.6)
    density_gradient = density - np.roll(density, (3, 2), axis=(0, 1))
    cloud = lerp_images((1, 0.99, 0.97), (0.74, 0.79, 0.88), 0.3 * density - 0.55 * density_gradient)
    return lerp_images((0.3, 0.53, 0.87), cloud, 1.2 * density + 0.15)


_GENERATORS: dict[Texture, Callable[[Generator], np.ndarray]] = {
    Texture.PLASTER: _generate_plaster,
    Texture.WALLPAPER: _generate_wallpaper,
    Texture.PLANKS: _generate_planks,
    Texture.WOOD: _generate_wood,
    Texture.BRICKS: _generate_bricks,
    Texture.PAVING: _generate_paving,
    Texture.ROCK: _generate_rock,
    Texture.GRASS: _generate_grass,
    Texture.LEAVES: _generate_leaves,
    Texture.CLOUDS: _generate_clouds,
    Texture.RUG: decals.draw_rug,
    Texture.BOOKS: decals.make_grid_generator(decals.draw_books, 1, 4),
    Texture.PAINTINGS: decals.make_grid_generator(decals.draw_painting, 2, 2),
    Texture.WINDOWS: decals.make_grid_generator(decals.draw_window, 4, 4),
    Texture.SHOPS: decals.make_grid_generator(decals.draw_shop_front, 2, 2),
}


@cache
def get_texture_atlas() -> np.ndarray:
    """Return the flat atlas of packed colors. Each texture has TEXTURE_SIZE + 1 rows, with mip levels left to right.

    Each level repeats its first row and column at the opposite border, so bilinear samples need no wrapping. The fourth
    byte is 128 plus the luminance difference to the next level, so one sample approximates trilinear filtering.
    """
    texels = np.zeros((len(Texture), TEXTURE_SIZE + 1, ATLAS_WIDTH, 4), np.uint8)
    for texture, generator in _GENERATORS.items():
        image, left = to_uint8(generator(np.random.default_rng(texture))), 0
        for level in range(MIP_LEVEL_COUNT):
            size = TEXTURE_SIZE >> level
            next_level = cv2.resize(image, (max(size // 2, 1),) * 2, interpolation=cv2.INTER_AREA)
            luminance_delta = _compute_luminance(next_level, size) - _compute_luminance(image, size)
            packed = np.dstack([image, np.clip(128 + luminance_delta, 0, 255).astype(np.uint8)])
            texels[texture, : size + 1, left:][:, : size + 1] = cv2.copyMakeBorder(packed, 0, 1, 0, 1, cv2.BORDER_WRAP)
            image, left = next_level, left + size + 1
    return texels.view(np.uint32).ravel()


def _compute_luminance(image: np.ndarray, size: int) -> np.ndarray:
    return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (size, size)).astype(np.int16)
