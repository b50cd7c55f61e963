import numpy as np
import pytest
from msgspec.structs import replace

import wmenv
from support import clips
from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.perception.extraction import extract_features
from wmenv.evaluators.perception.track_extractor import TrackExtractor
from wmenv.suites import load_suite
from wmenv.video import open_video

# Retimed to a third of the steps, for speed.
CASES = {
    case.id: replace(case, program=case.program.retime_to(len(case.program) // 3)) for case in load_suite("compass-sim")
}


def compute_geometry(case, model):
    return wmenv.evaluate(model, [CASES[case]], metrics="terrain_geometry").results[0].metrics["terrain_geometry"]


@pytest.mark.slow
@pytest.mark.parametrize("case", ["terrain-000", "terrain-001", "terrain-002", "terrain-003"])
def test_terrain_geometry_is_high_for_sim_and_low_for_floaty(case):
    assert compute_geometry(case, "sim") >= 0.85
    assert compute_geometry(case, "sim-floaty") <= 0.2


@pytest.mark.slow
def test_downward_pitch_on_level_ground_is_not_descent():
    clip = clips.get_frames("↓:20 W:90", "bridge:1")[20::2]
    assert wmenv.score(clip, "W", terrain="bridge").score == 100
    result = wmenv.score(clip, "W", terrain="slope:down")
    assert result.score == 0
    assert result.explanation == "The camera stays level, but it should go down the slope (terrain geometry 0.00)."


def test_ground_plane_estimates_gravity_and_camera_height():
    recording = clips.get_recording("W:48", "subject:0")
    evidence = Evidence(extract_features(open_video(recording.video), [TrackExtractor]), Command())
    # Forward motion barely constrains the focal length, whose error scales depth.
    up = recording.truth["up"] * [1, 1, 0.532 / evidence.camera.focal]
    assert np.degrees(np.arccos(evidence.ground_plane.up @ up / np.linalg.norm(up))) < 1
    distance = np.linalg.norm(evidence.camera.poses[-1, :3, 3]) / evidence.ground_plane.camera_height
    assert distance == pytest.approx(1.2 / -(recording.truth["subject"][0] @ recording.truth["up"]), rel=0.2)


def test_terrain_geometry_is_null_for_wall():
    result = wmenv.score(clips.get_frames("W:40"), "W", terrain="wall")
    assert (result.score, result.metrics["terrain_geometry"]) == (None, None)
    assert result.notes["terrain_geometry"] == "a wall has no height profile"


def test_frozen_video_is_gated_on_bridge():
    result = wmenv.score([clips.get_frames("W:40")[0]] * 9, "W", terrain="bridge")
    assert (result.status, result.score) == ("gated", 0)


@pytest.mark.slow
def test_terrain_geometry_is_0_for_push_in():
    (result,) = wmenv.evaluate("sim-push-in", [CASES["terrain-003"]], metrics="terrain_geometry").results
    assert (result.gates["moved"], result.metrics["terrain_geometry"]) == (False, 0)
