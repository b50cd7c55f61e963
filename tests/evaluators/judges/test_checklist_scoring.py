"""End-to-end checklist scoring against a mock chat server on loopback."""

import logging

import gymnasium as gym
import pytest

import wmenv
from support.chat_server import API_KEY, make_answer_reply, make_completion_reply, make_error_reply
from support.shared_cache import cache_across_processes
from wmenv.agents import Replay, rollout
from wmenv.checklists import Item
from wmenv.evaluators.judges import make_judge
from wmenv.evaluators.protocols import Scoring
from wmenv.runs.generation import generate_episode
from wmenv.runs.runner import RunConfig, execute_run, prepare_run
from wmenv.worlds.sim import Sim
from wmenv.wrappers import Score

SIZE = {"width": 160, "height": 96}
ITEMS = (
    Item("same", "Is it the same candle?", "identity"),
    Item("clear", "Is it clear?", "legible"),
    Item("back", "Is the candle in view at the end?", "returned"),
    Item("stub", "Is it a stub?", "finished"),
)
CASE = wmenv.Case(
    id="look-away", scene="candle:0", program="→:10 ←:10", task="state", prompt="Burning.", checklist=ITEMS
)
HALF_SATISFIED_REPLY = make_answer_reply("yes", "yes", "no", "no")


class ThirdPartyModel:
    """A model other than the simulator that implements `truth`."""

    def __init__(self):
        sim = Sim(**SIZE)
        self.spec, self.reset, self.generate, self.truth = sim.spec, sim.reset, sim.generate, sim.truth


@cache_across_processes
def get_recording(model="sim"):
    return generate_episode(wmenv.WorldEnv(model, **SIZE), Replay(), CASE, 0)


@pytest.fixture
def run_directory(tmp_path):
    for model in ("sim", "sim-frozen"):
        get_recording(model).save_to(tmp_path / model)
    return tmp_path


@pytest.mark.slow
def test_oracle_is_default_judge_only_for_simulator():
    (sim_result,) = wmenv.evaluate(Sim(**SIZE), [CASE]).results
    assert (sim_result.judge, sim_result.score, [a.satisfied for a in sim_result.answers]) == (
        "truth",
        75,
        [True, True, True, False],
    )
    third_party = wmenv.evaluate(ThirdPartyModel(), [CASE])
    assert (third_party.results[0].status, third_party.results[0].score, third_party.summary()["complete"]) == (
        "unscored",
        None,
        0,
    )
    assert "--judge" in third_party.results[0].notes["status"]
    assert wmenv.evaluate(ThirdPartyModel(), [CASE], judge="truth").results[0].score == 75


@pytest.mark.slow
def test_oracle_leaves_video_without_ground_truth_unscored():
    result = wmenv.score(get_recording().video, case=CASE, judge="truth")
    assert result.status == "unscored" and "no ground truth" in result.notes["status"]


@pytest.mark.slow
def test_library_calls_query_judge_and_write_no_files(serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = serve(HALF_SATISFIED_REPLY)
    results = [
        wmenv.score(get_recording().video, case=CASE, judge=server.spec),
        *wmenv.evaluate("sim", [CASE], judge=server.spec, settings=SIZE).results,
        rollout(Score(gym.make("wmenv/Sim-v0", **SIZE), judge=make_judge(server.spec)), Replay(), CASE)["result"],
    ]
    assert {(result.score, result.metrics["checklist"], result.judge) for result in results} == {
        (50, 0.5, f"{server.spec} draws=1")
    }
    *images, text = server.requests[0][2]["messages"][-1]["content"]
    assert len(images) == 10 and "Burning." in text["text"]
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_cached_and_gated_episodes_send_no_requests(cli, serve, run_directory):
    server = serve(HALF_SATISFIED_REPLY)
    call = cli("score", run_directory, "--judge", server.spec, "--draws", 3, "--json")
    sim_result, frozen = call.results
    assert (sim_result["score"], sim_result["answers"][2]["votes"], sim_result["answers"][2]["reason"]) == (
        50,
        [False, False],
        "seen",
    )
    assert (frozen["status"], frozen["score"], frozen["judge"], call.status) == ("gated", 0, None, 0)
    assert cli("score", run_directory, "--judge", server.spec, "--draws", 3, "--json").out == call.out
    assert len(server.requests) == 2
    (forced_result,) = cli(
        "score", run_directory / "sim-frozen", "--judge", server.spec, "--metrics", "checklist", "--json"
    ).results
    assert (forced_result["score"], forced_result["metrics"]["checklist"]) == (0, 0.5)


@pytest.mark.slow
def test_failed_must_pass_item_gives_zero_score(cli, serve, run_directory):
    call = cli("score", run_directory / "sim", "--judge", serve(make_answer_reply("no", "yes", "yes", "yes")).spec)
    assert "scored, score 0.0" in call.out and "NO" in call.out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (make_error_reply(429, f"slow down, {API_KEY}"), "429"),
        (make_error_reply(401, f"wrong key {API_KEY}"), "WMENV_JUDGE_KEY"),
        (make_answer_reply("yes", "yes", "yes"), "omits"),
        (make_answer_reply("no", "no", "no", "no", finish="length"), "truncated"),
        (make_completion_reply(None, refusal="no"), "refused"),
    ],
)
def test_judge_failure_leaves_episode_unscored(cli, serve, run_directory, reply, cause):
    call = cli("score", run_directory / "sim", "--judge", serve(reply).spec, "--json")
    (result,) = call.results
    assert (call.status, result["status"], result["score"], result["answers"]) == (1, "unscored", None, [])
    assert cause in call.err and API_KEY not in call.out + call.err


@pytest.mark.slow
def test_run_queries_judge_again_only_after_failure_or_judge_change(serve, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    server = serve(
        make_error_reply(400, f"bad {API_KEY}"), make_answer_reply("yes", "yes", "no", "no", reason=f"I saw {API_KEY}")
    )

    def score_run(judge):
        config = RunConfig(["sim"], [CASE], tmp_path, settings={"sim": SIZE})
        return next(execute_run(prepare_run(config), Scoring.choose(judge=judge))).score

    assert [score_run(judge) for judge in (server.spec, server.spec, None, server.spec)] == [None, 50, 75, 50]
    assert len(server.requests) == 2
    assert len(list(tmp_path.glob("sim/look-away/answers/*"))) == len(ITEMS)
    assert not any(API_KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert API_KEY not in caplog.text


def test_custom_judge_must_answer_every_item():
    class IncompleteJudge:
        name = "incomplete"

        def answer(self, inquiry):
            return [inquiry.items[0].make_answer(True)]

    assert wmenv.score(get_recording().video, case=CASE, judge=IncompleteJudge()).status == "unscored"


def test_checklist_is_skipped_when_agent_deviates_from_case():
    (result,) = wmenv.evaluate("sim", [CASE], agent=Replay("→:10"), settings=SIZE).results
    assert (result.task, result.judge, result.metrics["checklist"]) == ("control", None, None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--judge", "gpt-4o"), "MODEL@URL"),
        (("--draws", 3), "needs --judge"),
        (("--judge", "person", "--protocol", "iworld"), "takes no judge"),
    ],
)
def test_invalid_judge_options_are_rejected_before_running(cli, tmp_path, options, cause):
    call = cli("run", "--model", "sim", "--suite", "compass-sim", "--out", tmp_path / "run", *options)
    assert (call.status, call.err.count("\n"), (tmp_path / "run").exists()) == (2, 1, False)
    assert cause in call.err
