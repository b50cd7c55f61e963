"""`make_vec` must give the results of Gymnasium's `SyncVectorEnv` over single envs."""

from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import wmenv
from support import batched_models
from support.batched_models import HEIGHT, WIDTH, Batched, Branching, Stateful
from support.vector_envs import assert_same_rollout
from wmenv.env import EnvRow
from wmenv.errors import InputError, ModelError
from wmenv.wrappers import DrawCases

SPECS = {
    "keys": {},
    "camera-chunks": {"control": "camera", "chunks": (2, 3)},
    "text-clip": {"control": "text", "chunks": (2,), "whole_clip": True, "max_steps": 4},
    "growing": {"reset_together": True},
    "native": {"control": "native", "action_space": gym.spaces.Box(-1, 1, (3,)), "context_frames": 2},
}


def make_reference(case, mode, chain=False, **spec):
    def make_env():
        return gym.wrappers.TimeLimit(DrawCases(wmenv.WorldEnv(Stateful(0.1, **spec), chain=chain), [case]), 7)

    return SyncVectorEnv([make_env] * 4, autoreset_mode=mode)


@pytest.mark.slow
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("model_class", [Batched, Branching, Stateful])
def test_rollout_matches_sync_vector_env(image_case, model_class, spec, mode):
    envs = wmenv.make_vec(model_class(0.1, **SPECS[spec]), 4, autoreset_mode=mode, max_episode_steps=7)
    assert_same_rollout(envs, make_reference(image_case, mode, **SPECS[spec]), 20, {"case": image_case})


def test_chained_rollout_matches_sync_vector_env(image_case):
    spec = {"chunks": (1, 2), "max_steps": 3, "context_frames": 3, "reset_together": True}
    envs = wmenv.make_vec(Batched(0.1, **spec), 4, chain=True, max_episode_steps=7)
    assert_same_rollout(envs, make_reference(image_case, "NextStep", True, **spec), 20, {"case": image_case})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Batched", "Branching", "Stateful"])
def test_model_in_worker_matches_sync_vector_env(image_case, name):
    spec = {"control": "native", "context_frames": 2, "action_space": {"type": "MultiDiscrete", "nvec": [3, 4]}}
    reference = f"{batched_models.__file__}:{name}"
    with closing(wmenv.make_vec(reference, 4, max_episode_steps=7, terminal_fraction=0.1, **spec)) as envs:
        assert_same_rollout(envs, make_reference(image_case, "NextStep", **spec), 20, {"case": image_case})


@pytest.mark.parametrize(
    ("model", "scene"), [("sim", "room:0"), ("sim", "subject:0"), ("sim-jittery", "room:0"), ("photo", "room:0")]
)
def test_built_in_model_matches_sync_vector_env(model, scene):
    case, size = wmenv.Case(id="scene", scene=scene, program="W:3"), {"width": 24, "height": 16}
    reference = SyncVectorEnv([lambda: DrawCases(wmenv.WorldEnv(model, **size), [case])] * 3)
    assert_same_rollout(envs := wmenv.make_vec(model, 3, **size), reference, 10, {"case": case})
    np.testing.assert_equal(EnvRow(envs.batch, 2).query_truth(), reference.envs[2].unwrapped.query_truth())


def test_batched_model_is_called_once_per_chunk(image_case):
    envs = wmenv.make_vec(model := Batched(chunks=(3,)), 5)
    envs.reset(seed=0, options={"case": image_case})
    for _ in range(6):
        envs.step(envs.action_space.sample())
    assert isinstance(envs, gym.vector.VectorEnv) and model.batch_sizes == [5, 5]


def test_rows_take_their_own_cases_and_plans(image_case):
    envs, cases = wmenv.make_vec(Batched(), 2), [image_case, wmenv.Case(id="room", scene="room:0")]
    frames, _ = envs.reset(options={"case": cases})
    assert all(
        np.array_equal(frames[row], wmenv.WorldEnv(Batched()).reset(options={"case": cases[row]})[0]) for row in (0, 1)
    )
    _, infos = envs.reset(options=[{"case": image_case, "plan": plan} for plan in ("W:1", "S:2")])
    *_, truncations, infos = envs.step(infos["planned"])
    assert (truncations.tolist(), infos["_planned"].tolist()) == ([True, False], [False, True])


