import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import wmenv
from wmenv.actions import parse_action
from wmenv.agents import GoAndReturn, RandomKeys, Replay, rollout
from wmenv.errors import InputError, ModelError, UnsupportedError
from wmenv.wrappers import Record

GENERATION_MODES = {
    "per-frame": {},
    "chunked": {"chunks": (8, 12)},
    "whole-clip": {"chunks": (4,), "whole_clip": True, "max_steps": 32},
}


class FrameIndexModel:
    """A model that fills each frame with its index."""

    def __init__(self, control="keys", **spec):
        self.spec = {"control": control, "width": 32, "height": 16, **spec}

    def reset(self, start):
        self.calls = []

    def generate(self, control):
        frame_count = sum(call.steps for call in self.calls)
        self.calls.append(control)
        return np.broadcast_to(
            np.arange(frame_count + 1, frame_count + 1 + control.steps, dtype=np.uint8)[:, None, None, None],
            (control.steps, 16, 32, 3),
        )


def make_case(program):
    return wmenv.Case(id="test", scene="room:0", program=program)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Sim", "SimAmnesiac", "SimJittery", "SimSluggish"])
def test_registered_env_passes_gymnasium_checker(name):
    env = gym.make(f"wmenv/{name}-v0", width=64, height=48)
    check_env(env.unwrapped)
    assert env.reset(seed=0)[0].shape == (48, 64, 3)


@pytest.mark.parametrize("control", ["keys", "text", "camera"])
@pytest.mark.parametrize("mode", GENERATION_MODES)
def test_rollout_supports_every_control_type_and_generation_mode(control, mode):
    env = wmenv.WorldEnv(FrameIndexModel(control, **GENERATION_MODES[mode]))
    check_env(env, skip_render_check=True)
    episode = rollout(Record(env), Replay(), make_case("W:16 S:16"))["recording"].episode
    assert str(episode.applied) == "W:16 S:16"
    assert env.frame[0, 0, 0] == 32
    assert [call.steps for call in env.model.calls] == {"chunked": [8, 12, 12], "whole-clip": [32]}.get(mode, [1] * 32)


@pytest.mark.parametrize("control", ["keys", "camera"])
def test_retimed_plan_keeps_return_segment(control):
    env = wmenv.WorldEnv(FrameIndexModel(control, **GENERATION_MODES["whole-clip"]))
    episode = rollout(Record(env), Replay(), make_case("W:40 S:40"))["recording"].episode
    assert (str(episode.asked), str(episode.applied), episode.task) == ("W:40 S:40", "W:16 S:16", "memory")


def test_step_rejects_action_that_differs_from_plan():
    env = wmenv.WorldEnv(FrameIndexModel())
    env.reset(seed=0, options={"plan": "W:4"})
    with pytest.raises(InputError, match="the plan has W"):
        env.step("S")


def test_live_action_repeats_for_whole_chunk():
    env = wmenv.WorldEnv(FrameIndexModel(chunks=(3,)))
    env.reset(seed=0)
    applied = [env.step(keys)[4]["applied"].keys for keys in "WSSADD"]
    assert applied == list("WWWAAA")


def test_max_steps_truncates_unless_chained():
    for chain, expected_truncations in ((False, [False] * 3 + [True]), (True, [False] * 8)):
        env = wmenv.WorldEnv(FrameIndexModel(chunks=(4,), whole_clip=True, max_steps=4), chain=chain)
        env.reset(seed=0)
        assert [env.step("W")[3] for _ in expected_truncations] == expected_truncations
        assert env.chained == chain


def test_limit_episode_length_only_shortens_current_episode():
    env = wmenv.WorldEnv(FrameIndexModel())
    env.reset(seed=0)
    env.limit_episode_length(2)
    env.limit_episode_length(5)
    assert [env.step("W")[3] for _ in range(2)] == [False, True]
    env.reset(seed=0)
    assert env.episode_length is None
    env.step("W")
    with pytest.raises(InputError, match="max_steps"):
        env.limit_episode_length(1)
    env.truncate_after_next_step()
    assert env.step("W")[3]


def test_route_stops_at_chunk_end_or_truncation():
    env = wmenv.WorldEnv(FrameIndexModel(chunks=(3,), max_steps=9))
    env.reset(seed=0)
    for expected in ((6, False), (9, True)):
        env.batch.apply_routes([0], [[parse_action("W")] * 4])
        assert (env.episode.step_count, env.episode.truncated) == expected and env.frame.max() == expected[0]


def test_reset_rejects_unsupported_plan_before_generation():
    model = FrameIndexModel("text")
    with pytest.raises(UnsupportedError, match="cannot rise"):
        wmenv.WorldEnv(model).reset(options={"plan": "W:4 rise:4"})
    assert not hasattr(model, "calls")


def test_wrong_frame_shape_raises_model_error():
    env = wmenv.WorldEnv(FrameIndexModel(width=48))
    env.reset(seed=0)
    with pytest.raises(ModelError, match="shape"):
        env.step(0)


def test_unknown_model_or_case_suggests_closest_name():
    with pytest.raises(InputError, match="did you mean 'sim-frozen'"):
        wmenv.WorldEnv("sim-frozn")
    with pytest.raises(InputError, match="did you mean 'memory-001'"):
        wmenv.WorldEnv().reset(options={"case": "demo/memory001"})


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_env_batches_frames_and_infos(mode):
    envs = gym.make_vec("wmenv/Sim-v0", 2, mode, {"context": "spawn"} if mode == "async" else {}, width=64, height=48)
    envs.reset(seed=0)
    frames, *_, info = envs.step(np.array([9, 3]))
    envs.close()
    assert frames.shape == (2, 48, 64, 3)
    assert list(info["applied"]) == [parse_action("W"), parse_action("→")]


def test_go_and_return_ends_at_initial_pose():
    recording = rollout(Record(wmenv.WorldEnv(width=64, height=48)), GoAndReturn("W:5 →:7"))["recording"]
    assert str(recording.episode.applied) == "W:5 →:7 ←:7 S:5"
    assert recording.truth["poses"][-1] == pytest.approx(np.eye(4), abs=1e-5)


def test_random_agent_is_deterministic_per_seed():
    def record_episode(seed):
        return rollout(Record(wmenv.WorldEnv(FrameIndexModel())), RandomKeys(hold=2), make_case("W:12"), seed)[
            "recording"
        ].episode

    assert record_episode(1).applied == record_episode(1).applied != record_episode(2).applied


@pytest.mark.parametrize("chunk", [1, 3])
def test_observations_do_not_alias_model_buffer(chunk):
    class BufferReusingModel(FrameIndexModel):
        buffer = np.zeros((chunk, 16, 32, 3), np.uint8)

        def generate(self, control):
            self.buffer[:] = super().generate(control)
            return self.buffer

    env = wmenv.WorldEnv(BufferReusingModel(chunks=(chunk,)), render_mode="rgb_array")
    env.reset(seed=0)
    frames = [env.step("W")[0] for _ in range(6)]
    assert [frame.max() for frame in frames] == [1, 2, 3, 4, 5, 6]
    frames[-1][:] = 0
    assert env.render().min() == 6
