"""What a front end controls: one or more sessions that receive the same input."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from wmenv.env import WorldEnv
from wmenv.play.case_iterator import CaseIterator
from wmenv.play.live import LiveSession
from wmenv.play.live_score import LiveScorer
from wmenv.play.lockstep import Lockstep
from wmenv.play.session import PlaySession
from wmenv.programs import Program


class SessionGroup:
    def __init__(self, sessions: Sequence[PlaySession]) -> None:
        self.sessions = sessions
        self.live_sessions = [session for session in sessions if isinstance(session, LiveSession)]
        self.input_state, self.output_directory = sessions[0].input_state, sessions[0].output_directory
        self._live_scorer = LiveScorer()

    @classmethod
    def from_models(
        cls,
        models: Sequence[tuple[str, Callable[[], WorldEnv], float | None]],
        make_cases: Callable[[], CaseIterator],
        program: Program | None,
        output_directory: Path,
    ) -> "SessionGroup":
        """Create one session for each (name, env factory, display rate) in `models`, all in lockstep."""
        lockstep = Lockstep()
        return cls(
            [
                LiveSession(name, make_env, make_cases(), program, fps, output_directory, lockstep)
                for name, make_env, fps in models
            ]
        )

    def start_workers(self) -> None:
        for session in self.sessions:
            session.start_worker()
        if self.live_sessions:
            self._live_scorer.start_worker(
                [partial(getattr, session.view, "scoring_window") for session in self.live_sessions]
            )

    def send_command(self, name: str) -> None:
        if name == "pause":  # a session that restarted alone is no longer paused, so toggling each is not enough
            name = "resume" if any(session.view.is_paused for session in self.sessions) else "pause"
        for session in self.sessions:
            session.send_command(name)

    def raise_failure(self) -> None:
        """Raise the exception that ended a session's worker thread, if there is one."""
        for session in self.sessions:
            if session.failure:
                raise session.failure

    def close(self) -> None:
        self._live_scorer.close()
        for session in self.sessions:
            session.close()
