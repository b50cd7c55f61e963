"""Scores the latest steps of each session during play, in one low-priority subprocess."""

import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from wmenv.actions import Action
from wmenv.play.score_summary import ScoreSummary, summarize_failure
from wmenv.programs import BENCHMARK_STEPS

WINDOW_STEPS = BENCHMARK_STEPS
MIN_MOVING_STEPS = 16  # with less motion, a model that obeys could fail the `moved` gate
MAX_FRAME_WIDTH = 416
INTERVAL_SECONDS = 1.0


class Step(NamedTuple):
    frame_index: int
    frame: np.ndarray
    action: Action


class ScoringWindow:
    """The last `WINDOW_STEPS` steps of an episode, downscaled, and their latest score."""

    def __init__(self, first_frame: np.ndarray, fps: float) -> None:
        self.fps = fps
        self.summary: ScoreSummary | None = None
        self.unscored_steps: deque[tuple[Step, ...]] = deque(maxlen=1)
        """The window as of the latest step with motion, so that standing still does not change the score."""
        self._steps: deque[Step] = deque(maxlen=WINDOW_STEPS + 1)
        self.add_step(first_frame, Action())

    def add_step(self, frame: np.ndarray, action: Action) -> None:
        height, width = frame.shape[:2]
        if width > MAX_FRAME_WIDTH:
            size = MAX_FRAME_WIDTH, max(1, round(height * MAX_FRAME_WIDTH / width))
            frame = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
        self._steps.append(Step(self._steps[-1].frame_index + 1 if self._steps else 0, frame, action))
        if any(action):
            steps = tuple(self._steps)
            moving_indices = [index for index in range(1, len(steps)) if any(steps[index].action)]
            if len(moving_indices) >= MIN_MOVING_STEPS:
                self.unscored_steps.append(steps[moving_indices[0] - 1 :])


class LiveScorer:
    """Scores each source's newest window in turn. Older windows are dropped, so no backlog forms."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._close_event = threading.Event()
        self._thread: threading.Thread | None = None

    def start_worker(self, sources: list[Callable[[], ScoringWindow | None]]) -> None:
        # A new process group keeps Ctrl-C from reaching the subprocess, which exits when its stdin closes.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "wmenv.play.live_score_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,
        )
        self._thread = threading.Thread(target=self._run_loop, args=(sources,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._close_event.set()
        if self._process and self._thread:
            self._process.kill()
            self._thread.join()
            with suppress(OSError):  # closing stdin flushes a request that the process never read
                self._process.communicate()

    def _run_loop(self, sources: list[Callable[[], ScoringWindow | None]]) -> None:
        for get_window in cycle(sources):
            if self._close_event.wait(INTERVAL_SECONDS / len(sources)):
                return
            if (window := get_window()) and window.unscored_steps:
                window.summary = self._score_steps(window.unscored_steps.pop(), window.fps)

    def _score_steps(self, steps: tuple[Step, ...], fps: float) -> ScoreSummary:
        assert self._process and self._process.stdin and self._process.stdout
        indices, frames, actions = zip(*steps, strict=True)
        try:
            pickle.dump((list(frames), actions[1:], fps), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            return replace(pickle.load(self._process.stdout), frame_range=(indices[0], indices[-1]))
        except (OSError, EOFError, pickle.UnpicklingError):
            return summarize_failure("the live scoring process has exited")
