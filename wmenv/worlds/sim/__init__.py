"""The built-in world model: seeded 3D scenes, rendered on the CPU, with exact ground truth."""

from wmenv.worlds.sim.scenes.config import SCENE_KINDS
from wmenv.worlds.sim.scenes.registry import Facts, describe
from wmenv.worlds.sim.simulator import Sim
from wmenv.worlds.sim.variants.memory_faults import Amnesiac
from wmenv.worlds.sim.variants.physics_faults import Floaty, Ghost, Paused, PushIn, Reset, Swap

__all__ = [
    "SCENE_KINDS",
    "Amnesiac",
    "Facts",
    "Floaty",
    "Ghost",
    "Paused",
    "PushIn",
    "Reset",
    "Sim",
    "Swap",
    "describe",
]
