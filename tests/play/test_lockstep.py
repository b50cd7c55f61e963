"""Several sessions that share one input."""

import pytest

from support.play_models import FakeModel
from support.processes import wait_until
from wmenv.episodes import read_episode


@pytest.fixture
def start_group(make_group):
    groups = []

    def create_group(*models):
        groups.append(group := make_group(*models))
        group.start_workers()
        wait_until(
            lambda: all(session.view.frame is not None and not session.view.status for session in group.sessions)
        )
        return group

    yield create_group
    for group in groups:
        group.close()
        group.raise_failure()


def list_steps(group):
    return [session.view.step for session in group.sessions]


def tap_key(group, key):
    group.input_state.set_pressed_keys(frozenset({key}))
    group.input_state.set_pressed_keys(frozenset())


def save_programs(group):
    group.send_command("save")
    wait_until(lambda: all(session.view.notification.startswith("saved") for session in group.sessions))
    return [str(read_episode(directory).applied) for directory in group.output_directory.iterdir()]


def test_fast_model_waits_for_slow_model_and_both_take_the_same_actions(start_group):
    group = start_group(FakeModel(), slow_model := FakeModel(permits=0, chunks=(4,)))
    tap_key(group, "W")
    wait_until(lambda: list_steps(group) == [4, 0])
    tap_key(group, "A")
    tap_key(group, "→")
    slow_model.permits.release(100)
    wait_until(lambda: list_steps(group) == [8, 8])
    group.send_command("back")
    wait_until(lambda: all(session.view.review for session in group.sessions))
    assert save_programs(group) == ["W:4 →:4 ←:4 S:4"] * 2


def test_step_counts_stay_within_one_chunk_when_chunk_sizes_differ(start_group):
    group = start_group(FakeModel(chunks=(4,)), FakeModel(chunks=(3,)))
    for expected in ([4, 6], [8, 9], [12, 12], [16, 18]):
        tap_key(group, "W")
        wait_until(lambda expected=expected: list_steps(group) == expected)


def test_free_running_models_record_identical_programs(start_group):
    group = start_group(FakeModel(), FakeModel())
    for key in "WA→":
        group.input_state.set_pressed_keys(frozenset({key}))
        wait_until(lambda key=key: all(session.view.applied.keys == key for session in group.sessions))
    group.input_state.set_pressed_keys(frozenset())
    group.send_command("back")
    wait_until(lambda: all(session.view.review for session in group.sessions))
    first_program, second_program = save_programs(group)
    assert first_program == second_program


def test_crashed_model_does_not_block_the_others_and_rejoins_on_reset(start_group):
    group = start_group(FakeModel(chunks=(2,)), crashing_model := FakeModel(chunks=(2,)))
    crashing_model.should_crash = True
    for expected in ([2, 0], [4, 0]):
        tap_key(group, "W")
        wait_until(lambda expected=expected: list_steps(group) == expected)
    crashing_model.should_crash = False
    group.send_command("reset")
    wait_until(lambda: list_steps(group) == [0, 0] and not group.sessions[1].view.status)
    tap_key(group, "W")
    wait_until(lambda: list_steps(group) == [2, 2])
