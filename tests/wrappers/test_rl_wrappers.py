from functools import partial

import cv2
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import wmenv
from wmenv.action_spaces import ActionAxes, ActionList
from wmenv.actions import ALL_ACTIONS, KEYBOARD_ACTIONS, parse_action
from wmenv.errors import InputError, UnsupportedError
from wmenv.video import open_video
from wmenv.wrappers import Actions, DrawCases, Explore, HoldAction, ReachGoal, Record, ReturnToStart, Score, ScoreReward

SCENES = ["room:1", "hills:2"]


class ScrollingModel:
    """A chunked model, independent of the simulator, that shifts its first frame horizontally."""

    def __init__(self, **spec):
        self.spec = {"control": "keys", "width": 96, "height": 48, "actions": ["none", "A", "D"], **spec}

    def reset(self, start):
        self.frame = start.image

    def generate(self, control):
        frames = []
        for _, _, left, right in control.keys:
            frames.append(np.roll(frames[-1] if frames else self.frame, int(left - right), axis=1))
        self.frame = frames[-1]
        return frames


def make_sim_env(model="sim", steps=60, width=64, height=48):
    env = gym.make("wmenv/World-v0", model=model, width=width, height=height, max_episode_steps=steps)
    return DrawCases(env, SCENES)


def run_constant_action(env, keys, seed=0, **options):
    """Repeat `keys` for one episode. Return the rewards, and `terminated` and `info` of the last step."""
    env.reset(seed=seed, options=options)
    rewards = []
    while True:
        _, reward, terminated, truncated, info = env.step(keys)
        rewards.append(reward)
        if terminated or truncated:
            return rewards, terminated, info


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize(
    "wrapper",
    [ReachGoal, ReturnToStart, Explore, Actions, partial(Actions, choice="axes"), partial(HoldAction, frames=2)],
)
def test_wrappers_pass_gymnasium_checker(wrapper):
    check_env(wrapper(make_sim_env()))


@pytest.mark.parametrize(("task", "correct_keys", "wrong_keys"), [(ReachGoal, "→", "↓"), (ReturnToStart, "←", "↓")])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_goal_task_succeeds_only_with_correct_action(task, correct_keys, wrong_keys, seed):
    env = task(make_sim_env(), routes="→:32")
    rewards, terminated, info = run_constant_action(env, correct_keys, seed)
    assert terminated and info["is_success"]
    assert 24 <= len(rewards) <= 32
    assert sum(rewards) > 1.3
    rewards, terminated, info = run_constant_action(env, wrong_keys, seed)
    assert not terminated and not info["is_success"]
    assert sum(rewards) < 1


@pytest.mark.parametrize("task", [ReachGoal, ReturnToStart, Explore])
def test_frozen_model_earns_no_reward(task):
    rewards, terminated, _ = run_constant_action(task(make_sim_env("sim-frozen", steps=8)), "→")
    assert not terminated and not any(rewards)


def test_goal_task_supports_chunked_model_with_action_repeat():
    world = gym.make("wmenv/World-v0", model=ScrollingModel(chunks=(4,)), max_episode_steps=200)
    env = HoldAction(Actions(ReturnToStart(world, routes="A:10")))
    assert env.action_space.n == 3
    rewards, terminated, info = run_constant_action(env, 2)
    assert terminated and len(rewards) == 3
    assert info["applied"] == parse_action("D")


def test_goal_task_truncates_at_model_max_steps():
    rewards, terminated, _ = run_constant_action(
        ReturnToStart(wmenv.WorldEnv(ScrollingModel(max_steps=20)), routes="A:12"), "A"
    )
    assert (len(rewards), terminated) == (8, False)
    with pytest.raises(InputError, match="limit of 20 steps"):
        ReturnToStart(wmenv.WorldEnv(ScrollingModel(max_steps=20))).reset(seed=0)


def test_reach_goal_resizes_goal_image(tmp_path):
    large_env = make_sim_env(width=256, height=192)
    run_constant_action(large_env, "←")
    cv2.imwrite(str(tmp_path / "goal.png"), large_env.unwrapped.frame[..., ::-1])
    assert run_constant_action(ReachGoal(make_sim_env(), tmp_path / "goal.png"), "←")[1]
    assert run_constant_action(ReachGoal(make_sim_env()), "←", goal=large_env.unwrapped.frame)[1]


def test_explore_rewards_each_novel_view_once():
    env = Explore(make_sim_env(steps=200))
    env.reset(seed=0)
    outbound_reward, return_reward = (sum(env.step(keys)[1] for _ in range(100)) for keys in "→←")
    assert outbound_reward >= 6 and return_reward == 0


def test_explore_does_not_reward_noise():
    class NoiseModel(ScrollingModel):
        def generate(self, control):
            return np.random.default_rng(self.calls.pop()).integers(0, 256, (1, 48, 96, 3), np.uint8)

    (model := NoiseModel()).calls = list(range(30))
    assert sum(run_constant_action(Explore(gym.wrappers.TimeLimit(wmenv.WorldEnv(model), 30)), "A")[0]) == 0


