"""The wrapper that records episodes."""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, SupportsFloat, cast

import gymnasium as gym
import numpy as np

from wmenv.env import EnvRow, WorldEnv
from wmenv.episode_state import AnyAction
from wmenv.episodes import Recording
from wmenv.errors import ModelError
from wmenv.recorder import EpisodeRecorder, GroundTruth, save_numbered_episode


class RowRecorder:
    """Observes one row of an env, and records each of its episodes. Saves them in `output_directory`, if set."""

    def __init__(self, env_row: EnvRow, output_directory: str | PathLike[str] | None) -> None:
        self._env_row, self._output_directory = env_row, None if output_directory is None else Path(output_directory)
        self._recorder: EpisodeRecorder | None = None
        self._unsaved: Recording | None = None
        """The recording whose write failed, for example on a full disk. The next reset or close retries it."""

    def prepare_reset(self) -> None:
        self.save_unfinished()
        self._env_row.observers.add(self)

    def check_is_recording(self) -> None:
        if self not in self._env_row.observers:
            raise gym.error.ResetNeeded("no episode is being recorded; call reset() before step()")

    def on_start(self, frame: np.ndarray) -> None:
        self._recorder = EpisodeRecorder(self._env_row)

    def on_step(self, frame: np.ndarray, commanded: AnyAction, applied: AnyAction) -> None:
        assert self._recorder
        self._recorder.add_step(frame, commanded, applied, self._env_row.chained)

    def save_unfinished(self) -> None:
        if self._output_directory and self._recorder and self._recorder.step_count:
            self._stop_recording(self._query_remaining_truth())
        self._write_unsaved()

    def finish_recording(self) -> Recording:
        recording = self._stop_recording(self._env_row.query_truth())
        self._write_unsaved()
        return recording

    def _query_remaining_truth(self) -> GroundTruth:
        """Return no ground truth if the model has crashed, so that the frames are still saved."""
        with suppress(ModelError):
            return {} if self._env_row.episode.has_failed else self._env_row.query_truth()
        return {}

    def _stop_recording(self, ground_truth: GroundTruth) -> Recording:
        assert self._recorder
        self._env_row.observers.discard(self)
        self._unsaved, self._recorder = self._recorder.build_recording(ground_truth), None
        return self._unsaved

    def _write_unsaved(self) -> None:
        if self._unsaved and self._output_directory:
            save_numbered_episode(self._unsaved, self._output_directory)
        self._unsaved = None


class Record(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Adds the episode's `Recording` to the last step's `info["recording"]`.

    If `folder` is set, each episode is also saved in that directory, including one that `reset` or `close` interrupts.
    The recording has the model's frames and actions, unaffected by any inner wrapper.
    """

    def __init__(self, env: gym.Env, folder: str | PathLike[str] | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, folder=folder)
        gym.Wrapper.__init__(self, env)
        self._recorder = RowRecorder(cast(WorldEnv, env.unwrapped), folder)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._recorder.prepare_reset()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self._recorder.check_is_recording()
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            info = info | {"recording": self._recorder.finish_recording()}
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        try:
            self._recorder.save_unfinished()
        finally:
            super().close()
