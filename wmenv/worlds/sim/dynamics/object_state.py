"""The state of a dynamic object over time, and the moving screen that can occlude it."""

import math

import numpy as np

from wmenv.worlds.sim.assets import dynamic_objects
from wmenv.worlds.sim.assets.dynamic_objects import (
    DYNAMIC_OBJECTS,
    LIFETIME_STEPS,
    OBJECT_HEIGHT,
    OBJECT_POSITION,
    OBJECT_WIDTH,
    OCCLUDER_DISTANCE,
)
from wmenv.worlds.sim.dynamics.props import Prop, build_prop, build_transform, transform_prop
from wmenv.worlds.sim.mesh_builder import MeshBuilder
from wmenv.worlds.sim.render.renderer import Renderer, project_points
from wmenv.worlds.sim.scene import SimScene
from wmenv.worlds.sim.scenes.config import DynamicObjectConfig

_OCCLUDER_OFFSETS = (-0.62, -0.03, 0.03, 0.62)
"""Meters from the line of sight: initially, at the first and last occluded step, and at rest."""
_OCCLUDER_EXIT_STEPS = 100
_SAMPLE_X, _SAMPLE_Z = (grid.reshape(-1, 1) for grid in np.meshgrid(np.linspace(-0.5, 0.5, 15), np.linspace(0, 1, 9)))


class ObjectStateController:
    """Advances an object's state at a constant rate, whether or not the object is visible."""

    def __init__(self, config: DynamicObjectConfig, scene: SimScene, rng: np.random.Generator) -> None:
        self.age = 0
        self.identity = 0
        """The offset in DYNAMIC_OBJECTS from the initial object to the current one."""
        self._config, self._step, self._visible_fraction = config, -1, 1.0
        self._floor_transform = build_transform((0, 0, 0), math.atan2(scene.start_pose[1, 0], scene.start_pose[0, 0]))
        self._object_transform = self._floor_transform @ build_transform(OBJECT_POSITION)
        self._appearance_seed, self._occluder_side = int(rng.integers(2**31)), rng.choice((-1, 1))
        builder = MeshBuilder(rng)
        dynamic_objects.add_occluder(builder)
        self._occluder = build_prop(builder.instances)

    def advance_time(self, is_visible: bool) -> None:
        """Advance one step. `is_visible` is whether any of the object appeared in the previous frame."""
        self.age += 1

    def get_occluder_step(self) -> int:
        return self._step

    def update_props(self, pose: np.ndarray) -> list[Prop]:
        self._step += 1
        if self._step:
            self.advance_time(self._visible_fraction > 0)
        kinds, builder = list(DYNAMIC_OBJECTS), MeshBuilder(np.random.default_rng(self._appearance_seed))
        kind = kinds[(kinds.index(self._config.kind) + self.identity) % len(kinds)]
        DYNAMIC_OBJECTS[kind].build(builder, _age_to_state(self.age))
        props = [transform_prop(build_prop(builder.instances), self._object_transform)]
        if self._config.occluded_steps:
            props.append(
                transform_prop(self._occluder, self._compute_occluder_transform(pose, *self._config.occluded_steps))
            )
        return props

    def draw_shadow(self, frame: np.ndarray, renderer: Renderer, pose: np.ndarray) -> None:
        """Do nothing: the object's tray covers the area of its shadow."""

    def get_ground_truth(self, renderer: Renderer, pose: np.ndarray) -> dict[str, object]:
        self._visible_fraction = self._compute_visible_fraction(renderer, pose)
        state, expected_state = _age_to_state(self.age), _age_to_state(self._step)
        return {
            "state": state,
            "state_due": expected_state,
            "identity": self.identity,
            "visible": self._visible_fraction,
        }

    def _compute_occluder_transform(self, pose: np.ndarray, first_step: int, last_step: int) -> np.ndarray:
        """Position the occluder relative to the line of sight, so that its timing holds if the camera translates."""
        offset = np.interp(
            self.get_occluder_step(), (0, first_step, last_step, last_step + _OCCLUDER_EXIT_STEPS), _OCCLUDER_OFFSETS
        )
        sight_line_x = pose[:3, 3] @ self._floor_transform[:3, 0] * (1 - OCCLUDER_DISTANCE / OBJECT_POSITION[1])
        return self._floor_transform @ build_transform(
            (sight_line_x + self._occluder_side * float(offset), OCCLUDER_DISTANCE, 0)
        )

    def _compute_visible_fraction(self, renderer: Renderer, pose: np.ndarray) -> float:
        """Return the fraction of points on the object's bounding rectangle that are in frame and unoccluded."""
        x, y, _ = self._object_transform[:3, 3] - pose[:3, 3]
        right_axis = np.array([y, -x, 0]) / max(math.hypot(x, y), 1e-9)
        points = (
            self._object_transform[:3, 3] + OBJECT_WIDTH * _SAMPLE_X * right_axis + _SAMPLE_Z * (0, 0, OBJECT_HEIGHT)
        )
        pixels, depths = project_points(points, renderer.camera_matrix, pose)
        columns, rows = pixels = np.rint(pixels).astype(int)
        in_frame = (depths > 0) & ((pixels.T >= 0) & (renderer.size > pixels.T)).all(axis=1)
        rendered_depths = renderer.read_depth((rows[in_frame], columns[in_frame]))
        return float((rendered_depths > depths[in_frame] - 0.7 * OBJECT_WIDTH).sum() / len(points))


def _age_to_state(age: int) -> float:
    return min(age / LIFETIME_STEPS, 1.0)