def test_observations_and_infos_are_not_aliased():
    env = ReturnToStart(make_sim_env())
    (first, first_info), (second, *_, second_info) = env.reset(seed=0), env.step("none")
    copies = {key: image.copy() for key, image in second.items()}
    for image in (*first.values(), *second.values()):
        image[:] = 0
    third, *_, third_info = env.step("none")
    assert all((third[key] == copies[key]).all() for key in copies)
    assert first_info is not second_info is not third_info


@pytest.mark.parametrize("record_inside", [True, False])
def test_recording_includes_outbound_route_but_not_goal_generation(record_inside):
    for task, expected in ((ReturnToStart, "→:20 ↑:6"), (ReachGoal, "↑:6")):
        wrap = partial(task, routes="→:20")
        env = (
            HoldAction(wrap(Record(make_sim_env(steps=6))), 3)
            if record_inside
            else Record(HoldAction(wrap(make_sim_env(steps=6)), 3))
        )
        recording = run_constant_action(env, "↑")[2]["recording"]
        assert str(recording.episode.applied) == expected
        assert len(list(open_video(recording.video))) == len(recording.episode.applied) + 1


@pytest.mark.slow
@pytest.mark.parametrize("autoreset", AutoresetMode)
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_score_reward_works_in_every_vector_autoreset_mode(mode, autoreset):
    """One env succeeds and the other is truncated, twice each."""
    score = partial(Score, metrics="trajectory_accuracy,memory_symmetry,trajectory_alignment")
    wrappers = [partial(DrawCases, cases=SCENES[:1]), partial(ReturnToStart, routes="→:14"), score, ScoreReward]
    options = {"autoreset_mode": autoreset}
    envs = gym.make_vec("wmenv/Sim-v0", 2, mode, options, wrappers, width=128, height=96, max_episode_steps=14)
    envs.reset(seed=0)
    final_steps = [[], []]
    while len(final_steps[1]) < 2:
        _, rewards, terminated, truncated, info = envs.step([4, 3])
        for index in np.flatnonzero(done := terminated | truncated):
            final_info = info["final_info"] if autoreset is AutoresetMode.SAME_STEP else info
            final_steps[index].append((final_info["result"][index], rewards[index], final_info["is_success"][index]))
        if autoreset is AutoresetMode.DISABLED and done.any():
            envs.reset(options={"reset_mask": done})
    envs.close()
    for (result, reward, success), expected_success in (
        (end, index == 0) for index in (0, 1) for end in final_steps[index][:2]
    ):
        assert (result.task, success) == ("memory" if expected_success else "control", expected_success)
        assert result.score > 50
        assert reward == pytest.approx(result.score / 100 + expected_success, abs=0.15)


def test_score_reward_without_score_wrapper_raises():
    with pytest.raises(InputError, match=r"ScoreReward\(Score"):
        run_constant_action(ScoreReward(make_sim_env(steps=1)), "W")


def test_action_spaces_decode_to_expected_actions():
    assert Actions(make_sim_env(), "all").action_space.actions == ALL_ACTIONS
    assert set(Actions(make_sim_env(), "axes").action_space.actions) == set(KEYBOARD_ACTIONS)
    assert set(ActionAxes(["forward", "right", "down", "tilt", "pan", "roll"]).actions) == set(ALL_ACTIONS)
    for choice, value, keys in (("all", 27 * 9, "rise"), (["W", "←"], 1, "←"), ("axes", [1, 2, 0, 1], "W+A+→")):
        env = Actions(make_sim_env(), choice)
        env.reset(seed=0)
        assert env.step(value)[4]["applied"] == parse_action(keys)
    assert ActionList(["→"], speed=4).decode_value(0).pan == 3


def test_action_spaces_reject_invalid_actions():
    with pytest.raises(UnsupportedError, match="cannot take"):
        Actions(wmenv.WorldEnv(ScrollingModel()), "keyboard")
    for space, value in ((ActionList(), -1), (ActionList(), 81), (ActionList(), 1.5), (ActionAxes(), [0, 0, 3, 0])):
        with pytest.raises(InputError, match="not in the action space"):
            space.decode_value(value)


def test_gymnasium_wrappers_are_compatible():
    env = gym.wrappers.GrayscaleObservation(gym.wrappers.ResizeObservation(Explore(make_sim_env(steps=40)), (24, 32)))
    env = gym.wrappers.RecordEpisodeStatistics(gym.wrappers.FrameStackObservation(env, 4))
    assert env.reset(seed=0)[0].shape == (4, 24, 32)
    info = run_constant_action(env, 3)[2]
    assert info["episode"]["r"] == info["views"] - 1 > 0
