"""Trees, bushes and rocks, with a level of detail that decreases with distance from the start."""

import math

from wmenv.worlds.sim.assets.meshes import Mesh, make_lathe, make_noisy_sphere
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.mesh_builder import Material, MeshBuilder
from wmenv.worlds.sim.render.kernels import Vector

SUMMER = ((0.42, 0.66, 0.28), (0.55, 0.72, 0.28), (0.36, 0.6, 0.34))
SPRING = ((0.55, 0.76, 0.34), (0.46, 0.7, 0.32), (1.15, 0.82, 0.98))
AUTUMN = ((0.98, 0.62, 0.22), (0.86, 0.42, 0.22), (0.88, 0.76, 0.28), (0.52, 0.64, 0.28))
SEASONS = (SUMMER, SPRING, AUTUMN)

_BARK = Material((0.5, 0.39, 0.3), Texture.ROCK, 1.0)
_LOD_NEAR_DISTANCE, _LOD_FAR_DISTANCE = 13.0, 26.0


def create_leaf_material(color: Vector, tile_size: float = 2.6) -> Material:
    return Material(color, Texture.LEAVES, tile_size, color_variation=0.1)


def sample_foliage_mesh(builder: MeshBuilder, smooth: bool = True) -> Mesh:
    sides, rings = (7, 4) if builder.distance_from_start < _LOD_NEAR_DISTANCE else (5, 3)
    return make_noisy_sphere(sides, rings, builder.sample_choice(range(8)), smooth)


def add_tree(builder: MeshBuilder, color: Vector, height: float) -> None:
    """Add a broadleaf tree whose crown starts above head height."""
    crown, diameter = 0.55 * height, 0.075 * height
    trunk = (
        make_lathe(((1.5, 0), (1, 0.2), (0.7, 1)), 6)
        if builder.distance_from_start < _LOD_NEAR_DISTANCE
        else make_lathe(((1.2, 0), (0.7, 1)), 4)
    )
    builder.add_mesh(trunk, _BARK, (diameter, diameter, 0.65 * height + 0.3), (0, 0, -0.3))
    builder.add_mesh(
        sample_foliage_mesh(builder),
        create_leaf_material(color),
        (crown, crown, crown * 0.95),
        (0, 0, height - crown * 0.95),
    )
    branch_count = (
        3
        if builder.distance_from_start < _LOD_NEAR_DISTANCE
        else 2
        if builder.distance_from_start < _LOD_FAR_DISTANCE
        else 0
    )
    for index in range(branch_count):
        branch = builder.create_child(0, 0, yaw=index * math.tau / branch_count + builder.sample_uniform(0, 1))
        size = crown * builder.sample_uniform(0.6, 0.8)
        branch.add_mesh(
            sample_foliage_mesh(builder),
            create_leaf_material(color),
            (size, size, 0.8 * size),
            (0.33 * crown, 0, height * builder.sample_uniform(0.4, 0.52)),
        )


def add_pine(builder: MeshBuilder, height: float) -> None:
    needles = create_leaf_material((0.26, builder.sample_uniform(0.46, 0.56), 0.36), 1.6)
    tier_count, sides = (
        (4, 8)
        if builder.distance_from_start < _LOD_NEAR_DISTANCE
        else (3, 6)
        if builder.distance_from_start < _LOD_FAR_DISTANCE
        else (2, 5)
    )
    builder.add_mesh(
        make_lathe(((1, 0), (0.7, 1)), 5), _BARK, (0.05 * height, 0.05 * height, 0.3 * height + 0.3), (0, 0, -0.3)
    )
    cone = make_lathe(
        ((0, 0.1), (1, 0), (0, 1)) if builder.distance_from_start < _LOD_FAR_DISTANCE else ((1, 0), (0, 1)), sides
    )
    for tier in range(tier_count):
        rise = tier / (tier_count + 0.7)
        width, base = 0.48 * height * (1 - 0.85 * rise), height * (0.2 + 0.8 * rise)
        builder.create_child(0, 0, base, yaw=tier).add_mesh(
            cone, needles, (width, width, 1.7 * 0.8 * height / (tier_count + 0.7))
        )


def add_bush(builder: MeshBuilder, color: Vector, width: float) -> None:
    builder.add_mesh(
        sample_foliage_mesh(builder),
        create_leaf_material(color, 1.5),
        (width, width, 0.8 * width),
        (0, 0, -0.15 * width),
    )


def add_rock(builder: MeshBuilder, width: float) -> None:
    brightness, height = builder.sample_uniform(0.62, 0.8), width * builder.sample_uniform(0.55, 0.9)
    stone = Material((brightness, brightness * 0.97, brightness * 0.93), Texture.ROCK, 2.2)
    builder.add_mesh(
        make_noisy_sphere(6, 3, builder.sample_choice(range(8)), False),
        stone,
        (width, 0.8 * width, height),
        (0, 0, -0.3 * height),
    )
