"""Props: meshes that move or change. They are lit per vertex in each frame and cast no baked shadows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wmenv.worlds.sim import mesh_builder
from wmenv.worlds.sim.mesh_builder import MeshInstance
from wmenv.worlds.sim.render.kernels import Vector
from wmenv.worlds.sim.scene import ATLAS_WIDTH, FACE_DTYPE, SceneLighting, SimScene

_CHART_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_CHARTS_PER_ROW = ATLAS_WIDTH // 2
_MAX_PROP_FACES = 3 * _CHARTS_PER_ROW


class Prop(NamedTuple):
    faces: np.ndarray
    normals: np.ndarray
    """(faces, 4, 3): at the four texels of each face's chart."""
    colors: np.ndarray
    emissions: np.ndarray


def build_prop(instances: list[MeshInstance]) -> Prop:
    faces, normals = mesh_builder.build_faces(instances, uv_offset=np.zeros(2))
    normals[:, 2] = normals[:, 1] + normals[:, 3] - normals[:, 0]  # a chart always maps to a parallelogram
    colors = np.array([instance.material.color for instance in instances])
    emissions = np.array([instance.material.emission for instance in instances])
    return Prop(faces, normals, colors[faces["instance"]], emissions[faces["instance"]])


def build_transform(position: Vector | np.ndarray, yaw: float = 0.0, tilt: float = 0.0) -> np.ndarray:
    """Return the (4, 4) matrix that tilts toward -y, yaws counterclockwise (radians), then translates."""
    cos, sin, cos_tilt, sin_tilt = math.cos(yaw), math.sin(yaw), math.cos(tilt), math.sin(tilt)
    x, y, z = position
    return np.array(
        [
            [cos, -sin * cos_tilt, sin * sin_tilt, x],
            [sin, cos * cos_tilt, -cos * sin_tilt, y],
            [0, sin_tilt, cos_tilt, z],
            [0, 0, 0, 1],
        ]
    )


def transform_prop(prop: Prop, transforms: np.ndarray) -> Prop:
    """Apply `transforms`, (4, 4) or per face (faces, 4, 4), to `prop`. UVs are unchanged."""
    rotations, translations = transforms[..., :3, :3].swapaxes(-1, -2), transforms[..., None, :3, 3]
    faces = prop.faces.copy()
    faces["corners"] = corners = faces["corners"] @ rotations + translations
    faces["center"] = np.einsum("fck->fk", corners) / 4
    return prop._replace(faces=faces, normals=prop.normals @ rotations)


class SceneComposer:
    """Appends props to a static scene, in reusable face and lightmap buffers."""

    def __init__(self, scene: SimScene) -> None:
        self._scene = scene

    def __deepcopy__(self, memo: object) -> "SceneComposer":
        """The buffers are scratch space, so they are not copied."""
        return SceneComposer(self._scene)

    def compose_scene(self, props: Sequence[Prop]) -> SimScene:
        """Return the scene with `props` added. The result is valid until the next call."""
        if not props:
            return self._scene
        faces, lightmap = self._scene_buffers
        first_face, first_row = len(self._scene.faces), self._scene.lightmap.size // ATLAS_WIDTH
        end = first_face
        for prop in props:
            start, end = end, end + len(prop.faces)
            chart_rows, chart_columns = np.divmod(np.arange(start - first_face, end - first_face), _CHARTS_PER_ROW)
            chart = np.c_[2 * chart_columns, first_row + 2 * chart_rows][:, None] + _CHART_CORNERS
            faces[start:end] = prop.faces
            faces["chart"][start:end] = chart
            lightmap[chart[..., 1], chart[..., 0]] = _compute_vertex_lighting(prop, self._scene.lighting)
        return replace(self._scene, faces=faces[:end], lightmap=lightmap.ravel())

    @cached_property
    def _scene_buffers(self) -> tuple[np.ndarray, np.ndarray]:
        faces = np.zeros(len(self._scene.faces) + _MAX_PROP_FACES, FACE_DTYPE)
        faces[:-_MAX_PROP_FACES] = self._scene.faces
        spare_rows = 2 * _MAX_PROP_FACES // _CHARTS_PER_ROW + 2  # sampling never starts in an atlas's last two rows
        return faces, np.pad(self._scene.lightmap.reshape(-1, ATLAS_WIDTH), ((0, spare_rows), (0, 0)))


def _compute_vertex_lighting(prop: Prop, lighting: SceneLighting) -> np.ndarray:
    """Return (faces, 4) packed texels. Undersides are darkened to approximate ambient occlusion."""
    normals = prop.normals.reshape(-1, 3)
    sky_weight, sun_weight = 0.5 + 0.5 * normals[:, 2:], np.maximum(normals @ lighting.sun_direction, 0)[:, None]
    light = (
        sky_weight * lighting.sky_color
        + 0.8 * (1 - sky_weight) * lighting.bounce_color
        + sun_weight * lighting.sun_color
    ).reshape(-1, 4, 3)
    light += (1 - light) * prop.emissions[:, None, None]
    texels = np.zeros((len(light), 4, 4), np.uint8)
    texels[..., :3] = np.clip(128 * prop.colors[:, None] * light, 0, 255)
    return texels.view(np.uint32)[..., 0]
