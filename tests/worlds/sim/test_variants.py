import cv2
import numpy as np
import pytest

from wmenv import geometry
from wmenv.worlds.sim import Amnesiac, Floaty, Ghost, Paused, PushIn, Reset, Swap
from wmenv.worlds.sim.variants import video_faults


@pytest.mark.parametrize("scene", ["room:0", "subject:0", "candle-screen:0"])
def test_frozen_never_moves(run_sim, scene):
    frames = run_sim(scene, "W+→:5", video_faults.Frozen).frames
    assert (frames == frames[0]).all()


def test_reversed_negates_motion(run_sim):
    actual_poses = run_sim("room:0", "W+→:5", video_faults.Reversed).truth["poses"]
    assert actual_poses == pytest.approx(run_sim("room:0", "S+←:5").commanded_poses, abs=1e-5)


def test_sluggish_delays_actions_and_halves_rotation(run_sim):
    poses = run_sim("room:0", "→:16", video_faults.Sluggish).truth["poses"]
    yaw_angles = np.degrees(geometry.compute_pose_deltas(poses)[:, 4])
    assert yaw_angles == pytest.approx([0] * 6 + [0.375] * 10, abs=1e-3)


@pytest.mark.parametrize(
    "model", [video_faults.Drifting, video_faults.Blurring, video_faults.Jittery, video_faults.Collapsing]
)
def test_frame_fault_preserves_first_frame_and_trajectory(run_sim, model):
    clean, corrupted = run_sim("room:0", "W:10"), run_sim("room:0", "W:10", model)
    assert np.array_equal(corrupted.frames[0], clean.frames[0])
    assert cv2.absdiff(corrupted.frames[-1], clean.frames[-1]).mean() > 2
    assert corrupted.truth["poses"] == pytest.approx(clean.commanded_poses, abs=1e-5)


@pytest.mark.parametrize("scene", ["room:0", "street:0", "hills:0"])
def test_amnesiac_retextures_only_regions_that_left_view(run_sim, scene):
    """A 36° rotation to the right moves the left part of the frame out of view."""
    clean, amnesiac = (run_sim(scene, "→:6 ←:6", *model, speed=8).frames for model in ((), (Amnesiac,)))
    changed = cv2.absdiff(clean[-1], amnesiac[-1]).max(axis=-1) > 8
    assert (clean[:7] != amnesiac[:7]).any(axis=-1).mean() < 0.01
    assert changed[:, :50].mean() > 0.7
    assert changed[24:72, 90:].mean() < 0.01


def test_amnesiac_depends_on_episode_seed(run_sim):
    a, again, b = (run_sim("room:0", "→:1 ←:1", Amnesiac, seed=seed, speed=150).frames[-1] for seed in (0, 0, 1))
    assert np.array_equal(a, again)
    assert not np.array_equal(a, b)


def test_collapsing_reports_noise_fraction(run_sim):
    assert run_sim("room:0", "W:10", video_faults.Collapsing).truth["dissolved"] == pytest.approx(
        [0] * 5 + [1 / 3, 2 / 3] + [1] * 4
    )
    assert not run_sim("room:0", "W:10", video_faults.Blurring).truth["dissolved"].any()


@pytest.mark.parametrize(
    ("model", "scenes"),
    [
        (PushIn, ("room:0", "slope:0", "candle:0")),
        (Floaty, ("room:0", "subject:0", "bridge:0")),
        (Ghost, ("room:0", "subject:0", "slope:1")),
        *((model, ("room:0", "subject:0")) for model in (Reset, Paused, Swap)),
    ],
)
def test_variant_matches_sim_without_affected_feature(run_sim, model, scenes):
    for scene in scenes:
        reference, faulty = (run_sim(scene, "W:3", *model_arguments, speed=40) for model_arguments in ((), (model,)))
        assert np.array_equal(faulty.frames, reference.frames)


@pytest.mark.parametrize("scene", ["subject:0", "slope:0", "candle-screen:0"])
@pytest.mark.parametrize("model", [video_faults.Reversed, video_faults.Sluggish, video_faults.Collapsing, Amnesiac])
def test_fault_is_visible_in_each_scene_kind(run_sim, scene, model):
    reference, faulty = (run_sim(scene, "→:4 ←+W:3", *model_arguments, speed=12) for model_arguments in ((), (model,)))
    assert np.array_equal(faulty.frames[0], reference.frames[0])
    assert cv2.absdiff(faulty.frames[-1], reference.frames[-1]).mean() > 3
    assert {len(rows) for name, rows in faulty.truth.items() if name != "up"} == {8}
