"""Variants with one motion or image fault each: the baselines that the metrics must distinguish from `Sim`."""

from collections import deque
from dataclasses import replace

import numpy as np

from wmenv import faults, geometry
from wmenv.programs import BENCHMARK_STEPS
from wmenv.worlds.base import ControlInput, EpisodeStart
from wmenv.worlds.plain_state import PlainStateModel
from wmenv.worlds.sim import Sim
from wmenv.worlds.sim.variants.physics_faults import StaticSim


class Variant(PlainStateModel):
    """Wraps `Sim`. Subclasses override `perturb_motion` to alter motion, or `corrupt_frame` to alter frames."""

    simulator_class: type[Sim] = Sim

    def __init__(self, width: int = 416, height: int = 240) -> None:
        self._sim = self.simulator_class(width, height)
        self.spec = self._sim.spec

    def perturb_motion(self, pose_delta: np.ndarray) -> np.ndarray:
        """Return the pose delta (6,) to apply in place of the commanded `pose_delta` (6,)."""
        return pose_delta

    def corrupt_frame(self, frame: np.ndarray, progress: float) -> np.ndarray:
        """Return the output frame. `progress` reaches 1 at the planned episode length, or at 80 steps without one."""
        return frame

    def reset(self, start: EpisodeStart) -> np.ndarray:
        self.rng = np.random.default_rng(start.seed)
        self._last_commanded_pose, self._pose = np.eye(4), np.eye(4)
        self._step_count, self._episode_length = 0, start.steps or BENCHMARK_STEPS
        return self._sim.reset(start)

    def generate(self, control: ControlInput) -> np.ndarray:
        assert control.poses is not None
        commanded_deltas = geometry.compute_pose_deltas(
            np.concatenate([self._last_commanded_pose[None], control.poses])
        )
        applied_deltas = np.array([self.perturb_motion(pose_delta) for pose_delta in commanded_deltas])
        poses = self._pose @ geometry.integrate_pose_deltas(applied_deltas)[1:]
        self._last_commanded_pose, self._pose = control.poses[-1], poses[-1]
        frames = self._sim.generate(replace(control, poses=poses))
        for index, frame in enumerate(frames):
            self._step_count += 1
            frames[index] = self.corrupt_frame(frame, self._compute_progress(self._step_count))
        return frames

    def truth(self) -> dict[str, np.ndarray]:
        return self._sim.truth()

    def _compute_progress(self, step: int) -> float:
        return min(1, step / self._episode_length)


class FrameFaultVariant(Variant):
    """A variant that corrupts frames. Its ground truth adds "dissolved", the noise fraction of each frame."""

    def compute_noise_fraction(self, progress: float) -> float:
        return 0.0

    def truth(self) -> dict[str, np.ndarray]:
        noise_fractions = [
            self.compute_noise_fraction(self._compute_progress(step)) for step in range(self._step_count + 1)
        ]
        return super().truth() | {"dissolved": np.array(noise_fractions)}


class Frozen(Variant):
    simulator_class = StaticSim

    def perturb_motion(self, pose_delta: np.ndarray) -> np.ndarray:
        return np.zeros(6)


class Reversed(Variant):
    def perturb_motion(self, pose_delta: np.ndarray) -> np.ndarray:
        return -pose_delta


class Sluggish(Variant):
    LAG_FRAMES = 6
    ROTATION_GAIN = 0.5

    def reset(self, start: EpisodeStart) -> np.ndarray:
        self._delay_queue = deque(np.zeros((self.LAG_FRAMES, 6)))
        return super().reset(start)

    def perturb_motion(self, pose_delta: np.ndarray) -> np.ndarray:
        self._delay_queue.append(pose_delta * np.repeat([1, self.ROTATION_GAIN], 3))
        return self._delay_queue.popleft()


class Drifting(FrameFaultVariant):
    def corrupt_frame(self, frame: np.ndarray, progress: float) -> np.ndarray:
        darkening, tint = progress + 0.08 * np.sin(progress * np.array([9, 14]))
        return faults.tint_frame(faults.darken_frame(frame, 0.7 * darkening, self.rng), 0.7 * tint, self.rng)


class Blurring(FrameFaultVariant):
    def corrupt_frame(self, frame: np.ndarray, progress: float) -> np.ndarray:
        return faults.blur(frame, progress, self.rng)


class Jittery(FrameFaultVariant):
    def corrupt_frame(self, frame: np.ndarray, progress: float) -> np.ndarray:
        return faults.shake(frame, 0.7, self.rng)


class Collapsing(FrameFaultVariant):
    START_PROGRESS, END_PROGRESS = 0.4, 0.7

    def compute_noise_fraction(self, progress: float) -> float:
        return float(np.interp(progress, [self.START_PROGRESS, self.END_PROGRESS], [0, 1]))

    def corrupt_frame(self, frame: np.ndarray, progress: float) -> np.ndarray:
        return faults.dissolve_to_noise(frame, self.compute_noise_fraction(progress), self.rng)
