from contextlib import ExitStack
from functools import partial

import pytest

import wmenv
from support.processes import wait_until
from wmenv.play.case_iterator import make_case_iterator
from wmenv.play.live_score import LiveScorer
from wmenv.play.score_summary import ScoreSummary
from wmenv.play.scorer import SubprocessScorer
from wmenv.play.session_group import SessionGroup
from wmenv.play.web.server import WebServer


@pytest.fixture
def stub_scorers(monkeypatch):
    """Start no scoring subprocesses. test_window.py and test_live_score.py cover the real ones."""
    monkeypatch.setattr(SubprocessScorer, "score_episode", lambda self, episode: ScoreSummary("stub result"))
    monkeypatch.setattr(LiveScorer, "start_worker", lambda self, sources: None)


@pytest.fixture
def make_group(stub_scorers, tmp_path):
    def create_group(*models, fps=1000):
        return SessionGroup.from_models(
            [(f"toy{index}", partial(wmenv.WorldEnv, model), fps) for index, model in enumerate(models)],
            partial(make_case_iterator, "room:0", None, None, 0),
            None,
            tmp_path,
        )

    return create_group


@pytest.fixture
def start_server(make_group):
    """Return a function that serves models, and returns the server and its session group."""
    with ExitStack() as stack:

        def create_server(*models, fps=100):
            group = make_group(*models, fps=fps)
            stack.callback(group.raise_failure)
            server = stack.enter_context(WebServer(group))
            wait_until(lambda: all(session.view.status != "starting" for session in group.sessions))
            return server, group

        yield create_server
