"""Scores episodes in a `wmenv score` subprocess, so the scores match that command and do not hold the GIL."""

import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from wmenv.episodes import Recording
from wmenv.play.score_summary import ScoreSummary, summarize_failure, summarize_result
from wmenv.results import Result


class SubprocessScorer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def score_episode(self, episode: Recording | Path) -> ScoreSummary:
        """Score `episode`, blocking until done."""
        if isinstance(episode, Recording):
            with TemporaryDirectory() as directory:
                episode.save_to(Path(directory))
                return self.score_episode(Path(directory))
        command = [sys.executable, "-P", "-m", "wmenv", "score", "--json", str(episode.absolute())]
        with self._lock:
            if self._closed:
                return summarize_failure("the session is closed")
            process = self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate()
        if not output:
            return summarize_failure("".join(errors.decode(errors="replace").splitlines()[-1:]))
        return summarize_result(msgspec.json.decode(output, type=Result))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.kill()
