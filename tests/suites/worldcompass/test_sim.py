"""Checklist results for the simulator and its fault variants, on full compass-sim episodes."""

import pytest
from msgspec.structs import replace

import wmenv
from support.shared_cache import cache_across_processes
from wmenv.agents import Replay
from wmenv.evaluators.commands import Command
from wmenv.evaluators.judges import OracleJudge
from wmenv.evaluators.tasks import TASKS, select_task
from wmenv.runs.generation import generate_episode
from wmenv.suites import load_suite

SIZE = {"width": 160, "height": 96}
CASES = {case.id: case for case in load_suite("compass-sim")}
TURN_CASE_ID, SCREEN_CASE_ID = "state-000", "state-001"


@cache_across_processes
def get_result(model, case_id):
    return wmenv.evaluate(model, [CASES[case_id]], settings=SIZE, metrics="checklist").results[0]


def list_failed_kinds(model, case_id):
    case = CASES[case_id]
    answers = OracleJudge(
        generate_episode(wmenv.WorldEnv(model, width=32, height=18), Replay(), case, 0).truth, case
    ).compute_answers_by_kind()
    return {item.kind for item in case.checklist if not answers[item.kind]}


@pytest.mark.slow
@pytest.mark.parametrize("case_id", [TURN_CASE_ID, SCREEN_CASE_ID])
def test_simulator_passes_state_checklist(case_id):
    assert get_result("sim", case_id).score == 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "case_id", "max_score"),
    [("sim-swap", TURN_CASE_ID, 0), ("sim-reset", TURN_CASE_ID, 70), ("sim-paused", SCREEN_CASE_ID, 70)],
)
def test_memory_fault_passes_gates_and_fails_checklist(model, case_id, max_score):
    assert get_result(model, case_id).status == "scored" and get_result(model, case_id).score <= max_score


@pytest.mark.slow
@pytest.mark.parametrize(("model", "gate"), [("sim-collapsing", "intact"), ("sim-frozen", "moved")])
def test_noise_and_frozen_video_are_gated_in_screen_case(model, gate):
    short_case = replace(CASES[SCREEN_CASE_ID], program=CASES[SCREEN_CASE_ID].program.retime_to(80))
    (gated,) = wmenv.evaluate(model, [short_case], settings=SIZE, metrics="checklist").results
    assert (gated.score, gated.gates[gate]) == (0, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "case_id", "kinds"),
    [
        *(("sim", f"terrain-{number:03}", set()) for number in range(6)),
        ("sim-floaty", "terrain-001", {"height", "contact"}),
        ("sim-floaty", "terrain-002", {"height"}),
        ("sim-floaty", "terrain-004", set()),
        ("sim-ghost", "terrain-005", {"blocked"}),
        ("sim-push-in", "terrain-003", {"reached", "height"}),
        ("sim-frozen", "terrain-005", {"reached", "blocked"}),
        ("sim-collapsing", "terrain-000", {"legible", "identity", "reached", "height"}),
    ],
)
def test_terrain_fault_fails_expected_items(model, case_id, kinds):
    assert list_failed_kinds(model, case_id) == kinds


def test_case_does_not_depend_on_suite_size():
    assert all(CASES[case.id] == case for case in load_suite("compass-sim", 3))


@pytest.mark.parametrize(
    ("case_id", "changes", "metric_names"),
    [
        ("terrain-000", {}, ["checklist", "terrain_geometry"]),
        ("terrain-000", {"checklist": ()}, ["terrain_geometry"]),
        ("terrain-000", {"terrain": None}, ["checklist"]),
        ("terrain-005", {}, ["checklist"]),
    ],
)
def test_terrain_score_averages_available_metrics(case_id, changes, metric_names):
    task = select_task(TASKS, Command.from_case(replace(CASES[case_id], **changes)))
    assert task.measures == metric_names
    assert task.compute_score([0.5, 0.9]) == 70


@pytest.mark.slow
def test_terrain_score_combines_checklist_and_geometry():
    short_case = replace(CASES["terrain-001"], program=CASES["terrain-001"].program.retime_to(64))
    sim_result, floaty_result = (wmenv.evaluate(model, [short_case]).results[0] for model in ("sim", "sim-floaty"))
    assert sim_result.score >= 85
    assert floaty_result.metrics["checklist"] == 0.6
    assert floaty_result.score == pytest.approx(30 + 50 * floaty_result.metrics["terrain_geometry"], abs=0.01)
