"""`wmenv collect`, and the suites that `wmenv cases` builds from its output."""

import shutil

import gymnasium as gym
import numpy as np
import pytest

import wmenv
from wmenv.actions import parse_action
from wmenv.camera_files.realestate10k import read_camera
from wmenv.collection.model_source import MIN_REPEAT_STEPS, sample_program
from wmenv.collection.screening import is_blank
from wmenv.collection.store import list_episode_directories
from wmenv.episodes import read_episode, read_ground_truth
from wmenv.suites import load_suite
from wmenv.video import open_video
from wmenv.worlds.registry import MODELS, ModelEntry

SMALL_SIM = "--model", "sim", "--set", "width=64", "--set", "height=48"


def test_collection_has_frames_actions_and_true_poses_and_resumes(cli, tmp_path):
    arguments = "collect", *SMALL_SIM, "--steps", 8, "--out", tmp_path
    assert cli(*arguments, "--episodes", 1).status == 0
    [first] = list_episode_directories(tmp_path)
    modified_time = (first / "video.mp4").stat().st_mtime_ns
    assert cli(*arguments, "--episodes", 2).out.endswith("has 2 episodes\n")
    assert (first / "video.mp4").stat().st_mtime_ns == modified_time
    directories = list_episode_directories(tmp_path)
    assert [read_episode(directory).seed for directory in directories] == [0, 1]
    for directory in directories:
        assert np.shape(list(open_video(directory / "video.mp4"))) == (9, 48, 64, 3)
        assert read_camera(directory / "poses.txt") == pytest.approx(read_episode(directory).applied.poses(), abs=1e-4)
        assert "rewards" not in read_ground_truth(directory)
    changed = cli(*arguments, "--episodes", 3, "--keys", "W")
    assert changed.status == 2 and "was collected with --keys" in changed.err


class CountingModel:
    """Generates two frames per call. The reward is the step's number, and step 5 terminates the episode."""

    def __init__(self):
        self.spec = {"control": "keys", "width": 64, "height": 48, "chunks": (2,)}

    def reset(self, start):
        self.image, self.steps = start.image, np.array([-1, 0])

    def generate(self, control):
        self.steps = self.steps + 2
        return {"frames": np.stack([self.image] * 2), "reward": self.steps, "terminated": self.steps == 5}


def test_collection_has_the_rewards_of_a_model(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "counting", ModelEntry(CountingModel, ""))
    assert cli("collect", "--model", "counting", "--steps", 8, "--episodes", 2, "--out", tmp_path).status == 0
    truths = [read_ground_truth(directory) for directory in list_episode_directories(tmp_path)]
    assert [truth["rewards"].tolist() for truth in truths] == [[1, 2, 3, 4, 5]] * 2
    assert truths[1]["terminated"].tolist() == [False] * 4 + [True]


@pytest.mark.slow
def test_colliding_episodes_are_dropped_until_the_limit(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("wmenv.collection.collector.MAX_CONSECUTIVE_REJECTIONS", 2)
    result = cli("collect", *SMALL_SIM, "--keys", "sink", "--steps", 100, "--episodes", 1, "--out", tmp_path)
    assert result.status == 1 and "(2 collided)" in result.err and not list_episode_directories(tmp_path)


def test_directory_with_other_files_is_refused(cli, tmp_path):
    (tmp_path / "notes.txt").touch()
    result = cli("collect", *SMALL_SIM, "--episodes", 1, "--out", tmp_path)
    assert result.status == 2 and "neither empty nor a collection" in result.err


def test_blank_first_frame_or_long_blank_interval_is_rejected():
    textured, plain = (
        np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8),
        np.full((16, 16, 3), 90, np.uint8),
    )
    assert not is_blank([textured] * 19 + [plain])
    assert is_blank([textured] * 15 + [plain] * 5) and is_blank([plain] + [textured] * 19)


def test_sampled_programs_have_the_requested_length_and_no_short_segment():
    actions = [parse_action(keys) for keys in "WA→"]
    for seed in range(50):
        program = sample_program(actions, 80, seed)
        assert len(program) == 80 and min(steps for _, steps in program.holds) >= MIN_REPEAT_STEPS


@pytest.mark.slow
def test_engine_reproduces_its_collected_suite_after_the_suite_is_deleted(cli, tmp_path):
    cli("collect", *SMALL_SIM, "--steps", 8, "--episodes", 1, "--out", tmp_path / "collected")
    assert "Froze 1 case" in cli("cases", tmp_path / "collected", "--out", tmp_path / "suite").out
    options = "--grade-by", "prediction", "--json", "--metrics"
    arguments = "--model", "photo", "--suite", tmp_path / "suite", "--out", tmp_path / "run"
    scores = {
        result["model"]: result["score"] for result in cli("run", *SMALL_SIM, *arguments, *options, "psnr").results
    }
    assert scores["photo"] < 90 and scores["sim"] == 100
    shutil.rmtree(tmp_path / "suite")
    rescored = cli("score", tmp_path / "run", *options, "psnr,brightness_consistency").results
    assert {result["model"]: result["score"] for result in rescored} == scores


def test_gymnasium_env_gives_prediction_cases_with_native_actions_and_context(cli, tmp_path):
    collected = cli("collect", "--env", "Pendulum-v1", "--steps", 5, "--episodes", 1, "--out", tmp_path / "collected")
    assert collected.status == 0
    [directory] = list_episode_directories(tmp_path / "collected")
    actions, frames = read_episode(directory).native_actions, np.array(list(open_video(directory / "video.mp4")))
    (env := gym.make("Pendulum-v1")).reset(seed=0)
    rewards = [env.step(np.float32(action))[1] for action in actions]
    assert len(frames) == 6 and read_ground_truth(directory)["rewards"] == pytest.approx(rewards)
    cli("cases", tmp_path / "collected", "--context", 3, "--out", tmp_path / "suite")
    [case] = load_suite(tmp_path / "suite")
    assert (case.task, case.actions) == ("prediction", actions[2:])

    def replay_frames(start, control):
        assert (start.context == frames[:3]).all() and control.actions == pytest.approx(np.array(actions[2:]))
        return frames[3:]

    replay_frames.spec = {"control": "native", "action_space": env.action_space, "context_frames": 3}
    replay_frames.spec |= {"width": 500, "height": 500, "chunks": (3,)}
    [result] = wmenv.evaluate(replay_frames, [case], metrics="psnr,ssim").results
    assert result.task == "prediction" and result.metrics["psnr"] > 45


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either --model or --env"),
        (("--env", "CartPol-v1"), "Did you mean: `CartPole`"),
        (("--env", "CartPole-v1", "--set", "gravity=1"), "unexpected keyword argument 'gravity'"),
        (("--env", "FrozenLake-v1", "--set", "map_name=9"), "creating it failed with KeyError: 9"),
        (("--env", "CartPole-v1", "--keys", "W"), "--keys needs a camera model"),
    ],
)
def test_invalid_source_is_a_usage_error_and_writes_nothing(cli, tmp_path, arguments, message):
    result = cli("collect", *arguments, "--episodes", 1, "--out", tmp_path / "out")
    assert result.status == 2 and message in result.err and not (tmp_path / "out").exists()
