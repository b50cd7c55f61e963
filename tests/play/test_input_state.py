import numpy as np
import pytest

from wmenv.actions import DEGREES_PER_STEP, parse_action
from wmenv.play.input_state import BOOST_KEY, DEGREES_PER_PIXEL, MAX_PENDING_DEGREES, InputState


def make_input_state(*keys):
    input_state = InputState()
    for key in keys:
        input_state.press_key(key)
    return input_state


def drain_actions(input_state, variable_speed):
    return list(iter(lambda: input_state.poll_action(variable_speed), None))


@pytest.mark.parametrize(
    ("keys", "expected"), [("WD↑←", "W+D+↑+←"), ("WS→", "→"), (["none"], "none"), ([BOOST_KEY, "W"], "W")]
)
def test_keys_combine_and_opposites_cancel(keys, expected):
    assert make_input_state(*keys).poll_action(variable_speed=False) == parse_action(expected)


def test_boost_key_scales_variable_speed_actions():
    assert make_input_state(BOOST_KEY, "W").poll_action(variable_speed=True) == parse_action("W").scale_by(3)
    assert make_input_state(BOOST_KEY).poll_action(variable_speed=True) is None


def test_only_latest_tap_is_polled():
    input_state = InputState()
    for key in "WWWWD":
        input_state.press_key(key)
        input_state.release_key(key)
    assert drain_actions(input_state, False) == [parse_action("D")]


@pytest.mark.parametrize("variable_speed", [True, False])
def test_mouse_motion_becomes_equivalent_key_rotations(variable_speed):
    input_state = InputState()
    input_state.add_mouse_motion(right=100, down=40)
    actions = drain_actions(input_state, variable_speed)
    assert all(action.keys for action in actions)
    assert np.sum(actions, axis=0)[3:5] == pytest.approx(DEGREES_PER_PIXEL * np.array([-40, 100]), abs=DEGREES_PER_STEP)


def test_pending_mouse_rotation_is_bounded():
    input_state = InputState()
    input_state.add_mouse_motion(right=100_000, down=0)
    assert sum(action.pan for action in drain_actions(input_state, True)) == pytest.approx(MAX_PENDING_DEGREES)
