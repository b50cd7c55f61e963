import gymnasium as gym
import pytest
from msgspec.structs import replace

from support.factories import DEFAULT_RESULT
from wmenv.wrappers import ScoreReward


class FinalStepEnv(gym.Env):
    def __init__(self, result):
        self.result = result

    def step(self, action):
        return None, 0.0, False, True, {"result": self.result}


@pytest.mark.parametrize(
    ("status", "score", "expected_rewards"),
    [("scored", 75, [1.5, -1.5]), ("gated", 0, [0, 0]), ("unscored", None, [0, -2]), ("unsupported", 0, [0, -2])],
)
def test_episode_without_measurement_gets_minimum_reward(status, score, expected_rewards):
    env = FinalStepEnv(replace(DEFAULT_RESULT, status=status, score=score))
    assert [ScoreReward(env, weight).step(0)[1] for weight in (2, -2)] == expected_rewards
