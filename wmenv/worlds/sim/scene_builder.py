"""Combine mesh instances and an environment (lighting, bounds, ground) into a scene."""

import math
from dataclasses import dataclass, field

import numpy as np

from wmenv.worlds.sim import mesh_builder
from wmenv.worlds.sim.assets.meshes import UNDERSIDE
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.mesh_builder import Material, MeshBuilder
from wmenv.worlds.sim.render import lightmap
from wmenv.worlds.sim.render.kernels import Vector
from wmenv.worlds.sim.scene import EYE_HEIGHT, SKY_HEIGHT, HeightField, SceneLighting, SimScene, build_camera_pose


@dataclass(frozen=True, slots=True)
class SceneEnvironment:
    lighting: SceneLighting
    bounds: Vector
    heading: float
    """The first camera's yaw in radians, counterclockwise from +y."""
    ground: HeightField = field(default_factory=lambda: HeightField(np.array([-1.0, 1.0]), np.zeros((2, 2))))


def sample_sun_direction(builder: MeshBuilder, min_elevation: float, max_elevation: float) -> Vector:
    """Return a unit vector with a random azimuth and an elevation in the specified range, in degrees."""
    azimuth = builder.sample_uniform(0, math.tau)
    elevation = math.radians(builder.sample_uniform(min_elevation, max_elevation))
    return math.cos(azimuth) * math.cos(elevation), math.sin(azimuth) * math.cos(elevation), math.sin(elevation)


def sample_outdoor_lighting(builder: MeshBuilder) -> SceneLighting:
    warmth = builder.sample_uniform(0, 0.08)
    sun, sky, bounce = (0.56 + warmth, 0.49, 0.36 - warmth), (0.76, 0.81, 0.92), (0.72, 0.7, 0.64)
    return SceneLighting(
        sample_sun_direction(builder, 42, 60),
        sun,
        sky,
        bounce,
        shadow_radius=32.0,
        occlusion_radius=0.7,
        texel_density=7.0,
    )


def build_scene(builder: MeshBuilder, environment: SceneEnvironment) -> SimScene:
    """Add the sky, build the faces and colliders of `builder`, and bake the lightmap."""
    clouds = Material(
        (1, 1, 1), Texture.CLOUDS, SKY_HEIGHT * builder.sample_uniform(3.5, 5), emission=1.0, color_variation=0.0
    )
    builder.add_mesh(UNDERSIDE, clouds, (400 * SKY_HEIGHT, 400 * SKY_HEIGHT, 1), (0, 0, SKY_HEIGHT), collidable=False)
    faces, normals = mesh_builder.build_faces(builder.instances, uv_offset=builder.rng.random(2))
    colliders = mesh_builder.build_colliders(builder.instances)
    is_collidable = np.array([instance.collidable for instance in builder.instances])
    colliders["half_size"][~is_collidable] = 0
    lightmap_texels = lightmap.bake_lightmap(
        faces,
        normals,
        [instance.material for instance in builder.instances],
        colliders,
        builder.point_lights,
        environment.lighting,
    )
    start_pose = build_camera_pose((0, 0, EYE_HEIGHT), environment.heading)
    fog_color = builder.sample_uniform(0.78, 0.86), 0.87, builder.sample_uniform(0.92, 0.97)
    return SimScene(
        faces,
        lightmap_texels,
        environment.lighting,
        fog_color,
        colliders[is_collidable],
        environment.ground,
        environment.bounds,
        start_pose,
    )
