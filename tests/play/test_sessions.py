"""Play sessions, without a window."""

import cv2
import numpy as np
import pytest

import wmenv
from support.play_models import WHOLE_CLIP, FakeModel
from support.processes import wait_until
from wmenv.actions import parse_action
from wmenv.episodes import VIDEO, read_episode, read_ground_truth
from wmenv.play import _configure_model
from wmenv.play.case_iterator import make_case_iterator
from wmenv.play.live import LiveSession
from wmenv.play.lockstep import Lockstep
from wmenv.play.playback import PlaybackSession
from wmenv.play.score_summary import ScoreSummary
from wmenv.recorder import BackgroundRecorder
from wmenv.video import open_video
from wmenv.worlds.registry import MODELS, ModelEntry


def tap_key(session, key):
    session.input_state.press_key(key)
    session.input_state.release_key(key)


def tap_and_wait(session, key, steps):
    end = session.view.step + steps
    tap_key(session, key)
    wait_until(lambda: session.view.step == end)


def save_episode(session):
    session.send_command("save")
    wait_until(lambda: session.view.notification.startswith("saved"))
    session.view.show_notification("")
    return max(session.output_directory.iterdir())


@pytest.fixture
def start_session(stub_scorers):
    sessions = []

    def create_session(session):
        sessions.append(session)
        session.start_worker()
        return session

    yield create_session
    for session in sessions:
        session.close()
        assert session.failure is None


@pytest.fixture
def start_live_session(start_session, tmp_path):
    def create_session(model):
        cases = make_case_iterator("room:0", None, None, 0)
        session = start_session(
            LiveSession("toy", lambda: wmenv.WorldEnv(model), cases, None, 1000, tmp_path, Lockstep())
        )
        wait_until(lambda: session._is_started or session.failure)
        return session

    return create_session


def test_slow_model_shows_busy_status_and_input_is_not_queued(start_live_session):
    session = start_live_session(model := FakeModel(permits=0, chunks=(4,)))
    tap_key(session, "W")
    wait_until(lambda: model.calls)
    assert session.view.busy_task[0] == "generating W"
    for key in "WWWSSAD":
        tap_key(session, key)
    model.permits.release(100)
    wait_until(lambda: session.view.step == 8 and not session.view.is_streaming)
    assert str(read_episode(save_episode(session)).applied) == "W:4 D:4"


def test_save_does_not_block_on_model(start_live_session):
    session = start_live_session(model := FakeModel(permits=1, chunks=(4,)))
    tap_and_wait(session, "W", 4)
    tap_key(session, "A")
    wait_until(lambda: len(model.calls) == 2)
    assert str(read_episode(save_episode(session)).applied) == "W:4"
    model.permits.release()


def test_session_handles_pause_step_reset_and_next_commands(start_live_session):
    session = start_live_session(FakeModel())
    tap_key(session, "W")
    wait_until(lambda: session.view.step > 3)  # the session keeps stepping without input
    session.send_command("pause")
    wait_until(lambda: not session.view.is_streaming)
    before = session.view.step
    session.send_command("step")
    wait_until(lambda: session.view.step > before and not session.view.is_streaming)
    assert session.view.step == before + 1
    session.send_command("reset")
    wait_until(lambda: session.view.step == 0)
    session.send_command("next")
    wait_until(lambda: session.view.title == "toy  room-1")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"chunks": (4,)}, "W:4 →:4 ←:4 S:4"),
        ({"chunks": (4,), "max_steps": 12}, "W:3 →:3 ←:3 S:3"),  # too few steps remain, so it restarts
    ],
)
def test_retrace_produces_memory_episode(start_live_session, spec, expected):
    session = start_live_session(FakeModel(**spec))
    tap_and_wait(session, "W", 4)
    tap_and_wait(session, "→", 4)
    session.send_command("back")
    wait_until(lambda: session.view.review and session.view.review.summary == ScoreSummary("stub result"))
    episode = read_episode(save_episode(session))
    assert (str(episode.applied), episode.task) == (expected, "memory")


def test_slow_model_finishes_retracing_while_suspended(start_live_session, monkeypatch):
    monkeypatch.setattr("wmenv.play.live.SLOW_CALL_SECONDS", -1)
    session = start_live_session(FakeModel(chunks=(4,)))
    tap_and_wait(session, "W", 4)
    session.is_suspended = True
    session.send_command("back")
    wait_until(lambda: session.view.review)
    assert session.view.step == 8


