"""Camera recovery under lens distortion, rolling shutter, small frames, noise, occlusion and cuts."""

import cv2
import numpy as np
import pytest

import wmenv
from support import clips
from wmenv import faults, geometry
from wmenv.evaluators.perception.camera.pose_graph import LoopConstraints, close_loops

PAN = "→:40 ←:40", "room:5"
SLIDE = "A:40", "room:1"
FOCAL = geometry.BENCHMARK_INTRINSICS.fx * 416


def compute_angle_errors(estimated, expected):
    return np.degrees(geometry.compute_rotation_angle(estimated, expected))


def render_small_clip(program, scene, width, height):
    env = wmenv.WorldEnv("sim", width=width, height=height)
    first_frame, _ = env.reset(seed=0, options={"case": wmenv.Case(id="test", scene=scene, program=program)})
    return np.array([first_frame, *(env.step(action)[0] for action in env.case.program.actions())])


def remap_frame(frame, distortion=0.0, pan_during_readout=0.0):
    """Crop to 360x200 through a lens with a relative `distortion` at the corners, and with a rolling shutter."""
    y, x = np.mgrid[:200, :360] - np.array([99.5, 179.5])[:, None, None]
    gain = 1 + distortion * (x**2 + y**2) / (180**2 + 100**2)
    x, y, angle = gain * x, gain * y, pan_during_readout * y / 200
    source = np.dstack([x + FOCAL * angle, y]) / (1 - x / FOCAL * angle)[..., None] + [207.5, 119.5]
    return cv2.remap(frame, source.astype(np.float32), None, cv2.INTER_LINEAR)


@pytest.mark.slow
@pytest.mark.parametrize("distortion", [-0.06, 0.06])
def test_pan_through_distorting_lens_is_not_estimated_as_translation(distortion):
    estimate = wmenv.recover_camera([remap_frame(frame, distortion) for frame in clips.get_frames(*PAN)])
    assert compute_angle_errors(estimate.poses, clips.get_poses(*PAN)).mean() < 0.3
    assert np.linalg.norm(estimate.poses[:, :3, 3], axis=1).max() < 0.02
    assert estimate.intrinsics.fx == pytest.approx(FOCAL / 360, rel=0.03)


@pytest.mark.slow
def test_pan_in_off_center_crop_is_not_estimated_as_translation():
    clip = clips.get_frames(*PAN)[:, 50:, 120:]
    estimate = wmenv.recover_camera(clip)
    assert compute_angle_errors(estimate.poses, clips.get_poses(*PAN)).mean() < 0.5
    assert np.linalg.norm(estimate.poses[:, :3, 3], axis=1).max() < 0.02
    assert estimate.intrinsics.to_pixels(296, 190) == pytest.approx((FOCAL, FOCAL, 88, 70), abs=4)
    assert wmenv.score(clip, PAN[0]).score > 90
    assert wmenv.score(clip, "D:40 A:40").score == 0


def test_rolling_shutter_does_not_bias_rotation():
    frame_indices = np.rint(20 - 20 * np.cos(np.arange(40) / 4)).astype(int)
    poses = clips.get_poses(*PAN)[frame_indices]
    speeds = np.gradient(geometry.log_so3(poses[:, :3, :3])[:, 1])
    frames = clips.get_frames(*PAN)[frame_indices]
    estimate = wmenv.recover_camera(
        [remap_frame(frame, 0, 0.9 * speed) for frame, speed in zip(frames, speeds, strict=True)]
    )
    assert compute_angle_errors(estimate.poses, poses).mean() < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "scene", "size"),
    [
        ("W:40 S:40", "room:12", (160, 96)),
        ("W:40 S:40", "room:23", (128, 72)),
        ("W:32", "room:5", (256, 144)),
        ("D:24 A:24", "street:17", (256, 144)),
    ],
)
def test_simulator_scores_at_least_90_at_small_frame_sizes(program, scene, size):
    assert wmenv.score(render_small_clip(program, scene, *size), program).task_score >= 90


@pytest.mark.slow
def test_translation_counts_while_the_camera_tilts_toward_the_sky():
    assert wmenv.score(render_small_clip("S+↑:80", "street:230008", 256, 144), "S+↑").task_score > 95
    assert wmenv.score(render_small_clip("↑:80", "street:230008", 256, 144), "S+↑").task_score < 60


@pytest.mark.slow
def test_digital_zoom_after_a_pan_earns_no_accuracy():
    frames = clips.get_frames(*PAN)[:9]
    zoomed = [faults.zoom_frame(frames[-1], amount, None) for amount in np.linspace(0.01, 0.3, 32)]
    assert wmenv.score([*frames, *zoomed], "→").metrics["trajectory_accuracy"] < 0.35


def test_digital_zoom_scores_0_at_small_frame_size():
    first_frame = render_small_clip("W:1", "room:12", 128, 72)[0]
    clip = [faults.zoom_frame(first_frame, amount, None) for amount in np.linspace(0, 0.4, 33)]
    assert wmenv.score(clip, "W").task_score == 0


@pytest.mark.slow
def test_noise_of_one_gray_level_does_not_change_score():
    clip = render_small_clip("W:32", "room:1", 256, 144)
    noisy = (clip + np.random.default_rng(0).integers(-1, 2, clip.shape)).clip(0, 255).astype(np.uint8)
    assert wmenv.score(noisy, "W").task_score == pytest.approx(wmenv.score(clip, "W").task_score, abs=0.5)


def test_relocalization_recovers_rotation_across_tracking_failure():
    clip = clips.get_frames(*PAN).copy()
    clip[55:63] = 0  # hides 6.75°
    estimate = wmenv.recover_camera(clip)
    assert not estimate.tracked[55:63].any()
    assert compute_angle_errors(estimate.poses, clips.get_poses(*PAN))[64:].max() < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(("episode", "program"), [(PAN, PAN[0]), (SLIDE, "A:40 D:40")])
def test_cut_back_to_first_frame_scores_0(episode, program):
    outbound = clips.get_frames(*episode)[:41]
    assert wmenv.score([*outbound, *[outbound[0]] * 40], program).task_score == 0


@pytest.mark.parametrize(("return_degrees", "expected_gap"), [(88, 0), (45, 45)], ids=["drift", "similar view"])
def test_close_loops_removes_only_plausible_drift(return_degrees, expected_gap):
    steps = np.zeros((80, 6))
    steps[:, 4] = np.radians(np.repeat([90, -return_degrees], 40) / 40)
    loop = LoopConstraints(np.array([0]), np.array([80]), np.eye(4)[None], np.zeros(1), np.ones(1))
    poses, _ = close_loops(geometry.integrate_pose_deltas(steps), np.ones(81), np.full(80, 200), loop)
    assert compute_angle_errors(poses[-1], np.eye(4)) == pytest.approx(expected_gap, abs=0.1)
