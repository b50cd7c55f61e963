"""A large living room with a beamed ceiling and windows facing a garden."""

import math

from wmenv.worlds.sim.assets import furniture, plants
from wmenv.worlds.sim.assets.furniture import FurnitureStyle
from wmenv.worlds.sim.assets.meshes import PANEL, UNDERSIDE, make_lathe, make_plane
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.dynamics.collision import CAMERA_RADIUS
from wmenv.worlds.sim.mesh_builder import Material, MeshBuilder
from wmenv.worlds.sim.scene import SceneLighting
from wmenv.worlds.sim.scene_builder import SceneEnvironment, sample_sun_direction

_WALL_COLORS = ((0.98, 0.92, 0.8), (0.76, 0.87, 0.8), (0.76, 0.85, 0.95), (1.0, 0.84, 0.74), (0.98, 0.9, 0.66))
_WOOD_COLORS = ((0.82, 0.6, 0.4), (0.64, 0.44, 0.3), (0.9, 0.74, 0.54), (0.74, 0.48, 0.34))
_FABRIC_PALETTES = (
    ((0.24, 0.52, 0.58), (0.95, 0.72, 0.3), (0.92, 0.88, 0.8), (0.85, 0.45, 0.32)),
    ((0.3, 0.4, 0.64), (0.85, 0.42, 0.36), (0.9, 0.86, 0.78), (0.55, 0.66, 0.76)),
    ((0.38, 0.56, 0.4), (0.9, 0.62, 0.52), (0.95, 0.8, 0.45), (0.72, 0.3, 0.28)),
)
_TRIM = Material((1.05, 1.03, 0.98), Texture.WOOD)
_WALL_FURNITURE_BUILDERS = (
    furniture.add_lounge,
    furniture.add_bookcase,
    furniture.add_sideboard,
    furniture.add_reading_corner,
)

_HEIGHT = 3.8
_THICKNESS = 0.25
_SILL_HEIGHT, _LINTEL_HEIGHT, _WINDOW_WIDTH = 0.9, 3.0, 1.6


def build_layout(builder: MeshBuilder) -> SceneEnvironment:
    width, depth = builder.sample_uniform(9, 11.5), builder.sample_uniform(9, 11)
    style = FurnitureStyle(
        Material(builder.sample_choice(_WOOD_COLORS), Texture.WOOD, 1.5), builder.sample_choice(_FABRIC_PALETTES)
    )
    wallpaper = Material(
        builder.sample_choice(_WALL_COLORS), Texture.WALLPAPER, builder.sample_uniform(2.6, 3.4), color_variation=0.03
    )
    _add_floor_and_ceiling(builder, width, depth, style)
    _add_corner_furniture(builder, width, depth, style)
    fireplace_side = builder.sample_choice(range(4))
    for side, (length, distance) in enumerate(((width, depth / 2), (depth, width / 2)) * 2):
        wall = builder.create_child(0, 0, yaw=side * math.pi / 2).create_child(0, distance)
        _add_wall(wall, length, wallpaper, style, has_fireplace=side == fireplace_side)
    builder.add_mesh(
        make_plane(1, 1),
        Material((1.1, 1.1, 1.1), Texture.GRASS, 5.0, emission=1.0),
        (400, 400, 1),
        (0, 0, -1.2),
        collidable=False,
    )
    sun, sky, bounce = (0.75, 0.62, 0.42), (0.9, 0.9, 0.92), (0.86, 0.83, 0.79)
    lighting = SceneLighting(
        sample_sun_direction(builder, 28, 40),
        sun,
        sky,
        bounce,
        shadow_radius=9.0,
        occlusion_radius=0.45,
        texel_density=10.0,
    )
    bounds = (
        width / 2 - CAMERA_RADIUS,
        depth / 2 - CAMERA_RADIUS,
        _HEIGHT,
    )  # the windows have no colliders
    return SceneEnvironment(lighting, bounds, heading=builder.sample_uniform(-0.7, 0.7))


def _add_floor_and_ceiling(builder: MeshBuilder, width: float, depth: float, style: FurnitureStyle) -> None:
    boards = Material(builder.sample_choice(_WOOD_COLORS), Texture.PLANKS, 3.6, color_variation=0.04)
    builder.add_mesh(make_plane(4, 4), boards, (width, depth, 0.2), (0, 0, -0.2))
    rug = Material(
        (builder.sample_uniform(0.8, 1.05), 0.92, builder.sample_uniform(0.8, 1.05)), Texture.RUG, uv_rect=(0, 0, 1, 1)
    )
    rug_size = builder.sample_uniform(3.4, 4.6), builder.sample_uniform(3.4, 4.6), 0.01
    builder.create_child(builder.sample_uniform(-0.4, 0.4), builder.sample_uniform(0, 0.8)).add_mesh(
        make_plane(1, 1), rug, rug_size, collidable=False
    )
    builder.add_mesh(
        UNDERSIDE,
        Material((1.12, 1.08, 1.0), Texture.PLANKS, 4.2, color_variation=0.03),
        (width, depth, 0.2),
        (0, 0, _HEIGHT),
    )
    builder.add_mesh(make_plane(1, 1), _TRIM, (width + 0.5, depth + 0.5, 0.2), (0, 0, _HEIGHT), collidable=False)
    for fraction in (-0.38, -0.13, 0.13, 0.38):
        builder.add_box(
            style.wood, (width, 0.2, 0.24), (0, depth * fraction + builder.sample_uniform(-0.2, 0.2), _HEIGHT - 0.24)
        )
    for x in (-1, 1):
        builder.add_box(style.wood, (0.16, depth, 0.14), (x * builder.sample_uniform(1, 1.8), 0, _HEIGHT - 0.14))
        for y in (-1, 1):
            furniture.add_pendant_lamp(
                builder.create_child(
                    x * builder.sample_uniform(2.2, 2.9), y * builder.sample_uniform(2.2, 2.9), _HEIGHT
                ),
                drop=0.75,
            )


