"""The Gymnasium environment that wraps any world model."""

from typing import Any
from weakref import WeakSet

import gymnasium as gym
import numpy as np

from wmenv.cases import Case
from wmenv.episode_batch import EpisodeBatch, FrameObserver, Snapshot
from wmenv.episode_setup import draw_episode_seed
from wmenv.episode_state import AnyAction, EpisodeState
from wmenv.errors import InputError
from wmenv.programs import Program
from wmenv.worlds.base import BatchedModel, WorldModel


class EnvRow:
    """A view of the current episode in one row of a batch. Recorders read both kinds of env through it."""

    def __init__(self, batch: EpisodeBatch, row: int) -> None:
        self.batch, self.row = batch, row
        self.model, self.model_spec, self.max_steps = batch.model, batch.spec, batch.max_steps
        self.model_name, self.settings = batch.model_name, batch.settings

    @property
    def episode(self) -> EpisodeState:
        if (episode := self.batch.episodes[self.row]) is None:
            raise AttributeError("the env has no episode; call reset() first")
        return episode

    @property
    def frame(self) -> np.ndarray:
        return self.episode.frame

    @property
    def case(self) -> Case:
        return self.episode.setup.case

    @property
    def episode_seed(self) -> int:
        return self.episode.setup.seed

    @property
    def commanded_plan(self) -> Program | None:
        return self.episode.setup.commanded_plan

    @property
    def plan(self) -> list[AnyAction] | None:
        return self.episode.setup.plan

    @property
    def chained(self) -> bool:
        return self.episode.chained

    @property
    def episode_length(self) -> int | None:
        """The step at which the current episode is truncated; None if it is unbounded."""
        return self.episode.length

    @property
    def buffered_frame_count(self) -> int:
        """Frames left in the current chunk. Without a plan, the next action takes effect only if this is 0."""
        return self.episode.buffered_frame_count

    @property
    def observers(self) -> WeakSet[FrameObserver]:
        return self.batch.get_observers(self.row)

    def limit_episode_length(self, max_steps: int) -> None:
        """Truncate the current episode at step `max_steps`, unless it already ends earlier."""
        episode = self.episode
        if max_steps <= episode.step_count:
            raise InputError(f"max_steps must exceed the {episode.step_count} steps already taken, got {max_steps}")
        episode.length = min(episode.length or max_steps, max_steps)

    def truncate_after_next_step(self) -> None:
        self.limit_episode_length(self.episode.step_count + 1)

    def query_truth(self) -> dict[str, np.ndarray]:
        """Return the model's ground truth for the episode so far; empty if the model has no `truth` method."""
        return self.batch.driver.backend.query_truth(self.row)


class WorldEnv(EnvRow, gym.Env[np.ndarray, Any]):
    """A world model as an environment with one frame per step, whatever the model's chunk size.

    ## Actions
    `Discrete(81)`: 9 * translation + rotation. `step` also accepts keys ("W+→") and any `Action`.
    A model with `control="native"` declares its own space.

    ## Observations
    The frame, (H, W, 3) uint8 RGB. `info["applied"]` is the action that generated it. Without a plan, the action at
    the start of a chunk is repeated for the whole chunk.

    ## Rewards
    The model's, or 0 if it returns none. Tasks, recording and scoring are in `wmenv.wrappers`.

    ## Episode end
    Terminated if the model says so. Truncated at the end of the plan, at the length of the case's program, or at the
    model's `max_steps`.

    ## Arguments
    - `model`: a name, "file.py:Name", "module:Name", or a `WorldModel`. Other keywords are a named model's settings.
    - `chain`: without a plan, continue past the model's `max_steps` by resetting it with its last frame.

    ## Reset options
    - `case`: a `Case`, or a built-in one as "suite/id". By default the seed selects a scene.
    - `plan`: all actions of the episode, so that a chunk can contain several and a whole clip is generated once.
      It is retimed to a length that the model supports, and `info["planned"]` is the action to send next.
    - `context`: the frames to start from, oldest first, in place of the case's.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 16}  # noqa: RUF012

    def __init__(
        self,
        model: str | WorldModel | BatchedModel = "sim",
        *,
        chain: bool = False,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self.render_mode = validate_render_mode(render_mode)
        super().__init__(EpisodeBatch(model, 1, settings, chain), 0)
        self.metadata = self.metadata | {"render_fps": self.model_spec.fps}
        self.observation_space, self.action_space = self.batch.create_spaces()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.batch.reset_rows([0], [draw_episode_seed(self.np_random, seed)], [options or {}])
        return self._build_observation()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.batch.step_rows([0], [self.batch.convert_action(action)])
        episode = self.episode
        return episode.frame.copy(), episode.reward, episode.terminated, episode.truncated, episode.build_info()

    def get_state(self) -> Snapshot:
        """Return a snapshot of the episode, of the model's state and of `np_random`. It contains no weights."""
        return self.batch.take_snapshot([self.np_random], [{}])

    def set_state(self, state: Snapshot, source_indices: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        """Restore `state`, and return its frame and info. `source_indices=[i]` selects a vector env's row `i`."""
        (index,) = self.batch.restore_snapshot(state, source_indices)
        self.np_random.bit_generator.state = state.rng_states[index]
        return self._build_observation()

    def render(self) -> Any:
        if not hasattr(self, "frame"):
            raise gym.error.ResetNeeded("no frame is available; call reset() before render()")
        return self.frame.copy() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        """Close a model that was created from its name. The caller keeps ownership of a model instance."""
        self.batch.close()

    def _build_observation(self) -> tuple[np.ndarray, dict[str, Any]]:
        return self.frame.copy(), self.episode.build_info()


def validate_render_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise InputError(f"render_mode must be 'rgb_array', got {render_mode!r}; gym.make also accepts 'human'")
    return render_mode
