import numpy as np
import pytest

import wmenv
from support.processes import wait_until
from wmenv.actions import Action, parse_action
from wmenv.play.live_score import MAX_FRAME_WIDTH, WINDOW_STEPS, LiveScorer, ScoringWindow
from wmenv.play.score_summary import summarize_result
from wmenv.programs import Program
from wmenv.results import Result


def fill_window(program):
    frame = np.zeros((2, 2 * MAX_FRAME_WIDTH, 3), np.uint8)
    window = ScoringWindow(frame, 16)
    for action in Program.parse(program).actions():
        window.add_step(frame, action)
    return window


@pytest.mark.parametrize(
    ("program", "expected"),
    [("none:30 W:20 none:200", "W:20"), ("W:100 →:30", "W:50 →:30"), ("W:10 none:5 A:10", "W:10 none:5 A:10")],
)
def test_window_has_the_latest_motion(program, expected):
    (steps,) = fill_window(program).unscored_steps
    assert str(Program.from_actions(step.action for step in steps[1:])) == expected
    assert len(steps) <= WINDOW_STEPS + 1 and steps[0].frame.shape == (1, MAX_FRAME_WIDTH, 3)


def test_window_with_little_motion_is_not_scored():
    assert not fill_window("W:3 none:60 W:3").unscored_steps


def test_summary_has_the_score_factors_and_the_measured_metrics_behind_them():
    metrics = {"world_quality": 0.5, "scene_persistence": 0.25, "novel_view_quality": None, "motion_smoothness": 1.0}
    fields = {"score": 45.0, "task_score": 90.0, "explanation": "The scene changes.", "metrics": metrics}
    summary = summarize_result(Result(task="control", status="scored", protocol="wmenv/2", **fields))
    assert (summary.headline, summary.explanation) == ("control score 45.0", "The scene changes.")
    assert summary.breakdown == "task score 90.0 × world quality 0.50"
    assert [(metric.label, metric.fraction) for metric in summary.metrics] == [("Scene persistence", 0.25)]


@pytest.mark.slow
def test_live_scores_match_the_library_for_each_source():
    env = wmenv.WorldEnv(width=208, height=120)
    frames = [env.reset(seed=0)[0], *(env.step("→")[0] for _ in range(20))]
    windows = [ScoringWindow(frames[0], 16) for _ in range(2)]
    for window, key in zip(windows, "→←", strict=True):
        for frame in frames[1:]:
            window.add_step(frame, parse_action(key))
        window.add_step(frames[-1], Action())
    scorer = LiveScorer()
    scorer.start_worker([lambda: windows[0], lambda: None, lambda: windows[1]])
    try:
        wait_until(lambda: all(window.summary for window in windows))
    finally:
        scorer.close()
    assert windows[0].summary.score == wmenv.score(frames, "→:20", fps=16).score > 80
    assert windows[1].summary.score < 20
    assert windows[0].summary.frame_range == (0, 20)
