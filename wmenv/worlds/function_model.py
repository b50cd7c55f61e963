"""Runs a model function, which has no state, as a model with `reset` and `generate`."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from wmenv.geometry import invert_poses
from wmenv.worlds.base import ControlInput, EpisodeStart, Spec
from wmenv.worlds.model_output import validate_frames
from wmenv.worlds.remote_model import RemoteModel

# The seed increment between calls of a model function. Large, so that consecutive episodes share no seed.
SEED_STRIDE = 1_000_003


def get_model_function(model: Any) -> Callable[[EpisodeStart, ControlInput], Any] | None:
    if isinstance(model, RemoteModel):
        return model.function
    return model if callable(model) and not (hasattr(model, "generate") or hasattr(model, "generate_batch")) else None


class FunctionModel:
    """Adapts a stateless model function: each call starts from the latest frames, with poses relative to the last."""

    def __init__(self, function: Callable[[EpisodeStart, ControlInput], Any], spec: Spec) -> None:
        self._function, self.spec = function, spec

    def reset(self, start: EpisodeStart) -> None:
        self._start, self._pose = start, np.eye(4)

    def generate(self, control: ControlInput) -> dict[str, Any]:
        if (poses := control.poses) is not None:
            control, self._pose = replace(control, poses=invert_poses(self._pose) @ poses), poses[-1]
        output = self._function(copy.deepcopy(self._start), control)
        output = output if isinstance(output, dict) else {"frames": output}
        frames = validate_frames(output.get("frames"), self.spec, "generate", (self.spec.count_frames(control.steps),))
        self._start = replace(continue_from_frames(self._start, frames), seed=(self._start.seed + SEED_STRIDE) % 2**31)
        return output | {"frames": frames}

    def get_state(self) -> tuple[EpisodeStart, np.ndarray]:
        return self._start, self._pose

    def set_state(self, state: tuple[EpisodeStart, np.ndarray]) -> None:
        self._start, self._pose = state


def continue_from_frames(start: EpisodeStart, frames: np.ndarray) -> EpisodeStart:
    """Return `start` with its image and context advanced by `frames` (frame_count, height, width, 3)."""
    if start.context is None:
        return replace(start, image=frames[-1].copy())
    context = np.concatenate([start.context[len(frames) :], frames[-len(start.context) :]])
    return replace(start, image=context[-1], context=context)