def test_gymnasium_vector_wrappers_apply(image_case):
    envs = gym.wrappers.vector.RecordEpisodeStatistics(wmenv.make_vec(Batched(), 2, max_episode_steps=3))
    envs = gym.wrappers.vector.DictInfoToList(gym.wrappers.vector.GrayscaleObservation(envs))
    envs.reset(seed=0, options={"case": image_case})
    steps = [envs.step([0, 9]) for _ in range(3)]
    assert steps[-1][0].shape == (2, HEIGHT, WIDTH)
    assert steps[-1][4][1]["episode"]["r"] == pytest.approx(sum(step[1][1] for step in steps))


def test_observations_do_not_alias_env_state(image_case):
    envs = wmenv.make_vec(Batched(), 2, render_mode="rgb_array")
    envs.reset(options={"case": image_case})
    frames = envs.step([0, 1])[0]
    expected, frames[:] = frames.copy(), 0
    assert np.array_equal(envs.render(), expected)


@pytest.mark.parametrize("actions", [[0], [0, 81], np.array([0, -1]), np.zeros(2), 3, "WS"])
def test_invalid_actions_raise_and_advance_no_row(image_case, actions):
    envs = wmenv.make_vec(Batched(), 2)
    envs.reset(options={"case": image_case})
    with pytest.raises(InputError, match="action"):
        envs.step(actions)
    assert envs.step(["W", "S"])[4]["frame"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("state", {"step": 3}, "type int; expected only arrays or tensors with a leading batch axis of 2"),
        ("frames", np.zeros((2, HEIGHT, WIDTH, 3), np.uint8), r"expected uint8 of shape \(2, 1, 6, 8, 3\)"),
        ("frames", np.full((2, 1, 3, HEIGHT, WIDTH), np.nan), "NaN"),
        ("frames", np.full((2, 1, 3, HEIGHT, WIDTH), 255.0), "outside value_range"),
        ("reward", np.zeros(3), r"reward of shape \(3,\); expected \(2,\) or \(2, 1\)"),
        ("reward", [0, np.inf], "reward with NaN or infinite"),
        ("terminated", [0.2, 0.9], "expected booleans"),
    ],
)
def test_invalid_output_raises_and_requires_reset(image_case, key, value, message):
    class InvalidModel(Batched):
        def generate_batch(self, state, control):
            return super().generate_batch(state, control) | {key: value}

    envs = wmenv.make_vec(InvalidModel(value_range=(0, 1)), 2)
    envs.reset(options={"case": image_case})
    with pytest.raises(ModelError, match=message):
        envs.step([0, 0])
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])


def test_reward_for_whole_call_belongs_to_its_last_step(image_case):
    class ScalarRewardModel(Stateful):
        def generate(self, control):
            return super().generate(control) | {"reward": 2.5, "terminated": True}

    env = wmenv.WorldEnv(ScalarRewardModel(chunks=(2,)))
    env.reset(options={"case": image_case})
    assert [env.step("W")[1:4] for _ in range(2)] == [(0.0, False, False), (2.5, True, False)]


@pytest.mark.parametrize("is_channels_first", [False, True])
def test_float_frames_are_quantized_as_to_rgb_does(image_case, is_channels_first):
    values = np.random.default_rng(0).uniform(-1.2, 1.2, (2, 1, HEIGHT, WIDTH, 3))

    class FloatModel(Batched):
        def generate_batch(self, state, control):
            return {"state": state, "frames": np.moveaxis(values, -1, 2).copy() if is_channels_first else values}

    envs = wmenv.make_vec(FloatModel(value_range=(-1, 1)), 2)
    envs.reset(options={"case": image_case})
    assert np.array_equal(envs.step([0, 0])[0], [wmenv.video.to_rgb(frame, (-1, 1)) for frame in values[:, 0]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"num_envs": 0}, "num_envs"), ({"output": "tensor"}, "'torch'"), ({"autoreset_mode": "same"}, "'same_step'")],
)
def test_invalid_argument_raises_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        wmenv.make_vec(Batched(), **{"num_envs": 2} | arguments)
