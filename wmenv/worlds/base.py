"""The world model interface. It is structural: a model does not need to import this module."""

import math
from itertools import accumulate
from typing import Annotated, Any, Literal, Protocol

import msgspec
import numpy as np

from wmenv.actions import parse_action
from wmenv.worlds.native_actions import decode_space
from wmenv.worlds.worker import ControlInput as ControlInput
from wmenv.worlds.worker import EpisodeStart as EpisodeStart

PositiveInt = Annotated[int, msgspec.Meta(gt=0)]


class Spec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A model's declared capabilities. A plain dict with the same keys is also accepted."""

    control: Literal["keys", "text", "camera", "native"]
    width: PositiveInt
    height: PositiveInt
    fps: Annotated[float, msgspec.Meta(gt=0, le=1000)] = 16.0
    chunks: Annotated[tuple[PositiveInt, ...], msgspec.Meta(min_length=1)] = (1,)
    """The number of new frames from each successive call of `generate`. The last size repeats."""
    whole_clip: bool = False
    """Whether one call generates the entire episode, whose length may be any whole number of chunks."""
    max_steps: PositiveInt | None = None
    start: Literal["image", "scene", "prompt"] = "image"
    """The initial condition: an arbitrary image, the name of a simulator scene, or only the prompt.

    With "prompt", the model generates the entire clip in one call, including the first frame.
    """
    actions: tuple[str, ...] | None = None
    """The supported key combinations, such as ("W", "S", "W+→"). None allows all that `control` can encode."""
    one_action_a_chunk: bool = False
    """Whether the action can change only at chunk boundaries."""
    value_range: tuple[float, float] | None = None
    """The pixel values of black and white, for frames that are not uint8."""
    action_space: Any = None
    """With `control="native"`: a Box, Discrete, MultiDiscrete or MultiBinary space, or its JSON form."""
    context_frames: Annotated[int, msgspec.Meta(gt=0, le=1024)] = 1
    """The number of frames in `start.context`."""
    reset_together: bool = False
    """Whether a batched model's state grows with time, so that the rows of one call must have been reset together."""

    def __post_init__(self) -> None:
        if self.whole_clip and self.max_steps is None:
            raise ValueError("whole_clip=True requires max_steps")
        if self.max_steps is not None and self.max_steps < self.chunks[0]:
            raise ValueError(f"max_steps ({self.max_steps}) is less than the first chunk ({self.chunks[0]})")
        if self.start == "prompt" and not self.whole_clip:
            raise ValueError("start='prompt' requires whole_clip=True")
        if self.value_range and not self.value_range[0] < self.value_range[1]:
            raise ValueError(f"value_range must be (low, high) with low < high, got {self.value_range}")
        if (self.control == "native") != (self.action_space is not None):
            raise ValueError("control='native' and action_space require each other")
        if self.control == "native" and self.actions is not None:
            raise ValueError("`actions` lists keys, so it cannot be used with control='native'")
        if self.context_frames > 1 and self.start != "image":
            raise ValueError("context_frames requires start='image'")
        if self.action_space is not None:
            msgspec.structs.force_setattr(self, "action_space", decode_space(self.action_space))
        if self.actions is not None:
            msgspec.structs.force_setattr(self, "actions", tuple(parse_action(keys).keys for keys in self.actions))

    def count_frames(self, steps: int) -> int:
        """Return the number of frames that `generate` returns for `steps` actions."""
        return steps + (self.start == "prompt")

    def get_chunk_size(self, call_index: int) -> int:
        """Return the number of steps in call `call_index` of `generate`, counting from 0."""
        return self.chunks[min(call_index, len(self.chunks) - 1)]

    def find_nearest_length(self, steps: int) -> int:
        """Return the supported episode length nearest to `steps`, preferring the longer on a tie."""
        max_steps, size = self.max_steps or math.inf, self.chunks[-1]
        lengths = list(accumulate(self.chunks))
        repeats = max(0, int(min(steps, max_steps) - lengths[-1]) // size)
        lengths += [lengths[-1] + repeats * size, lengths[-1] + (repeats + 1) * size]
        return min(
            (length for length in lengths if length <= max_steps), key=lambda length: (abs(length - steps), -length)
        )


class WorldModel(Protocol):
    """A stateful model. A function of `start` and `control` with a `spec` attribute is also accepted.

    docs/reference/models.md describes the optional methods `preflight`, `warm_up`, `native`, `get_state`,
    `set_state` and `close`. A simulator also has `truth`.
    """

    @property
    def spec(self) -> Spec: ...

    def reset(self, start: EpisodeStart) -> np.ndarray | None:
        """Begin an episode. Return its first frame, or None if that is `start.image`."""

    def generate(self, control: ControlInput) -> Any:
        """Return the next frames, uint8 RGB of shape (control.steps, height, width, 3).

        The result may also be a dict of "frames" and, optionally, "reward" and "terminated".
        """


class BatchedModel(Protocol):
    """A pure function of its state: nested dicts, lists or tuples of arrays or tensors with a leading batch axis."""

    @property
    def spec(self) -> Spec: ...

    def reset_batch(self, starts: list[EpisodeStart]) -> Any:
        """Return the initial state of one row for each of `starts`."""

    def generate_batch(self, state: Any, control: ControlInput) -> dict[str, Any]:
        """Return "state", "frames" (batch, steps, height, width, 3) and, optionally, "reward" and "terminated"."""
