"""End-to-end scores of the simulator and its faulty variants."""

import numpy as np
import pytest

import wmenv
from support import clips
from support.shared_cache import cache_across_processes
from wmenv.audit.findings import METRIC_TOLERANCE
from wmenv.suites import load_suite

GROUPS = ["control-1", "control-2", "control-3", "control-4", "memory", "camera"]

# A quarter of the default pixel count, which halves the time of an episode.
SMALL_SIZE = {"width": 208, "height": 120}


@cache_across_processes
def get_summary(model, metrics="default"):
    return wmenv.evaluate(model, "iworld-sim", cases_per_group=1, metrics=metrics, settings=SMALL_SIZE).summary()


def evaluate_case(model, case, metrics="default"):
    return wmenv.evaluate(model, [case], metrics=metrics, settings=SMALL_SIZE).results[0]


@pytest.mark.slow
def test_sim_scores_at_least_85_in_every_task_group():
    summary = wmenv.evaluate("sim", "iworld-sim", cases_per_group=3).summary()
    scores = {group: summary[f"score/{group}"] for group in GROUPS}
    assert min(scores.values()) >= 85, scores


@pytest.mark.slow
@pytest.mark.parametrize("model", ["sim-frozen", "sim-reversed", "sim-collapsing"])
def test_noncompliant_model_scores_near_0(model):
    scores = {group: get_summary(model)[f"score/{group}"] for group in GROUPS}
    assert max(scores.values()) <= 5, scores


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "metric"),
    [
        ("sim-drifting", "brightness_consistency"),
        ("sim-drifting", "color_temperature"),
        ("sim-blurring", "sharpness_retention"),
        ("sim-jittery", "motion_smoothness"),
        ("sim-sluggish", "trajectory_tolerance"),
    ],
)
def test_fault_lowers_target_metric_beyond_audit_tolerance(model, metric):
    assert get_summary(model, metric)[f"metrics/{metric}"] < get_summary("sim")[f"metrics/{metric}"] - METRIC_TOLERANCE


@pytest.mark.slow
def test_amnesiac_loses_at_least_5_points_on_memory_task():
    cases = [case for case in load_suite("iworld-sim", 8) if case.task == "memory"]
    baseline, amnesiac = (
        wmenv.evaluate(model, cases, settings=SMALL_SIZE).summary()["score"] for model in ("sim", "sim-amnesiac")
    )
    assert amnesiac <= baseline - 5


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["room:7", "street:7", "hills:7"])
def test_amnesiac_halves_memory_symmetry_after_120_degree_rotation(scene):
    case = wmenv.Case(id="turn", scene=scene, program="→:160 ←:160")
    baseline, amnesiac = evaluate_case("sim", case, "memory_symmetry"), evaluate_case("sim-amnesiac", case)
    assert amnesiac.metrics["memory_symmetry"] <= baseline.metrics["memory_symmetry"] / 2
    assert amnesiac.metrics["trajectory_alignment"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "scene"), [("→", "room:1"), ("↑", "street:2"), ("W+←", "hills:3")])
def test_segment_report_estimates_sluggish_rotation_and_lag(keys, scene):
    (segment,) = clips.get_result(f"{keys}:80", scene, "sim-sluggish").segments
    assert segment.turn_asked == 60
    assert segment.turn_made == pytest.approx(74 * 0.75 / 2, rel=0.1)
    assert segment.lag_frames == pytest.approx(6, abs=2)


@pytest.mark.slow
def test_memory_symmetry_does_not_penalize_late_return():
    result = wmenv.score(clips.get_frames("→:30 none:20 ←:30"), "→:40 ←:40")
    assert result.metrics["memory_symmetry"] > 0.95


@pytest.mark.slow
@pytest.mark.parametrize("case_id", ["turn-000", "loop-000"])
def test_memory_task_detects_amnesiac_in_60_second_episode(case_id):
    (case,) = (case for case in load_suite("long-sim") if case.id == case_id)
    baseline, amnesiac = evaluate_case("sim", case), evaluate_case("sim-amnesiac", case, "memory_symmetry")
    assert baseline.score >= 85
    assert baseline.timeline.seconds[-1] == 60
    assert amnesiac.metrics["memory_symmetry"] <= baseline.metrics["memory_symmetry"] / 2


def test_summary_reports_seconds_until_collapse():
    assert 0.4 * 5 < get_summary("sim-collapsing")["seconds_until_collapse"] < 0.7 * 5


def test_motion_smoothness_tolerates_large_steps_and_penalizes_noise():
    def compute_smoothness(frames):
        return wmenv.score(frames, metrics="motion_smoothness").metrics["motion_smoothness"]

    frames = clips.get_frames("W+→:80")
    assert compute_smoothness(frames[::4]) > compute_smoothness(frames) - 0.05
    assert compute_smoothness(np.random.default_rng(0).integers(0, 256, frames[:9].shape, np.uint8)) < 0.1
