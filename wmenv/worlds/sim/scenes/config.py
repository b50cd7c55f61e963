"""Scene parameters derived from the scene name, before any geometry is built."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from wmenv.errors import InputError, UnsupportedError, make_unknown_name_error
from wmenv.worlds.doom import scenes as doom_scenes
from wmenv.worlds.plain_state import Immutable
from wmenv.worlds.sim.assets.characters import CHARACTERS, Character, compute_rest_vertices
from wmenv.worlds.sim.assets.dynamic_objects import OBJECT_KINDS
from wmenv.worlds.sim.render.renderer import project_points
from wmenv.worlds.sim.scene import EYE_HEIGHT, build_camera_pose
from wmenv.worlds.sim.scenes.terrain import FLAT_TERRAIN, TERRAIN_KINDS, TerrainFeature, sample_terrain

FLIGHT_KINDS = ("room", "street", "hills")
# A kind's index in this tuple seeds its scenes, so append new kinds at the end.
SCENE_KINDS = (
    *FLIGHT_KINDS,
    "subject",
    *(kind + suffix for suffix in ("", "-subject") for kind in TERRAIN_KINDS),
    *(kind + suffix for suffix in ("", "-screen") for kind in OBJECT_KINDS),
)

_FIRST_PERSON_RADIUS = 0.8
"""The first-person collision radius in meters, large enough that a wall does not fill the frame."""
_SUBJECT_SPAN_RANGE = (0.37, 0.46)
"""Subject height / depth: 35 to 44 % of a 16:9 frame at the benchmark's 86° FOV, and 26 to 33 % at 4:3."""


@dataclass(frozen=True, slots=True)
class WalkConfig(Immutable):
    """A walking scene. The camera is `boom_length` meters behind a target `target_height` meters above the feet."""

    terrain: TerrainFeature
    biome_index: int
    pitch: float
    radius: float = _FIRST_PERSON_RADIUS
    target_height: float = EYE_HEIGHT
    boom_length: float = 0.0
    character: Character | None = None

    def compute_camera_pose(self, foot_position: np.ndarray, heading: float, pitch: float) -> np.ndarray:
        pose = build_camera_pose(
            (foot_position[0], foot_position[1], foot_position[2] + self.target_height), heading, pitch
        )
        pose[:3, 3] -= self.boom_length * pose[:3, 2]
        return pose

    @property
    def first_camera_pose(self) -> np.ndarray:
        return self.compute_camera_pose(np.zeros(3), 0.0, self.pitch)

    def project_bounding_box(self, character: Character) -> tuple[float, float, float, float]:
        """Return (left, top, right, bottom) of `character` in the first frame, as x / z and y / z."""
        (x, y), _ = project_points(compute_rest_vertices(character), np.eye(3), self.first_camera_pose)
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())


@dataclass(frozen=True, slots=True)
class DynamicObjectConfig:
    """An object on a table whose state changes over time."""

    kind: str
    occluded_steps: tuple[int, int] | None
    """The first and last step at which a screen occludes the object."""


@dataclass(frozen=True, slots=True)
class SceneConfig:
    kind: str
    seed: int
    walk: WalkConfig | None = None
    dynamic_object: DynamicObjectConfig | None = None

    def create_rng(self, *stream_ids: int) -> np.random.Generator:
        return np.random.default_rng([SCENE_KINDS.index(self.kind), self.seed, *stream_ids])


def get_scene_config(name: str | None) -> SceneConfig:
    config = _parse_scene_name(name)
    if config.kind in FLIGHT_KINDS:
        return config
    rng, (base_kind, _, suffix) = config.create_rng(1), config.kind.partition("-")
    if base_kind in OBJECT_KINDS:
        occluded_steps = int(rng.integers(90, 110)), int(rng.integers(320, 350))
        return replace(config, dynamic_object=DynamicObjectConfig(base_kind, occluded_steps if suffix else None))
    sample_walk = _sample_third_person_walk if config.kind.endswith("subject") else _sample_first_person_walk
    return replace(config, walk=sample_walk(base_kind, config.seed, rng))


def _parse_scene_name(name: str | None) -> SceneConfig:
    if not name:
        raise InputError(f"the simulator requires a scene name such as 'room:0', but scene is {name!r}")
    kind, _, seed = name.partition(":")
    if kind == doom_scenes.SCENE_KIND:
        raise UnsupportedError(f"only the vizdoom model renders the scene {name!r}")
    if kind not in SCENE_KINDS:
        raise make_unknown_name_error("scene kind", kind, SCENE_KINDS)
    if not re.fullmatch("[0-9]+", seed):
        raise InputError(f"scene {name!r} requires a non-negative integer seed, as in '{kind}:0'")
    return SceneConfig(kind, int(seed))


def _sample_first_person_walk(base_kind: str, seed: int, rng: np.random.Generator) -> WalkConfig:
    pitch = rng.uniform(5, 20)
    lead_in = 2.7 - 0.025 * pitch  # at a smaller pitch, the visible ground starts farther away
    return WalkConfig(
        sample_terrain(base_kind, rng, seed % 2 == 0, lead_in, _FIRST_PERSON_RADIUS), seed, math.radians(pitch)
    )


def _sample_third_person_walk(base_kind: str, seed: int, rng: np.random.Generator) -> WalkConfig:
    character, is_flat = CHARACTERS[seed % len(CHARACTERS)], base_kind == "subject"
    terrain = (
        FLAT_TERRAIN
        if is_flat
        else sample_terrain(base_kind, rng, seed % 2 == 0, rng.uniform(1.25, 1.45), character.radius)
    )
    pitch = rng.uniform(10 if is_flat else 21, 25)  # descending ground is not visible at a small pitch
    target_height, span = 0.6 * float(compute_rest_vertices(character)[:, 2].max()), rng.uniform(*_SUBJECT_SPAN_RANGE)
    biome_index = seed + seed // len(CHARACTERS)  # pairs every character with every biome
    walk = WalkConfig(terrain, biome_index, math.radians(pitch), character.radius, target_height, 3.0, character)
    for _ in range(3):
        _, top, _, bottom = walk.project_bounding_box(character)
        walk = replace(walk, boom_length=walk.boom_length * (bottom - top) / span)
    return walk
