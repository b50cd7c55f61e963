"""Seeded property tests of `get_state` and `set_state`."""

import copy
import gc
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest

import wmenv
from support import batched_models
from support.batched_models import Batched, Branching, Stateful, shift_by_keys
from wmenv.errors import InputError, ModelError, UnsupportedError
from wmenv.wrappers import Explore, ReachGoal, Record

ROW_COUNT = 4
SIM_SIZE = {"width": 24, "height": 16}
MODELS = {
    "batched": lambda: Batched(0.1),
    "batched-chunks": lambda: Batched(0.1, control="camera", chunks=(2, 3), max_steps=5),
    "growing": lambda: Batched(0.2, reset_together=True),
    "methods": lambda: Branching(0.1, chunks=(3,)),
    "function": lambda: shift_by_keys,
}


def run_actions(envs, actions):
    """Return each row's frames, rewards and end flags, as (rows, values)."""
    steps = [envs.step(step_actions)[:4] for step_actions in actions]
    return np.hstack([np.reshape(values, (envs.num_envs, -1)) for step in steps for values in step])


def check_branches_repeat_their_source(envs, case, seed, round_count=4):
    """Restore random rows of random earlier snapshots, which must continue as they did, through any autoresets."""
    rng, history = np.random.default_rng(seed), []
    envs.reset(seed=seed, options={"case": case})
    for _ in range(round_count):
        for _ in range(rng.integers(4)):
            envs.step(rng.integers(81, size=ROW_COUNT))
        frames, actions = envs.step(rng.integers(81, size=ROW_COUNT))[0], rng.integers(81, size=(6, ROW_COUNT))
        history.append((envs.get_state(), frames, actions, run_actions(envs, actions)))
        snapshot, frames, actions, expected = history[rng.integers(len(history))]
        indices = rng.integers(ROW_COUNT, size=ROW_COUNT)
        assert np.array_equal(envs.set_state(snapshot, source_indices=indices)[0], frames[indices])
        assert np.array_equal(run_actions(envs, actions[:, indices]), expected[indices])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", MODELS)
def test_branch_repeats_its_source(image_case, model, seed):
    mode, chain = ("next_step", "same_step")[seed % 2], model == "batched-chunks" and seed > 1
    envs = wmenv.make_vec(MODELS[model](), ROW_COUNT, autoreset_mode=mode, max_episode_steps=9, chain=chain)
    check_branches_repeat_their_source(envs, image_case, seed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "scene"),
    [("sim", "subject:0"), ("sim-reset", "candle-screen:0"), ("sim-sluggish", "room:0"), ("sim-jittery", "room:0")],
)
def test_simulator_branch_repeats_its_source(model, scene):
    envs = wmenv.make_vec(model, ROW_COUNT, **SIM_SIZE)
    check_branches_repeat_their_source(envs, wmenv.Case(id="scene", scene=scene), 0, round_count=2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Batched", "Branching"])
def test_branch_in_worker_repeats_its_source(image_case, name):
    with closing(wmenv.make_vec(f"{batched_models.__file__}:{name}", ROW_COUNT, terminal_fraction=0.1)) as envs:
        check_branches_repeat_their_source(envs, image_case, 0)
        snapshot = envs.get_state()
        envs.model.close()
        with pytest.raises(ModelError, match="the worker has exited"):
            envs.set_state(snapshot)


@pytest.mark.slow
def test_worker_frees_states_that_have_no_handle(image_case, tmp_path):
    (tmp_path / "counting.py").write_text(
        "import weakref, numpy as np\n"
        "class Model:\n"
        "    spec, states = {'control': 'keys', 'width': 8, 'height': 6}, weakref.WeakValueDictionary()\n"
        "    def reset_batch(self, starts): return np.zeros(len(starts))\n"
        "    def generate_batch(self, state, control):\n"
        "        self.states[id(state)] = state\n"
        "        return {'state': state + 1, 'frames': np.zeros((1, 1, 6, 8, 3), 'u1'), 'reward': [len(self.states)]}\n"
    )
    with closing(wmenv.WorldEnv(f"{tmp_path / 'counting.py'}:Model")) as env:
        env.reset(options={"case": image_case})
        gc.collect()
        assert [env.step(0)[1] for _ in range(20)] == [1] * 20


@pytest.mark.parametrize("model", MODELS)
def test_state_moves_between_single_and_vector_env(image_case, model):
    env, envs = wmenv.WorldEnv(instance := MODELS[model]()), wmenv.make_vec(instance, 2)
    env.reset(seed=1, options={"case": image_case})
    env.step("W")
    envs.set_state(env.get_state(), [0, 0])
    assert np.array_equal(envs.step(["A", "D"])[0][1], env.step("D")[0])
    env.set_state(envs.get_state(), [0])
    assert np.array_equal(envs.step(["S", "W"])[0][0], env.step("S")[0])


def test_state_shares_weights_and_scenes():
    class NetworkModel(Branching):
        def __call__(self): ...

        def __deepcopy__(self, memo):
            raise AssertionError("the weights were copied")

        def get_state(self):
            return super().get_state() | {"network": self}

    case = wmenv.Case(id="room", scene="room:0")
    for model in (NetworkModel(), wmenv.worlds.sim.Sim(**SIM_SIZE)):
        envs = wmenv.make_vec(model, 2)
        envs.reset(options={"case": case})
        envs.set_state(envs.get_state(), [1, 1])
    assert copy.deepcopy(model)._scene is model._scene


def test_restored_simulator_has_ground_truth_of_its_branch():
    env = wmenv.WorldEnv(**SIM_SIZE)
    env.reset(seed=0)
    env.step("W")
    snapshot, expected_poses = env.get_state(), env.model.truth()["poses"]
    env.step("→")
    env.set_state(snapshot)
    assert np.array_equal(env.model.truth()["poses"], expected_poses)


def test_state_includes_task_progress():
    env = ReachGoal(Explore(wmenv.WorldEnv(**SIM_SIZE), likeness=0.9))
    env.reset(seed=0)
    snapshot = env.get_state()
    expected = [env.step("→")[1:] for _ in range(12)]
    env.reset(seed=3)
    env.set_state(snapshot)
    assert [env.step("→")[1:] for _ in range(12)] == expected and expected[-1][-1]["views"] > 1


def test_invalid_branching_raises(image_case):
    envs, env = wmenv.make_vec(Batched(), 2), Record(wmenv.WorldEnv(Batched()))
    with pytest.raises(gym.error.ResetNeeded):
        envs.get_state()
    for target in (envs, env, stateful_env := wmenv.WorldEnv(Stateful())):
        target.reset(options={"case": image_case})
    for indices, message in (([0], "must be 2 integers"), ([0, 2], "from 0 to 1"), ([0, -1], "from 0 to 1")):
        with pytest.raises(InputError, match=message):
            envs.set_state(envs.get_state(), indices)
    with pytest.raises(InputError, match="pass source_indices"):
        envs.set_state(env.unwrapped.get_state())
    with pytest.raises(InputError, match="another model class or spec"):
        wmenv.make_vec(Batched(chunks=(2,)), 2).set_state(envs.get_state())
    with pytest.raises(InputError, match="recorded video"):
        env.unwrapped.set_state(env.unwrapped.get_state())
    with pytest.raises(UnsupportedError, match="cannot branch"):
        stateful_env.get_state()