def test_retrace_is_exact_for_camera_model_with_unequal_chunks(start_live_session):
    session = start_live_session(FakeModel(control="camera", chunks=(2, 3)))
    tap_and_wait(session, "W", 2)
    tap_and_wait(session, "→", 3)
    session.send_command("back")
    wait_until(lambda: session.view.review)
    assert session.view.trajectory.pose == pytest.approx(np.eye(4))


@pytest.mark.parametrize("start", ["image", "prompt"])
def test_whole_clip_model_receives_drafted_program(start_live_session, start):
    session = start_live_session(model := FakeModel(start=start, **WHOLE_CLIP))
    for key in "WWAAD":
        tap_and_wait(session, key, 1)
    session.send_command("undo")
    wait_until(lambda: session.view.status == "W:2 A:2")
    assert not model.calls
    session.send_command("enter")
    wait_until(lambda: session.view.review)
    assert (len(model.calls), str(read_episode(save_episode(session)).applied)) == (1, "W:2 A:2")


def test_unsupported_key_shows_notification_and_session_continues(start_live_session):
    session = start_live_session(FakeModel(chunks=(2,), actions=["W"]))
    tap_key(session, "D")
    wait_until(lambda: session.view.notification == "this model cannot take D")
    tap_and_wait(session, "W", 2)
    session.send_command("back")
    wait_until(lambda: session.view.notification == "this model cannot take S")
    tap_and_wait(session, "W", 2)


def test_session_can_save_and_restart_after_model_crash(start_live_session):
    session = start_live_session(model := FakeModel(chunks=(2,)))
    tap_and_wait(session, "W", 2)
    model.should_crash = True
    tap_key(session, "W")
    wait_until(lambda: "out of memory" in session.view.status)
    assert str(read_episode(save_episode(session)).applied) == "W:2"
    model.should_crash = False
    session.send_command("reset")
    wait_until(lambda: session.view.step == 0)
    tap_and_wait(session, "S", 2)


def test_saved_simulator_episode_has_ground_truth(start_live_session):
    session = start_live_session(wmenv.WorldEnv(width=64, height=48).model)
    tap_key(session, "W")
    wait_until(lambda: session.view.step > 2)
    episode = read_episode(directory := save_episode(session))
    assert (episode.agent, episode.simulated) == ("Player", True)
    assert len(read_ground_truth(directory)["poses"]) == len(episode.applied) + 1


def test_playback_reproduces_saved_episode(start_live_session, start_session, tmp_path):
    session = start_live_session(FakeModel(chunks=(4,)))
    tap_and_wait(session, "W", 4)
    playback = start_session(PlaybackSession(save_episode(session) / VIDEO, 1000, tmp_path))
    wait_until(lambda: playback.view.review)
    assert playback.view.trajectory.positions == session.view.trajectory.positions
    assert playback.view.frame == pytest.approx(session.view.frame, abs=2)


@pytest.mark.parametrize("fps", [16, 29.97])
def test_repeated_snapshots_preserve_frame_order(fps):
    env = wmenv.WorldEnv(FakeModel(fps=fps))
    env.reset(seed=0)
    recorder = BackgroundRecorder(env)
    for steps in (1, 1, 2, 30, 0, 1, 12):
        for _ in range(steps):
            recorder.step_env(parse_action("W"))
        video = open_video(recorder.take_snapshot().result().video)
        assert [round(frame.mean() / 4) for frame in video] == list(range(len(recorder.actions) + 1))
    assert video.fps == pytest.approx(fps, rel=0.01)


def test_case_iterator_advances_through_suite_and_accepts_image(tmp_path):
    cases = make_case_iterator("demo/camera-001", None, "Custom.", 5)
    assert [(case.id, case.program, case.prompt, seed) for case, seed in (next(cases), next(cases))] == [
        ("camera-001", None, "Custom.", 5),
        ("control-000", None, "Custom.", 6),
    ]
    cv2.imwrite(image := str(tmp_path / "lane.png"), np.zeros((8, 8, 3), np.uint8))
    assert next(make_case_iterator(None, image, None, 0))[0].id == "lane"


def test_only_the_built_in_simulator_gets_the_simulator_defaults(monkeypatch):
    monkeypatch.setitem(MODELS, "sim-custom", ModelEntry(FakeModel, ""))
    for name in ("sim", "sim-frozen", "sim-ghost", "sim-custom", "sim_to_real:Model", "photo"):
        _, create_env, fps = _configure_model(name, {}, False, None)
        is_simulator = name in ("sim", "sim-frozen", "sim-ghost")
        assert (create_env.keywords.get("width"), fps) == ((832, 30) if is_simulator else (None, None)), name
