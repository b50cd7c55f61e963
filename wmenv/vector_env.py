"""The vector env: many episodes in one model, with one call for each chunk."""

import importlib
import sys
from collections.abc import Sequence
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from wmenv.actions import KEYBOARD_ACTIONS
from wmenv.env import validate_render_mode
from wmenv.episode_batch import EpisodeBatch, Rows, Snapshot
from wmenv.episode_setup import draw_episode_seed
from wmenv.episode_state import AnyAction, gather_frames
from wmenv.errors import InputError, check_positive_integers, make_unknown_name_error
from wmenv.worlds.base import BatchedModel, WorldModel
from wmenv.worlds.model_output import is_on_accelerator
from wmenv.worlds.native_actions import validate_actions
from wmenv.worlds.worker import to_array

Options = dict[str, Any]
Infos = dict[str, Any]
OUTPUTS = ("numpy", "torch")


class RowVectorEnv(VectorEnv):
    """Implements Gymnasium's `reset` and `step`, with autoreset, in terms of methods that act on any rows.

    `VectorWorldEnv` and the wrappers in `wmenv.wrappers.vector` implement those methods. The outermost of them runs the
    autoreset, so a task can end an episode and set up the next.
    """

    world: "VectorWorldEnv"
    batch: EpisodeBatch

    def reset_rows(self, rows: Rows, seeds: Sequence[int], options: Sequence[Options]) -> None:
        raise NotImplementedError

    def step_rows(self, rows: Rows, actions: Sequence[AnyAction]) -> None:
        """Step `rows`, and leave each reward and end flag in its `EpisodeState`."""
        raise NotImplementedError

    def convert_actions(self, actions: Any) -> Sequence[AnyAction]:
        """Return one validated action for each row."""
        raise NotImplementedError

    def build_observations(self, rows: Rows) -> Any:
        raise NotImplementedError

    def reset(self, *, seed: Any = None, options: Options | list[Options] | None = None) -> tuple[Any, Infos]:
        """Reset every row, or those in `options["reset_mask"]`. Row `i` has the seed `seed + i`, or `seed[i]`.

        `options` are those of `WorldEnv`, for all rows, except that "case" may be a list. They may also be a list with
        one dict per row. Each row keeps its options for autoresets, and for a partial reset that passes no others.
        """
        world, seeds = self.world, _expand_seeds(seed, self.num_envs)
        rows, row_options = _expand_options(options, self.num_envs)
        if len(rows) < self.num_envs and None in self.batch.episodes:
            raise gym.error.ResetNeeded("a partial reset requires an earlier reset of every row")
        for row in rows:
            if seeds[row] is not None:
                world.rngs[row] = seeding.np_random(seeds[row])[0]
            if row_options is not None:
                world.row_options[row] = row_options[row]
        self._start_episodes(rows, seeds)
        return self.build_observations(range(self.num_envs)), self._build_infos(rows)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Infos]:
        episodes, all_rows, mode = self.batch.episodes, range(self.num_envs), self.metadata["autoreset_mode"]
        row_actions = self.convert_actions(actions)
        if any(episode is None or episode.has_failed for episode in episodes):
            raise gym.error.ResetNeeded("a row has no episode in progress; call reset() before step()")
        if ended_rows := self._list_ended_rows():
            if mode != AutoresetMode.NEXT_STEP:
                raise gym.error.ResetNeeded(f"rows {ended_rows} have ended; reset them with options['reset_mask']")
            if running_rows := sorted({*all_rows} - {*ended_rows}):
                self.step_rows(running_rows, [row_actions[row] for row in running_rows])
            self._start_episodes(ended_rows)
        else:
            self.step_rows(all_rows, row_actions)
        rewards = np.array([episode.reward for episode in episodes], np.float64)
        terminations = np.array([episode.terminated for episode in episodes], bool)
        truncations = np.array([episode.truncated for episode in episodes], bool)
        final_infos = self._reset_ended_rows() if mode == AutoresetMode.SAME_STEP else {}
        observations, infos = self.build_observations(all_rows), self._build_infos(all_rows) | final_infos
        return observations, *self.world.convert_step_arrays(rewards, terminations, truncations), infos

    def get_state(self) -> Snapshot:
        """Return a snapshot of every row's episode, task, model state and random generator. It contains no weights."""
        return self.batch.take_snapshot(self.world.rngs, self.world.row_options)

    def set_state(self, state: Snapshot, source_indices: Any = None) -> tuple[Any, Infos]:
        """Give row `i` the snapshot's row `source_indices[i]`, by default `i`. Return the observations and infos."""
        for row, index in enumerate(self.batch.restore_snapshot(state, source_indices)):
            self.world.rngs[row].bit_generator.state = state.rng_states[index]
            self.world.row_options[row] = state.row_options[index]
        return self.build_observations(range(self.num_envs)), self._build_infos(range(self.num_envs))

    def _list_ended_rows(self) -> list[int]:
        return [row for row, episode in enumerate(self.batch.episodes) if episode.terminated or episode.truncated]

    def _start_episodes(self, rows: Rows, seeds: Sequence[int | None] | None = None) -> None:
        episode_seeds = [draw_episode_seed(self.world.rngs[row], seeds[row] if seeds else None) for row in rows]
        try:
            self.reset_rows(rows, episode_seeds, [self.world.row_options[row] for row in rows])
        except BaseException:  # a task may have been set up in only some of the rows
            self.batch.mark_failed(rows)
            raise

    def _reset_ended_rows(self) -> Infos:
        """Reset the rows that have just ended, and return their "final_obs" and "final_info"."""
        if not (rows := self._list_ended_rows()):
            return {}
        observations, final_observations = self.build_observations(rows), np.full(self.num_envs, None, object)
        for index, row in enumerate(rows):
            is_dict = isinstance(observations, dict)
            final_observations[row] = (
                {key: observations[key][index] for key in observations} if is_dict else observations[index]
            )
        infos = self._build_infos(rows)
        self._start_episodes(rows)
        mask = infos["_frame"]
        return {
            "final_obs": final_observations,
            "_final_obs": mask.copy(),
            "final_info": infos,
            "_final_info": mask.copy(),
        }

    def _build_infos(self, rows: Rows) -> Infos:
        """Return the infos of `rows` in Gymnasium's layout: one array for each key, and its mask under "_key"."""
        episodes, mask = self.batch.episodes, np.zeros(self.num_envs, bool)
        mask[slice(None) if len(rows) == self.num_envs else rows] = True
        applied = [episode.applied for episode in episodes]
        infos = {
            "applied": np.array(applied) if self.batch.is_native else np.fromiter(applied, object, self.num_envs),
            "_applied": mask.copy(),
            "frame": np.array([episode.step_count for episode in episodes]),
            "_frame": mask,
        }
        for row in rows:
            episode = episodes[row]
            if episode.setup.plan and episode.is_running:
                planned = episode.setup.plan[episode.step_count]
                self._add_info(infos, {"planned": np.asarray(planned) if self.batch.is_native else planned}, row)
            if episode.extra_info:
                self._add_info(infos, episode.extra_info, row)
        return infos


