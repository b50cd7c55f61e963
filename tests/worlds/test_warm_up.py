"""`warm_up` of a model in this process."""

import numpy as np
import pytest

import wmenv
from wmenv.errors import InputError

SPEC = {"control": "keys", "width": 64, "height": 48}


class LazyModel:
    spec = SPEC

    def __init__(self, is_broken=False):
        self.is_broken, self.load_count = is_broken, 0

    def warm_up(self):
        self.load_count += 1
        if self.is_broken:
            raise OSError("the checkpoint is truncated")
        self.frames = np.zeros((1, 48, 64, 3), np.uint8)


class StatefulModel(LazyModel):
    def reset(self, start):
        pass

    def generate(self, control):
        return self.frames


class FunctionModel(LazyModel):
    def __call__(self, start, control):
        return self.frames


class BatchedModel(LazyModel):
    def reset_batch(self, starts):
        return np.zeros(len(starts))

    def generate_batch(self, state, control):
        return {"frames": np.stack([self.frames] * len(state)), "state": state}


parametrize_models = pytest.mark.parametrize("model_class", [StatefulModel, FunctionModel, BatchedModel])


@parametrize_models
def test_warm_up_is_called_once_per_instance(model_class, make_case):
    envs = [wmenv.WorldEnv(model := model_class()), wmenv.WorldEnv(model)]
    assert model.load_count == 0
    for env in envs * 2:
        env.reset(options={"case": make_case()})
        env.step("W")
    assert model.load_count == 1


@parametrize_models
def test_load_error_stops_an_evaluation(model_class, make_case):
    with pytest.raises(InputError, match=r"cannot be loaded: .*OSError: the checkpoint is truncated"):
        wmenv.evaluate(model := model_class(is_broken=True), [make_case(program="W:4")], seeds=3)
    assert model.load_count == 1


def test_each_copy_in_a_vector_env_is_warmed_up(make_case):
    env = wmenv.make_vec(StatefulModel(), 2)
    env.reset(options={"case": make_case()})
    assert env.step(np.zeros(2, int))[0].shape == (2, 48, 64, 3)
