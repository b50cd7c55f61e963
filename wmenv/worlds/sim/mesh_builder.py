"""Collect mesh instances with materials, and convert them to face and collider arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from wmenv.worlds.sim.assets.meshes import BOX, Mesh
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.render.kernels import Vector
from wmenv.worlds.sim.scene import COLLIDER_DTYPE, FACE_DTYPE

Choice = TypeVar("Choice")

FREE_RADIUS = 2.8
"""Meters around the start that are free of objects, so that no benchmark program collides."""


class Material(NamedTuple):
    color: Vector
    texture: Texture = Texture.PLASTER
    tile_size: float = 2.0
    """The texture's period in meters."""
    uv_rect: tuple[float, float, float, float] = (0, 0, 0, 0)
    """(left, top, width, height) of a texture region to stretch over each face. All zeros means tiling."""
    emission: float = 0.0
    """From 0 (lit by the scene) to 1 (unlit, at full color)."""
    color_variation: float = 0.08
    """The amplitude of low-frequency color noise, which conceals tiling."""


class MeshInstance(NamedTuple):
    mesh: Mesh
    material: Material
    position: Vector
    size: Vector
    yaw: float
    tilt: float
    collidable: bool


@dataclass(frozen=True, slots=True)
class MeshBuilder:
    """Adds meshes in a local frame (`origin`, `yaw`), facing its -y. Child builders add to the same scene."""

    rng: np.random.Generator
    origin: Vector = (0.0, 0.0, 0.0)
    yaw: float = 0.0
    instances: list[MeshInstance] = field(default_factory=list)
    point_lights: list[Vector] = field(default_factory=list)
    reserved_circles: list[Vector] = field(default_factory=lambda: [(0.0, 0.0, FREE_RADIUS)])

    def create_child(self, x: float, y: float, z: float = 0.0, yaw: float = 0.0) -> "MeshBuilder":
        return MeshBuilder(
            self.rng, self.to_world((x, y, z)), self.yaw + yaw, self.instances, self.point_lights, self.reserved_circles
        )

    def to_world(self, point: Vector) -> Vector:
        (x, y, z), cos, sin = point, math.cos(self.yaw), math.sin(self.yaw)
        return self.origin[0] + cos * x - sin * y, self.origin[1] + sin * x + cos * y, self.origin[2] + z

    @property
    def distance_from_start(self) -> float:
        """The horizontal distance from the world origin, in meters."""
        return math.hypot(*self.origin[:2])

    def add_mesh(
        self,
        mesh: Mesh,
        material: Material,
        size: Vector,
        position: Vector = (0, 0, 0),
        tilt: float = 0,
        collidable: bool = True,
    ) -> None:
        """Add `mesh`, scaled to `size`, with its base at `position`, pitched forward about it by `tilt` radians."""
        self.instances.append(MeshInstance(mesh, material, self.to_world(position), size, self.yaw, tilt, collidable))

    def add_box(self, material: Material, size: Vector, position: Vector = (0, 0, 0)) -> None:
        self.add_mesh(BOX, material, size, position)

    def try_reserve(self, radius: float) -> bool:
        """Reserve a circle of ground at the origin. Return False if it overlaps a reserved circle."""
        x, y, _ = self.origin
        is_free = all(
            math.hypot(x - other_x, y - other_y) >= radius + other_radius
            for other_x, other_y, other_radius in self.reserved_circles
        )
        if is_free:
            self.reserved_circles.append((x, y, radius))
        return is_free

    def sample_uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def sample_choice(self, choices: Sequence[Choice]) -> Choice:
        return choices[int(self.rng.random() * len(choices))]

    def sample_decal(self, texture: Texture, columns: int, rows: int, emission: float = 0.0) -> Material:
        """Return a material for a random cell of `texture`, which is a `columns` x `rows` grid."""
        uv_rect = (
            self.sample_choice(range(columns)) / columns,
            self.sample_choice(range(rows)) / rows,
            1 / columns,
            1 / rows,
        )
        return Material((1, 1, 1), texture, uv_rect=uv_rect, emission=emission)


