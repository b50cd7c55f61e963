"""Open ground for the walking scenes, in one of three biomes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wmenv.worlds.sim.assets import plants
from wmenv.worlds.sim.assets.meshes import CAPSULE, CYLINDER, Mesh, triangulate_height_field
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.mesh_builder import Material, MeshBuilder
from wmenv.worlds.sim.scene import HeightField
from wmenv.worlds.sim.scene_builder import SceneEnvironment, sample_outdoor_lighting
from wmenv.worlds.sim.scenes import hills, street, structures
from wmenv.worlds.sim.scenes.terrain import FLAT_TERRAIN, WALKWAY_HALF_WIDTH, TerrainFeature

_HALF_EXTENT = 12.0
_FLAT_RADIUS = 19.0
_WALKWAY_END = 14.0
_GRID_LINES = (
    0.7,
    WALKWAY_HALF_WIDTH,
    2.0,
    2.7,
    4.0,
    5.5,
    7.5,
    10.5,
    _WALKWAY_END,
    _FLAT_RADIUS,
    25,
    33,
    44,
    60,
    85,
    135,
)
_RESERVED_CIRCLES = ((0.0, 0.0, 4.3), (0.0, -3.5, 3.8), (0.0, 4.0, 2.6), (0.0, 7.0, 2.0))
"""(x, y, radius) of the areas reserved for the character, the third-person camera and the walkway."""
_FEATURE_SLICES = 12


class GroundMaterials(NamedTuple):
    land: Material
    bank: Material
    """For sloped ground, so that it is distinguishable under any lighting."""
    walkway: Material


class Biome(NamedTuple):
    create_materials: Callable[[MeshBuilder], GroundMaterials]
    populate: Callable[[MeshBuilder, HeightField], None]
    hill_scale: float


def build_layout(builder: MeshBuilder, terrain: TerrainFeature, biome_index: int) -> SceneEnvironment:
    biome = _BIOMES[biome_index % len(_BIOMES)]
    ground = _generate_height_field(builder.rng, terrain, biome.hill_scale)
    materials = biome.create_materials(builder)
    _add_ground_meshes(builder, ground, terrain, materials)
    builder.reserved_circles.extend(_RESERVED_CIRCLES)
    if terrain is not FLAT_TERRAIN:
        builder.reserved_circles.extend((float(x), terrain.center, terrain.length / 2) for x in range(-20, 21))
        structures.add_structures(builder, terrain, materials.bank)
    biome.populate(builder, ground)
    return SceneEnvironment(
        sample_outdoor_lighting(builder)._replace(texel_density=9.0),
        (_HALF_EXTENT, _HALF_EXTENT, 100.0),
        heading=0.0,
        ground=ground,
    )


def _generate_height_field(rng: np.random.Generator, terrain: TerrainFeature, hill_scale: float) -> HeightField:
    slices = np.linspace(terrain.start, terrain.end, _FEATURE_SLICES + 1)
    feature_lines = slices if terrain.compute_base_height(slices).any() else ()
    grid_lines = np.unique(np.round([*np.negative(_GRID_LINES), 0, *_GRID_LINES, *feature_lines], 3))
    hill_heights = hill_scale * hills.generate_heights(rng, grid_lines, _FLAT_RADIUS, ramp_width=25)
    return HeightField(grid_lines, terrain.compute_base_height(grid_lines[:, None]) + hill_heights)


def _add_ground_meshes(
    builder: MeshBuilder, ground: HeightField, terrain: TerrainFeature, materials: GroundMaterials
) -> None:
    ground_mesh = triangulate_height_field(ground)
    x, y, _ = ground_mesh.corners.mean(axis=1).T
    is_far = np.maximum(np.abs(x), np.abs(y)) > _FLAT_RADIUS
    is_walkway = (np.abs(x) < WALKWAY_HALF_WIDTH) & (np.abs(y) < _WALKWAY_END) & (terrain is not FLAT_TERRAIN)
    is_bank = (y > terrain.start) & (y < terrain.end) & (terrain.compute_base_height(y) != 0)
    coarse = materials.land._replace(tile_size=5 * materials.land.tile_size)  # avoids tiling stripes on distant hills
    material_indices = np.select([is_far, is_walkway, is_bank], [0, 1, 2], 3)
    for material_index in np.unique(material_indices):
        mesh = Mesh(
            ground_mesh.corners[material_indices == material_index],
            ground_mesh.normals[material_indices == material_index],
        )
        builder.add_mesh(
            mesh,
            (coarse, materials.walkway, materials.bank, materials.land)[material_index],
            (1, 1, 1),
            collidable=False,
        )


def _create_meadow_materials(builder: MeshBuilder) -> GroundMaterials:
    turf = Material(builder.sample_choice(hills.GRASS_COLORS), Texture.GRASS, 4.0, color_variation=0.11)
    return GroundMaterials(
        turf, Material((0.66, 0.5, 0.35), Texture.ROCK, 2.2), Material((0.82, 0.77, 0.68), Texture.PAVING, 4.0)
    )


def _populate_meadow(builder: MeshBuilder, ground: HeightField) -> None:
    foliage_colors = builder.sample_choice(plants.SEASONS)
    for anchor in hills.sample_annulus(builder, ground, 14, 10, 17, radius=1.5):
        plants.add_tree(anchor, builder.sample_choice(foliage_colors), builder.sample_uniform(4.5, 6))
    hills.add_forest(builder, ground, foliage_colors)


def _create_town_materials(builder: MeshBuilder) -> GroundMaterials:
    brightness = builder.sample_uniform(0.6, 0.7)
    cobbles = Material((brightness, 0.98 * brightness, 0.98 * brightness), Texture.PAVING, 3.2, color_variation=0.07)
    lawn = Material(builder.sample_choice(hills.GRASS_COLORS), Texture.GRASS, 3.0)
    return GroundMaterials(cobbles, lawn, Material((0.88, 0.66, 0.54), Texture.PAVING, 4.0))


def _populate_town(builder: MeshBuilder, ground: HeightField) -> None:
    """Add a circular plaza enclosed by houses."""
    house_count, foliage_colors = 16, builder.sample_choice(plants.SEASONS)
    width = 2 * _FLAT_RADIUS * math.tan(math.pi / house_count)
    for index in range(house_count):
        plot = builder.create_child(0, 0, yaw=index * math.tau / house_count).create_child(0, _FLAT_RADIUS)
        corners = (plot.to_world((x, 0, 0)) for x in (-width / 2, width / 2))
        street.add_house(
            plot.create_child(0, 0, min(hills.get_ground_height(ground, x, y) for x, y, _ in corners)), width
        )
    for anchor in hills.sample_annulus(builder, ground, 12, 10, 15, radius=1.3):
        plants.add_tree(anchor, builder.sample_choice(foliage_colors), builder.sample_uniform(4.4, 5.6))
    for anchor in hills.sample_annulus(builder, ground, 9, 7.5, 10, radius=0.4):
        street.add_lamp_post(anchor)
    for anchor in hills.sample_annulus(builder, ground, 18, 5, 10, radius=0.6):
        anchor.add_mesh(CYLINDER, Material((0.75, 0.47, 0.33), Texture.PLANKS, 1.5), (0.8, 0.8, 0.4))
        plants.add_bush(anchor.create_child(0, 0, 0.42), builder.sample_choice(foliage_colors), 0.95)


def _create_desert_materials(builder: MeshBuilder) -> GroundMaterials:
    sand = Material((0.95, builder.sample_uniform(0.72, 0.8), 0.54), Texture.ROCK, 2.8, color_variation=0.09)
    return GroundMaterials(
        sand, Material((0.74, 0.44, 0.3), Texture.ROCK, 2.0), Material((0.72, 0.68, 0.64), Texture.PAVING, 4.0)
    )


def _populate_desert(builder: MeshBuilder, ground: HeightField) -> None:
    for anchor in hills.sample_annulus(builder, ground, 22, 7, 20, radius=0.7):
        _add_cactus(anchor, builder.sample_uniform(1.8, 3.2))
    for count, near, far, size in ((20, 4.8, 11, 0.9), (16, 11, 22, 2.4), (22, 24, 60, 6.0)):
        for anchor in hills.sample_annulus(builder, ground, count, near, far, radius=0.5 * size):
            plants.add_rock(anchor, size * builder.sample_uniform(0.6, 1.3))
    for anchor in hills.sample_annulus(builder, ground, 28, 4.8, 16, radius=0.5):
        plants.add_bush(anchor, (0.66, builder.sample_uniform(0.6, 0.74), 0.36), builder.sample_uniform(0.6, 1.1))


def _add_cactus(builder: MeshBuilder, height: float) -> None:
    skin, diameter = Material((0.36, builder.sample_uniform(0.55, 0.66), 0.36), Texture.LEAVES, 0.8), 0.13 * height
    builder.add_mesh(CAPSULE, skin, (diameter, diameter, 1.1 * height), (0, 0, -0.1 * height))
    for yaw in (0, math.pi):
        fork = builder.create_child(0, 0, height * builder.sample_uniform(0.3, 0.5), yaw)
        fork.add_mesh(CAPSULE, skin, (0.7 * diameter, 0.7 * diameter, 0.24 * height), tilt=1.4)
        fork.add_mesh(CAPSULE, skin, (0.7 * diameter, 0.7 * diameter, 0.36 * height), (0, -0.21 * height, 0))


_BIOMES = (
    Biome(_create_meadow_materials, _populate_meadow, hill_scale=1.0),
    Biome(_create_town_materials, _populate_town, hill_scale=0.0),
    Biome(_create_desert_materials, _populate_desert, hill_scale=0.8),
)
