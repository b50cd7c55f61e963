"""States from another env, and states of a worker that has been killed."""

import os
import pickle
import signal
from contextlib import closing

import gymnasium as gym
import pytest

import wmenv
from support import batched_models
from support.batched_models import Batched
from wmenv.errors import InputError, ModelError
from wmenv.wrappers import vector


def test_state_without_the_wrappers_task_is_rejected(image_case):
    (envs := wmenv.make_vec(Batched(), 2)).reset(options={"case": image_case})
    with pytest.raises(InputError, match="no 'goal' task state"):
        vector.ReachGoal(wmenv.make_vec(Batched(), 2)).set_state(envs.get_state())


def test_state_of_a_chained_env_is_rejected_without_chain(image_case):
    (chained := wmenv.WorldEnv(Batched(max_steps=2), chain=True)).reset(options={"case": image_case})
    with pytest.raises(InputError, match="another value of `chain`"):
        wmenv.WorldEnv(Batched(max_steps=2)).set_state(chained.get_state())


def test_closed_env_requires_a_reset(image_case):
    (envs := wmenv.make_vec(Batched(), 2)).reset(options={"case": image_case})
    envs.close()
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])


@pytest.mark.parametrize("seed", [1.5, [1.5, 2], "12", [1]])
def test_seeds_must_be_one_integer_per_row(seed):
    with pytest.raises(InputError, match="one integer seed or 2 seeds"):
        wmenv.make_vec(Batched(), 2).reset(seed=seed)


@pytest.mark.slow
def test_episode_does_not_continue_in_a_restarted_worker(image_case):
    with closing(wmenv.WorldEnv(f"{batched_models.__file__}:Branching")) as env:
        env.reset(seed=0, options={"case": image_case})
        expected_reward = env.step("W")[1]
        with pytest.raises(TypeError, match="stays in the worker"):
            pickle.dumps(snapshot := env.get_state())
        os.kill(env.model._process._process.pid, signal.SIGKILL)
        with pytest.raises(ModelError, match="killed by SIGKILL"):
            env.get_state()
        with pytest.raises(ModelError, match="its episode is lost"):
            env.step("W")
        env.reset(seed=0, options={"case": image_case})
        with pytest.raises(InputError, match="another worker process"):
            env.set_state(snapshot)
        assert env.step("W")[1] == expected_reward