class VectorWorldEnv(RowVectorEnv):
    """`num_envs` episodes in one world model. `make_vec` documents the arguments."""

    def __init__(
        self,
        batch: EpisodeBatch,
        output: str,
        autoreset_mode: AutoresetMode,
        max_episode_steps: int | None,
        render_mode: str | None,
    ) -> None:
        self.world, self.batch, self.num_envs = self, batch, len(batch.episodes)
        self.model, self.model_spec, self.output, self.max_episode_steps = (
            batch.model,
            batch.spec,
            output,
            max_episode_steps,
        )
        self.render_mode = render_mode
        self.metadata = {"autoreset_mode": autoreset_mode, "render_modes": ["rgb_array"], "render_fps": batch.spec.fps}
        self.single_observation_space, self.single_action_space = batch.create_spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.rngs = [np.random.default_rng() for _ in range(self.num_envs)]
        self.row_options: list[Options] = [{}] * self.num_envs
        self._device = None

    def reset_rows(self, rows: Rows, seeds: Sequence[int], options: Sequence[Options]) -> None:
        self.batch.reset_rows(rows, seeds, options)

    def step_rows(self, rows: Rows, actions: Sequence[AnyAction]) -> None:
        self.batch.step_rows(rows, actions)
        if self.max_episode_steps:
            for episode in (self.batch.episodes[row] for row in rows):
                episode.truncated |= episode.step_count - episode.setup_step_count >= self.max_episode_steps

    def convert_actions(self, actions: Any) -> Sequence[AnyAction]:
        if self.batch.is_native:
            return list(validate_actions(self.single_action_space, actions, (self.num_envs,)))
        actions = check_action_count(actions, self.num_envs)
        if isinstance(actions, np.ndarray) and actions.ndim == 1 and actions.dtype.kind in "iu":
            indices = actions.tolist()
            if min(indices) >= 0 and max(indices) < len(KEYBOARD_ACTIONS):
                return [KEYBOARD_ACTIONS[index] for index in indices]
        return [self.batch.convert_action(action) for action in actions]

    def build_observations(self, rows: Rows) -> Any:
        episodes = [self.batch.episodes[row] for row in rows]
        if is_on_accelerator(frames := episodes[0].chunk.frames):
            self._device = frames.device
        return gather_frames(episodes, self.device)

    @property
    def device(self) -> Any:
        """With `output="torch"`, the device of the observations; otherwise None."""
        return None if self.output == "numpy" else self._device or self.batch.driver.backend.device or "cpu"

    def convert_step_arrays(self, rewards: np.ndarray, *flags: np.ndarray) -> tuple[Any, Any, Any]:
        """Return the rewards, terminations and truncations in the env's output format."""
        if self.output == "numpy":
            return rewards, flags[0], flags[1]
        as_tensor = sys.modules["torch"].as_tensor
        terminations, truncations = as_tensor(np.array(flags), device=self.device)
        return as_tensor(rewards.astype(np.float32), device=self.device), terminations, truncations

    def render(self) -> Any:
        if None in self.batch.episodes:
            raise gym.error.ResetNeeded("no frame is available; call reset() before render()")
        return tuple(gather_frames(self.batch.episodes)) if self.render_mode == "rgb_array" else None

    def close_extras(self, **kwargs: Any) -> None:
        self.batch.close()


