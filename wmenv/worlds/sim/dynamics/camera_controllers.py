"""Camera controllers for free flight and for walking."""

import math

import numpy as np

from wmenv import geometry
from wmenv.worlds.sim.dynamics.collision import CAMERA_RADIUS, move_and_slide
from wmenv.worlds.sim.scene import SimScene
from wmenv.worlds.sim.scenes.config import WalkConfig

_STAIR_SMOOTHING = 0.3
_PENETRATION_TOLERANCE = 0.1
"""Meters that the feet may be below the surface. It exceeds the error of stair smoothing."""
_MIN_OBSTACLE_HEIGHT, _MAX_OBSTACLE_HEIGHT = 0.3, 1.5
"""Colliders entirely outside this height range above the ground, in meters, are ignored."""
_COLLISION_PLANE_HEIGHT = 20.0
"""Collisions are resolved at this height, where the extruded obstacles exist but the ground does not."""
_FIRST_PERSON_PITCH_RANGE = math.radians(-85), math.radians(85)
_THIRD_PERSON_PITCH_RANGE = math.radians(10), math.radians(70)


class FlyController:
    """Follows the commanded motion in six degrees of freedom, subject to collisions."""

    def __init__(self, scene: SimScene) -> None:
        self._scene = scene
        self._position = scene.start_pose[:3, 3].copy()
        self._last_commanded_position = self._position.copy()

    def update_pose(self, commanded_pose: np.ndarray) -> np.ndarray:
        """Apply the motion since the previous `commanded_pose` (4, 4), and return the camera-to-world pose."""
        scene, pose = self._scene, self._scene.start_pose @ commanded_pose
        displacement, self._last_commanded_position = pose[:3, 3] - self._last_commanded_position, pose[:3, 3].copy()
        move_and_slide(
            self._position, displacement, scene.colliders, scene.ground.grid_lines, scene.ground.heights, scene.bounds
        )
        pose[:3, 3] = self._position
        return pose

    def get_ground_truth(self) -> dict[str, object]:
        return {}


class WalkController:
    """Projects motion onto the ground. Yaw is about the world vertical; vertical motion and roll are ignored."""

    def __init__(self, scene: SimScene, config: WalkConfig) -> None:
        self.config, self._scene = config, scene
        self.foot_position = np.zeros(3)
        self.has_penetrated = False
        self.obstacles = _extrude_obstacles(scene.colliders, config)
        self._inflated_obstacles = _inflate_colliders(self.obstacles, config.radius - CAMERA_RADIUS)
        self._heading, self._pitch, self._last_commanded_pose = 0.0, config.pitch, np.eye(4)

    @property
    def body_position(self) -> np.ndarray:
        """The (3,) position at which the character is rendered."""
        return self.foot_position

    def update_pose(self, commanded_pose: np.ndarray) -> np.ndarray:
        """Apply the motion since the previous `commanded_pose` (4, 4), and return the camera-to-world pose."""
        pose_pair = np.array([self._last_commanded_pose, commanded_pose])
        right, _, forward, tilt, pan, _ = geometry.compute_pose_deltas(pose_pair)[0]
        cos, sin = math.cos(self._heading), math.sin(self._heading)
        self.foot_position[:2] = self.resolve_horizontal_position(
            np.array([cos * right - sin * forward, sin * right + cos * forward, 0])
        )
        self.foot_position[2] = self.resolve_height(
            self.config.terrain.compute_surface_height(self.foot_position[0], self.foot_position[1], _STAIR_SMOOTHING)
        )
        min_pitch, max_pitch = _THIRD_PERSON_PITCH_RANGE if self.config.character else _FIRST_PERSON_PITCH_RANGE
        self._heading, self._pitch = self._heading - pan, min(max(self._pitch - tilt, min_pitch), max_pitch)
        self._last_commanded_pose = commanded_pose.copy()
        return self.config.compute_camera_pose(self.foot_position, self._heading, self._pitch)

    def resolve_horizontal_position(self, displacement: np.ndarray) -> np.ndarray:
        """Return the (x, y) position after the horizontal `displacement` (3,) and collisions."""
        return self.slide_along_obstacles(displacement, self._inflated_obstacles)

    def resolve_height(self, ground_height: float) -> float:
        """Return the height of the feet for the `ground_height` below them."""
        return ground_height

    def slide_along_obstacles(self, displacement: np.ndarray, obstacles: np.ndarray) -> np.ndarray:
        scene, position = self._scene, np.array([self.foot_position[0], self.foot_position[1], _COLLISION_PLANE_HEIGHT])
        move_and_slide(position, displacement, obstacles, scene.ground.grid_lines, scene.ground.heights, scene.bounds)
        return position[:2]

    def to_first_camera_frame(self, point: np.ndarray) -> np.ndarray:
        return (point - self._scene.start_pose[:3, 3]) @ self._scene.start_pose[:3, :3]

    def get_ground_truth(self) -> dict[str, object]:
        x, y, height = self.body_position
        ground_height = self.config.terrain.compute_surface_height(x, y)
        self.has_penetrated |= bool(height < ground_height - _PENETRATION_TOLERANCE)
        return {"height": height, "ground": ground_height, "inside": self.has_penetrated}


def _extrude_obstacles(colliders: np.ndarray, config: WalkConfig) -> np.ndarray:
    """Return the colliders at body height, extruded vertically so that they push only horizontally."""
    ground_heights = np.array([config.terrain.compute_surface_height(x, y) for x, y, _ in colliders["center"]])
    center_height, half_height = colliders["center"][:, 2] - ground_heights, colliders["half_size"][:, 2]
    obstacles = colliders[
        (center_height + half_height > _MIN_OBSTACLE_HEIGHT) & (center_height - half_height < _MAX_OBSTACLE_HEIGHT)
    ]
    obstacles["half_size"][:, 2] = 1e6
    return obstacles


def _inflate_colliders(colliders: np.ndarray, margin: float) -> np.ndarray:
    inflated = colliders.copy()
    inflated["half_size"] += margin
    inflated["edge_radius"] += margin
    return inflated
