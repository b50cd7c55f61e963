"""A clearing among wooded hills."""

import math
from collections.abc import Iterator

import numpy as np

from wmenv.worlds.sim.assets import plants
from wmenv.worlds.sim.assets.meshes import triangulate_height_field
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.dynamics.collision import interpolate_height
from wmenv.worlds.sim.mesh_builder import FREE_RADIUS, Material, MeshBuilder
from wmenv.worlds.sim.render.kernels import Vector
from wmenv.worlds.sim.scene import HeightField
from wmenv.worlds.sim.scene_builder import SceneEnvironment, sample_outdoor_lighting

GRASS_COLORS = ((0.95, 0.92, 0.9), (1.12, 0.95, 0.85), (0.85, 0.9, 0.95), (1.2, 0.92, 0.9))
_FLAT_RADIUS = FREE_RADIUS + 0.7


def build_layout(builder: MeshBuilder) -> SceneEnvironment:
    ground, foliage_colors = _generate_height_field(builder.rng), builder.sample_choice(plants.SEASONS)
    builder.add_mesh(
        triangulate_height_field(ground),
        Material(builder.sample_choice(GRASS_COLORS), Texture.GRASS, 5.0, color_variation=0.11),
        (1, 1, 1),
        collidable=False,
    )
    add_forest(builder, ground, foliage_colors)
    return SceneEnvironment(sample_outdoor_lighting(builder), bounds=(35.0, 35.0, 30.0), heading=0.0, ground=ground)


def add_forest(builder: MeshBuilder, ground: HeightField, foliage_colors: tuple[Vector, ...]) -> None:
    pine_probability = builder.sample_uniform(0.2, 0.7)
    for count, inner_radius, outer_radius in ((9, 6.5, 11), (14, 12, 25), (34, 27, 70)):
        for anchor in sample_annulus(builder, ground, count, inner_radius, outer_radius, radius=1.3):
            if builder.sample_uniform(0, 1) < pine_probability:
                plants.add_pine(anchor, builder.sample_uniform(5.5, 9))
            else:
                plants.add_tree(anchor, builder.sample_choice(foliage_colors), builder.sample_uniform(4.8, 7))
    for anchor in sample_annulus(builder, ground, 12, 4, 9, radius=0.8):
        plants.add_rock(anchor, builder.sample_uniform(0.7, 1.7))
    for anchor in sample_annulus(builder, ground, 12, 4.2, 12, radius=0.75):
        plants.add_bush(anchor, builder.sample_choice(foliage_colors), builder.sample_uniform(0.9, 1.5))
    for anchor in sample_annulus(builder, ground, 10, 12, 30, radius=1.5):
        plants.add_rock(anchor, builder.sample_uniform(1.5, 3.5))


def _generate_height_field(rng: np.random.Generator) -> HeightField:
    """Return a height field whose grid is densest at the origin."""
    grid_lines = 5.0 * np.sinh(np.linspace(-4, 4, 31))
    return HeightField(grid_lines, generate_heights(rng, grid_lines, _FLAT_RADIUS, ramp_width=5))


def generate_heights(
    rng: np.random.Generator, grid_lines: np.ndarray, flat_radius: float, ramp_width: float
) -> np.ndarray:
    """Return (n, n) heights in meters over `grid_lines` (n,): a bowl plus sinusoids of several wavelengths.

    Heights are 0 within `flat_radius` of the origin and reach full amplitude over the next `ramp_width` meters.
    """
    x, y = np.meshgrid(grid_lines, grid_lines)
    distance = np.hypot(x, y)
    heights = 24 * (1 - np.exp(-((distance / 105) ** 2))) + 0.03 * distance
    for wavelength in (11, 14, 19, 27, 38, 55, 75, 100):
        azimuth, phase = rng.uniform(0, math.tau, 2)
        wave = np.sin((x * np.cos(azimuth) + y * np.sin(azimuth)) * math.tau / wavelength + phase)
        heights += 0.04 * wavelength * wave * np.minimum(1.3 * distance / wavelength, 1)
    return heights * np.clip((distance - flat_radius) / ramp_width, 0, 1)


def sample_annulus(
    builder: MeshBuilder, ground: HeightField, count: int, inner_radius: float, outer_radius: float, radius: float
) -> Iterator[MeshBuilder]:
    """Yield builders at up to `count` free ground positions, stratified by azimuth so that no view is empty."""
    first_azimuth = builder.sample_uniform(0, math.tau)
    for index in range(count):
        azimuth = first_azimuth + (index + builder.sample_uniform(0, 0.7)) * math.tau / count
        distance = builder.sample_uniform(inner_radius, outer_radius)
        x, y = distance * math.cos(azimuth), distance * math.sin(azimuth)
        anchor = builder.create_child(x, y, get_ground_height(ground, x, y), yaw=builder.sample_uniform(0, math.tau))
        if anchor.try_reserve(radius):
            yield anchor


def get_ground_height(ground: HeightField, x: float, y: float) -> float:
    return interpolate_height(ground.grid_lines, ground.heights, x, y)
