"""Property tests on seeded random actions, trajectories, programs and files."""

from functools import reduce

import numpy as np
import pytest
from PIL import Image

from wmenv import geometry
from wmenv.actions import ALL_ACTIONS, Action, action_from_ids, as_action, get_action_ids, parse_action
from wmenv.camera_files import read_camera, write_camera
from wmenv.errors import InputError
from wmenv.io.arrays import read_arrays
from wmenv.io.images import read_image, read_image_size
from wmenv.programs import ActionRepeat, Program

pytestmark = pytest.mark.parametrize("seed", range(10))


def make_random_key_program(rng):
    indices = rng.choice(len(ALL_ACTIONS), rng.integers(1, 6), replace=False)
    return Program(tuple(ActionRepeat(ALL_ACTIONS[index], int(rng.integers(1, 50))) for index in indices))


def make_random_continuous_program(rng):
    return Program.from_actions(
        Action(*step) for step in rng.normal(0, [0.1, 0.1, 0.1, 20, 20, 20], (rng.integers(1, 40), 6))
    )


def corrupt_text(text, rng, alphabet):
    characters = list(text)
    for index in rng.integers(0, len(characters), 3):
        characters[index] = alphabet[rng.integers(len(alphabet))]
    return "".join(characters)


def test_action_keys_and_inverse_round_trip(seed):
    for action in ALL_ACTIONS[seed::10]:
        assert parse_action(action.keys) == action == action.inverse().inverse()
        assert action.inverse() in ALL_ACTIONS and action.inverse().difficulty == action.difficulty


def test_action_representations_are_equivalent(seed):
    rng = np.random.default_rng(seed)
    for action in ALL_ACTIONS[seed::10]:
        shuffled = "+".join(rng.permutation(action.keys.split("+")))
        assert action_from_ids(*get_action_ids(action)) == as_action(np.array(action)) == as_action(shuffled) == action
        assert action.scale_by(rng.uniform(0.01, 9)).keys == action.keys
        for part in (Action(*action[:3]), Action(0, 0, 0, *action[3:])):
            assert np.allclose(part.to_matrix() @ part.inverse().to_matrix(), np.eye(4))
            assert np.allclose(part.to_matrix() @ part.to_matrix(), part.scale_by(2).to_matrix())


def test_program_concatenation_composes_trajectories(seed):
    first, second, third = map(make_random_key_program, np.random.default_rng(seed).spawn(3))
    assert (
        (first + second) + third == first + (second + third) == Program.from_actions((first + second + third).actions())
    )
    assert (first + second).inverse() == second.inverse() + first.inverse()
    assert np.allclose((first + second).poses()[len(first) :], first.poses()[-1] @ second.poses())
    assert np.allclose(first.poses()[-1], reduce(np.matmul, (action.to_matrix() for action in first.actions())))
    assert str(Program.from_poses(first.poses())) == str(first)


def test_geometry_matches_numpy_linear_algebra(seed):
    rng = np.random.default_rng(seed)
    rotation_vectors = rng.uniform(-1.8, 1.8, (20, 3))  # angles up to nearly 180°
    poses = geometry.compose_poses(rng.normal(0, 10, (20, 3)), rotation_vectors)
    assert np.allclose(geometry.invert_poses(poses), np.linalg.inv(poses))
    assert np.allclose(
        geometry.integrate_pose_deltas(geometry.compute_pose_deltas(poses)), geometry.rebase_to_first_pose(poses)
    )
    assert np.allclose(
        geometry.compute_rotation_angle(poses[0], poses[0] @ poses), np.linalg.norm(rotation_vectors, axis=1)
    )
    assert np.allclose(geometry.resample_trajectory(poses, 58)[::3], poses)
    assert np.array_equal(geometry.validate_poses(poses[:, :3], "poses"), poses)


def test_external_poses_round_trip(seed, tmp_path):
    poses = make_random_continuous_program(np.random.default_rng(seed)).poses()
    for arrays in ({"data": poses}, {"extrinsic": np.linalg.inv(poses)[:, :3]}):
        np.savez(tmp_path / "poses.npz", **arrays)
        assert np.allclose(read_camera(tmp_path / "poses.npz"), poses)


def test_program_round_trips_through_text_and_resamples_to_length(seed):
    program = make_random_key_program(rng := np.random.default_rng(seed))
    assert Program.parse(str(program)) == Program.parse(str(program).lower().replace(" ", " ,  ")) == program
    assert program.inverse().inverse() == program and (program + program.inverse()).is_round_trip()
    steps = int(rng.integers(len(program), 1000))
    assert len(program.stretch_to(steps)) == len(program.retime_to(steps)) == steps


def test_continuous_program_round_trips_through_camera_file(seed, tmp_path):
    program = make_random_continuous_program(rng := np.random.default_rng(seed))
    world = geometry.compose_poses(rng.normal(0, 10, 3), rng.normal(0, 1, 3))
    write_camera(tmp_path / "path.txt", world @ program.poses())
    assert np.allclose(
        Program.from_poses(read_camera(tmp_path / "path.txt")).to_pose_deltas(), program.to_pose_deltas(), atol=1e-6
    )
    assert np.allclose(geometry.invert_poses(program.poses()) @ program.poses(), np.eye(4))
    assert np.allclose((program + program.inverse()).poses()[-1], np.eye(4), atol=1e-6)
    assert np.allclose(program.retime_to(int(rng.integers(50, 200))).poses()[-1], program.poses()[-1], atol=1e-5)


@pytest.mark.slow
def test_corrupt_program_parses_or_raises_single_line_error(seed):
    rng = np.random.default_rng(seed)
    for _ in range(200):
        try:
            assert len(Program.parse(corrupt_text(str(make_random_key_program(rng)), rng, " :+-,.09W→²٣\n\0e"))) > 0
        except InputError as error:
            assert "\n" not in str(error)


@pytest.mark.slow
def test_corrupt_camera_file_loads_or_raises_single_line_error(seed, tmp_path):
    rng, file = np.random.default_rng(seed), tmp_path / "path.txt"
    write_camera(file, make_random_continuous_program(rng).poses()[:3])
    text = file.read_text()
    for _ in range(100):
        file.write_text(corrupt_text(text, rng, [*" -.,;\t9e#\n\0", "nan", "e999", "e300"]))
        try:
            assert np.isfinite(read_camera(file)).all()
        except InputError as error:
            assert "\n" not in str(error)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.jpg", "a.png"])
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
def test_corrupt_array_or_image_loads_or_raises_single_line_error(seed, tmp_path, name):
    rng, file = np.random.default_rng(seed), tmp_path / name
    pixels = rng.integers(0, 256, (3, 16, 16), np.uint8)
    if save := {".npy": np.save, ".npz": np.savez_compressed}.get(file.suffix):
        save(file, pixels)
    else:
        (exif := Image.Exif())[0x0112] = 6
        Image.fromarray(pixels[0]).save(file, exif=exif)
    original = np.fromfile(file, np.uint8)
    for _ in range(30):
        corrupted = original.copy()
        corrupted[rng.integers(0, 128, 2)] = rng.choice([0, 1, 128, 255], 2)
        corrupted.tofile(file)
        try:
            assert read_arrays(file) if save else min(*read_image_size(file), read_image(file).size) > 0
        except InputError as error:
            assert "\n" not in str(error)
