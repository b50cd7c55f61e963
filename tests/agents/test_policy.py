import gymnasium as gym
import pytest

import wmenv
from wmenv.agents import Policy, make_agent, rollout
from wmenv.episodes import read_episode
from wmenv.errors import InputError
from wmenv.wrappers import Actions, DrawCases, Explore, ReachGoal, Record, ReturnToStart

CASE = wmenv.Case(id="test", scene="room:1", program="W:6")


def make_small_env(**kwargs):
    return DrawCases(gym.make("wmenv/Sim-v0", width=48, height=36, max_episode_steps=8, **kwargs), ["room:1"])


def record_applied_actions(agent):
    return rollout(Record(wmenv.WorldEnv(width=96, height=72)), agent, CASE)["recording"].episode.applied


@pytest.fixture(scope="module")
def sb3():
    return pytest.importorskip("stable_baselines3")


@pytest.mark.slow
def test_function_policy_runs_in_cli_and_edit_blocks_resume(cli, tmp_path):
    (file := tmp_path / "mine.py").write_text("def turn(frame):\n    return 'left' if frame.ndim == 3 else 0\n")
    arguments = ["run", "--model", "sim", "--set", "width=128", "--set", "height=96", "--suite", "demo", "--cases", 1]
    arguments += ["--metrics", "brightness_consistency", "--agent", f"policy:{file}:turn", "--out", tmp_path / "run"]
    assert cli(*arguments).status == cli(*arguments).status == 0
    episodes = [read_episode(record.parent) for record in tmp_path.rglob("episode.json")]
    assert {(episode.agent, episode.applied.get_segments()[0].keys) for episode in episodes} == {("Policy", "←")}
    file.write_text("def turn(frame):\n    return 'right'\n")
    assert "another version of the policy" in cli(*arguments).err


def test_policy_is_queried_once_per_action_repeat():
    actions = iter("WS")
    assert str(record_applied_actions(Policy(lambda frame: next(actions), hold=3))) == "W:3 S:3"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("policy", "names no policy"),
        ("policy:absent.zip", "no such file"),
        ("policy:absent_module:act", "there is no module"),
        ("policy:json:absent", "has no 'absent'"),
        ("policy:json:__doc__", "is not a policy"),
    ],
)
def test_make_agent_rejects_invalid_policy(name, message):
    with pytest.raises(InputError, match=message):
        make_agent(name)


@pytest.mark.parametrize("wrapper", [lambda env: env, ReachGoal, ReturnToStart, Explore, lambda e: Actions(e, "axes")])
def test_wrappers_pass_stable_baselines_checker(sb3, wrapper):
    from stable_baselines3.common.env_checker import check_env

    check_env(wrapper(make_small_env()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "network", "wrapper", "keys"),
    [
        (
            "PPO",
            "MultiInputPolicy",
            lambda env: Actions(ReturnToStart(env), ["rise", "roll-left"]),
            {"rise", "roll-left"},
        ),
        ("A2C", "CnnPolicy", lambda env: Actions(env, "axes"), None),
        ("DQN", "CnnPolicy", lambda env: env, None),
    ],
)
def test_loaded_policy_matches_original_model(sb3, tmp_path, algorithm, network, wrapper, keys):
    algorithm_kwargs = {"buffer_size": 8} if algorithm == "DQN" else {}
    model = getattr(sb3, algorithm)(network, wrapper(make_small_env()), seed=0, device="cpu", **algorithm_kwargs)
    model.save(tmp_path / "model.zip")
    torch = pytest.importorskip("torch")
    rng_state = torch.get_rng_state()
    applied = record_applied_actions(make_agent(f"policy:{tmp_path / 'model.zip'}"))
    assert torch.equal(rng_state, torch.get_rng_state())
    assert applied == record_applied_actions(Policy(model))
    assert keys is None or {segment.keys for segment in applied.get_segments()} <= keys
