"""Compatibility with Gymnasium's tools."""

import copy
import pickle
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

import wmenv
from wmenv.agents import RandomKeys, rollout
from wmenv.errors import InputError
from wmenv.worlds.registry import MODELS
from wmenv.wrappers import Actions, DrawCases, HoldAction, ReachGoal, Record, ReturnToStart, Score

SMALL_SIZE = {"width": 48, "height": 36}


def make_small_env(**kwargs):
    return DrawCases(gym.make("wmenv/Sim-v0", **SMALL_SIZE, **kwargs), ["room:1"])


def define_constant_model():
    """Return a model class that no other process can import."""

    class ConstantModel:
        def __init__(self, **spec):
            self.spec = {"control": "keys", **SMALL_SIZE, **spec}

        def reset(self, start):
            pass

        def generate(self, control):
            return np.full((1, 36, 48, 3), 7, np.uint8)

    return ConstantModel


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copied_env_continues_independently_from_same_state(clone):
    env = make_small_env()
    env.reset(seed=0)
    env.step("→")
    copied_env = clone(env)
    assert np.array_equal([env.step("W")[0] for _ in range(3)], [copied_env.step("W")[0] for _ in range(3)])


@pytest.mark.parametrize("task", [ReachGoal, ReturnToStart])
def test_env_spec_rebuilds_wrappers_with_generator_arguments(task):
    env = HoldAction(
        Actions(task(make_small_env(), routes=(f"{key}:24" for key in "←→")), (key for key in "←→")), frames=2
    )
    copied_env = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert np.array_equal(env.reset(seed=3)[0]["goal"], copied_env.reset(seed=3)[0]["goal"])
    assert env.step(1)[1:] == copied_env.step(1)[1:]


def test_score_wrapper_accepts_uncopyable_judge():
    class Judge:
        name, lock = "locked", None

        def answer(self, inquiry): ...

    (judge := Judge()).lock = threading.Lock()
    assert Score(make_small_env(), judge=judge).spec.additional_wrappers[-1].kwargs["judge"] is judge


@pytest.mark.slow
def test_registered_model_is_available_in_spawned_processes():
    envs = gym.make_vec(wmenv.register("flat", define_constant_model()), 1, "async", {"context": "spawn"})
    del MODELS["flat"], gym.registry["wmenv/Flat-v0"]
    envs.reset(seed=0)
    assert (envs.step([0])[0] == 7).all()
    envs.close()


def test_envs_sharing_model_instance_raise():
    envs = gym.make_vec("wmenv/World-v0", 2, "sync", model=define_constant_model()())
    envs.reset(seed=0)
    with pytest.raises(InputError, match="another env has reset this model"):
        envs.step([0, 0])


def test_rollout_requires_and_respects_step_limit():
    assert rollout(gym.wrappers.TimeLimit(wmenv.WorldEnv(define_constant_model()()), 3), RandomKeys())["frame"] == 3
    assert rollout(wmenv.WorldEnv(define_constant_model()(max_steps=np.int64(4))), RandomKeys())["frame"] == 4
    with pytest.raises(InputError, match="would never end"):
        rollout(wmenv.WorldEnv(define_constant_model()(max_steps=4), chain=True), RandomKeys())


def test_render_supports_list_mode_and_rejects_invalid_calls():
    env = make_small_env(render_mode="rgb_array_list")
    frames = [env.reset(seed=0)[0], env.step("→")[0]]
    assert np.array_equal(env.render(), frames)
    with pytest.raises(InputError, match=r"gym\.make.*'human'"):
        wmenv.WorldEnv(render_mode="human")
    with pytest.raises(gym.error.ResetNeeded):
        wmenv.WorldEnv(render_mode="rgb_array").render()


def test_record_step_after_episode_end_raises_reset_needed():
    env = Record(make_small_env(max_episode_steps=1))
    env.reset(seed=0)
    assert "recording" in env.step(0)[4]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
