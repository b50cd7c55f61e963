"""Saves a live session's episode in the background."""

import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from wmenv.episodes import Recording
from wmenv.errors import WmenvError
from wmenv.recorder import BackgroundRecorder, save_numbered_episode


class EpisodeSaver:
    def __init__(self, output_directory: Path, show_notification: Callable[[str], None]) -> None:
        self._output_directory, self._show_notification = output_directory, show_notification
        self._executor = ThreadPoolExecutor(1)
        self._last_saved: tuple[BackgroundRecorder | None, int] = None, 0  # the recorder, and its step count

    def save_episode(self, recorder: BackgroundRecorder | None) -> None:
        if recorder and recorder.actions:
            self._executor.submit(self._write_or_show_error, recorder, recorder.take_snapshot())
        else:
            self._show_notification("there is nothing to save yet")

    def save_unsaved_motion(self, recorder: BackgroundRecorder | None) -> None:
        """Save the episode if a step that is not idle follows the last successful save. Raises if the write fails."""
        self._executor.submit(lambda: None).result()  # waits for the saves in progress
        saved_recorder, step_count = self._last_saved
        if recorder and any(map(any, recorder.actions[step_count if recorder is saved_recorder else 0 :])):
            self._write_recording(recorder, recorder.take_snapshot())

    def close(self) -> None:
        """Wait for the saves in progress."""
        self._executor.shutdown()

    def _write_or_show_error(self, recorder: BackgroundRecorder, pending_recording: Future[Recording]) -> None:
        try:
            self._write_recording(recorder, pending_recording)
        except WmenvError as error:
            self._show_notification(str(error))
            print(f"wmenv: {error}", file=sys.stderr)

    def _write_recording(self, recorder: BackgroundRecorder, pending_recording: Future[Recording]) -> None:
        recording = pending_recording.result()
        try:
            directory = save_numbered_episode(recording, self._output_directory)
        except OSError as error:
            raise WmenvError(f"not saved: {error.filename}: {error.strerror}") from None
        self._last_saved = recorder, len(recording.episode.applied)
        self._show_notification(f"saved {directory}")
        print(f"saved {directory}", flush=True)
