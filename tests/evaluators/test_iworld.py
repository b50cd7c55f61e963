"""Compares the iworld protocol with values from the released evaluator, on synthetic input."""

import tracemalloc

import numpy as np
import pytest

import wmenv
from support import clips
from wmenv.evaluators.iworld import pixel_metrics
from wmenv.evaluators.iworld.pixel_metrics import BoundaryFrames
from wmenv.evaluators.perception import extraction
from wmenv.evaluators.perception.extraction import extract_features
from wmenv.video import Video, open_video


@pytest.fixture(scope="module")
def ramps():
    t, y, x, c = np.ogrid[:21, :96, :128, :3]
    return ((x * (c + 1) + y * (3 - c) + t * t * (2 + c) // 4) % 256 * (40 - t) // 40).astype(np.uint8)


@pytest.mark.parametrize("buffered_frame_count", [1000, 3])
def test_pixel_metrics_match_release(ramps, monkeypatch, buffered_frame_count):
    monkeypatch.setattr(pixel_metrics, "MAX_BUFFER_BYTES", buffered_frame_count * ramps[0].nbytes)
    expected = {
        "brightness_consistency": 0.374505,
        "color_temperature": 0.308092,
        "memory_symmetry": 0.186698,
        "sharpness_retention": 0.323047,
    }
    result = wmenv.score(ramps, protocol="iworld", metrics=expected)
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert result.fidelity["memory_symmetry"] == "exact"
    assert result.fidelity["sharpness_retention"].startswith("substitute")


def test_pixel_metrics_bound_memory_for_large_frames(monkeypatch):
    frame_bytes = 240 * 320 * 3
    monkeypatch.setattr(pixel_metrics, "MAX_BUFFER_BYTES", 10 * frame_bytes)
    monkeypatch.setattr(extraction, "MAX_BATCH_BYTES", frame_bytes)  # as for a 4K frame, which exceeds it
    video = Video(lambda: (np.full((240, 320, 3), index, np.uint8) for index in range(130)))
    wmenv.score(np.zeros((2, 16, 16, 3), np.uint8), protocol="iworld", metrics="memory_symmetry")  # for the imports
    tracemalloc.start()
    result = wmenv.score(video, protocol="iworld", metrics="memory_symmetry")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.metrics["memory_symmetry"] < 0.2 and peak_bytes < 20 * frame_bytes


def test_sharpness_noise_rule_matches_release(ramps):
    noise = np.zeros(21)
    noise[[3, 12, 13, 14, 15, 16]] = 0.6
    assert pixel_metrics.compute_sharpness(
        extract_features(open_video(ramps), [BoundaryFrames])[BoundaryFrames], noise
    ) == pytest.approx(0.374566, abs=1e-5)


@pytest.mark.slow
def test_iworld_protocol_is_ungated_and_accepts_opposite_motion():
    result = wmenv.score(clips.get_frames("S:80"), "W", protocol="iworld", poses=clips.get_poses("S:80"))
    assert (result.status, result.gates) == ("scored", {})
    assert result.metrics["trajectory_accuracy"] > 0.99
    assert result.protocol.startswith("iworld/")


def test_fidelity_marks_builtin_poses_and_optical_flow_as_substitutes():
    fidelity = wmenv.score(clips.get_frames("W:40"), "W", protocol="iworld").fidelity
    assert fidelity["trajectory_accuracy"] == "substitute: our poses for ViPE's"
    assert fidelity["motion_smoothness"] == "substitute: optical flow for AMT"
