"""The simulator as a world model."""

from array import array
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from wmenv.errors import InputError
from wmenv.worlds.base import ControlInput, EpisodeStart, Spec
from wmenv.worlds.plain_state import PlainStateModel
from wmenv.worlds.sim.dynamics.camera_controllers import FlyController, WalkController
from wmenv.worlds.sim.dynamics.object_state import ObjectStateController
from wmenv.worlds.sim.dynamics.props import SceneComposer
from wmenv.worlds.sim.dynamics.subject import SubjectController
from wmenv.worlds.sim.render.renderer import Renderer
from wmenv.worlds.sim.scenes.config import SceneConfig, get_scene_config
from wmenv.worlds.sim.scenes.registry import get_scene


def get_finite_poses(control: ControlInput) -> np.ndarray:
    if control.poses is None or not np.isfinite(control.poses).all():
        raise InputError("the simulator requires a finite camera pose for each step in control.poses")
    return control.poses


class Sim(PlainStateModel):
    """A seeded 3D scene with a flying, first-person or third-person camera, selected by the scene name."""

    walk_controller_class: type[WalkController] = WalkController
    object_controller_class: type[ObjectStateController] = ObjectStateController

    def __init__(self, width: int = 416, height: int = 240) -> None:
        if not all(isinstance(side, int) and side > 0 for side in (width, height)):
            raise InputError(f"the simulator's width and height must be positive integers, got {width!r}x{height!r}")
        self.spec = Spec(control="camera", width=width, height=height, fps=16, start="scene")

    def reset(self, start: EpisodeStart) -> np.ndarray:
        self._load_scene(start)
        return self._render_trajectory(np.eye(4)[None])[0]

    def generate(self, control: ControlInput) -> np.ndarray:
        return self._render_trajectory(get_finite_poses(control))

    def prepare_step(self, commanded_pose: np.ndarray, frame: np.ndarray) -> Callable[[], None]:
        """Begin one step of `generate`, and return the function that completes it by writing `frame`.

        A batch first prepares every row and then renders in threads, which therefore rarely contend for the GIL.
        """
        if self._prop_controller:  # its shadow and ground truth need the rendered frame
            return partial(self._simulate_step, commanded_pose, frame)
        pose = self._camera_controller.update_pose(commanded_pose)
        self._append_ground_truth(pose, self._camera_controller.get_ground_truth())
        return self._renderer.prepare_render(self._scene, pose, frame)

    def truth(self) -> dict[str, np.ndarray]:
        """Return per-frame ground truth since `reset`, in the first camera's frame.

        docs/reference/simulators.md lists the keys.
        """
        poses = np.tile(np.eye(4), (len(self._trajectory) // 12, 1, 1))
        poses[:, :3] = np.reshape(self._trajectory, (-1, 3, 4))
        camera_truth = {
            "poses": np.linalg.inv(self._scene.start_pose) @ poses,
            "up": self._scene.start_pose[2, :3].copy(),
        }
        return camera_truth | {name: np.array(rows) for name, rows in self._ground_truth.items()}

    def depth(self) -> np.ndarray:
        """Return the latest frame's z-depth in meters, (height, width); infinite for sky."""
        return self._renderer.read_depth()

    def _load_scene(self, start: EpisodeStart) -> None:
        config, self._scene = get_scene_config(start.scene), get_scene(start.scene)
        self._composer = SceneComposer(self._scene)
        self._renderer = Renderer(self.spec.width, self.spec.height, start.intrinsics)
        self._camera_controller, self._prop_controller = self._create_controllers(config)
        self._trajectory = array("f")
        self._ground_truth: dict[str, list[object]] = defaultdict(list)

    def _create_controllers(
        self, config: SceneConfig
    ) -> tuple[FlyController | WalkController, SubjectController | ObjectStateController | None]:
        """Return the camera controller, and the controller of the subject or dynamic object if there is one."""
        if walk := config.walk:
            controller = self.walk_controller_class(self._scene, walk)
            subject = SubjectController(walk.character, controller, config.create_rng(2)) if walk.character else None
            return controller, subject
        if config.dynamic_object:
            object_controller = self.object_controller_class(config.dynamic_object, self._scene, config.create_rng(2))
            return FlyController(self._scene), object_controller
        return FlyController(self._scene), None

    def _render_trajectory(self, poses: np.ndarray) -> np.ndarray:
        frames = np.empty((len(poses), self.spec.height, self.spec.width, 3), np.uint8)
        for index in range(len(poses)):
            self._simulate_step(poses[index], frames[index])
        return frames

    def _simulate_step(self, commanded_pose: np.ndarray, frame: np.ndarray) -> None:
        pose = self._camera_controller.update_pose(commanded_pose)
        self._props = self._prop_controller.update_props(pose) if self._prop_controller else []
        self._render_frame(pose, frame)
        ground_truth = self._camera_controller.get_ground_truth()
        if self._prop_controller:
            self._prop_controller.draw_shadow(frame, self._renderer, pose)
            ground_truth |= self._prop_controller.get_ground_truth(self._renderer, pose)
        self._append_ground_truth(pose, ground_truth)

    def _append_ground_truth(self, pose: np.ndarray, ground_truth: dict[str, object]) -> None:
        self._trajectory.frombytes(pose[:3].astype(np.float32).tobytes())
        for name, value in ground_truth.items():
            self._ground_truth[name].append(value)

    def _render_frame(self, pose: np.ndarray, frame: np.ndarray) -> None:
        self._renderer.render_frame(self._composer.compose_scene(self._props), pose, frame)