def make_vec(
    model: str | WorldModel | BatchedModel,
    num_envs: int,
    *,
    output: Literal["numpy", "torch"] = "numpy",
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    max_episode_steps: int | None = None,
    chain: bool = False,
    render_mode: str | None = None,
    **settings: Any,
) -> VectorWorldEnv:
    """Return a Gymnasium vector env with `num_envs` episodes. A batched model is called once for each chunk.

    Args:
        model: As for `WorldEnv`. Other keywords are a named model's settings.
        output: With "torch", observations, rewards and end flags are tensors on the model's device.
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or its name, such as "same_step".
        max_episode_steps: The number of frames after which an episode is truncated.
        chain, render_mode: As for `WorldEnv`.
    """
    check_positive_integers(num_envs=num_envs, max_episode_steps=1 if max_episode_steps is None else max_episode_steps)
    if output not in OUTPUTS:
        raise make_unknown_name_error("output", str(output), OUTPUTS)
    if output == "torch":
        try:
            importlib.import_module("torch")
        except ImportError:
            raise InputError("output='torch' requires torch: pip install torch") from None
    mode, render_mode = _parse_autoreset_mode(autoreset_mode), validate_render_mode(render_mode)
    batch = EpisodeBatch(model, int(num_envs), settings, chain, keep_tensors=output == "torch")
    return VectorWorldEnv(batch, output, mode, max_episode_steps and int(max_episode_steps), render_mode)


def check_action_count(actions: Any, row_count: int) -> Any:
    """Return `actions`, with a tensor converted to an array. Raises InputError unless there are `row_count`."""
    actions = to_array(actions) if hasattr(actions, "detach") else actions
    is_sequence = isinstance(actions, list | tuple | range) or getattr(actions, "ndim", 0) > 0
    if not is_sequence or len(actions) != row_count:
        raise InputError(f"expected {row_count} actions, one for each env, got {actions!r:.80}")
    return actions


def _parse_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    modes = {member.name.lower(): member for member in AutoresetMode}
    for name, member in modes.items():
        if mode in (member, member.value, member.name, name):
            return member
    raise make_unknown_name_error("autoreset mode", str(mode), modes)


def _expand_seeds(seed: Any, row_count: int) -> list[int | None]:
    if seed is None or isinstance(seed, int | np.integer):
        return [None if seed is None else int(seed) + row for row in range(row_count)]
    if np.shape(seed) != (row_count,) or not all(isinstance(value, int | np.integer | None) for value in seed):
        raise InputError(f"expected one integer seed or {row_count} seeds, got {seed!r:.80}")
    return [None if value is None else int(value) for value in seed]


def _expand_options(options: Options | list[Options] | None, row_count: int) -> tuple[Rows, list[Options] | None]:
    """Return the rows to reset, and the options of every row; None for a partial reset with no other options."""
    if isinstance(options, list | tuple):
        if len(options) != row_count:
            raise InputError(f"expected one dict of options or {row_count} dicts, got {len(options)}")
        return range(row_count), [dict(row_options or {}) for row_options in options]
    shared_options, rows = dict(options or {}), list(range(row_count))
    if (mask := shared_options.pop("reset_mask", None)) is not None:
        mask = to_array(mask)
        if mask.shape != (row_count,) or mask.dtype != bool or not mask.any():
            raise InputError(f"options['reset_mask'] must be {row_count} booleans, at least one True; got {mask!r:.80}")
        rows = np.flatnonzero(mask).tolist()
        if not shared_options:
            return rows, None
    if not isinstance(cases := shared_options.get("case"), list | tuple):
        return rows, [shared_options] * row_count
    if len(cases) != row_count:
        raise InputError(f"options['case'] must be one case or a list of {row_count}, got {len(cases)}")
    return rows, [shared_options | {"case": case} for case in cases]
