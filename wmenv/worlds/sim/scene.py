"""The scene format: plain arrays, in meters, with z up.

Faces share no vertices, so an object is moved or changed by rewriting its rows, with no structure to rebuild.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wmenv.worlds.plain_state import Immutable
from wmenv.worlds.sim.render.kernels import Vector

EYE_HEIGHT = 1.6
"""The height of a standing camera above the ground."""
SKY_HEIGHT = 1e5
"""The height of the textured cloud plane, large enough that it has no visible parallax."""
SKY_DEPTH = 1e4
"""Greater depths are classified as sky."""
ATLAS_WIDTH = 1040
"""Texels per row of the texture atlas and of a lightmap."""

FACE_DTYPE = np.dtype(
    [
        ("center", "f4", 3),
        ("radius", "f4"),
        ("corners", "f4", (4, 3)),  # planar, convex and counterclockwise; a triangle repeats its last corner
        ("uv", "f4", (4, 2)),  # texture coordinates, with period 1
        ("chart", "f4", (4, 2)),  # lightmap coordinates, in texels
        ("texture", "i4"),
        ("instance", "i4"),  # the index of the face's mesh instance, also into the unfiltered colliders
    ],
    align=True,
)

COLLIDER_DTYPE = np.dtype(
    [
        ("center", "f8", 3),
        ("half_size", "f8", 3),
        ("heading", "f8", 2),  # the cosine and sine of its yaw
        ("edge_radius", "f8"),  # the rounding radius of the box's edges
    ],
    align=True,
)


class SceneLighting(NamedTuple):
    sun_direction: Vector
    sun_color: Vector
    sky_color: Vector
    """Ambient light on an upward-facing surface."""
    bounce_color: Vector
    """Ambient light on a downward-facing surface."""
    shadow_radius: float
    """The shadow map covers this distance from the origin."""
    occlusion_radius: float
    """The radius of ambient occlusion."""
    texel_density: float
    """Lightmap texels per meter near the origin."""


@dataclass(frozen=True, slots=True)
class HeightField:
    """A height field over a square grid, whose cells are split along their rising diagonal."""

    grid_lines: np.ndarray
    """(n,): the grid line coordinates, the same for x and y."""
    heights: np.ndarray
    """(n, n), indexed by y and then x."""


@dataclass(frozen=True, slots=True, weakref_slot=True)
class SimScene(Immutable):
    """The render and collision data of a scene."""

    faces: np.ndarray
    lightmap: np.ndarray
    """Material color times incident light, as flat packed RGB in which 128 represents 1."""
    lighting: SceneLighting
    fog_color: Vector
    """RGB in [0, 1]."""
    colliders: np.ndarray
    ground: HeightField
    bounds: Vector
    """The camera's maximum distance from the origin along each axis."""
    start_pose: np.ndarray
    """(4, 4): the first camera-to-world pose."""


def build_camera_pose(position: Vector | np.ndarray, heading: float = 0.0, pitch: float = 0.0) -> np.ndarray:
    """Return a (4, 4) camera-to-world pose with no roll. In radians, `heading` is left of +y and `pitch` is down."""
    cos, sin, cos_pitch, sin_pitch = math.cos(heading), math.sin(heading), math.cos(pitch), math.sin(pitch)
    x, y, z = position
    return np.array(
        [
            [cos, sin * sin_pitch, -sin * cos_pitch, x],
            [sin, -cos * sin_pitch, cos * cos_pitch, y],
            [0, -cos_pitch, -sin_pitch, z],
            [0, 0, 0, 1],
        ]
    )