def build_faces(instances: list[MeshInstance], uv_offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n,) FACE_DTYPE faces of `instances`, without charts, and their (n, 4, 3) unit vertex normals."""
    face_instances = np.repeat(np.arange(len(instances)), [len(instance.mesh.corners) for instance in instances])
    size = np.array([instance.size for instance in instances])[face_instances, None]
    position = np.array([instance.position for instance in instances])[face_instances, None]
    rotation = _compute_rotations(instances)[face_instances].transpose(0, 2, 1)
    corners = (np.concatenate([instance.mesh.corners for instance in instances]) * size) @ rotation + position
    normals = (np.concatenate([instance.mesh.normals for instance in instances]) / size) @ rotation
    uv = _compute_uv(corners, [instance.material for instance in instances], face_instances, uv_offset)

    # Corners 0, 1 and 3 must span the face, so rotate the corner order of faces that are wider at the top.
    is_wider_at_top = _compute_norms(corners[:, 1] - corners[:, 0]) < 0.99 * _compute_norms(
        corners[:, 2] - corners[:, 3]
    )
    for values in (corners, normals, uv):
        values[is_wider_at_top] = np.roll(values[is_wider_at_top], 2, axis=1)

    faces = np.zeros(len(face_instances), FACE_DTYPE)
    faces["corners"], faces["uv"], faces["instance"] = corners, uv, face_instances
    faces["texture"] = np.array([instance.material.texture for instance in instances])[face_instances]
    faces["center"] = center = np.einsum("fck->fk", corners) / 4
    faces["radius"] = _compute_norms(corners - center[:, None]).max(axis=1)
    return faces, normals / _compute_norms(normals)[..., None]


def build_colliders(instances: list[MeshInstance]) -> np.ndarray:
    """Return the upright bounding box of every instance, collidable or not, as a COLLIDER_DTYPE array."""
    half_size = np.array([instance.size for instance in instances]) / 2
    tilt_rotations = _compute_rotations([instance._replace(yaw=0.0) for instance in instances])
    boxes = np.zeros(len(instances), COLLIDER_DTYPE)
    boxes["center"] = (
        np.array([instance.position for instance in instances])
        + _compute_rotations(instances)[:, :, 2] * half_size[:, 2:]
    )
    boxes["half_size"] = np.einsum("pij,pj->pi", np.abs(tilt_rotations), half_size)
    boxes["heading"] = [(math.cos(instance.yaw), math.sin(instance.yaw)) for instance in instances]
    boxes["edge_radius"] = half_size.min(axis=1) * [instance.mesh.roundness for instance in instances]
    return boxes


def _compute_rotations(instances: list[MeshInstance]) -> np.ndarray:
    angles = np.array([(instance.yaw, instance.tilt) for instance in instances]).T
    (cos, cos_tilt), (sin, sin_tilt) = np.cos(angles), np.sin(angles)
    rows = [
        [cos, -sin * cos_tilt, sin * sin_tilt],
        [sin, cos * cos_tilt, -cos * sin_tilt],
        [0 * cos, sin_tilt, cos_tilt],
    ]
    return np.array(rows).transpose(2, 0, 1)


def _compute_uv(
    corners: np.ndarray, materials: list[Material], face_instances: np.ndarray, uv_offset: np.ndarray
) -> np.ndarray:
    """Return (n, 4, 2) planar UVs, continuous across faces: projected from above, or sideways for steep faces."""
    normal = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
    horizontal_norm = np.hypot(normal[:, :1], normal[:, 1:2])
    is_steep = horizontal_norm > 1.2 * np.abs(normal[:, 2:])
    tangent_coordinate = (corners[..., 1] * normal[:, :1] - corners[..., 0] * normal[:, 1:2]) / np.maximum(
        horizontal_norm, 1e-12
    )
    planar_coordinates = np.where(
        is_steep[..., None], np.stack([tangent_coordinate, -corners[..., 2]], axis=-1), corners[..., :2]
    )
    tiled_uv = (
        planar_coordinates / np.array([material.tile_size for material in materials])[face_instances, None, None]
        + uv_offset
    )
    uv_rect = np.array([material.uv_rect for material in materials])[face_instances, None]
    decal_uv = uv_rect[..., :2] + uv_rect[..., 2:] * [(0, 1), (1, 1), (1, 0), (0, 0)]
    return np.where(uv_rect[..., 2:] > 0, decal_uv, tiled_uv)


def _compute_norms(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...k,...k->...", vectors, vectors))
