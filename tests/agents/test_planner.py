import gymnasium as gym
import numpy as np
import pytest

import wmenv
from support.batched_models import Stateful
from wmenv.agents import Planner, rollout
from wmenv.errors import InputError, UnsupportedError
from wmenv.wrappers import ReachGoal

BLACK = np.zeros((4, 4, 3), np.uint8)


class BrightnessModel:
    """The brightness changes by up to 10 per step. The reward is its closeness to 100."""

    def __init__(self, space):
        self.spec = {"control": "native", "action_space": space, "width": 4, "height": 4}

    def reset_batch(self, starts):
        return np.array([start.image.mean() for start in starts])

    def generate_batch(self, levels, control):
        levels = (levels + 10 * control.actions.reshape(len(levels), -1)[:, 0]).clip(0, 255)
        frames = np.broadcast_to(levels.round().astype(np.uint8)[:, None, None, None, None], (len(levels), 1, 4, 4, 3))
        return {"state": levels, "frames": frames, "reward": -np.abs(levels - 100)}


def compute_cost(frames):
    return np.abs(frames.mean(axis=(1, 2, 3)) - 60)


@pytest.mark.slow
@pytest.mark.parametrize(
    "space", [gym.spaces.Box(-1, 1, (2,)), gym.spaces.Discrete(3, start=-1), gym.spaces.MultiBinary(2)]
)
@pytest.mark.parametrize(("cost", "expected_level"), [(compute_cost, 60), (None, 100)])
@pytest.mark.parametrize("plans_from_frames", [False, True])
def test_planner_minimizes_cost_or_maximizes_reward(space, cost, expected_level, plans_from_frames):
    env = wmenv.WorldEnv(BrightnessModel(space))
    planner = Planner(
        BrightnessModel(space) if plans_from_frames else env, cost=cost, horizon=3, action_repeat=1, population=24
    )
    frame, info = env.reset(seed=0, options={"context": BLACK})
    for _ in range(14):
        frame, *_, info = env.step(planner.act(frame, info))
    assert frame.mean() == pytest.approx(expected_level, abs=3)


def test_planned_actions_reach_the_optimum_in_open_loop():
    env = wmenv.WorldEnv(BrightnessModel(gym.spaces.Discrete(3, start=-1)))
    planner = Planner(env, cost=compute_cost, horizon=3, action_repeat=3)
    frame, info = env.reset(seed=0, options={"context": BLACK})
    assert planner.planned_actions == []
    assert planner.act(frame, info) == planner.planned_actions[0]
    assert [env.step(action)[0].mean() for action in planner.planned_actions] == [10, 20, 30, 40, 50] + [60] * 4


@pytest.mark.slow
def test_planner_reaches_goal_in_simulator():
    env = ReachGoal(gym.make("wmenv/Sim-v0", width=32, height=24, max_episode_steps=60), routes=["→:24", "↓:24"])
    assert rollout(env, Planner(env, horizon=4, population=32), seed=0)["is_success"]


@pytest.mark.slow
def test_planner_rejects_what_it_cannot_plan_in():
    with pytest.raises(UnsupportedError, match="cannot branch"):
        Planner(wmenv.WorldEnv(Stateful()))
    with pytest.raises(InputError, match="pass its env"):
        Planner("sim")
    with pytest.raises(InputError, match="needs a goal"):
        Planner("photo", population=2, width=4, height=4).act(BLACK)
    with pytest.raises(InputError, match="must return 2 numbers"):
        Planner("photo", cost=np.mean, population=2, width=4, height=4).act(BLACK)
