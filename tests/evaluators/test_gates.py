import json

import numpy as np
import pytest

import wmenv
from support import clips
from wmenv import faults


def get_failed_gates(result):
    return {name for name, passed in result.gates.items() if not passed}


def test_frozen_video_is_gated_and_keeps_metrics():
    result = wmenv.score([clips.get_frames("W:40")[0]] * 41, "W:20 S:20")
    assert (result.status, result.score, get_failed_gates(result)) == ("gated", 0, {"moved", "readable", "executed"})
    assert result.metrics["brightness_consistency"] == 1
    assert result.metrics["memory_symmetry"] is None


@pytest.mark.parametrize(
    ("generated", "commanded"), [("W:40", "S"), ("A:40", "D"), ("A:40", "←"), ("→:40", "D"), ("W:40", "A")]
)
def test_executed_gate_fails_on_wrong_motion(generated, commanded):
    result = wmenv.score(clips.get_frames(generated), commanded)
    assert (result.score, get_failed_gates(result)) == (0, {"executed"})


@pytest.mark.slow
def test_half_of_compound_action_scores_50():
    assert wmenv.score(clips.get_frames("W:40"), "W+→").score == pytest.approx(50, abs=5)


@pytest.mark.slow
def test_none_program_scores_100_if_static_and_0_if_moving():
    assert clips.get_result("none:16").score == 100
    assert wmenv.score(clips.get_frames("W:40"), "none").score == 0


def test_executed_gate_fails_on_digital_zoom():
    first = clips.get_frames("W:40")[0]
    result = wmenv.score([faults.zoom_frame(first, amount, None) for amount in np.linspace(0, 0.5, 41)], "W")
    assert result.score == 0
    assert "zoomed" in result.notes["executed"]


@pytest.mark.slow
@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("program", ["W:40", "→:40"])
def test_intact_gate_fails_on_fade_out(program, level):
    clip = clips.get_frames(program).copy()
    clip[28:] = level
    result = wmenv.score(clip, program, fps=16)
    assert (result.status, get_failed_gates(result)) == ("gated", {"intact"})
    assert (result.collapse.frame, result.collapse.seconds) == (28, 1.75)


@pytest.mark.slow
def test_textureless_sky_after_commanded_rotation_is_ignored():
    clip = clips.get_frames("↑:80", "hills:3").copy()
    for frame, pose in zip(clip, clips.get_poses("↑:80", "hills:3"), strict=True):
        rays = np.dstack([*np.meshgrid(np.arange(416) - 208, np.arange(240) - 120), np.full((240, 416), 221)])
        _, down, forward = np.moveaxis(rays @ pose[:3, :3].T, -1, 0)
        frame[-down > 0.3 * forward] = (120, 170, 240)
    assert clip[-10:].std(axis=(1, 2)).max() == 0
    assert wmenv.score(clip, "↑").score > 90


@pytest.mark.parametrize("level", [0, 128])
@pytest.mark.parametrize("protocol", ["wmenv", "iworld"])
def test_textureless_video_is_unscored_without_nan(level, protocol):
    result = wmenv.score(np.full((17, 96, 160, 3), level, np.uint8), "W:8 S:8", protocol=protocol)
    assert (result.status, result.score) == ("unscored", None)
    assert "no texture" in json.loads(result.to_json())["notes"]["status"]


@pytest.mark.slow
def test_intact_gate_fails_on_pure_noise():
    result = wmenv.score(np.random.default_rng(0).integers(256, size=(17, 96, 160, 3), dtype=np.uint8), "W")
    assert result.status == "gated"
    assert "intact" in get_failed_gates(result)


def test_video_without_command_gets_only_quality_metrics():
    result = wmenv.score(clips.get_frames("W:40"))
    assert (result.task, result.status, result.score, result.gates) == ("quality", "scored", None, {})
    assert result.metrics["sharpness_retention"] > 0.8
    assert result.notes["trajectory_accuracy"] == "needs a command"


def test_score_is_null_if_task_metric_is_not_requested():
    result = wmenv.score(clips.get_frames("W:40"), "W", metrics="color_temperature")
    assert result.score is None
    assert [name for name, value in result.metrics.items() if value is not None] == ["color_temperature"]


@pytest.mark.slow
def test_forward_motion_into_corner_is_not_classified_as_zoom():
    env = wmenv.WorldEnv()
    frames = [env.reset(seed=0)[0], *(env.step("W")[0] for _ in range(32))]
    assert wmenv.score(frames, "W").score > 95
