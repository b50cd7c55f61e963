import numpy as np
import pytest

from wmenv.errors import InputError
from wmenv.worlds.base import ControlInput
from wmenv.worlds.sim import Sim
from wmenv.worlds.sim.dynamics.collision import (
    CAMERA_RADIUS,
    compute_collider_offset,
    interpolate_height,
    move_and_slide,
)
from wmenv.worlds.sim.scenes.registry import get_scene

SCENES = ("room:0", "street:0", "hills:0")
TINY_SIZE = (16, 12)


@pytest.mark.parametrize("scene", SCENES)
def test_unobstructed_camera_follows_commanded_poses(run_sim, scene):
    rollout = run_sim(scene, "W+→:30 A+↑:20 rise+roll-left:20 S:10", size=TINY_SIZE)
    assert rollout.truth["poses"] == pytest.approx(rollout.commanded_poses, abs=1e-5)


def test_frames_are_independent_of_chunk_size(run_sim):
    batched, stepwise = run_sim("room:0", "W+→:4"), run_sim("room:0")
    frames = [stepwise.model.generate(ControlInput(1, poses=pose[None]))[0] for pose in batched.commanded_poses[1:]]
    assert np.array_equal(frames, batched.frames[1:])


@pytest.mark.parametrize("key", ["W", "S", "A", "D", "rise", "sink"])
def test_camera_stays_inside_room(run_sim, key):
    scene = get_scene("room:0")
    position = (scene.start_pose @ run_sim("room:0", f"{key}:30", size=TINY_SIZE, speed=40).truth["poses"][-1])[:3, 3]
    floor = scene.faces["corners"][scene.faces["instance"] == 0]
    assert (np.abs(position[:2]) <= floor.max(axis=(0, 1))[:2] - CAMERA_RADIUS + 1e-3).all()
    assert CAMERA_RADIUS - 1e-3 <= position[2] <= scene.bounds[2] - CAMERA_RADIUS + 1e-3


def test_blocked_camera_leaves_contact_on_next_step(run_sim):
    poses = run_sim("room:0", "sink:10 rise:1", size=TINY_SIZE, speed=20).truth["poses"]
    assert poses[-3:, 1, 3] == pytest.approx([1.4, 1.4, 0.9], abs=1e-3)


@pytest.mark.parametrize("name", SCENES)
def test_move_and_slide_never_penetrates_colliders(name):
    scene, rng = get_scene(name), np.random.default_rng(0)
    ground, position, total_distance = scene.ground, scene.start_pose[:3, 3].copy(), 0.0
    for displacement in rng.normal(0, (3, 3, 0.7), (25, 3)):
        before = position.copy()
        move_and_slide(position, displacement, scene.colliders, ground.grid_lines, ground.heights, scene.bounds)
        total_distance += np.linalg.norm(position - before)
        clearances = [
            np.linalg.norm(compute_collider_offset(collider, tuple(position))) - collider["edge_radius"]
            for collider in scene.colliders
        ]
        assert min(clearances) > CAMERA_RADIUS - 1e-3
        assert position[2] - interpolate_height(ground.grid_lines, ground.heights, *position[:2]) > CAMERA_RADIUS - 1e-3
    assert total_distance > 25


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (None, "scene is None"),
        ("rom:1", "did you mean 'room'"),
        ("room", "'room' .*integer"),
        ("room:-1", "'room:-1' .*integer"),
        ("room:1.5", "'room:1.5' .*integer"),
    ],
)
def test_invalid_scene_name_raises_input_error(run_sim, name, message):
    with pytest.raises(InputError, match=message):
        run_sim(name)


def test_invalid_pose_or_size_raises_input_error(run_sim):
    with pytest.raises(InputError, match="finite"):
        run_sim("room:0").model.generate(ControlInput(1, poses=np.full((1, 4, 4), np.nan)))
    with pytest.raises(InputError, match=r"positive .*0x10"):
        Sim(0, 10)
