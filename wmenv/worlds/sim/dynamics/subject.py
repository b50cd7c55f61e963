"""The animated character that a third-person camera follows."""

import math

import numpy as np

from wmenv.worlds.sim.assets.characters import Character
from wmenv.worlds.sim.dynamics.camera_controllers import WalkController
from wmenv.worlds.sim.dynamics.props import Prop, build_transform, transform_prop
from wmenv.worlds.sim.render.renderer import Renderer, compute_unprojection, project_points

_MAX_YAW_PER_STEP = math.radians(14)
_SMOOTHING_FACTOR = 0.25
"""The per-step exponential smoothing factor of the gait weight and the slope."""
_SHADOW_OPACITY = 0.55
_SHADOW_HEIGHT = 0.22
_SHADOW_SCALE = 1.35
"""The shadow's size relative to the character's footprint."""
_CUBE_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


class SubjectController:
    """Follows a WalkController, faces its direction of travel, and advances the gait by the distance traveled."""

    def __init__(self, character: Character, walk_controller: WalkController, rng: np.random.Generator) -> None:
        self._character, self._walk_controller, self._rig = character, walk_controller, character.build_rig(rng)
        self._foot_position = walk_controller.body_position.copy()
        self._yaw = math.pi
        self._gait_cycles = self._gait_weight = self._slope = 0.0

    def update_props(self, pose: np.ndarray) -> list[Prop]:
        x, y, z = self._walk_controller.body_position - self._foot_position
        self._foot_position, distance = self._walk_controller.body_position.copy(), math.hypot(x, y)
        is_walking = distance > 1e-4
        self._gait_weight += _SMOOTHING_FACTOR * (is_walking - self._gait_weight)
        if is_walking:
            yaw_error = math.remainder(math.atan2(x, -y) - self._yaw, math.tau)
            self._yaw += min(max(yaw_error, -_MAX_YAW_PER_STEP), _MAX_YAW_PER_STEP)
            self._slope += _SMOOTHING_FACTOR * (math.atan2(z, distance) - self._slope)
            self._gait_cycles += distance / self._character.stride_length
        self._transform = build_transform(
            self._foot_position, self._yaw, -self._character.slope_alignment * self._slope
        )
        self._prop = transform_prop(self._rig.compute_pose(self._gait_cycles, self._gait_weight), self._transform)
        return [self._prop]

    def draw_shadow(self, frame: np.ndarray, renderer: Renderer, pose: np.ndarray) -> None:
        """Add a blob shadow to `frame` in place. It uses the z-buffer, so it conforms to stairs and slopes."""
        radii = _SHADOW_SCALE * np.array([*self._character.footprint, _SHADOW_HEIGHT])
        box = _project_bounding_box(
            _CUBE_CORNERS * radii @ self._transform[:3, :3].T + self._foot_position, renderer, pose
        )
        roi = slice(int(box[1]), math.ceil(box[3])), slice(int(box[0]), math.ceil(box[2]))
        (y, x), depth = np.ogrid[roi], np.minimum(renderer.read_depth(roi), 1e3)
        to_shadow_space = (
            compute_unprojection(renderer.camera_matrix, np.linalg.inv(self._transform) @ pose) / radii[:, None]
        )
        squared_radius = sum(((a * x + b * y + c) * depth + d) ** 2 for a, b, c, d in to_shadow_space)
        frame[roi] = frame[roi] * (1 - _SHADOW_OPACITY * np.maximum(1 - squared_radius, 0) ** 1.5)[..., None]

    def get_ground_truth(self, renderer: Renderer, pose: np.ndarray) -> dict[str, object]:
        corners = self._prop.faces["corners"].reshape(-1, 3)
        return {
            "subject": self._walk_controller.to_first_camera_frame(self._foot_position),
            "subject_box": _project_bounding_box(corners, renderer, pose),
        }


def _project_bounding_box(points: np.ndarray, renderer: Renderer, pose: np.ndarray) -> np.ndarray:
    """Return (left, top, right, bottom) of `points` (n, 3) in pixels, with the image corner at (0, 0).

    The box is clipped to the frame, so its area is zero if the points are outside it.
    """
    pixels, depths = project_points(points, renderer.camera_matrix, pose)
    if depths.max() <= 0:
        return np.zeros(4)
    pixels = pixels[:, depths > 0] + 0.5
    return np.clip([pixels.min(axis=1), pixels.max(axis=1)], 0, renderer.size).ravel()
