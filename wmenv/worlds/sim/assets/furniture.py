"""Furniture. Each piece stands at its builder's origin and faces -y; wall pieces have their backs at y = 0."""

import math
from typing import NamedTuple

from wmenv.worlds.sim.assets import plants
from wmenv.worlds.sim.assets.meshes import CYLINDER, PANEL, POST, make_frustum, make_lathe, make_noisy_sphere
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.mesh_builder import Material, MeshBuilder
from wmenv.worlds.sim.render.kernels import Vector

_CUSHION = make_frustum(0.9, 0.86)
_VASE = make_lathe(((0.5, 0), (1, 0.4), (0.4, 0.8), (0.55, 1)), 7)
_POT = make_lathe(((0.7, 0), (1, 1), (0, 0.9)), 8)
_LAMP_SHADE = make_lathe(((0, 0.2), (1, 0), (0.55, 1), (0, 1)), 10)
_METAL = Material((0.3, 0.26, 0.2))


class FurnitureStyle(NamedTuple):
    wood: Material
    fabric_colors: tuple[Vector, ...]


def add_sofa(builder: MeshBuilder, style: FurnitureStyle, width: float = 2.2) -> None:
    cloth = Material(builder.sample_choice(style.fabric_colors), tile_size=0.9)
    builder.add_box(style.wood, (width - 0.15, 0.75, 0.1), (0, -0.5, 0))
    builder.add_box(cloth, (width - 0.3, 0.86, 0.22), (0, -0.5, 0.1))
    builder.add_mesh(make_frustum(0.98, 0.6), cloth, (width - 0.2, 0.3, 0.86), (0, -0.2, 0.1))
    for side in (-1, 1):
        builder.add_mesh(make_frustum(0.75, 0.95), cloth, (0.24, 0.92, 0.56), (side * (width / 2 - 0.12), -0.5, 0.1))
    seat_count = round(width / 0.8)
    for seat in range(seat_count):
        x = ((seat + 0.5) / seat_count - 0.5) * (width - 0.46)
        builder.add_mesh(_CUSHION, cloth, ((width - 0.46) / seat_count, 0.7, 0.16), (x, -0.62, 0.32))
        pillow = Material(builder.sample_choice(style.fabric_colors), Texture.WALLPAPER, 0.9)
        builder.add_mesh(
            make_frustum(0.92, 0.4),
            pillow,
            (0.44, 0.18, 0.42),
            (x + builder.sample_uniform(-0.05, 0.05), -0.5, 0.47),
            tilt=-0.35,
        )


def add_lounge(builder: MeshBuilder, style: FurnitureStyle) -> None:
    """Add a sofa, paintings above it and a low table."""
    add_sofa(builder, style)
    _add_paintings(builder)
    low_table = builder.create_child(builder.sample_uniform(-0.2, 0.2), -1.6)
    if low_table.try_reserve(0.65):
        _add_table(low_table, style, (1.15, 0.55, 0.42))
        _add_ornament(low_table.create_child(0.2, 0, 0.42), style)


def add_reading_corner(builder: MeshBuilder, style: FurnitureStyle) -> None:
    add_sofa(builder.create_child(-0.35, -0.15, yaw=builder.sample_uniform(-0.1, 0.3)), style, width=1.05)
    stand = builder.create_child(0.7, -0.4)
    stand.add_mesh(make_lathe(((1, 0), (0.14, 0.03), (0.1, 1)), 6), _METAL, (0.36, 0.36, 1.45))
    add_lamp_shade(stand.create_child(0, 0, 1.42), 0.5)
    _add_paintings(builder)


def add_bookcase(builder: MeshBuilder, style: FurnitureStyle) -> None:
    width, shelf_count = builder.sample_uniform(1.5, 2.0), builder.sample_choice((4, 5, 6))
    for side in (-1, 1):
        builder.add_box(style.wood, (0.05, 0.38, shelf_count * 0.4 + 0.12), (side * width / 2, -0.19, 0))
    for shelf in range(shelf_count + 1):
        builder.add_box(style.wood, (width - 0.05, 0.36, 0.05), (0, -0.18, shelf * 0.4 + 0.06))
    for shelf in range(shelf_count):
        book_spines = Material(
            (1.1, 1.1, 1.1),
            Texture.BOOKS,
            uv_rect=(builder.sample_uniform(0, 1), shelf % 4 / 4, 1.1, 0.25),
            emission=0.5,
        )
        builder.add_mesh(PANEL, book_spines, (width, 0.28, 0.4), (0, -0.14, shelf * 0.4 + 0.08))
    _add_ornament(builder.create_child(builder.sample_uniform(-0.5, 0.5), -0.19, shelf_count * 0.4 + 0.11), style)


def add_sideboard(builder: MeshBuilder, style: FurnitureStyle) -> None:
    _add_table(builder.create_child(0, -0.26), style, (1.8, 0.5, 0.9))
    builder.add_box(style.wood, (1.72, 0.44, 0.64), (0, -0.25, 0.2))
    door = Material(builder.sample_choice(style.fabric_colors), Texture.WOOD, 1.0)
    for x in (-0.56, 0, 0.56):
        builder.add_mesh(PANEL, door, (0.5, 0.02, 0.54), (x, -0.48, 0.25))
        builder.add_mesh(PANEL, _METAL, (0.14, 0.02, 0.03), (x, -0.5, 0.68))
    builder.add_mesh(_VASE, door, (0.2, 0.2, 0.34), (-0.6, -0.25, 0.9))
    add_lamp_shade(builder.create_child(-0.6, -0.25, 1.22), 0.36)
    _add_ornament(builder.create_child(builder.sample_uniform(0.1, 0.6), -0.25, 0.9), style)
    _add_paintings(builder)


