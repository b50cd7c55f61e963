import gymnasium as gym
import pytest

import wmenv
from wmenv.agents import Replay, rollout
from wmenv.episodes import VIDEO, read_episode
from wmenv.video import open_video
from wmenv.wrappers import Record, Score


def test_record_saves_interrupted_episode(tmp_path):
    env = Record(gym.make("wmenv/Sim-v0", width=64, height=48), tmp_path)
    for keys in "WS":
        env.reset(seed=0)
        for _ in range(3):
            env.step(keys)
    env.close()
    directories = sorted(tmp_path.iterdir())
    assert [str(read_episode(directory).applied) for directory in directories] == ["W:3", "S:3"]
    assert [len(list(open_video(directory / VIDEO))) for directory in directories] == [4, 4]


@pytest.mark.slow
def test_score_wrapper_matches_score_of_saved_video(tmp_path):
    live_result = rollout(Score(gym.make("wmenv/Sim-v0"), tmp_path), Replay("A:24"))["result"]
    stored_result = wmenv.score(next(tmp_path.glob(f"*/{VIDEO}")), "A")
    assert live_result.score == stored_result.score > 90
    assert live_result.metrics == stored_result.metrics


@pytest.mark.slow
def test_vector_env_returns_result_objects():
    envs = gym.make_vec("wmenv/Sim-v0", 2, "sync", wrappers=[Score], max_episode_steps=12, width=160, height=120)
    envs.reset(seed=0)
    for _ in range(12):
        *_, truncated, info = envs.step([3, 4])
    assert truncated.all()
    assert [result.segments[0].keys for result in info["result"]] == ["→", "←"]
    assert all(result.score > 90 for result in info["result"])
