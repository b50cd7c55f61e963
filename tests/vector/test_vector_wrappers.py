"""The vector wrappers must give the results of `SyncVectorEnv` over the single wrappers."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import wmenv
from support.batched_models import Batched
from support.vector_envs import assert_same_rollout
from wmenv import wrappers
from wmenv.errors import InputError
from wmenv.wrappers import vector

SIZE = {"width": 32, "height": 20}
ROUTES = [[wmenv.Action(pan=degrees)] for degrees in (-14, 14)]
ACTIONS = [wmenv.Action(pan=degrees) for degrees in (-7, 7)]
TASKS = {
    "reach": lambda module, env: module.ReachGoal(env, routes=ROUTES),
    "return": lambda module, env: module.ReturnToStart(module.Explore(env), routes=ROUTES),
    "hold": lambda module, env: module.HoldAction(module.Explore(env), frames=3),
}


def wrap_env(module, env, task):
    return module.Actions(TASKS[task](module, module.DrawCases(env, ["room:0"])), ACTIONS)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("task", TASKS)
def test_task_matches_sync_vector_env(task, mode):
    envs = wrap_env(vector, wmenv.make_vec("sim", 3, autoreset_mode=mode, max_episode_steps=5, **SIZE), task)
    make_env = lambda: wrap_env(wrappers, gym.wrappers.TimeLimit(wmenv.WorldEnv(**SIZE), 5), task)  # noqa: E731
    assert_same_rollout(envs, SyncVectorEnv([make_env] * 3, autoreset_mode=mode), 15)


def test_branch_takes_goal_of_its_source():
    envs = wrap_env(vector, wmenv.make_vec("sim", 4, **SIZE), "reach")
    goals = envs.reset(seed=0)[0]["goal"]
    snapshot, rewards = envs.get_state(), envs.step([0] * 4)[1]
    indices = [3, 2, 1, 1]
    assert np.array_equal(envs.set_state(snapshot, indices)[0]["goal"], goals[indices])
    assert np.array_equal(envs.step([0] * 4)[1], rewards[indices]) and len(set(rewards)) == 2


def test_record_saves_finished_and_interrupted_episodes(image_case, tmp_path):
    envs, env = vector.Record(wmenv.make_vec(Batched(), 2), tmp_path), wrappers.Record(wmenv.WorldEnv(Batched()))
    envs.reset(seed=5, options=[{"case": image_case, "plan": plan} for plan in ("W:9", "S:1")])
    env.reset(seed=6, options={"case": image_case, "plan": "S:1"})
    assert envs.step(["W", "S"])[4]["recording"].tolist() == [None, env.step("S")[4]["recording"]]
    envs.close()
    assert len(list(tmp_path.glob("*/video.mp4"))) == 2


@pytest.mark.slow
def test_score_reward_pays_each_row_its_score():
    envs = wmenv.make_vec("sim", 2, autoreset_mode="same_step", max_episode_steps=16, width=160, height=96)
    envs = vector.ScoreReward(vector.Score(vector.DrawCases(envs, ["room:0"])), weight=2)
    envs.reset(seed=0)
    _, rewards, _, _, infos = [envs.step(["→", "←"]) for _ in range(16)][-1]
    assert (
        rewards.tolist() == [2 * result.score / 100 for result in infos["final_info"]["result"]] and rewards.min() > 1
    )


def test_wrapper_outside_gymnasium_wrapper_raises():
    with pytest.raises(InputError, match="apply Gymnasium's wrappers outside"):
        vector.Explore(gym.wrappers.vector.ClipReward(wmenv.make_vec(Batched(), 1), 0, 1))


@pytest.mark.slow
def test_torch_output_equals_numpy_output():
    torch = pytest.importorskip("torch")
    steps = []
    for output in ("numpy", "torch"):
        envs = wrap_env(vector, wmenv.make_vec("sim", 2, output=output, max_episode_steps=2, **SIZE), "reach")
        envs.reset(seed=0)
        observations, *arrays, _ = [envs.step(torch.tensor([0, 1])) for _ in range(4)][-1]
        steps.append([*observations.values(), *arrays])
    for array, tensor in zip(*steps, strict=True):
        assert isinstance(tensor, torch.Tensor) and np.allclose(array, tensor.numpy())


@pytest.mark.slow
@pytest.mark.parametrize(("wrapper", "expected_count"), [(vector.HoldAction, 0), (vector.Explore, 1)])
def test_frames_reach_the_host_once_per_chunk_and_only_if_a_task_reads_them(wrapper, expected_count, monkeypatch):
    """CPU tensors stand in for an accelerator's."""
    torch, transferred_shapes = pytest.importorskip("torch"), []

    class TensorModel:
        spec = {"control": "keys", "chunks": (2,)} | SIZE

        def reset_batch(self, starts):
            return torch.stack([torch.as_tensor(start.image) for start in starts])

        def generate_batch(self, images, control):
            return {"state": images + 2, "frames": torch.stack([images + 1, images + 2], dim=1)}

    envs = wrapper(wmenv.make_vec(TensorModel(), 3, output="torch"))
    first_frames, _ = envs.reset(seed=0)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: transferred_shapes.append(tensor.shape) or tensor)
    while envs.unwrapped.batch.episodes[0].step_count < 2:
        frames, *_ = envs.step([0] * 3)
    assert torch.equal(frames, first_frames + 2)
    assert transferred_shapes == [(3, 2, SIZE["height"], SIZE["width"], 3)] * expected_count


@pytest.mark.slow
def test_accelerator_conversion_equals_host_conversion():
    """Runs the accelerator's code on CPU tensors."""
    torch = pytest.importorskip("torch")
    from wmenv.worlds import model_output

    frames = torch.linspace(-1.1, 1.1, 2 * 3 * 6 * 8).reshape(2, 3, 6, 8).permute(0, 2, 3, 1)
    expected = model_output._convert_array(frames.numpy(), (-1, 1))
    assert np.array_equal(model_output._convert_tensor(frames, (-1, 1)), expected)
    with pytest.raises(InputError, match="NaN"):
        model_output._convert_tensor(frames.log(), (-1, 1))


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_sb3_adapter_matches_dummy_vec_env(mode):
    sb3 = pytest.importorskip("stable_baselines3.common.vec_env")
    from wmenv.wrappers.sb3 import SB3VecEnv

    envs = SB3VecEnv(
        wrap_env(vector, wmenv.make_vec("sim", 2, autoreset_mode=mode, max_episode_steps=3, **SIZE), "reach")
    )
    reference = sb3.DummyVecEnv(
        [lambda: wrap_env(wrappers, gym.wrappers.TimeLimit(wmenv.WorldEnv(**SIZE), 3), "reach")] * 2
    )
    envs.seed(0), reference.seed(0)
    np.testing.assert_equal(dict(envs.reset()), dict(reference.reset()))
    for actions in np.random.default_rng(0).integers(2, size=(8, 2)):
        actual, expected = envs.step(actions), reference.step(actions)
        for info in actual[3]:
            info.setdefault("TimeLimit.truncated", False)
        np.testing.assert_equal(actual, expected)
