"""Resets, steps and branches any rows of a batch of episodes. `WorldEnv` is a batch of one."""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol
from weakref import WeakSet

import gymnasium as gym
import numpy as np

from wmenv.actions import KEYBOARD_ACTIONS, Action, as_action
from wmenv.episode_setup import build_setups, get_episode_length
from wmenv.episode_state import AnyAction, EpisodeSetup, EpisodeState
from wmenv.errors import InputError, UnsupportedError
from wmenv.worlds import native_actions
from wmenv.worlds.base import EpisodeStart, Spec
from wmenv.worlds.batched_backend import group_positions
from wmenv.worlds.driver import ModelDriver, encode_actions
from wmenv.worlds.function_model import continue_from_frames
from wmenv.worlds.loader import make_model
from wmenv.worlds.model_output import Chunk
from wmenv.worlds.plain_state import PlainStateModel
from wmenv.worlds.plan_fitting import NATIVE_MODEL_MESSAGE, fit_action
from wmenv.worlds.redaction import SecretMasker, redact_secrets
from wmenv.worlds.registry import get_model_label
from wmenv.worlds.remote_model import RemoteModel
from wmenv.worlds.settings import to_plain_settings
from wmenv.worlds.worker import to_array

Rows = Sequence[int]


class FrameObserver(Protocol):
    """Receives every frame of one row, including those that wrappers skip. It must not modify the frame."""

    def on_start(self, frame: np.ndarray) -> None: ...

    def on_step(self, frame: np.ndarray, commanded: AnyAction, applied: AnyAction) -> None: ...


@dataclass(frozen=True, repr=False)
class Snapshot:
    """The state of each row of an env. It contains no weights, and can be restored any number of times."""

    model_description: tuple[str, Spec, bool]
    state_store_id: str | None
    """The worker process that keeps `model_states`, if any."""
    episodes: list[EpisodeState]
    model_states: list[Any]
    rng_states: list[Any]
    row_options: list[dict[str, Any]]
    """The reset options that each row's autoreset uses."""

    def __len__(self) -> int:
        return len(self.episodes)


