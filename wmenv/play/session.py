"""The worker thread that generates frames, so that a front end never blocks on a model."""

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

import numpy as np

from wmenv.actions import Action
from wmenv.episodes import Recording
from wmenv.play.input_state import InputState
from wmenv.play.score_summary import summarize_failure
from wmenv.play.scorer import SubprocessScorer
from wmenv.play.view_state import EpisodeReview, MapTrajectory, ViewState

IDLE_SECONDS = 0.01
SHUTDOWN_TIMEOUT_SECONDS = 2  # a model that is still busy after this ends with the process


class PlaySession(ABC):
    """A front end calls the public methods. Every other method runs in the worker thread."""

    def __init__(self, title: str, fps: float | None, output_directory: Path, input_state: InputState) -> None:
        self.view, self.input_state, self.output_directory = ViewState(title), input_state, output_directory
        self.failure: BaseException | None = None
        self.is_suspended = False
        """Stops frames like a pause, without changing the user's pause state. Set while no browser is connected."""
        self.on_frame: Callable[[], object] = lambda: None
        """Called from the worker thread after `view.frame` has changed."""
        self._fps, self._next_frame_time = fps, 0.0
        self._pending_commands: deque[Callable[[], object]] = deque(maxlen=1)
        self._close_event = threading.Event()
        self._thread = threading.Thread(target=self._run_loop, daemon=True)
        self._scorer, self._score_executor = SubprocessScorer(), ThreadPoolExecutor(1)

    def start_worker(self) -> None:
        self._thread.start()

    def send_command(self, name: str) -> None:
        """Queue the command `name` for the worker thread. It replaces any command that is still pending."""
        if name in ("pause", "resume"):
            self.view.is_paused = name == "pause"
        elif name == "step":
            self.view.is_paused = True
            self._queue_command(lambda: self._advance_frame(force_step=True))
        elif name in (handlers := self._get_command_handlers()):
            self._queue_command(handlers[name])

    def list_commands(self) -> list[str]:
        return ["pause", "step", *self._get_command_handlers()]

    def close(self) -> None:
        self._close_event.set()
        self._scorer.close()
        self._thread.join(SHUTDOWN_TIMEOUT_SECONDS)
        self._score_executor.shutdown(cancel_futures=True)

    @abstractmethod
    def _open_source(self) -> None: ...

    @abstractmethod
    def _advance_frame(self, force_step: bool = False) -> bool:
        """Take one step if there is input or `force_step` is set, and return whether a step was taken."""

    @abstractmethod
    def _get_command_handlers(self) -> dict[str, Callable[[], object]]: ...

    @abstractmethod
    def _release_resources(self) -> None: ...

    def _queue_command(self, handler: Callable[[], object]) -> None:
        self._pending_commands.append(handler)

    def _is_halted(self) -> bool:
        return self.view.is_paused or self.is_suspended

    def _run_loop(self) -> None:
        try:
            self._open_source()
            while not self._close_event.is_set():
                if self._pending_commands:
                    self._pending_commands.pop()()
                elif self._is_halted() or not self._advance_frame():
                    self.view.is_streaming = False
                    self._close_event.wait(IDLE_SECONDS)
        except BaseException as error:  # re-raised by the front end
            self.failure = error
        finally:
            self._release_resources()

    def _show_first_frame(self, frame: np.ndarray | None, max_steps: int | None) -> None:
        view = self.view
        view.frame, view.applied, view.step = frame, Action(), 0
        view.max_steps, view.trajectory = max_steps, MapTrajectory()
        view.review, view.is_streaming, view.total_reward = None, False, None
        self.input_state.clear_pending()
        self.on_frame()

    def _show_next_frame(self, frame: np.ndarray | None, applied: Action, fps: float) -> None:
        """Wait until `frame` is due, and publish it. A late frame does not shorten the following intervals."""
        now, view = monotonic(), self.view
        self._close_event.wait(self._next_frame_time - now)
        self._next_frame_time = max(self._next_frame_time, now) + 1 / (self._fps or fps)
        view.trajectory.apply_action(applied)
        view.frame, view.applied, view.step, view.review, view.is_streaming = frame, applied, view.step + 1, None, True
        self.on_frame()

    @contextmanager
    def _mark_busy(self, task: str) -> Iterator[None]:
        self.view.busy_task = task, monotonic()
        try:
            yield
        finally:
            self.view.busy_task = None

    def _start_review(self, first_frame: np.ndarray, episode: Future[Recording] | Path) -> None:
        """Show the first and the latest frame side by side, and score `episode` in the background."""
        assert self.view.frame is not None
        review = self.view.review = EpisodeReview(first_frame, self.view.frame)

        def score_in_background() -> None:
            try:
                review.summary = self._scorer.score_episode(
                    episode.result() if isinstance(episode, Future) else episode
                )
            except Exception as error:  # otherwise the review would show "scoring" indefinitely
                review.summary = summarize_failure(str(error))
            if not self._close_event.is_set():
                print(f"{self.view.title}: {review.summary.headline}", flush=True)

        if not self._close_event.is_set():
            self._score_executor.submit(score_in_background)
