import cv2
import numpy as np
import pytest

from wmenv.worlds.sim.scenes.registry import get_scene

SCENES = ("room:0", "street:0", "hills:0")


@pytest.mark.parametrize("scene", SCENES)
def test_scene_generation_is_deterministic(run_sim, scene):
    first = run_sim(scene, "W+→:3").frames
    get_scene.cache_clear()
    assert np.array_equal(run_sim(scene, "W+→:3", seed=5).frames, first)


@pytest.mark.slow
def test_scene_seed_changes_frame(run_sim):
    assert cv2.absdiff(run_sim("room:0").frames[0], run_sim("room:1").frames[0]).mean() > 10


@pytest.mark.parametrize("scene", SCENES)
def test_depth_reprojects_between_views(run_sim, scene):
    before, after = run_sim(scene, size=(320, 192)), run_sim(scene, "W+D+←:1", size=(320, 192), speed=12)
    fx, fy, cx, cy = after.intrinsics
    depth = after.model.depth()
    rows, columns = np.nonzero(np.isfinite(depth))
    rays = np.c_[(columns + 0.5 - cx) / fx, (rows + 0.5 - cy) / fy, np.ones(len(rows))]
    pose = after.truth["poses"][-1]
    x, y, z = (rays * depth[rows, columns, None] @ pose[:3, :3].T + pose[:3, 3]).T
    u, v = np.floor(fx * x / z + cx).astype(int), np.floor(fy * y / z + cy).astype(int)
    in_both_views = (u >= 0) & (u < 320) & (v >= 0) & (v < 192)
    error = np.abs(before.model.depth()[v[in_both_views], u[in_both_views]] / z[in_both_views] - 1)
    color_error = cv2.absdiff(
        before.frames[0][v[in_both_views], u[in_both_views]],
        after.frames[-1][rows[in_both_views], columns[in_both_views]],
    )
    assert in_both_views.mean() > 0.7
    assert np.median(error) < 0.005
    assert (error < 0.05).mean() > 0.9
    assert np.median(color_error) <= 5


@pytest.mark.parametrize("yaw_steps", range(6))
def test_room_floor_and_ceiling_have_no_holes(run_sim, yaw_steps):
    for tilt in ("↑", "↓"):
        depth = run_sim("room:0", f"→:{yaw_steps + 1} {tilt}:6", speed=19.7).model.depth()
        assert depth.max() < 4


@pytest.mark.parametrize("scene", ["street:0", "hills:0"])
def test_ground_has_no_holes(run_sim, scene):
    for yaw_steps in range(1, 7):
        assert run_sim(scene, f"→:{yaw_steps} ↓:1", speed=83).model.depth().max() < 6


@pytest.mark.parametrize(("scene", "max_fraction"), [("room:0", 0.01), ("street:0", 0.015), ("hills:0", 0.005)])
def test_slow_rotation_has_no_temporal_aliasing(run_sim, scene, max_fraction):
    """At 0.1 pixel per frame, each frame is near the mean of its neighbors. Aliasing exceeds `max_fraction`."""
    frames = run_sim(scene, "→:12", speed=0.09).frames.astype(float)
    flicker = np.abs(frames[1:-1] - (frames[:-2] + frames[2:]) / 2).mean(axis=-1)
    assert flicker.mean() < 1.2
    assert (flicker > 16).mean() < max_fraction


@pytest.mark.parametrize("size", [(1, 1), (7, 3), (209, 5), (16, 64)])
def test_all_pixels_are_rendered_at_any_size(run_sim, size):
    rollout = run_sim("room:0", "↓:1", size=size, speed=120)
    assert rollout.frames.shape == (2, size[1], size[0], 3)
    assert rollout.frames[-1].max(axis=-1).min() > 0
