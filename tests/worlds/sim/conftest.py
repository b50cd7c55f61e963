from typing import NamedTuple

import numpy as np
import pytest

from wmenv import geometry
from wmenv.programs import Program
from wmenv.worlds.base import ControlInput, EpisodeStart
from wmenv.worlds.sim import Sim


class SimRollout(NamedTuple):
    model: Sim
    frames: np.ndarray
    commanded_poses: np.ndarray
    intrinsics: tuple[float, float, float, float]

    @property
    def truth(self):
        return self.model.truth()


def _run_sim(scene, program=None, model=Sim, size=(160, 96), seed=0, speed=1):
    """Run `program` in `scene`. `speed` scales each step, to cover a distance in fewer frames."""
    world = model(*size)
    intrinsics = geometry.Intrinsics.from_focal_length(geometry.BENCHMARK_INTRINSICS.fx, *size).to_pixels(*size)
    actions = Program.parse(program).actions() if program else []
    commanded_poses = np.array([np.eye(4), *(action.scale_by(speed).to_matrix() for action in actions)])
    for index in range(1, len(commanded_poses)):
        commanded_poses[index] = commanded_poses[index - 1] @ commanded_poses[index]
    frames = world.reset(EpisodeStart(None, scene, "", intrinsics, seed, len(actions) or None))[None]
    if actions:
        frames = np.concatenate([frames, world.generate(ControlInput(len(actions), poses=commanded_poses[1:]))])
    return SimRollout(world, frames, commanded_poses, intrinsics)


@pytest.fixture(scope="session")
def run_sim():
    return _run_sim
