from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wmenv
from wmenv.actions import parse_action
from wmenv.agents import Replay, rollout
from wmenv.recorder import BackgroundRecorder
from wmenv.video import open_video
from wmenv.wrappers import Record

CASE = wmenv.Case(id="test", scene="room:1")
FORWARD = parse_action("W")


@pytest.fixture
def env():
    return wmenv.WorldEnv(width=64, height=48)


def start_recorder(env, plan=None):
    env.reset(seed=0, options={"case": CASE, "plan": plan})
    return BackgroundRecorder(env)


def test_background_recorder_matches_record_wrapper(env):
    recorder = start_recorder(env, "W:3 →:3")
    for action in env.plan:
        recorder.step_env(action)
    actual = recorder.take_snapshot().result()
    expected = rollout(Record(env), Replay("W:3 →:3"), CASE)["recording"]
    assert actual.episode == expected.episode and actual.episode.simulated
    assert actual.video == expected.video
    np.testing.assert_equal(actual.truth, expected.truth)


@pytest.mark.slow
def test_snapshot_from_another_thread_has_one_pose_per_frame(env):
    recorder = start_recorder(env)
    recorder.step_env(FORWARD)
    with ThreadPoolExecutor(1) as executor:
        stepping = executor.submit(lambda: [recorder.step_env(FORWARD) for _ in range(40)])
        recordings = [recorder.take_snapshot().result() for _ in range(10)]
        stepping.result()
    for recording in recordings:
        frame_count = len(list(open_video(recording.video)))
        assert len(recording.truth["poses"]) == frame_count == len(recording.episode.applied) + 1


def test_detached_recorder_keeps_ground_truth_after_reset(env):
    recorder = start_recorder(env)
    recorder.step_env(FORWARD)
    recorder.detach_model()
    env.reset(seed=1)
    assert len(recorder.take_snapshot().result().truth["poses"]) == 2
