"""Variants with one locomotion or object-state fault each. They match `Sim` in scenes without that feature."""

import numpy as np

from wmenv.worlds.sim.dynamics.camera_controllers import WalkController
from wmenv.worlds.sim.dynamics.object_state import ObjectStateController
from wmenv.worlds.sim.simulator import Sim


class _DetachedCameraController(WalkController):
    @property
    def body_position(self) -> np.ndarray:
        return np.zeros(3) if self.config.character else self.foot_position


class _ConstantHeightController(WalkController):
    def resolve_height(self, ground_height: float) -> float:
        return 0.0


class _NoClipController(WalkController):
    def resolve_horizontal_position(self, displacement: np.ndarray) -> np.ndarray:
        unconstrained_position = self.slide_along_obstacles(displacement, self.obstacles[:0])
        self.has_penetrated |= not np.array_equal(
            unconstrained_position, self.slide_along_obstacles(displacement, self.obstacles)
        )
        return unconstrained_position

    def resolve_height(self, ground_height: float) -> float:
        return min(ground_height, self.foot_position[2])


class _ResettingStateController(ObjectStateController):
    def advance_time(self, is_visible: bool) -> None:
        self.age = self.age + 1 if is_visible else 0


class _PausingStateController(ObjectStateController):
    def advance_time(self, is_visible: bool) -> None:
        self.age += is_visible


class _SwappingStateController(ObjectStateController):
    def advance_time(self, is_visible: bool) -> None:
        super().advance_time(is_visible)
        self.identity |= not is_visible


class _StaticStateController(ObjectStateController):
    def advance_time(self, is_visible: bool) -> None:
        pass

    def get_occluder_step(self) -> int:
        return 0


class PushIn(Sim):
    """The camera moves as if it followed the subject, but the subject is stationary."""

    walk_controller_class = _DetachedCameraController


class Floaty(Sim):
    """Keeps a constant height regardless of the terrain. Walls still block it."""

    walk_controller_class = _ConstantHeightController


class Ghost(Sim):
    """Passes through walls and rising ground, but follows descending ground."""

    walk_controller_class = _NoClipController


class Reset(Sim):
    """The object resets to its initial state while it is not visible."""

    object_controller_class = _ResettingStateController


class Paused(Sim):
    """The object's state does not advance while it is not visible."""

    object_controller_class = _PausingStateController


class Swap(Sim):
    """The object is replaced while it is not visible: candle by glass, glass by ice, and ice by candle."""

    object_controller_class = _SwappingStateController


class StaticSim(Sim):
    """Objects and the occluding screen never change; only commanded motion has an effect."""

    object_controller_class = _StaticStateController
