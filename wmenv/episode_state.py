"""The state of one episode, apart from the model's own: its counters, commanded pose and pending frames."""

import copy
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wmenv.actions import Action
from wmenv.cases import Case
from wmenv.errors import InputError
from wmenv.programs import Program
from wmenv.worlds.base import EpisodeStart
from wmenv.worlds.batched_backend import group_positions
from wmenv.worlds.model_output import Chunk
from wmenv.worlds.worker import to_array

AnyAction = Any
"""An `Action`, or a native action as a read-only array."""


@dataclass(frozen=True, slots=True)
class EpisodeSetup:
    """Everything that determines how an episode starts."""

    case: Case
    seed: int
    start: EpisodeStart
    commanded_plan: Program | None
    plan: list[AnyAction] | None
    """The action of each step, retimed for the model."""


@dataclass(slots=True)
class EpisodeState:
    """Fields are replaced and never modified in place, so a shallow copy is a snapshot."""

    setup: EpisodeSetup
    length: int | None
    """The step at which the episode is truncated."""
    applied: AnyAction
    """The action that generated the latest frame."""
    latest_start: EpisodeStart
    """With `chain`, the start that continues from the latest chunk."""
    chunk: Chunk
    """The latest frame is `chunk.frames[chunk_row, chunk_index]`. Later frames of that row are pending."""
    chunk_row: int
    chunk_index: int = 0
    chunk_actions: Sequence[AnyAction] = (None,)
    """The action that generated each frame of the chunk."""
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))
    """The commanded camera-to-world pose at the end of the chunk."""
    step_count: int = 0
    setup_step_count: int = 0
    """The steps that a task took during reset."""
    call_count: int = 0
    chained: bool = False
    has_failed: bool = False
    """Whether the model raised an error, so that its state is unknown."""
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    task_states: dict[str, Any] = field(default_factory=dict)
    """The immutable state of each task wrapper, by name."""
    extra_info: dict[str, Any] = field(default_factory=dict)
    """What vector wrappers add to the latest `info`."""

    @property
    def frame(self) -> np.ndarray:
        """The latest frame, (height, width, 3) uint8, on the host. It must not be modified."""
        frames = self.chunk.frames
        return (frames if isinstance(frames, np.ndarray) else self.chunk.host_frames)[self.chunk_row, self.chunk_index]

    @property
    def is_running(self) -> bool:
        return not (self.terminated or self.truncated or self.has_failed)

    @property
    def buffered_frame_count(self) -> int:
        return len(self.chunk_actions) - 1 - self.chunk_index

    def get_task_state(self, name: str) -> Any:
        if name not in self.task_states:
            raise InputError(
                f"the episode has no {name!r} task state: call reset() on the task's wrapper, "
                "or restore a state from an env with the same wrappers"
            )
        return self.task_states[name]

    def set_task_state(self, name: str, state: Any) -> None:
        self.task_states = self.task_states | {name: state}

    def add_info(self, info: dict[str, Any]) -> None:
        self.extra_info = self.extra_info | info

    def advance_frame(self) -> None:
        """Make the next pending frame the latest."""
        self.chunk_index = index = self.chunk_index + 1
        self.step_count += 1
        self.applied, rewards, terminations = self.chunk_actions[index], self.chunk.rewards, self.chunk.terminations
        self.reward = rewards[self.chunk_row][index] if rewards else 0.0
        self.terminated = terminations is not None and terminations[self.chunk_row][index] != 0
        self.truncated = self.step_count == self.length

    def check_against_plan(self, action: AnyAction, plan: list[AnyAction]) -> None:
        planned, commanded_plan = plan[self.step_count], self.setup.commanded_plan
        if not isinstance(action, Action):
            if not np.array_equal(action, planned):
                raise InputError(f"step {self.step_count} is {action}, but the plan has {planned}")
            return
        if action == planned or (action.keys is not None and action.keys == planned.keys):
            return
        message = f"step {self.step_count} is {action.keys or action}, but the plan has {planned.keys or planned}"
        if commanded_plan and len(commanded_plan) != len(plan):
            message += f"; it was retimed from {len(commanded_plan)} to {len(plan)} steps: send info['planned']"
        raise InputError(message)

    def build_info(self) -> dict[str, Any]:
        info = {"applied": self.applied, "frame": self.step_count}
        if self.setup.plan and self.is_running:
            info["planned"] = self.setup.plan[self.step_count]
        return info if isinstance(self.applied, Action) else copy.deepcopy(info)  # Gymnasium forbids shared arrays


def gather_frames(episodes: Sequence[EpisodeState], device: Any = None) -> Any:
    """Return a new batch of the latest frames, (len(episodes), height, width, 3): a tensor if `device` is set."""
    groups = group_positions([(id(episode.chunk), episode.chunk_index) for episode in episodes])
    blocks: list[Any] = []
    for positions in groups.values():
        first, rows = episodes[positions[0]], [episodes[position].chunk_row for position in positions]
        frames = first.chunk.frames[:, first.chunk_index]
        frames = frames if rows == list(range(len(frames))) else frames[np.array(rows)]
        blocks.append(to_array(frames) if device is None else sys.modules["torch"].as_tensor(frames, device=device))
    if len(blocks) == 1:
        return blocks[0].copy() if device is None else blocks[0].clone()
    shape = (len(episodes), *blocks[0].shape[1:])
    result = np.empty(shape, np.uint8) if device is None else blocks[0].new_empty(shape)
    for positions, block in zip(groups.values(), blocks, strict=True):
        result[np.array(positions)] = block
    return result