def _add_corner_furniture(builder: MeshBuilder, width: float, depth: float, style: FurnitureStyle) -> None:
    table_corner = builder.sample_choice(range(4))
    for corner, (x, y) in enumerate(((1, 1), (-1, 1), (-1, -1), (1, -1))):
        furniture.add_house_plant(
            builder.create_child(x * (width / 2 - 0.55), y * (depth / 2 - 0.55)),
            style,
            builder.sample_uniform(1.5, 2.2),
        )
        anchor = builder.create_child(
            x * max(width / 2 - 2.2, 2.8), y * max(depth / 2 - 2.2, 2.8), yaw=-x * y * math.pi / 4
        )
        if corner == table_corner and anchor.try_reserve(1.0):
            furniture.add_dining_set(anchor, style)
        elif anchor.try_reserve(0.35):
            furniture.add_ottoman(anchor, style)


def _add_wall(
    builder: MeshBuilder, length: float, wallpaper: Material, style: FurnitureStyle, has_fireplace: bool
) -> None:
    """Add a wall along x with three bays: one or two have windows, and the others have furniture."""
    bay = (length - 1.8) / 3
    windows = (-bay, bay) if has_fireplace else builder.sample_choice(((-bay, bay), (0.0,), (0.0,), (-bay,), (bay,)))
    ends = [-length / 2, *(x + side * _WINDOW_WIDTH / 2 for x in windows for side in (-1, 1)), length / 2 + _THICKNESS]
    for left, right in zip(ends[::2], ends[1::2], strict=True):
        builder.add_box(wallpaper, (right - left, _THICKNESS, _HEIGHT), ((left + right) / 2, _THICKNESS / 2, 0))
    builder.add_box(_TRIM, (length, 0.06, 0.16))
    builder.add_box(_TRIM, (length, 0.14, 0.12), (0, 0, _HEIGHT - 0.36))
    first = builder.sample_choice(range(len(_WALL_FURNITURE_BUILDERS)))
    for index, x in enumerate((-bay, 0.0, bay)):
        if x in windows:
            _add_window(builder.create_child(x, 0), wallpaper, style)
        elif has_fireplace:
            furniture.add_fireplace(builder.create_child(x, 0), style)
        else:
            _WALL_FURNITURE_BUILDERS[(first + index) % len(_WALL_FURNITURE_BUILDERS)](builder.create_child(x, 0), style)


def _add_window(builder: MeshBuilder, wallpaper: Material, style: FurnitureStyle) -> None:
    height, center_y = _LINTEL_HEIGHT - _SILL_HEIGHT, _THICKNESS / 2
    builder.add_box(wallpaper, (_WINDOW_WIDTH, _THICKNESS, _SILL_HEIGHT), (0, center_y, 0))
    builder.add_box(wallpaper, (_WINDOW_WIDTH, _THICKNESS, _HEIGHT - _LINTEL_HEIGHT), (0, center_y, _LINTEL_HEIGHT))
    builder.add_box(_TRIM, (_WINDOW_WIDTH + 0.2, 0.4, 0.06), (0, 0.08, _SILL_HEIGHT - 0.03))
    for x in (-0.48, 0, 0.48):
        builder.add_box(_TRIM, (0.07, 0.06, height), (x * _WINDOW_WIDTH, center_y, _SILL_HEIGHT))
    for fraction in (0.34, 0.67, 0.98):
        builder.add_box(_TRIM, (_WINDOW_WIDTH, 0.05, 0.05), (0, center_y, _SILL_HEIGHT + fraction * height))
    builder.add_mesh(PANEL, Material((1, 1, 1), Texture.PLANKS, 2.0), (1.2, 0.1, 0.5), (0, -0.05, 0.25))
    builder.add_box(style.wood, (_WINDOW_WIDTH + 0.9, 0.05, 0.05), (0, -0.1, _LINTEL_HEIGHT + 0.14))
    curtain = Material(style.fabric_colors[0], Texture.WALLPAPER, 1.2)
    for x in (-1.05, -0.86, 0.86, 1.05):
        builder.add_mesh(make_lathe(((1, 0), (0.9, 1)), 5), curtain, (0.26, 0.16, _LINTEL_HEIGHT), (x, -0.1, 0.15))
    plants.add_tree(
        builder.create_child(builder.sample_uniform(-3, 3), builder.sample_uniform(9, 14), -0.2),
        builder.sample_choice(plants.SUMMER),
        builder.sample_uniform(5, 7),
    )
