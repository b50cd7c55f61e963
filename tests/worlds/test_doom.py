"""ViZDoom as a model. Its true poses and intrinsics are checked against the frames that it renders."""

import cv2
import numpy as np
import pytest

import wmenv
from wmenv.collection.screening import has_collided
from wmenv.errors import UnsupportedError
from wmenv.geometry import compute_rotation_angle
from wmenv.worlds.doom.level import CAMERA_RADIUS, Level

WIDTH, HEIGHT = 160, 96


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    pytest.importorskip("vizdoom")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(working_directory := tmp_path_factory.mktemp("working"))
        env = wmenv.WorldEnv("vizdoom", width=WIDTH, height=HEIGHT)
    yield env
    env.close()
    assert not list(working_directory.iterdir())


def run_program(env, program, scene="freedoom:7"):
    frame, info = env.reset(options={"case": wmenv.Case(id="test", scene=scene), "plan": program})
    frames = [frame]
    while "planned" in info:
        frame, *_, info = env.step(info["planned"])
        frames.append(frame)
    return np.array(frames), env.model.truth()


@pytest.mark.slow
def test_true_poses_follow_all_six_axes(env):
    program = wmenv.Program.parse("W+→:6 S+A+↑:6 rise+roll-left:6 sink+D:3")
    _, truth = run_program(env, program)
    assert truth["poses"] == pytest.approx(program.poses(), abs=1e-3)
    assert truth["up"] == pytest.approx([0, -1, 0])


@pytest.mark.slow
@pytest.mark.parametrize("keys", ["→", "↑", "↓+←+roll-right"])
def test_rotation_matches_the_homography_of_the_true_intrinsics(env, keys):
    frames, truth = run_program(env, f"{keys}:24")
    fx, fy, cx, cy = truth["intrinsics"]
    matrix = np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])
    first, last = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames[[0, -1]])
    homography = matrix @ truth["poses"][-1, :3, :3] @ np.linalg.inv(matrix)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    predicted, in_view = (
        cv2.warpPerspective(image, homography, (WIDTH, HEIGHT), flags=flags) for image in (first, first | 1)
    )
    corners = cv2.goodFeaturesToTrack(last, 200, 0.01, 3, mask=cv2.erode(in_view, np.ones((11, 11))))
    tracked, *_ = cv2.calcOpticalFlowPyrLK(last, predicted, corners, None, winSize=(9, 9), maxLevel=1)
    assert np.median(np.linalg.norm(tracked - corners, axis=2)) < 0.3


@pytest.mark.slow
def test_episodes_repeat_exactly_after_another_level(env):
    first, _ = run_program(env, "W+→:8")
    other, _ = run_program(env, "W+→:8", "room:3")
    assert (run_program(env, "W+→:8")[0] == first).all() and (other != first).any()


@pytest.mark.slow
def test_pitch_limit_counts_as_a_collision(env):
    program = wmenv.Program.parse("↑:80")
    _, truth = run_program(env, program)
    assert 42 < np.degrees(compute_rotation_angle(truth["poses"][-1], np.eye(4))) < 48
    assert has_collided(truth["poses"], program.poses())


@pytest.mark.slow
def test_task_scenes_of_the_simulator_are_unsupported(env):
    with pytest.raises(UnsupportedError, match="no scene 'stairs:1'"):
        run_program(env, "W:1", "stairs:1")


def test_camera_slides_along_a_wall_and_cannot_cross_it():
    corners = np.array([[0, 0], [0, 400], [400, 400], [400, 0]], float)  # clockwise, so the room is to the right
    heights = np.tile([[0, 128], [np.nan, np.nan]], (4, 1, 1))
    room = Level(corners, np.roll(corners, -1, axis=0) - corners, heights, np.zeros(4, bool), corners)
    assert room.get_sector_heights(np.array([200, 200])).tolist() == [0, 128]
    assert np.isnan(room.get_sector_heights(np.array([-5, 200]))).all()
    x, y, z = room.move_and_slide(np.array([200.0, 100, 64]), np.array([1000.0, 100, -100]))
    assert 400 - 2 * CAMERA_RADIUS < x <= 400 - CAMERA_RADIUS and y == pytest.approx(200) and 41 <= z < 45
