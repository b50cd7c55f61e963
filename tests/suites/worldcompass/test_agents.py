import msgspec
import numpy as np
import pytest

import wmenv
from wmenv import geometry
from wmenv.agents import Feedback, LookAway, Replay, Traverse
from wmenv.agents.rotation_estimator import YawEstimator
from wmenv.errors import InputError
from wmenv.runs.generation import generate_episode
from wmenv.runs.summary import RunSummary
from wmenv.suites import resolve_case
from wmenv.worlds.sim import Sim
from wmenv.worlds.sim.variants.video_faults import Variant

SIZE = {"width": 160, "height": 96}
QUARTER_TURN, HALF_TURN = "compass-sim/state-003", "compass-sim/state-000"
SHORT_LOOK_AWAY = msgspec.structs.replace(resolve_case(HALF_TURN, 0), program=wmenv.Program.parse("→:60 none:8 ←:60"))


class AsymmetricYaw(Variant):
    """Turns right faster than it turns left."""

    def perturb_motion(self, step):
        return step * (1.3 if step[4] > 0 else 0.7)


def override_spec(model, **changes):
    model.spec = msgspec.structs.replace(model.spec, **changes)
    return model


def compute_rotation_angles(model, agent, case):
    """Return the angle in degrees between each frame's pose and the first."""
    poses = generate_episode(wmenv.WorldEnv(model), agent, case, 0).truth["poses"]
    return np.degrees(geometry.compute_rotation_angle(poses[0], poses))


@pytest.mark.slow
def test_feedback_separates_control_error_from_memory_error():
    case = resolve_case(QUARTER_TURN, 0)
    scripted, closed_loop = (
        wmenv.evaluate(AsymmetricYaw(**SIZE), [case], agent=agent, metrics="checklist").results[0]
        for agent in ("replay", "feedback")
    )
    assert (scripted.status, scripted.score, scripted.group) == ("scored", 0, "state")
    assert (closed_loop.task, closed_loop.score, closed_loop.group) == ("state", 100, "state-feedback")
    assert list(RunSummary([scripted, closed_loop]).rank_models()) == ["AsymmetricYaw (Feedback)", "AsymmetricYaw"]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["sim-sluggish", "sim-amnesiac", "chunked"])
def test_feedback_turns_away_and_back(model):
    world = (
        override_spec(AsymmetricYaw(**SIZE), chunks=(8, 12))
        if model == "chunked"
        else wmenv.WorldEnv(model, **SIZE).model
    )
    angles = compute_rotation_angles(world, Feedback(), SHORT_LOOK_AWAY)
    assert 44 < angles.max() < 58 and angles[-1] < 4.5


@pytest.mark.slow
@pytest.mark.parametrize("model", ["sim-frozen", "sim-reversed"])
def test_feedback_stops_if_model_does_not_turn(model):
    (result,) = wmenv.evaluate(model, [SHORT_LOOK_AWAY], agent="feedback", settings=SIZE, metrics="checklist").results
    assert (result.status, result.score) == ("gated", 0)


def test_rotation_estimate_relocalizes_after_blank_frames():
    first, _ = wmenv.WorldEnv().reset(seed=0)
    estimator = YawEstimator(first, geometry.BENCHMARK_INTRINSICS.fx)
    for frame in (0 * first, 0 * first, first):
        estimator.update_yaw(frame, pan=10)
    assert estimator.yaw_degrees == 30
    estimator.match_first_frame()
    assert estimator.yaw_degrees == 0


@pytest.mark.parametrize(
    ("agent", "case", "program", "task"),
    [
        (LookAway(), QUARTER_TURN, "→:200 none:80 ←:200", "state"),
        (LookAway(-60, wait=10), HALF_TURN, "←:80 none:320 →:80", "state"),
        (LookAway(), wmenv.Case(id="bare", scene="ice:5"), "→:200 none:80 ←:200", "state"),
        (LookAway(30, wait=4), wmenv.Case(id="bare", scene="room:5"), "→:40 none:4 ←:40", None),
        (LookAway(), "compass-sim/subject-001", "D:80", "subject"),
        (Feedback(), "compass-sim/state-001", "↓:12 none:456 ↑:12", "state"),
        (Traverse(), wmenv.Case(id="bare", scene="ditch:4"), "W:232", "terrain"),
        (Traverse(), "compass-sim/subject-001", "D:80", "subject"),
    ],
)
def test_agent_adapts_its_task_and_replays_others(agent, case, program, task):
    adapted = agent.adapt(resolve_case(case, 0))
    assert (str(agent.plan(adapted, 0)), adapted.task) == (program, task)
    assert bool(adapted.checklist) == (task in ("state", "terrain"))


def test_look_away_rejects_angle_over_150_degrees():
    with pytest.raises(InputError, match=r"150.*degrees=200"):
        LookAway(200)


@pytest.mark.parametrize(
    ("spec", "agent", "case", "cause"),
    [
        ({"max_steps": 48}, Replay(), HALF_TURN, "3.0 s cannot hold 300°"),
        ({"max_steps": 160, "control": "keys"}, Replay(), QUARTER_TURN, "up to 12°/s"),
        ({"max_steps": 48}, LookAway(), QUARTER_TURN, "3.0 s cannot hold 300°"),
        ({"max_steps": 480, "whole_clip": True}, Feedback(), HALF_TURN, "whole clip"),
        ({"max_steps": 400}, Feedback(), HALF_TURN, "needs 480"),
        ({"start": "image"}, Replay(), "compass-sim/subject-000", "cannot control a subject"),
    ],
)
def test_unsupported_case_scores_zero_and_counts_in_mean(spec, agent, case, cause):
    case = resolve_case(case, 0)
    evaluation = wmenv.evaluate(override_spec(Sim(**SIZE), **spec), [case], agent=agent)
    (result,), summary = evaluation.results, evaluation.summary()
    assert (result.status, result.task, summary["score"], summary["complete"]) == ("unsupported", case.task, 0, 1)
    assert cause in result.notes["status"]


def test_turn_is_sped_up_to_fit_five_second_clip():
    angles = compute_rotation_angles(override_spec(Sim(**SIZE), max_steps=80), Replay(), resolve_case(HALF_TURN, 0))
    assert (len(angles), round(angles.max()), round(angles[-1])) == (81, 150, 0)
