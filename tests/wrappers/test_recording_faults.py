"""A failed write or a crashed model loses no recorded episode."""

import numpy as np
import pytest

import wmenv
from support.batched_models import Batched, Stateful
from support.full_disk import expect_failed_write
from wmenv.episodes import read_episode
from wmenv.errors import ModelError
from wmenv.wrappers import Record, vector

OPTIONS = {"context": np.zeros((1, 6, 8, 3), np.uint8)}


def list_saved_programs(directory):
    return sorted(str(read_episode(path).applied) for path in directory.iterdir())


def test_episode_is_saved_at_the_next_reset_after_a_failed_write(tmp_path):
    env = Record(wmenv.WorldEnv(Stateful(max_steps=1)), tmp_path)
    env.reset(options=OPTIONS)
    with expect_failed_write():
        env.step("W")
    assert list_saved_programs(tmp_path) == []
    env.reset(options=OPTIONS)
    env.close()
    assert list_saved_programs(tmp_path) == ["W:1"]


def test_vector_env_saves_every_row_after_failed_writes(tmp_path):
    envs = vector.Record(wmenv.make_vec(Batched(max_steps=2), 3), tmp_path)
    envs.reset(options=OPTIONS)
    envs.step(["W", "A", "S"])
    with expect_failed_write():
        envs.step(["W", "A", "S"])
    with expect_failed_write():
        envs.close()
    assert envs.unwrapped.closed and list_saved_programs(tmp_path) == []
    envs.close()
    assert list_saved_programs(tmp_path) == ["A:2", "S:2", "W:2"]


def test_frames_are_saved_if_a_crashed_model_has_no_ground_truth(tmp_path):
    class Crashing(Stateful):
        def truth(self):
            return {"frame": self.frame}

    env = Record(wmenv.WorldEnv(model := Crashing()), tmp_path)
    env.reset(options=OPTIONS)
    env.step("W")
    del model.frame
    with pytest.raises(ModelError):
        env.step("W")
    env.reset(options=OPTIONS)
    assert list_saved_programs(tmp_path) == ["W:1"]
