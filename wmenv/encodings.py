"""Encodes actions as keyboard and mouse arrays, or as text. `Program.poses` encodes them as camera matrices."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

from wmenv.actions import Action, parse_action
from wmenv.errors import UnsupportedError

# The wording is iWorld-Bench's prompt format: text-driven models were benchmarked with exactly these words.
TRANSLATION_PHRASES = {"W": "pushes forward", "S": "pulls back", "A": "moves to the left", "D": "moves to the right"}
ROTATION_PHRASES = {"↑": "tilts up", "↓": "tilts down", "→": "pans to the right", "←": "pans to the left"}
STATIONARY_TEXT = (
    "The camera's movement direction remains stationary (·). "
    "The rotation direction of the camera remains stationary (·)."
)
# Keys have a fixed speed. The benchmark's memory programs are 1.2 % slower and must still match.
SPEED_TOLERANCE = 0.02


@lru_cache(maxsize=256)
def to_keyboard_action(action: Action) -> Action:
    """Return the keyboard action that matches `action`, or raise UnsupportedError."""
    if action.down or action.roll:
        raise UnsupportedError(
            f"keys and text cannot rise, sink or roll, which {action.keys or 'this trajectory'} requires"
        )
    keyboard_action = parse_action(action.keys or "none")
    if not np.allclose(action, keyboard_action, rtol=SPEED_TOLERANCE, atol=0):
        raise UnsupportedError(
            "keys and text cannot follow a free camera trajectory: their directions and speed are fixed"
        )
    return keyboard_action


def as_keys(actions: Sequence[Action]) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, 4) keys W, S, A, D as 0 or 1, and (N, 2) mouse pitch and yaw as -1, 0 or 1, up and right positive."""
    right, _, forward, tilt, pan, _ = np.sign([to_keyboard_action(action) for action in actions]).T
    keys = np.column_stack([forward > 0, forward < 0, right < 0, right > 0])
    return keys.astype(np.float32), np.column_stack([tilt, pan]).astype(np.float32)


def as_text(actions: Sequence[Action]) -> str:
    """Return iWorld-Bench's sentences for each run of identical actions, in order."""
    return " ".join(as_captions(actions))


def as_captions(actions: Sequence[Action]) -> tuple[str, ...]:
    return tuple(_describe_action(action) for action, _ in groupby(map(to_keyboard_action, actions)))


def _describe_action(action: Action) -> str:
    pressed = str(action.keys).split("+")
    sentences = []
    for phrases, separator in ((TRANSLATION_PHRASES, "+"), (ROTATION_PHRASES, "")):
        if keys := [key for key in pressed if key in phrases]:
            sentences.append(f"The camera {' and '.join(phrases[key] for key in keys)} ({separator.join(keys)}).")
    return " ".join(sentences) or STATIONARY_TEXT
