import cv2
import numpy as np
import pytest

import wmenv
from support import clips
from wmenv import faults
from wmenv.agents import Replay
from wmenv.runs.generation import generate_episode
from wmenv.worlds.sim import Sim
from wmenv.worlds.sim.dynamics.camera_controllers import WalkController

EPISODE = "W:48", "subject:0"


def get_failed_gates(result):
    return {name for name, passed in result.gates.items() if not passed}


@pytest.fixture
def box(get_subject_boxes):
    return get_subject_boxes(*EPISODE)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "scene"), [EPISODE, ("D:48", "subject:1"), ("S:48", "subject:2"), ("W:32 A:32", "subject:3")]
)
def test_subject_control_accepts_moving_subject_and_rejects_push_in(program, scene, get_subject_boxes):
    box = get_subject_boxes(program, scene)[0]
    moving = wmenv.score(clips.get_frames(program, scene), program, subject=box)
    assert (moving.task, moving.tracker) == ("subject", "wmenv-silhouettes/1")
    assert moving.score >= 85
    assert max(segment.direction_error for segment in moving.segments) < 10
    push_in = wmenv.score(clips.get_frames(program, scene, "sim-push-in"), program, subject=box)
    assert (push_in.status, push_in.score, push_in.metrics["subject_control"]) == ("gated", 0, 0)
    assert push_in.notes["moved"] == "the subject did not move: only the camera did"


@pytest.mark.parametrize(
    ("commanded", "min_score", "max_score"), [("S", 0, 0), ("A", 0, 0), ("none", 0, 0), ("W+D", 22, 36)]
)
def test_mismatched_command_lowers_score(commanded, min_score, max_score, box):
    assert min_score <= wmenv.score(clips.get_frames(*EPISODE), commanded, subject=box).score <= max_score


@pytest.mark.slow
def test_subject_gates_pass_with_fixed_camera():
    scene = clips.get_frames("W:40")[0]
    clip = np.repeat(scene[None], 30, axis=0)
    sprite = cv2.resize(np.random.default_rng(0).integers(0, 120, (10, 4, 3), np.uint8), (24, 60)) * np.uint8([2, 0, 2])
    for index, frame in enumerate(clip):
        frame[150:210, 100 + 5 * index : 124 + 5 * index] = sprite
    assert wmenv.score(clip, "D", subject=(100, 150, 124, 210)).score > 95
    assert wmenv.score(clip, "D").score == 0


class FixedCameraController(WalkController):
    def update_pose(self, commanded_pose):
        super().update_pose(commanded_pose)
        return self.config.first_camera_pose


class FixedCameraSim(Sim):
    walk_controller_class = FixedCameraController


@pytest.mark.slow
def test_subject_receding_from_fixed_camera_moves_forward():
    case = wmenv.Case(id="away", scene="subject:6", program="W:32 D:32")
    recording = generate_episode(wmenv.WorldEnv(FixedCameraSim()), Replay(), case, seed=0)
    assert wmenv.score(recording.video, case.program, subject=recording.truth["subject_box"][0]).score > 85


@pytest.mark.parametrize("program", ["W:40", "A:40"])
def test_moved_gate_fails_on_static_background_box(program):
    assert wmenv.score(clips.get_frames(program), program, subject=(240, 90, 300, 160)).gates["moved"] is False


def test_stationary_subject_passes_none_and_fails_forward(box):
    still = [clips.get_frames(*EPISODE)[0]] * 12
    assert wmenv.score(still, "none", subject=box).score == 100
    assert get_failed_gates(wmenv.score(still, "W", subject=box)) == {"moved", "readable", "executed"}


@pytest.mark.parametrize("commanded", ["W", "S"])
def test_digital_zoom_scores_0(commanded, box):
    clip = [faults.zoom_frame(clips.get_frames(*EPISODE)[0], amount, None) for amount in np.linspace(0, 0.5, 25)]
    assert wmenv.score(clip, commanded, subject=box).score == 0


def test_intact_gate_fails_on_vanishing_subject(box):
    clip = clips.get_frames(*EPISODE).copy()
    clip[20:, 70:190, 180:236] = clip[20:, 70:190, 124:180]
    result = wmenv.score(clip, "W", subject=box)
    assert (result.score, get_failed_gates(result)) == (0, {"intact"})
    assert "subject is missing" in result.notes["intact"]


def test_subject_is_redetected_after_occlusion(box):
    clip = clips.get_frames(*EPISODE).copy()
    clip[20:25, 70:190, 180:236] = clip[20:25, 70:190, 124:180]
    assert 70 < wmenv.score(clip, "W", subject=box).score < 90


@pytest.mark.slow
def test_intact_gate_fails_on_dissolve_to_noise(box):
    assert "intact" in get_failed_gates(wmenv.score(clips.get_frames(*EPISODE, "sim-collapsing"), "W", subject=box))


@pytest.mark.slow
def test_textureless_first_frame_is_unscored(box):
    assert wmenv.score(np.full((9, 240, 416, 3), 128, np.uint8), "W", subject=box).status == "unscored"


def add_uniform_panel(clip, color):
    """Cover the subject with a panel of uniform `color` plus slight noise."""
    clip = clip.copy()
    panel = clip[:, 40:220, 130:290]
    panel[:] = np.clip(np.random.default_rng(0).normal(color, 2, panel.shape), 0, 255)
    return clip


@pytest.mark.slow
@pytest.mark.parametrize("has_edge", [False, True])
def test_box_on_textureless_region_is_unscored(box, has_edge):
    clip = add_uniform_panel(clips.get_frames(*EPISODE)[:25], 180)
    if has_edge:
        clip[:, 40:220, 206:210] = 60
    result = wmenv.score(clip, "W", subject=box)
    assert (result.status, result.score, result.metrics["subject_control"]) == ("unscored", None, None)
    assert "check its box" in result.notes["status"]


@pytest.mark.slow
def test_intact_gate_fails_if_mask_region_loses_texture(make_subject_masks, tmp_path):
    clip = clips.get_frames(*EPISODE)
    np.save(masks := tmp_path / "masks.npy", make_subject_masks(*EPISODE))
    result = wmenv.score([*clip[:20], *add_uniform_panel(clip[20:], 180)], "W", masks=masks)
    assert (result.score, get_failed_gates(result)) == (0, {"intact"})


@pytest.mark.slow
def test_subject_is_tracked_in_dark_video(box):
    assert wmenv.score(clips.get_frames(*EPISODE) // 7 + 10, "W", subject=box).score > 80


@pytest.mark.slow
def test_score_is_robust_to_letterbox_scale_and_loose_box(box):
    clip = np.pad(clips.get_frames(*EPISODE), ((0, 0), (0, 0), (60, 60), (0, 0)))
    large = [cv2.resize(frame, None, fx=1.5, fy=1.5) for frame in clip]
    assert wmenv.score(large, "W", subject=1.5 * (box + np.array([50, -10, 70, 10]))).score > 85
