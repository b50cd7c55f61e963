"""Shortened runs of the training demos. The manual has the results of full runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import wmenv
from wmenv.agents import make_agent, rollout
from wmenv.wrappers import Record

DEMOS_DIRECTORY = Path(__file__).parents[2] / "demos"


def run_demo(script, *arguments):
    process = subprocess.run(
        [sys.executable, DEMOS_DIRECTORY / script, *map(str, arguments)], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.slow
def test_ppo_demo_writes_curve_and_loadable_policy(tmp_path):
    pytest.importorskip("stable_baselines3")
    assert "In 2 unseen scenes PPO won" in run_demo(
        "ppo.py", "--steps", 1, "--envs", 2, "--test-episodes", 2, "--out", tmp_path
    )
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    agent, case = make_agent(f"policy:{tmp_path}/policy.zip"), wmenv.Case(id="test", scene="room:1", program="W:4")
    actions = rollout(Record(wmenv.WorldEnv()), agent, case)["recording"].episode.applied.actions()
    assert len(actions) == 4 and not any(any(action[:3]) for action in actions)


@pytest.mark.slow
def test_full_loop_ranks_the_engine_first_and_executes_a_plan(tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("vizdoom")
    output = run_demo("full_loop.py", "--episodes", 1, "--updates", 20, "--cases", 1, "--out", tmp_path)
    ranking = re.findall(r"^(vizdoom|photo|frame_predictor)\S* +([\d.]+)", output, re.MULTILINE)[:3]
    assert ranking[0] == ("vizdoom", "100.0") and all(30 < float(score) < 100 for _, score in ranking[1:])
    assert re.search(r"^planner +[\d.]+ scene units", output, re.MULTILINE)
