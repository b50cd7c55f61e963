import cv2
import numpy as np
import pytest

import wmenv
from support import clips
from wmenv import geometry
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.perception import camera


def assert_trajectories_close(estimated, expected, max_degrees=0.5, max_position_error=0.03):
    """Compare trajectories that start at the same pose, after fitting only a non-negative scale."""
    assert np.degrees(geometry.compute_rotation_angle(estimated, expected)).mean() < max_degrees
    estimated_centers, expected_centers = estimated[:, :3, 3], expected[:, :3, 3]
    if (max_displacement := np.linalg.norm(expected_centers, axis=1).max()) < 1e-4:
        assert np.linalg.norm(estimated_centers, axis=1).max() < 0.02
    else:
        scale = max(0, (estimated_centers * expected_centers).sum() / (estimated_centers * estimated_centers).sum())
        assert (
            np.linalg.norm(scale * estimated_centers - expected_centers, axis=1).mean()
            < max_position_error * max_displacement
        )


@pytest.mark.parametrize(
    ("program", "scene"),
    [
        ("W:40", "street:2"),
        ("A:40", "room:1"),
        ("→:40", "hills:3"),
        ("D+←:40", "room:4"),
        ("S+A+↓+→:40", "street:5"),
        ("rise+roll-left:24", "hills:6"),
        ("D:8", "room:1"),
    ],
)
def test_recover_camera_matches_ground_truth(program, scene):
    estimate = wmenv.recover_camera(clips.get_frames(program, scene))
    assert estimate.tracked.all()
    assert_trajectories_close(estimate.poses, clips.get_poses(program, scene))


def test_recover_camera_estimates_focal_length():
    assert wmenv.recover_camera(clips.get_frames("→:40", "hills:3")).intrinsics.fx == pytest.approx(0.532, rel=0.02)


def draw_overlay(frame):
    frame = frame.copy()
    for row, text in enumerate(["W A S D 1 2 3 4", "score 0042 fps 24"]):
        cv2.putText(frame, text, (10, 190 + 30 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
    return frame


@pytest.mark.parametrize(
    "transform",
    [
        draw_overlay,
        lambda frame: cv2.copyMakeBorder(frame, 40, 40, 0, 0, cv2.BORDER_CONSTANT),
        lambda frame: frame[:, 100:-100],
        lambda frame: cv2.resize(frame, None, fx=2.5, fy=2.5),
    ],
    ids=["overlay", "letterbox", "portrait", "large"],
)
def test_recover_camera_is_robust_to_overlay_letterbox_crop_and_resolution(transform):
    clip = [transform(frame) for frame in clips.get_frames("D+←:40", "room:4")]
    assert_trajectories_close(wmenv.recover_camera(clip).poses, clips.get_poses("D+←:40", "room:4"), max_degrees=1)


@pytest.mark.parametrize(
    "frame_indices", [np.arange(0, 81, 16), np.arange(81) // 3 * 3], ids=["12° per frame", "repeats"]
)
def test_recover_camera_handles_dropped_and_duplicate_frames(frame_indices):
    clip, expected = clips.get_frames("W+→:80", "street:2"), clips.get_poses("W+→:80", "street:2")
    assert_trajectories_close(
        wmenv.recover_camera(clip[frame_indices]).poses, expected[frame_indices], max_degrees=1, max_position_error=0.08
    )


def test_overlay_filter_keeps_oscillating_scene():
    frame_indices = [0, 4] * 16
    clip = [
        cv2.resize(frame, (166, 96), interpolation=cv2.INTER_AREA) for frame in clips.get_frames("→:40")[frame_indices]
    ]
    estimate = wmenv.recover_camera(clip)
    assert estimate.tracked.all()
    assert_trajectories_close(estimate.poses, clips.get_poses("→:40")[frame_indices], max_degrees=1)


def test_feature_tracker_ignores_masked_pixels():
    clip, distractor = clips.get_frames("A:40"), clips.get_frames("→:40", "hills:3")
    ignore_mask = np.zeros(clip.shape[1:3], bool)
    ignore_mask[:, 90:330] = True
    tracker = camera.FeatureTracker()
    for frame in np.where(ignore_mask[..., None], distractor, clip):
        tracker.add_frame(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), ignore_mask)
    assert_trajectories_close(
        camera.estimate_camera(tracker.get_result()).poses,
        clips.get_poses("A:40"),
        max_degrees=1,
        max_position_error=0.05,
    )


@pytest.mark.parametrize("content", ["black", "noise"])
def test_recover_camera_keeps_previous_pose_on_tracking_failure(content):
    clip = np.concatenate([clips.get_frames("A:40")[:25], clips.get_frames("A:40", "room:4")[25:]])
    clip[15:25] = 0 if content == "black" else np.random.default_rng(0).integers(256, size=clip[15:25].shape)
    poses, _, tracked = wmenv.recover_camera(clip)
    assert np.flatnonzero(~tracked).tolist() == list(range(15, 26))
    assert (poses[15:26] == poses[14]).all()
    assert poses[-1, 0, 3] < poses[25, 0, 3] < 0


def test_recover_camera_rejects_textureless_first_frame():
    with pytest.raises(UnmeasurableError, match="no texture"):
        wmenv.recover_camera(np.full((9, 120, 160, 3), 90, np.uint8))
