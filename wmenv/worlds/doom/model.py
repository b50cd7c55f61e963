"""The `vizdoom` model: a pinhole camera that flies through Freedoom's levels."""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from wmenv.errors import InputError, UnsupportedError, format_install_command
from wmenv.geometry import invert_poses
from wmenv.worlds.base import ControlInput, EpisodeStart, Spec
from wmenv.worlds.doom.level import read_level
from wmenv.worlds.doom.scenes import parse_scene_seed

if TYPE_CHECKING:
    from wmenv.worlds.doom.engine import EngineView

WAD_FILENAME, LEVEL_COUNT = "freedoom2.wad", 32
# Map units per scene unit. Doom displays heights stretched by 1.2, which is treated as part of the world.
PIXEL_ASPECT = 1.2
MAP_SCALE = 48 * np.array([1, 1, 1 / PIXEL_ASPECT])
SUPERSAMPLING = 2
MIN_RENDER_SCALE = 2.4  # the engine does not filter textures, so a smaller scale aliases
MAX_FIELD_OF_VIEW = 156
"""Degrees. It covers a pitch of about 45° at the benchmark's intrinsics."""


class ViZDoom:
    """Follows the commanded motion in six degrees of freedom, subject to collisions and a pitch limit.

    The engine renders a level view that is wide enough to contain the commanded one. Both have the same center of
    projection, so a homography gives the commanded pitch, roll and intrinsics exactly.
    """

    def __init__(self, width: int = 416, height: int = 240) -> None:
        import vizdoom

        from wmenv.worlds.doom.engine import DoomEngine

        if not all(isinstance(side, int) and side > 0 for side in (width, height)):
            raise InputError(f"width and height must be positive integers, got {width!r}x{height!r}")
        self.spec = Spec(control="camera", width=width, height=height, fps=16, start="scene")
        self._wad = Path(vizdoom.__file__).with_name(WAD_FILENAME)
        self._engine = DoomEngine(self._wad, round(MIN_RENDER_SCALE * width))

    @staticmethod
    def preflight(settings: dict[str, Any]) -> dict[str, Any]:
        if (package := find_spec("vizdoom")) is None:
            return {"missing": [f"the vizdoom package is not installed: {format_install_command('vizdoom')}"]}
        return {"files": [Path(str(package.origin)).with_name(WAD_FILENAME)]}

    def reset(self, start: EpisodeStart) -> np.ndarray:
        seed = parse_scene_seed(start.scene)
        level_name, rng = f"MAP{seed % LEVEL_COUNT + 1:02}", np.random.default_rng(seed)
        self._level = read_level(self._wad, level_name)
        self._position = self._level.sample_start_position(rng)
        self._rotation = _compute_level_rotation(rng.uniform(0, 360))
        self._intrinsics, self._last_commanded = np.array(start.intrinsics, float), np.eye(4)
        fx, fy, cx, cy = self._intrinsics
        self._corner_rays = np.array(
            [[(x - cx) / fx, (y - cy) / fy, 1] for x in (0, self.spec.width) for y in (0, self.spec.height)]
        )
        if self._compute_field_of_view(self._rotation) > MAX_FIELD_OF_VIEW:
            raise UnsupportedError(f"the intrinsics require a field of view above ViZDoom's {MAX_FIELD_OF_VIEW}°")
        self._poses: list[np.ndarray] = []
        self._engine.load_level(level_name, self._position)
        return self._render_frame()

    def generate(self, control: ControlInput) -> list[np.ndarray]:
        assert control.poses is not None
        return [self._simulate_step(pose) for pose in control.poses]

    def truth(self) -> dict[str, np.ndarray]:
        """Return the poses since `reset` and the up vector, in the first camera's frame, and the intrinsics."""
        poses = np.array(self._poses)
        return {"poses": invert_poses(poses[0]) @ poses, "up": poses[0, 2, :3], "intrinsics": self._intrinsics}

    def close(self) -> None:
        self._engine.close()

    def _simulate_step(self, commanded_pose: np.ndarray) -> np.ndarray:
        step, self._last_commanded = invert_poses(self._last_commanded) @ commanded_pose, commanded_pose.copy()
        self._position = self._level.move_and_slide(self._position, self._rotation @ step[:3, 3] * MAP_SCALE)
        if self._compute_field_of_view(rotation := self._rotation @ step[:3, :3]) <= MAX_FIELD_OF_VIEW:
            self._rotation = rotation
        return self._render_frame()

    def _render_frame(self) -> np.ndarray:
        view = self._engine.render_view(
            self._position, _compute_yaw(self._rotation), self._compute_field_of_view(self._rotation)
        )
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = self._rotation, view.position / MAP_SCALE
        self._poses.append(pose)
        return self._reproject_view(view)

    def _compute_field_of_view(self, rotation: np.ndarray) -> int:
        """Return the horizontal field of view, in degrees, of the level 4:3 view that contains the camera's."""
        x, y, z = _compute_level_rotation(_compute_yaw(rotation)).T @ rotation @ self._corner_rays.T
        half_widths = np.maximum(np.abs(x), np.abs(y) * 4 / 3)
        return math.ceil(2 * np.degrees(np.arctan2(half_widths, z)).max() + 0.5)

    def _reproject_view(self, view: "EngineView") -> np.ndarray:
        source_height, source_width = view.image.shape[:2]
        source_matrix = _build_camera_matrix(view.focal_length, view.focal_length, source_width / 2, source_height / 2)
        relative_rotation = _compute_level_rotation(view.yaw).T @ self._rotation
        target_matrix = _build_camera_matrix(*(SUPERSAMPLING * self._intrinsics))
        size = self.spec.width, self.spec.height
        supersampled = cv2.warpPerspective(
            view.image,
            source_matrix @ relative_rotation @ np.linalg.inv(target_matrix),
            (SUPERSAMPLING * size[0], SUPERSAMPLING * size[1]),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cv2.resize(supersampled, size, interpolation=cv2.INTER_AREA)


def _compute_level_rotation(yaw: float) -> np.ndarray:
    """Return the camera-to-world rotation of a level camera with this `yaw`, in degrees counterclockwise from +x."""
    cos, sin = math.cos(math.radians(yaw)), math.sin(math.radians(yaw))
    return np.array([[sin, 0, cos], [-cos, 0, sin], [0, -1, 0]])


def _compute_yaw(rotation: np.ndarray) -> float:
    return math.degrees(math.atan2(rotation[1, 2], rotation[0, 2]))


def _build_camera_matrix(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    return np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])  # OpenCV puts integers at pixel centers