def add_fireplace(builder: MeshBuilder, style: FurnitureStyle) -> None:
    builder.add_box(Material((0.82, 0.55, 0.45), Texture.BRICKS, 2.6), (1.7, 0.45, 3.8), (0, -0.225, 0))
    builder.add_mesh(PANEL, Material((0.14, 0.11, 0.1), Texture.BRICKS), (1.0, 0.02, 0.85), (0, -0.45, 0.08))
    builder.add_box(Material((0.6, 0.58, 0.55), Texture.ROCK), (1.8, 0.9, 0.08), (0, -0.45, 0))
    builder.add_box(style.wood, (1.9, 0.66, 0.1), (0, -0.33, 1.15))
    for x in (-0.2, 0.0, 0.2):
        flame = Material((1.5, builder.sample_uniform(0.7, 1.1), 0.25), Texture.ROCK, 0.6, emission=1.0)
        builder.add_mesh(
            make_lathe(((0.7, 0), (1, 0.3), (0, 1)), 5),
            flame,
            (0.26, 0.12, builder.sample_uniform(0.3, 0.55)),
            (x, -0.54, 0.08),
        )
    builder.point_lights.append(builder.to_world((0, -0.9, 0.4)))
    _add_ornament(builder.create_child(0.7, -0.55, 1.25), style)
    builder.add_mesh(PANEL, builder.sample_decal(Texture.PAINTINGS, 2, 2), (1.0, 0.04, 0.9), (0, -0.46, 1.55))


def add_dining_set(builder: MeshBuilder, style: FurnitureStyle) -> None:
    _add_table(builder, style, (1.5, 0.85, 0.76))
    _add_ornament(builder.create_child(0, 0, 0.76), style)
    seat = Material(builder.sample_choice(style.fabric_colors), tile_size=0.9)
    for x, y, yaw in ((-0.36, 0.6, 0), (0.36, 0.6, 0), (-0.36, -0.6, math.pi), (0.36, -0.6, math.pi)):
        chair = builder.create_child(x, y, yaw=yaw + builder.sample_uniform(-0.2, 0.2))
        _add_table(chair, style, (0.44, 0.44, 0.46))
        chair.add_mesh(_CUSHION, seat, (0.44, 0.06, 0.48), (0, 0.19, 0.46), tilt=-0.12)


def add_ottoman(builder: MeshBuilder, style: FurnitureStyle) -> None:
    builder.add_mesh(
        CYLINDER, Material(builder.sample_choice(style.fabric_colors), Texture.WALLPAPER, 1.0), (0.6, 0.6, 0.4)
    )


def add_house_plant(builder: MeshBuilder, style: FurnitureStyle, height: float = 1.7) -> None:
    builder.add_mesh(
        _POT,
        Material(builder.sample_choice(style.fabric_colors), Texture.ROCK, 1.0),
        (0.28 * height, 0.28 * height, 0.25 * height),
    )
    builder.add_mesh(POST, style.wood, (0.035 * height, 0.035 * height, 0.6 * height))
    foliage = plants.create_leaf_material(builder.sample_choice(plants.SUMMER), 1.4)
    for x, z, size in ((-0.07, 0.38, 0.38), (0.06, 0.6, 0.4)):
        builder.add_mesh(
            make_noisy_sphere(6, 4, builder.sample_choice(range(8))),
            foliage,
            (size * height,) * 3,
            (x * height, 0, z * height),
        )


def add_pendant_lamp(builder: MeshBuilder, drop: float) -> None:
    """Add a lamp that hangs `drop` meters below the origin of `builder`."""
    builder.add_mesh(POST, _METAL, (0.04, 0.04, drop), (0, 0, -drop))
    add_lamp_shade(builder.create_child(0, 0, -drop - 0.3), 0.55)


def add_lamp_shade(builder: MeshBuilder, width: float) -> None:
    builder.add_mesh(
        _LAMP_SHADE, Material((1.2, 1.08, 0.82), tile_size=0.5, emission=0.75), (width, width, 0.6 * width)
    )
    builder.point_lights.append(builder.to_world((0, 0, 0.3 * width)))


def _add_table(builder: MeshBuilder, style: FurnitureStyle, size: Vector) -> None:
    width, depth, height = size
    builder.add_box(style.wood, (width, depth, 0.05), (0, 0, height - 0.05))
    for x in (0.05 - width / 2, width / 2 - 0.05):
        for y in (0.05 - depth / 2, depth / 2 - 0.05):
            builder.add_mesh(make_lathe(((0.7, 0), (1, 1)), 4), style.wood, (0.08, 0.08, height - 0.05), (x, y, 0))


def _add_ornament(builder: MeshBuilder, style: FurnitureStyle) -> None:
    if builder.sample_uniform(0, 1) < 0.4:
        add_house_plant(builder, style, height=0.5)
    else:
        builder.add_mesh(
            _VASE,
            Material(builder.sample_choice(style.fabric_colors), Texture.WALLPAPER, 0.5),
            (0.2, 0.2, builder.sample_uniform(0.24, 0.4)),
        )


def _add_paintings(builder: MeshBuilder) -> None:
    count = builder.sample_choice((1, 2, 2))
    for index in range(count):
        width, x = builder.sample_uniform(0.6, 0.85) + 0.5 * (count == 1), index - (count - 1) / 2
        canvas = builder.sample_decal(Texture.PAINTINGS, 2, 2)
        builder.add_mesh(
            PANEL,
            canvas,
            (width, 0.04, builder.sample_uniform(0.75, 1.0)),
            (x, -0.02, builder.sample_uniform(1.5, 1.8)),
        )