class EpisodeBatch:
    """A model and `row_count` episodes. Rows whose next chunks have the same size share one model call."""

    def __init__(
        self,
        model: Any,
        row_count: int,
        settings: Mapping[str, Any],
        chain: bool = False,
        keep_tensors: bool = False,
    ) -> None:
        if settings and not isinstance(model, str):
            raise InputError(f"settings ({', '.join(settings)}) require `model` to be a name, not a model instance")
        plain_settings = to_plain_settings(settings)
        self.model_name, self.settings = get_model_label(model), redact_secrets(plain_settings)
        create_model = partial(make_model, model, plain_settings) if isinstance(model, str) else None
        self._owns_model = create_model is not None
        self.driver = ModelDriver(
            create_model() if create_model else model,
            row_count,
            keep_tensors,
            create_model,
            SecretMasker(plain_settings),
        )
        self.model, self.spec, self.chain = self.driver.model, self.driver.spec, chain
        if chain and self.spec.start != "image":
            raise InputError(f"chain requires a model with start='image', got start={self.spec.start!r}")
        self._max_clip_steps = self.spec.find_nearest_length(self.spec.max_steps) if self.spec.max_steps else None
        self.max_steps = None if chain else self._max_clip_steps
        self.is_native = self.spec.control == "native"
        self.idle_action = native_actions.make_idle_action(self.spec.action_space) if self.is_native else Action()
        self.episodes: list[Any] = [None] * row_count
        """Each row's `EpisodeState`; None before its first reset."""
        self._observers: dict[int, WeakSet[FrameObserver]] = {}

    def create_sibling(self, row_count: int) -> "EpisodeBatch":
        """Return a batch with no episodes that shares this one's model, and does not close it."""
        sibling = copy.copy(self)
        model = copy.deepcopy(self.model) if isinstance(self.model, PlainStateModel) else self.model
        sibling.driver = ModelDriver(model, row_count, masker=self.driver.masker)
        sibling.episodes, sibling._observers, sibling._owns_model = [None] * row_count, {}, False
        return sibling

    def create_spaces(self) -> tuple[gym.Space, gym.Space]:
        """Return the observation space and the action space of one row."""
        action_space = copy.deepcopy(self.spec.action_space) or gym.spaces.Discrete(len(KEYBOARD_ACTIONS))
        return gym.spaces.Box(0, 255, (self.spec.height, self.spec.width, 3), np.uint8), action_space

    def convert_action(self, action: Any) -> AnyAction:
        if self.is_native and isinstance(action, Action | str):
            raise UnsupportedError(NATIVE_MODEL_MESSAGE)
        if self.is_native:
            return native_actions.validate_actions(self.spec.action_space, action)
        return as_action(to_array(action) if hasattr(action, "detach") else action)

    def get_observers(self, row: int) -> WeakSet[FrameObserver]:
        return self._observers.setdefault(row, WeakSet())

    def reset_rows(self, rows: Rows, seeds: Sequence[int], options: Sequence[Mapping[str, Any]]) -> None:
        self.mark_failed(rows)
        self.start_episodes(rows, build_setups(self.driver, seeds, options))

    def restart_rows(self, rows: Rows) -> None:
        """Restart each row's episode with the same case, seed, plan and task states."""
        self.mark_failed(rows)
        previous_episodes = [self.episodes[row] for row in rows]
        self.start_episodes(rows, [episode.setup for episode in previous_episodes])
        for row, previous in zip(rows, previous_episodes, strict=True):
            self.episodes[row].task_states, self.episodes[row].extra_info = previous.task_states, previous.extra_info

    def start_episodes(self, rows: Rows, setups: Sequence[EpisodeSetup]) -> None:
        chunk = Chunk(np.stack(self._reset_model(rows, [setup.start for setup in setups]))[:, None])
        for index, (row, setup) in enumerate(zip(rows, setups, strict=True)):
            length = get_episode_length(setup, self.max_steps, self.is_native)
            self.episodes[row] = EpisodeState(setup, length, self.idle_action, setup.start, chunk, index)
        if self.spec.start == "prompt":  # the clip includes the first frame
            self.mark_failed(rows)
            for positions in group_positions([setup.start.steps for setup in setups]).values():
                group = [rows[position] for position in positions]
                self._generate_chunk(group, [self._select_chunk_actions(self.episodes[row], None, 0) for row in group])
        for row in rows:
            for observer in self._observers.get(row) or ():
                observer.on_start(self.episodes[row].frame)

    def step_rows(self, rows: Rows, actions: Sequence[AnyAction]) -> None:
        """Advance each of `rows` by one frame. If an action is invalid, no row advances."""
        episodes = [self.episodes[row] for row in rows]
        requests: dict[tuple[int, int], dict[int, Sequence[AnyAction]]] = defaultdict(dict)
        for row, episode, action in zip(rows, episodes, actions, strict=True):
            if episode is None or not episode.is_running:
                raise gym.error.ResetNeeded("no episode is in progress; call reset() before step()")
            if episode.setup.plan:
                episode.check_against_plan(action, episode.setup.plan)
            if not episode.buffered_frame_count:
                call_index = 0 if self.chain and self._reaches_chain_boundary(episode) else episode.call_count
                chunk_actions = self._select_chunk_actions(episode, action, call_index)
                requests[len(chunk_actions), call_index if self.spec.reset_together else 0][row] = chunk_actions
        try:
            for actions_by_row in requests.values():
                self._generate_chunk(list(actions_by_row), list(actions_by_row.values()))
        except BaseException:
            self.mark_failed(rows)
            raise
        for episode in episodes:
            episode.advance_frame()
        if self._observers:
            for row, episode, action in zip(rows, episodes, actions, strict=True):
                for observer in self._observers.get(row) or ():
                    observer.on_step(episode.frame, action, episode.applied)

    def apply_routes(self, rows: Rows, routes: Sequence[Sequence[AnyAction]]) -> None:
        """Apply each row's actions, and repeat the last until its chunk ends, as part of a task's reset."""
        routes_by_row, index = dict(zip(rows, routes, strict=True)), 0
        while routes_by_row:
            self.step_rows(list(routes_by_row), [route[min(index, len(route) - 1)] for route in routes_by_row.values()])
            index += 1
            for row, route in list(routes_by_row.items()):
                episode = self.episodes[row]
                episode.setup_step_count, episode.reward = episode.setup_step_count + 1, 0.0
                if not episode.is_running or (index >= len(route) and not episode.buffered_frame_count):
                    del routes_by_row[row]

    def mark_failed(self, rows: Rows) -> None:
        """Require a reset of `rows` before their next step."""
        for row in rows:
            if self.episodes[row] is not None:
                self.episodes[row].has_failed = True

    def take_snapshot(self, rngs: Sequence[np.random.Generator], row_options: Sequence[dict[str, Any]]) -> Snapshot:
        """Return the state of every row, with that of the env's `rngs` and `row_options`."""
        if any(episode is None or episode.has_failed for episode in self.episodes):
            raise gym.error.ResetNeeded("no episode is in progress; call reset() before get_state()")
        with self.driver.masker.mask_errors():
            model_states = self.driver.backend.get_states(range(len(self.episodes)))
        rng_states = [rng.bit_generator.state for rng in rngs]
        episodes, description = list(map(copy.copy, self.episodes)), self._describe_model()
        return Snapshot(description, self._get_state_store_id(), episodes, model_states, rng_states, list(row_options))

    def restore_snapshot(self, snapshot: Snapshot, source_indices: Any, rows: Rows | None = None) -> list[int]:
        """Give row `i` the state of the snapshot's row `source_indices[i]`; by default `i`. Return the indices."""
        if not isinstance(snapshot, Snapshot):
            raise InputError(f"set_state expects a result of get_state(), got a {type(snapshot).__name__}")
        if snapshot.model_description != self._describe_model():
            raise InputError("the state is from an env with another model class or spec, or another value of `chain`")
        if snapshot.state_store_id != self._get_state_store_id():
            raise InputError("the state is kept in another worker process: that of another env, or one that has exited")
        if any(self._observers.values()):
            raise InputError("set_state would make the recorded video discontinuous; branch in an env without Record")
        rows = range(len(self.episodes)) if rows is None else rows
        indices = _validate_indices(source_indices, len(snapshot), len(rows))
        self.mark_failed(rows)
        with self.driver.masker.mask_errors():
            self.driver.backend.set_states(rows, [snapshot.model_states[index] for index in indices])
        for row, index in zip(rows, indices, strict=True):
            self.episodes[row] = copy.copy(snapshot.episodes[index])
        return indices

    def close(self) -> None:
        """Close a model that was created from its name. The caller keeps ownership of a model instance."""
        self.mark_failed(range(len(self.episodes)))
        self.driver.backend.close()
        if self._owns_model and hasattr(self.model, "close"):
            self._owns_model = False
            self.model.close()

    def __getstate__(self) -> dict[str, Any]:
        """Replace each `WeakSet`, which cannot be pickled, with a list."""
        return vars(self) | {"_observers": {row: list(observers) for row, observers in self._observers.items()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _observers={row: WeakSet(items) for row, items in state["_observers"].items()})

    def _describe_model(self) -> tuple[str, Spec, bool]:
        return type(self.model).__qualname__, self.spec, self.chain

    def _get_state_store_id(self) -> str | None:
        return self.model.state_store_id if isinstance(self.model, RemoteModel) else None

    def _reset_model(self, rows: Rows, starts: Sequence[EpisodeStart]) -> list[np.ndarray]:
        """Return the first frames. The model receives copies of `starts`, which it may modify."""
        copies = [_copy_start(start) for start in starts]
        with self.driver.masker.mask_errors():
            frames = self.driver.backend.reset_rows(rows, copies)
        placeholder = np.broadcast_to(np.uint8(0), (self.spec.height, self.spec.width, 3))  # for start="prompt"
        images = (placeholder if start.image is None else start.image for start in starts)
        return [image if frame is None else frame for frame, image in zip(frames, images, strict=True)]

    def _reaches_chain_boundary(self, episode: EpisodeState) -> bool:
        clip_steps = self._max_clip_steps
        return clip_steps is not None and episode.step_count > 0 and episode.step_count % clip_steps == 0

    def _select_chunk_actions(self, episode: EpisodeState, action: AnyAction, call_index: int) -> Sequence[AnyAction]:
        spec, setup = self.spec, episode.setup
        size = (setup.start.steps or self._max_clip_steps or 1) if spec.whole_clip else spec.get_chunk_size(call_index)
        if setup.plan:  # a native plan may end within a chunk
            actions = setup.plan[episode.step_count : episode.step_count + size]
            return actions + actions[-1:] * (size - len(actions))
        return [action if self.is_native else fit_action(spec, action)] * size

    def _generate_chunk(self, rows: list[int], actions: list[Sequence[AnyAction]]) -> None:
        episodes = [self.episodes[row] for row in rows]
        if self.chain:
            self._chain_episodes([row for row in rows if self._reaches_chain_boundary(self.episodes[row])])
        control = encode_actions(self.spec, actions, [episode.pose for episode in episodes])
        if control.poses is not None:
            for index, episode in enumerate(episodes):
                episode.pose = control.poses[index, -1].copy()
        with self.driver.masker.mask_errors():
            chunk = self.driver.backend.generate_rows(rows, control)
        has_first_frame = self.spec.start == "prompt"
        for index, episode in enumerate(episodes):
            episode.chunk, episode.chunk_row, episode.chunk_index = chunk, index, 0 if has_first_frame else -1
            episode.chunk_actions = [None, *actions[index]] if has_first_frame else actions[index]
            episode.call_count, episode.has_failed = episode.call_count + 1, False
            if self.chain:
                latest_frames = chunk.host_frames[index, -self.spec.context_frames :]
                episode.latest_start = continue_from_frames(episode.latest_start, latest_frames)

    def _chain_episodes(self, rows: Rows) -> None:
        if rows:
            self._reset_model(rows, [self.episodes[row].latest_start for row in rows])
        for episode in (self.episodes[row] for row in rows):
            episode.call_count, episode.chained, episode.pose = 0, True, np.eye(4)


def _copy_start(start: EpisodeStart) -> EpisodeStart:
    if start.image is None or start.context is None:
        return replace(start)
    return replace(start, image=start.image.copy(), context=start.context.copy())


def _validate_indices(source_indices: Any, snapshot_size: int, row_count: int) -> list[int]:
    if source_indices is None and snapshot_size != row_count:
        raise InputError(f"the state has {snapshot_size} rows and the env has {row_count}; pass source_indices")
    indices = np.arange(row_count) if source_indices is None else np.asarray(_to_list(source_indices))
    if indices.shape != (row_count,) or indices.dtype.kind not in "iu":
        raise InputError(f"source_indices must be {row_count} integers, got {source_indices!r:.80}")
    if indices.min() < 0 or indices.max() >= snapshot_size:
        raise InputError(f"source_indices must be from 0 to {snapshot_size - 1}, got {source_indices!r:.80}")
    return indices.tolist()


def _to_list(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values
