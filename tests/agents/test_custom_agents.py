import sys
from pathlib import Path

import pytest

import wmenv
from support.processes import list_episode_records, make_suite
from wmenv.agents import make_agent
from wmenv.episodes import read_episode
from wmenv.errors import InputError
from wmenv.evaluators.protocols import Scoring
from wmenv.runs import jobs, ray_payloads
from wmenv.runs.runner import RunConfig, execute_run, prepare_run

CASE = wmenv.Case(id="test", scene="room:1", program="W:22")
SMALL_SIZE = {"width": 64, "height": 48}
AGENTS_SOURCE = """
from wmenv.agents import Replay
from route import KEYS

class Planner:
    def plan(self, case, seed):
        return KEYS

    def act(self, frame, info):
        return info["planned"]

class CrashingAct(Planner):
    def act(self, frame, info):
        return info["plan"]

class MissingAct:
    def plan(self, case, seed): ...

class InvalidPlan(Planner):
    def plan(self, case, seed):
        return 5

class InvalidAdapt(Planner):
    def adapt(self, case): ...

class RequiredArgument(Planner):
    def __init__(self, speed): ...

backward = Replay("S:4")
"""


@pytest.fixture
def reference_prefix(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "route").mkdir()
    (tmp_path / "route" / "__init__.py").write_text("KEYS = 'A:4 D:4'\n")
    (tmp_path / "my_agents.py").write_text(AGENTS_SOURCE)
    yield f"{tmp_path / 'my_agents.py'}:"
    sys.modules.pop("route", None)
    jobs.unload_models()


def evaluate_agent(agent):
    [result] = wmenv.evaluate("sim", [CASE], agent=agent, metrics="color_temperature", settings=SMALL_SIZE).results
    return result.agent, result.task


def test_custom_agent_is_reported_under_reference_name(reference_prefix):
    assert evaluate_agent(f"{Path(__file__).parents[2]}/demos/own_agent.py:Zigzag") == ("Zigzag", "control")
    assert evaluate_agent(reference_prefix + "backward") == ("backward", "control")
    assert evaluate_agent(reference_prefix + "Planner") == ("Planner", "memory")
    assert evaluate_agent("wmenv.agents:GoAndReturn") == ("GoAndReturn", "memory")


@pytest.mark.slow
def test_custom_agent_runs_in_workers_and_dependency_edit_blocks_resume(reference_prefix, cli, tmp_path):
    arguments = [*make_suite(tmp_path, 2), "--agent", reference_prefix + "Planner", "--out", tmp_path / "run"]
    assert cli(*arguments, "--workers", 2).status == 0
    episodes = [read_episode(record.parent) for record in list_episode_records(tmp_path / "run")]
    assert [(episode.agent, str(episode.applied)) for episode in episodes] == [("Planner", "A:4 D:4")] * 2
    (tmp_path / "route" / "__init__.py").write_text("KEYS = 'W:8'\n")
    assert "another version of the agent" in cli(*arguments).err


def test_agent_edit_during_run_raises(reference_prefix, tmp_path):
    run = RunConfig(["sim"], [CASE], tmp_path / "run", settings={"sim": SMALL_SIZE}, agent=reference_prefix + "Planner")
    prepared_run = prepare_run(run)
    (tmp_path / "my_agents.py").write_text(AGENTS_SOURCE + "\n")
    with pytest.raises(InputError, match="the agent changed after the run began"):
        list(execute_run(prepared_run, Scoring.choose()))


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["", "policy:"])
def test_ray_payload_includes_agent_source(reference_prefix, tmp_path, prefix):
    agent = f"{prefix}{reference_prefix}Planner"
    [job] = prepare_run(
        RunConfig(["sim"], [CASE], tmp_path / "run", settings={"sim": SMALL_SIZE}, agent=agent)
    ).pending_jobs
    payload = ray_payloads.ModelPayload.from_references("sim", SMALL_SIZE, agent)
    (tmp_path / "my_agents.py").unlink()
    (files,) = ray_payloads.generate_from_payload([job], payload, {}, tmp_path / "node")
    assert b'"agent":"Planner"' in files["episode.json"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("CrashingAct", r"CrashingAct.act crashed with KeyError: 'plan' \(my_agents.py, line 14\)"),
        ("MissingAct", "MissingAct is not an agent: it has no act"),
        ("InvalidPlan", "InvalidPlan.plan crashed with TypeError: 'int' object is not iterable$"),
        ("InvalidAdapt", "must return a Case, got None"),
        ("RequiredArgument", "required positional argument: 'speed'$"),
        ("Replay", "built-in Replay agent"),
    ],
)
def test_invalid_agent_raises_input_error_with_cause(reference_prefix, name, message):
    with pytest.raises(InputError, match=message):
        evaluate_agent(reference_prefix + name)


def test_unknown_agent_error_shows_reference_syntax():
    with pytest.raises(InputError, match=r"did you mean 'replay'.*file\.py:Name"):
        make_agent("repaly")
