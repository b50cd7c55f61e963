from collections import Counter

import numpy as np
import pytest

from wmenv import encodings
from wmenv.actions import (
    ALL_ACTIONS,
    KEYBOARD_ACTIONS,
    Action,
    action_from_ids,
    as_action,
    get_action_ids,
    parse_action,
)
from wmenv.errors import InputError, UnsupportedError


def test_dictionary_has_729_actions_and_81_keyboard_actions():
    assert len(set(ALL_ACTIONS)) == 729
    assert set(KEYBOARD_ACTIONS) == {action for action in ALL_ACTIONS if not action.down and not action.roll}


def test_difficulty_counts_axes():
    assert Counter(action.difficulty for action in KEYBOARD_ACTIONS) == {1: 9, 2: 24, 3: 32, 4: 16}
    assert max(action.difficulty for action in ALL_ACTIONS) == 6


def test_action_round_trips_through_keys_ids_and_inverse():
    for action in ALL_ACTIONS:
        assert (
            parse_action(action.keys)
            == action_from_ids(*get_action_ids(action))
            == action.inverse().inverse()
            == action
        )
        assert action.inverse() in ALL_ACTIONS


@pytest.mark.parametrize("value", [12, np.int64(12), np.array(12), "W+→", "right + w", (0, 0, 0.025, 0, 0.75, 0)])
def test_as_action_accepts_index_keys_or_vector(value):
    assert as_action(value) == Action(forward=0.025, pan=0.75)


@pytest.mark.parametrize("value", [81, -1, 1.5, None, [1, 2], [np.nan] * 6])
def test_as_action_rejects_invalid_values(value):
    with pytest.raises(InputError, match="is not an action"):
        as_action(value)


def test_parse_action_suggests_closest_key():
    with pytest.raises(InputError, match="did you mean 'left'"):
        parse_action("lefft")


def test_parse_action_rejects_opposite_keys():
    with pytest.raises(InputError, match="opposite"):
        parse_action("W+S")


def test_to_matrix_uses_opencv_axes():
    optical_axis = np.array([0, 0, 1, 0])
    assert parse_action("D").to_matrix()[:3, 3] == pytest.approx([0.025, 0, 0])
    assert (parse_action("→").to_matrix() @ optical_axis)[0] == pytest.approx(np.sin(np.radians(0.75)))
    assert (parse_action("↑").to_matrix() @ optical_axis)[1] == pytest.approx(-np.sin(np.radians(0.75)))


def test_as_keys_encodes_keyboard_and_mouse():
    keys, mouse = encodings.as_keys([parse_action("W+A+↑"), parse_action("S+←")])
    assert keys.tolist() == [[1, 0, 1, 0], [0, 1, 0, 0]]
    assert mouse.tolist() == [[1, 0], [0, -1]]


def test_as_text_describes_repeated_action_once():
    actions = [parse_action("W")] * 3 + [parse_action("↑")]
    assert encodings.as_text(actions) == "The camera pushes forward (W). The camera tilts up (↑)."


@pytest.mark.parametrize(
    "action", [parse_action("W+rise"), parse_action("roll-left"), Action(right=0.01, forward=0.02)]
)
def test_as_keys_rejects_non_keyboard_actions(action):
    with pytest.raises(UnsupportedError):
        encodings.as_keys([action])
