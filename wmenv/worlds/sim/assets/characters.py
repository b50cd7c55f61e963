"""Third-person characters, facing -y. The seed changes only colors, so bounding boxes are known in advance."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from wmenv.worlds.sim.assets.meshes import CAPSULE, CYLINDER, POST, SPHERE, make_frustum, make_lathe
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.dynamics.rigs import Rig, Skeleton
from wmenv.worlds.sim.mesh_builder import Material, MeshBuilder

_ACCENT_COLORS = ((1.15, 0.3, 0.24), (1.25, 0.85, 0.2), (0.25, 0.55, 1.15), (1.25, 0.55, 0.2), (0.75, 0.35, 0.95))
_SKIN_COLORS = ((1.1, 0.82, 0.68), (0.85, 0.6, 0.44), (0.55, 0.38, 0.28))
_HAIR_COLORS = ((0.35, 0.22, 0.15), (0.16, 0.14, 0.14), (0.95, 0.68, 0.3))
_COAT_COLORS = (
    ((1.25, 1.22, 1.2), (0.26, 0.23, 0.24)),
    ((1.25, 1.15, 1.0), (0.72, 0.36, 0.17)),
    ((0.42, 0.29, 0.22), (1.2, 1.12, 1.0)),
)
_DARK = Material((0.17, 0.17, 0.2))
_LIMB = make_lathe(((0, 0), (0.75, 0.04), (1, 0.85), (0, 1)), 7)
_SHOE = make_frustum(0.85, 0.7)
_HORIZONTAL_TILT = math.pi / 2


class Character(NamedTuple):
    noun: str
    build: Callable[[Skeleton], None]
    radius: float
    """The collision radius in meters."""
    stride_length: float
    """Meters per gait cycle."""
    footprint: tuple[float, float]
    """The half width and half length of the shadow, in meters."""
    slope_alignment: float = 0.0
    """The fraction of the ground's slope by which the body pitches."""

    def build_rig(self, rng: np.random.Generator) -> Rig:
        skeleton = Skeleton(MeshBuilder(rng))
        self.build(skeleton)
        return Rig(skeleton)


@cache
def compute_rest_vertices(character: Character) -> np.ndarray:
    """Return the (n, 3) vertices of `character` in its rest pose, at the origin and facing +y."""
    corners = character.build_rig(np.random.default_rng(0)).compute_pose(0, 0).faces["corners"]
    return np.unique(corners.reshape(-1, 3), axis=0) * np.array([-1.0, -1.0, 1.0])


def _build_person(skeleton: Skeleton) -> None:
    builder = skeleton.builder
    jacket_color, pack_color = (_ACCENT_COLORS[index] for index in builder.rng.permutation(len(_ACCENT_COLORS))[:2])
    jacket, pack = Material(jacket_color, Texture.PAVING, 1.3), Material(pack_color, Texture.WALLPAPER, 0.9)
    skin = Material(builder.sample_choice(_SKIN_COLORS))
    hair = Material(builder.sample_choice(_HAIR_COLORS), Texture.LEAVES, 0.6)
    jeans = Material((0.26, 0.36, builder.sample_uniform(0.5, 0.7)), Texture.ROCK, 0.8)
    builder.add_mesh(CAPSULE, jeans, (0.33, 0.22, 0.22), (0, 0, 0.6))
    builder.add_mesh(
        make_lathe(((0, 0), (0.9, 0), (1, 0.75), (0.8, 0.93), (0, 1)), 10), jacket, (0.39, 0.25, 0.46), (0, 0, 0.72)
    )
    builder.add_mesh(CAPSULE, pack, (0.27, 0.17, 0.34), (0, 0.16, 0.79))
    builder.add_mesh(make_frustum(0.95, 0.8), _DARK, (0.17, 0.05, 0.1), (0, 0.24, 0.84))
    builder.add_mesh(POST, skin, (0.1, 0.1, 0.08), (0, 0, 1.15))
    builder.add_mesh(SPHERE, skin, (0.21, 0.22, 0.25), (0, -0.015, 1.19))
    builder.add_mesh(SPHERE, hair, (0.24, 0.24, 0.22), (0, 0.02, 1.25))
    for side in (-1, 1):
        builder.add_box(_DARK, (0.025, 0.02, 0.03), (side * 0.04, -0.112, 1.3))
    for side, phase in ((-1, 0.0), (1, 0.5)):
        hip, shoulder = side * 0.088, side * 0.225
        skeleton.add_limb((hip, 0, 0.68), 0.4, phase)
        builder.add_mesh(_LIMB, jeans, (0.165, 0.18, 0.42), (hip, 0, 0.33))
        skeleton.add_hinge((hip, 0, 0.37), 0.36)
        builder.add_mesh(_LIMB, jeans, (0.13, 0.14, 0.37), (hip, 0, 0.05))
        builder.add_mesh(_SHOE, Material((1.1, 1.1, 1.08), Texture.BRICKS, 1.0), (0.115, 0.23, 0.08), (hip, -0.035, 0))
        skeleton.add_limb((shoulder, 0, 1.09), 0.4, phase + 0.5)
        builder.add_mesh(_LIMB, jacket, (0.115, 0.125, 0.3), (shoulder, 0, 0.85))
        skeleton.add_hinge((shoulder, 0, 0.88), -0.25)
        builder.add_mesh(_LIMB, jacket, (0.095, 0.1, 0.25), (shoulder, 0, 0.68))
        builder.add_mesh(_LIMB, skin, (0.065, 0.08, 0.1), (shoulder, 0, 0.6))


