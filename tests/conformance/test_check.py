"""`wmenv check`, on correct models and on models with one fault each."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from wmenv import WorldEnv
from wmenv.conformance import check_model
from wmenv.video import open_video
from wmenv.worlds.photo import Photo

WORKER_PYTHON = os.environ.get("WMENV_OTHER_PYTHON", sys.executable)
SMALL = ("--set", "width=160", "--set", "height=96")
SLIDE = Path(__file__).parents[2] / "demos" / "own_model.py:Slide"


class FaultyModel(Photo):
    def __init__(self, poses=lambda poses: poses, frames=lambda frames: frames):
        super().__init__(160, 96)
        self.transform_poses, self.transform_frames = poses, frames

    def generate(self, control):
        return self.transform_frames(
            np.array(super().generate(replace(control, poses=self.transform_poses(control.poses))))
        )


def collect_failures(model, *keys):
    return {result.check: result.detail for result in check_model(WorldEnv(model), keys) if result.outcome == "failed"}


@pytest.mark.slow
def test_check_passes_simulator_and_saves_videos(cli, tmp_path):
    output = cli("check", "sim", *SMALL, "--out", tmp_path / "videos")
    assert (output.status, output.out.splitlines()[-1]) == (0, "sim passed")
    assert "W+→ moves forward and turns right" in output.out
    assert len(list((tmp_path / "videos").iterdir())) == 9
    assert len(list(open_video(tmp_path / "videos" / "W.mp4"))) == 33


@pytest.mark.parametrize(
    ("model", "keys", "expected"),
    [
        ("sim-reversed", "A", "A moves right; it should move left"),
        ("sim-reversed", "up", "↑ tilts down; it should tilt up"),
        ("sim-frozen", "W", "W stays still; it should move forward"),
    ],
)
def test_check_describes_wrong_motion(cli, model, keys, expected):
    output = cli("check", model, *SMALL, "--keys", keys, "--json")
    assert (output.status, [result["detail"] for result in output.results if result["outcome"] == "failed"]) == (
        1,
        [expected],
    )


@pytest.mark.slow
def test_check_uses_supported_keys_of_worker_model(cli):
    output = cli("check", SLIDE, "--set", f"launcher={WORKER_PYTHON}", "--json")
    assert (output.status, [result["check"] for result in output.results][-3:]) == (0, ["A", "D", "reset"])


@pytest.mark.slow
def test_flipped_axis_fails_only_affected_keys():
    flip = np.diag([1, -1, -1, 1])  # confuses the OpenGL and OpenCV axis conventions
    assert collect_failures(FaultyModel(poses=lambda poses: flip @ poses @ flip), "W", "A", "up", "left") == {
        "W": "W moves backward; it should move forward",
        "←": "← turns right; it should turn left",
    }


def test_check_distinguishes_rotation_from_translation():
    def replace_translation_with_rotation(poses):
        rotated = np.tile(np.eye(4), (len(poses), 1, 1))
        rotated[:, :3, :3] = [cv2.Rodrigues(np.array([0, pose[0, 3] / 4, 0]))[0] for pose in poses]
        return rotated

    assert collect_failures(FaultyModel(poses=replace_translation_with_rotation), "A") == {
        "A": "A turns left; it should move left"
    }


def test_dropped_action_component_fails_input_and_motion_checks():
    model = FaultyModel(poses=lambda poses: np.where([True, True, True, False], poses, np.eye(4)))
    model.native = lambda start, control: model.transform_poses(control.poses)
    result = collect_failures(model, "W+right")
    assert result["inputs"].startswith("W gives the same input as none")
    assert result["W+→"] == "W+→ turns right; it should move forward and turn right"


@pytest.mark.parametrize(
    ("transform", "check", "expected"),
    [
        (lambda frames: frames[..., ::-1], "colours", "red and blue are swapped"),
        (lambda frames: frames[:, 1:], "frames", "expected uint8 of shape (1, 96, 160, 3)"),
        (lambda frames: np.tile(frames, (2, 1, 1, 1)), "frames", "omit the first frame"),
        (lambda frames: frames | np.random.default_rng().integers(16, size=frames.shape, dtype="u1"), "seed", "seed"),
    ],
)
def test_contract_violation_fails_one_check(transform, check, expected):
    [(failed, detail)] = collect_failures(FaultyModel(frames=transform), "A").items()
    assert failed == check
    assert expected in detail


@pytest.mark.slow
def test_check_detects_a_model_that_ignores_the_start_image():
    failures = collect_failures(FaultyModel(frames=lambda frames: frames[:, ::-1]), "A")
    assert "does not show the start image" in failures["start"]


def test_check_detects_state_across_reset():
    def record_directions(poses):
        directions.update(np.sign(poses[:, 0, 3]))
        return poses

    directions = set()
    model = FaultyModel(
        record_directions, lambda frames: frames // 2 if 1 in directions else frames
    )  # darker after moving right
    assert "state persists across reset" in collect_failures(model, "A", "D")["reset"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["photo", "--image", "absent.png"], "absent.png: No such file"),
        (["photo", "--image", "blank.png"], "blank.png: the first frame has no texture"),
        (["photo", "--keys", "W,Q"], "unknown key 'Q'"),
        (["photo", "--set", "width=0"], "photo: invalid model spec"),
        ([SLIDE, "--keys", "A,W"], "cannot take W"),
    ],
)
def test_check_rejects_invalid_arguments_in_one_line(cli, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("blank.png", np.full((90, 160, 3), 90, np.uint8))
    status, out, err = cli("check", *arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
