"""Structures on the terrain: stairs, a bridge, a wall, a mound, and railings that indicate the ground profile."""

import math
from itertools import pairwise

import numpy as np

from wmenv.worlds.sim.assets.meshes import BOX, make_frustum, make_lathe_uncached, make_plane
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.mesh_builder import Material, MeshBuilder
from wmenv.worlds.sim.scenes.terrain import (
    GAP_DEPTH,
    MOUND_HALF_WIDTH,
    TREAD_DEPTH,
    WALKWAY_HALF_WIDTH,
    TerrainFeature,
    compute_dome_profile,
)

_TIMBER_COLORS = ((0.72, 0.5, 0.32), (1.1, 1.08, 1.0), (0.5, 0.34, 0.24))
_MASONRY = (
    Material((0.84, 0.48, 0.37), Texture.BRICKS, 2.4),
    Material((0.95, 0.8, 0.6), Texture.BRICKS, 2.8),
    Material((0.7, 0.42, 0.36), Texture.BRICKS, 2.4),
)
_STONE = Material((0.9, 0.87, 0.8), Texture.ROCK, 1.4)
_WIDTH = 2 * WALKWAY_HALF_WIDTH
_RAIL_HEIGHT = 0.8
_WALL_HEIGHT = 1.25
"""In meters: high enough to block walking, and low enough that the ground beyond is visible."""
_WALL_SEGMENT_WIDTH, _WALL_SEGMENT_COUNT = 3.0, 9


def add_structures(builder: MeshBuilder, terrain: TerrainFeature, ground_material: Material) -> None:
    if terrain.kind == "wall":
        _add_wall(builder, terrain)
    elif terrain.kind == "mound":
        _add_mound(builder, terrain, ground_material)
    else:
        _add_railings(builder, terrain)
    if terrain.kind == "stairs":
        _add_stairs(builder, terrain)
    if terrain.kind == "bridge":
        _add_bridge(builder, terrain)


def _add_mound(builder: MeshBuilder, terrain: TerrainFeature, ground_material: Material) -> None:
    widths = np.linspace(1, 0, 11)
    mound_mesh = make_lathe_uncached(tuple(zip(widths, compute_dome_profile(widths), strict=True)), 24)
    builder.add_mesh(
        mound_mesh,
        ground_material,
        (2 * MOUND_HALF_WIDTH, terrain.length, terrain.height),
        (0, terrain.center, 0),
        collidable=False,
    )


def _add_railings(builder: MeshBuilder, terrain: TerrainFeature) -> None:
    timber = Material(builder.sample_choice(_TIMBER_COLORS), Texture.WOOD, 1.0)
    post_positions = [
        terrain.start - 0.7,
        *np.linspace(terrain.start, terrain.end, 5),
        terrain.end + 0.7,
        terrain.end + 1.4,
    ]
    posts = [(y, 0.0 if terrain.kind == "bridge" else float(terrain.compute_base_height(y))) for y in post_positions]
    for x in (-WALKWAY_HALF_WIDTH, WALKWAY_HALF_WIDTH):
        for y, z in posts:
            builder.add_box(timber, (0.09, 0.09, _RAIL_HEIGHT + 0.25), (x, y, z - 0.15))
        for (y, z), (next_y, next_z) in pairwise(posts):
            length, tilt = math.hypot(next_y - y, next_z - z), -math.atan2(next_y - y, next_z - z)
            for rise in (0.55 * _RAIL_HEIGHT, _RAIL_HEIGHT):
                builder.add_mesh(BOX, timber, (0.05, 0.07, length), (x, y, z + rise), tilt=tilt)


def _add_stairs(builder: MeshBuilder, terrain: TerrainFeature) -> None:
    """Add stairs with a light nosing on each, because descending risers are not visible."""
    block, nosing = Material((0.62, 0.6, 0.58), Texture.ROCK, 1.6), _STONE._replace(color=(1.05, 1.02, 0.94))
    for index in range(terrain.stair_count):
        y = terrain.start + (index + 0.5) * TREAD_DEPTH
        top = terrain.compute_surface_height(0, y)
        builder.add_box(block, (_WIDTH, TREAD_DEPTH, 0.3), (0, y, top - 0.3))
        builder.add_box(
            nosing,
            (_WIDTH + 0.02, 0.1, 0.04),
            (0, y - math.copysign(TREAD_DEPTH / 2 - 0.03, terrain.height), top - 0.035),
        )


def _add_bridge(builder: MeshBuilder, terrain: TerrainFeature) -> None:
    center = builder.create_child(0, terrain.center)
    deck = Material((0.78, 0.56, 0.36), Texture.PLANKS, 3.4)
    center.add_box(deck, (_WIDTH, terrain.length + 0.2, 0.15), (0, 0, -0.145))
    water = Material((0.36, 0.66, 0.9), Texture.ROCK, 3.5, emission=0.3)
    center.add_mesh(
        make_plane(14, 1), water, (44, terrain.length, 0.45 * GAP_DEPTH), (0, 0, -GAP_DEPTH), collidable=False
    )


def _add_wall(builder: MeshBuilder, terrain: TerrainFeature) -> None:
    masonry, thickness = builder.sample_choice(_MASONRY), terrain.length
    for index in range(_WALL_SEGMENT_COUNT):
        bay = builder.create_child((index - _WALL_SEGMENT_COUNT // 2) * _WALL_SEGMENT_WIDTH, terrain.center)
        bay.add_box(masonry, (_WALL_SEGMENT_WIDTH, thickness, _WALL_HEIGHT - 0.07))
        bay.add_box(_STONE, (_WALL_SEGMENT_WIDTH, thickness + 0.06, 0.07), (0, 0, _WALL_HEIGHT - 0.07))
        bay.add_box(masonry, (0.42, thickness + 0.14, _WALL_HEIGHT + 0.2), (_WALL_SEGMENT_WIDTH / 2, 0, 0))
        bay.add_mesh(
            make_frustum(0.5, 0.5),
            _STONE,
            (0.52, thickness + 0.24, 0.14),
            (_WALL_SEGMENT_WIDTH / 2, 0, _WALL_HEIGHT + 0.2),
        )