def _build_robot(skeleton: Skeleton) -> None:
    builder = skeleton.builder
    shell = Material((1.15, 1.18, 1.22), Texture.PAVING, 2.0)
    trim = Material(builder.sample_choice(_ACCENT_COLORS), Texture.PAVING, 1.6)
    steel, lamp = Material((0.36, 0.38, 0.44), Texture.PLANKS, 0.7), Material((0.3, 1.2, 1.3), emission=1.0)
    builder.add_box(steel, (0.3, 0.2, 0.16), (0, 0, 0.56))
    builder.add_mesh(make_frustum(1.2, 1.1), trim, (0.38, 0.27, 0.38), (0, 0, 0.7))
    builder.add_box(shell, (0.3, 0.36, 0.24), (0, 0.02, 0.78))
    builder.add_mesh(CYLINDER, steel, (0.13, 0.13, 0.07), (0, 0, 1.07))
    builder.add_mesh(make_frustum(0.88, 0.88), shell, (0.32, 0.27, 0.22), (0, 0, 1.13))
    builder.add_box(_DARK, (0.24, 0.04, 0.09), (0, -0.12, 1.19))
    builder.add_box(trim, (0.08, 0.04, 0.2), (0, 0.115, 1.14))
    builder.add_mesh(CYLINDER, trim, (0.12, 0.12, 0.04), (0, 0, 1.35))
    for side in (-1, 1):
        builder.add_box(lamp, (0.05, 0.02, 0.05), (side * 0.06, -0.14, 1.21))
        builder.add_mesh(CAPSULE, steel, (0.1, 0.1, 0.27), (side * 0.075, 0.22, 0.76))
    for side, phase in ((-1, 0.0), (1, 0.5)):
        hip, shoulder = side * 0.115, side * 0.29
        skeleton.add_limb((hip, 0, 0.6), 0.42, phase)
        builder.add_mesh(_LIMB, steel, (0.13, 0.14, 0.34), (hip, 0, 0.3))
        skeleton.add_hinge((hip, 0, 0.34), 0.34)
        builder.add_mesh(make_frustum(0.85, 0.85), shell, (0.16, 0.17, 0.29), (hip, 0, 0.07))
        builder.add_mesh(_SHOE, trim, (0.18, 0.28, 0.09), (hip, -0.03, 0))
        skeleton.add_limb((shoulder, 0, 1.0), 0.36, phase + 0.5)
        builder.add_mesh(SPHERE, shell, (0.17, 0.17, 0.17), (shoulder, 0, 0.92))
        builder.add_mesh(_LIMB, steel, (0.09, 0.09, 0.22), (shoulder, 0, 0.76))
        skeleton.add_hinge((shoulder, 0, 0.79), -0.3)
        builder.add_box(trim, (0.11, 0.12, 0.2), (shoulder, 0, 0.6))
        builder.add_mesh(_LIMB, _DARK, (0.09, 0.1, 0.1), (shoulder, 0, 0.52))


def _build_dog(skeleton: Skeleton) -> None:
    builder = skeleton.builder
    coat, patch = (Material(color, Texture.ROCK, 0.7) for color in builder.sample_choice(_COAT_COLORS))
    vest = Material(builder.sample_choice(_ACCENT_COLORS), Texture.PAVING, 1.2)
    builder.add_mesh(CAPSULE, coat, (0.4, 0.38, 0.92), (0, 0.46, 0.62), tilt=_HORIZONTAL_TILT)
    builder.add_mesh(CAPSULE, vest, (0.46, 0.44, 0.42), (0, 0.08, 0.62), tilt=_HORIZONTAL_TILT)
    builder.add_mesh(SPHERE, patch, (0.38, 0.36, 0.25), (0, 0.25, 0.59))
    builder.add_mesh(CAPSULE, coat, (0.27, 0.28, 0.36), (0, -0.3, 0.6), tilt=0.6)
    builder.add_mesh(SPHERE, coat, (0.32, 0.32, 0.3), (0, -0.5, 0.76))
    builder.add_mesh(CAPSULE, coat, (0.17, 0.14, 0.22), (0, -0.56, 0.86), tilt=_HORIZONTAL_TILT)
    builder.add_mesh(_LIMB, _DARK, (0.06, 0.05, 0.06), (0, -0.775, 0.86))
    for side in (-1, 1):
        builder.add_mesh(CAPSULE, patch, (0.08, 0.14, 0.23), (side * 0.165, -0.47, 0.8))
        builder.add_box(_DARK, (0.03, 0.03, 0.03), (side * 0.07, -0.635, 0.94))
    skeleton.add_limb((0, 0.41, 0.7), 0.25, 0.25)
    builder.add_mesh(_LIMB, patch, (0.09, 0.09, 0.34), (0, 0.41, 0.68), tilt=-0.75)
    for side, y, phase in ((-1, -0.27, 0.0), (1, -0.27, 0.5), (-1, 0.31, 0.5), (1, 0.31, 0.0)):
        x = side * 0.135
        skeleton.add_limb((x, y, 0.58), 0.36, phase)
        builder.add_mesh(_LIMB, coat, (0.14, 0.22 if y > 0 else 0.16, 0.42), (x, y, 0.26))
        skeleton.add_hinge((x, y, 0.3), 0.3)
        builder.add_mesh(_LIMB, coat, (0.1, 0.11, 0.33), (x, y, 0.02))
        builder.add_mesh(_SHOE, patch, (0.1, 0.15, 0.06), (x, y - 0.02, 0))


CHARACTERS = (
    Character("person", _build_person, radius=0.35, stride_length=0.9, footprint=(0.36, 0.36)),
    Character("robot", _build_robot, radius=0.4, stride_length=0.85, footprint=(0.42, 0.38)),
    Character("dog", _build_dog, radius=0.85, stride_length=0.72, footprint=(0.32, 0.62), slope_alignment=0.9),
)
