"""Play with a model that returns rewards and terminates, or has native actions, and saving on a full disk."""

import gymnasium as gym
import numpy as np
import pytest

import wmenv
from support.full_disk import limit_file_size
from support.play_models import WHOLE_CLIP, FakeModel
from support.processes import wait_until
from wmenv.episodes import Episode, Recording, read_episode
from wmenv.errors import InputError, WmenvError
from wmenv.play.playback import PlaybackSession
from wmenv.play.score_summary import summarize_result
from wmenv.play.web.server import WebServer
from wmenv.programs import Program
from wmenv.video import encode_video


class TerminatingModel(FakeModel):
    """Each step has the reward 0.5, and the sixth terminates."""

    def generate(self, control):
        steps = self.frame_count + 1 + np.arange(control.steps)
        return {"frames": super().generate(control), "reward": np.full(control.steps, 0.5), "terminated": steps == 6}


@pytest.mark.parametrize("spec", [{}, {"chunks": (4,)}, WHOLE_CLIP])
def test_termination_ends_a_program_and_shows_the_reward(start_server, spec):
    _, group = start_server(TerminatingModel(**spec), FakeModel(**spec), fps=1000)
    for session in group.sessions:
        session.is_suspended = False
        session.run_program(Program.parse("W:12"))
    terminating, other = (session.view for session in group.sessions)
    wait_until(lambda: terminating.review and other.review)
    assert terminating.status.startswith("the model terminated the episode")
    assert [view.format_step_count() for view in (terminating, other)] == ["frame 6 of 12, reward 3", "frame 12 of 12"]
    group.send_command("save")
    wait_until(lambda: terminating.notification.startswith("saved"))
    assert str(read_episode(group.output_directory / terminating.notification[6:]).applied) == "W:6"
    group.send_command("reset")
    wait_until(lambda: terminating.format_step_count().startswith("frame 0") and terminating.total_reward is None)


def test_native_model_is_rejected(make_group):
    group = make_group(FakeModel(control="native", action_space=gym.spaces.Discrete(3)))
    with WebServer(group), pytest.raises(InputError, match=r"toy0 has a native action space.*--replay"):
        wait_until(group.raise_failure)


@pytest.mark.parametrize(
    ("program", "fields", "expected_distance"),
    [("", {"native_actions": (0, 1, 2, 1, 0, 2)}, 0), ("", {"imported": True}, 0), ("W:2", {"imported": True}, 0.15)],
)
def test_replay_shows_every_frame(stub_scorers, tmp_path, program, fields, expected_distance):
    actions = Program.parse(program) if program else Program(())
    episode = Episode(model="a", case=wmenv.Case(id="a", scene="a:0"), seed=0, asked=actions, applied=actions, **fields)
    Recording(episode, encode_video([np.full((16, 32, 3), 30 * index, np.uint8) for index in range(7)], 16)).save_to(
        tmp_path
    )
    (session := PlaybackSession(tmp_path, 1000, tmp_path)).start_worker()
    wait_until(lambda: session.view.review or session.failure)
    session.close()
    assert session.view.format_step_count() == "frame 6 of 6" and session.view.frame == pytest.approx(180, abs=3)
    assert session.view.trajectory.positions[-1] == pytest.approx((0, expected_distance))


def test_failed_save_is_reported_when_the_server_stops(make_group, tmp_path, capsys):
    group = make_group(FakeModel(), FakeModel())
    with pytest.raises(WmenvError, match=r"not saved: .*File too large"), limit_file_size(100), WebServer(group):
        for session in group.sessions:
            session.is_suspended = False
            session.run_program(Program.parse("W:2"))
        wait_until(lambda: all(session.view.review for session in group.sessions))
        group.send_command("save")
        wait_until(lambda: all(session.view.notification.startswith("not saved") for session in group.sessions))
    assert not list(tmp_path.iterdir()) and "not saved" in capsys.readouterr().err


def test_summary_says_why_an_episode_without_a_command_has_no_score():
    frames = np.random.default_rng(0).integers(256, size=(1, 32, 32, 3), dtype=np.uint8).repeat(2, axis=0)
    summary = summarize_result(wmenv.score(frames, metrics="brightness_consistency"))
    assert summary.headline == "not scored" and "no camera command" in summary.explanation
