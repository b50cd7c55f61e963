import msgspec
import pytest

import wmenv
from support.chat_server import make_answer_reply, make_error_reply
from wmenv.agents import Replay
from wmenv.audit.judge_audit import SimEpisodeSpec, audit_episodes, list_audit_episodes
from wmenv.checklists import Item
from wmenv.episodes import Recording
from wmenv.evaluators.judges import make_judge
from wmenv.evaluators.judges.human import HumanJudge
from wmenv.runs.generation import generate_episode

ITEMS = Item("clear", "Is it clear?", "legible"), Item("same", "Is it the same candle?", "identity")
CASES = [
    wmenv.Case(id=f"case-{n}", scene="candle:0", program=f"→:{6 + n} ←:{6 + n}", task="state", checklist=ITEMS)
    for n in range(4)
]
YES, NO = make_answer_reply("yes", "yes"), make_answer_reply("no", "no")


@pytest.fixture(scope="module")
def recordings():
    """Eight recordings in directory order: four that pass both items, then four that fail both."""
    envs = (wmenv.WorldEnv(model, width=160, height=96) for model in ("sim", "sim-collapsing"))
    return [generate_episode(env, Replay(), case, 0) for env in envs for case in CASES]


@pytest.fixture
def run_directory(recordings, tmp_path):
    for recording in recordings:
        recording.save_to(tmp_path / recording.episode.model / recording.episode.case.id)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replies", "expected_verdict", "rates", "status"),
    [
        ([YES], "useless: always answers yes", (0.5, 1, 0), 1),
        ([NO], "useless: always answers no", (0.5, 0, 1), 1),
        ([YES] * 4 + [NO], "better than chance", (1, 0, 0), 0),
        ([YES, NO, NO, NO, YES, NO], "not shown to beat chance", (0.5, 0.25, 0.75), 1),
    ],
)
def test_audit_compares_judge_with_ground_truth(cli, serve, run_directory, replies, expected_verdict, rates, status):
    call = cli("audit", run_directory, "--judge", serve(*replies).spec, "--json")
    assert [(row["kind"], row["count"]) for row in call.results] == [("identity", 8), ("legible", 8), (None, 16)]
    for row in call.results:
        assert tuple(row[name]["value"] for name in ("accuracy", "false_pass", "false_fail")) == rates
        assert (row["verdict"], call.status) == (expected_verdict, status)


@pytest.mark.slow
def test_judge_failure_counts_as_unanswered(cli, serve, run_directory):
    call = cli("audit", run_directory, "--judge", serve(make_error_reply(400), YES, YES, YES, NO).spec, "--json")
    assert (call.results[-1]["unanswered"], call.results[-1]["accuracy"]["value"], call.status) == (2, 1, 1)
    assert "case-0/video.mp4: unanswered" in call.err


@pytest.mark.slow
def test_non_simulator_episodes_require_human_answers(cli, serve, recordings, tmp_path, monkeypatch):
    for recording in recordings[:2]:
        episode = msgspec.structs.replace(recording.episode, simulated=False)
        Recording(episode, recording.video).save_to(tmp_path / episode.case.id)
    server = serve(YES)
    assert cli("audit", tmp_path, "--judge", server.spec).status == 2 and not server.requests
    monkeypatch.setattr(
        HumanJudge, "answer", lambda _, inquiry: [item.make_answer(item.id == "clear") for item in inquiry.items]
    )
    cli("score", tmp_path / "case-0", "--judge", "person")
    call = cli("audit", tmp_path, "--judge", server.spec)
    assert "human answers on 1 episodes" in call.out and "left out" in call.out
    assert "useless: always answers yes" in call.out and len(server.requests) == 1


@pytest.mark.slow
def test_audit_generates_simulator_episodes():
    (result,) = audit_episodes([SimEpisodeSpec("sim-collapsing", CASES[0])], make_judge("truth"), None)
    assert result.records == [("legible", False, False), ("identity", False, False)]
    assert {episode.model for episode in list_audit_episodes(small=True)} == {
        "sim",
        *(f"sim-{fault}" for fault in ["paused", "reset", "swap", "collapsing", "frozen", "floaty", "ghost"]),
    }
