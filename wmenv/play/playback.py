"""The play session that replays a saved episode."""

from collections.abc import Callable
from itertools import chain, repeat
from pathlib import Path

from wmenv.actions import Action
from wmenv.episodes import DEFAULT_FPS, RECORD_FILENAME, VIDEO, read_episode
from wmenv.errors import InputError
from wmenv.play.input_state import InputState
from wmenv.play.session import PlaySession
from wmenv.video import open_video


class PlaybackSession(PlaySession):
    def __init__(self, path: Path, fps: float | None, output_directory: Path) -> None:
        self._directory = path.parent if path.name in (RECORD_FILENAME, VIDEO) else path
        if not (self._directory / RECORD_FILENAME).is_file():
            raise InputError(f"{path}: not a saved episode; expected a directory with {RECORD_FILENAME} and {VIDEO}")
        self._episode = episode = read_episode(self._directory)
        if episode.failure:
            raise InputError(f"{path}: the episode has no video: {episode.failure.reason.splitlines()[0]}")
        self._video = open_video(self._directory / VIDEO)
        super().__init__(f"{episode.model}  {episode.case.id}", fps, output_directory, InputState())

    def _get_command_handlers(self) -> dict[str, Callable[[], object]]:
        return {"reset": self._open_source}

    def _open_source(self) -> None:
        frames = iter(self._video)
        self._first_frame = next(frames)
        actions = self._list_step_actions()
        self._steps = zip(frames, chain(actions, repeat(Action())), strict=False)
        self._show_first_frame(self._first_frame, len(actions))
        self.view.status = "replaying"

    def _list_step_actions(self) -> list[Action]:
        """Return the keys to show at each step: none for native actions, and stretched to an imported video."""
        episode = self._episode
        actions = episode.applied.actions() or [Action()] * len(episode.native_actions or [None])
        step_count = self._video.expected_frame_count - 1 if episode.imported else len(actions)
        return [actions[index * len(actions) // step_count] for index in range(step_count)]

    def _advance_frame(self, force_step: bool = False) -> bool:
        if step := next(self._steps, None):
            self._show_next_frame(*step, self._video.fps or DEFAULT_FPS)
        elif not self.view.review:
            self.view.status = "episode ended: R replays it"
            self._start_review(self._first_frame, self._directory)
        return step is not None

    def _release_resources(self) -> None:
        """Do nothing: the video closes with its frame iterator."""
