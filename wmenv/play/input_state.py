"""Converts pressed keys and mouse motion to actions. The front end writes, and the session threads read."""

import threading

import numpy as np

from wmenv.actions import DEGREES_PER_STEP, KEYS, Action, parse_action

IDLE_KEY, BOOST_KEY = "none", "hurry"
BOOST_FACTOR = 3.0
DEGREES_PER_PIXEL = 0.15
MAX_PENDING_DEGREES = 30.0  # so that rotation stops soon after the mouse does, however slow the model is
MAX_MOUSE_DEGREES_PER_STEP = 4.0  # within the range that camera pose estimation can track


class InputState:
    """Has no input queue: of all key presses since the last action, only the latest combination counts."""

    def __init__(self) -> None:
        self.pressed_keys: frozenset[str] = frozenset()
        self._tapped_keys: frozenset[str] = frozenset()
        self._pending_rotation = np.zeros(2)  # tilt and pan, in degrees
        self._lock = threading.Lock()

    def press_key(self, key: str) -> None:
        with self._lock:
            self._tapped_keys = self.pressed_keys = self.pressed_keys | {key}

    def release_key(self, key: str) -> None:
        with self._lock:
            self.pressed_keys -= {key}

    def set_pressed_keys(self, keys: frozenset[str]) -> None:
        """Replace all pressed keys at once, so that no action is polled from a part of a combination."""
        with self._lock:
            if keys - self.pressed_keys:
                self._tapped_keys = keys
            self.pressed_keys = keys

    def add_mouse_motion(self, right: float, down: float) -> None:
        """Accumulate a mouse displacement, in pixels."""
        with self._lock:
            self._pending_rotation = (self._pending_rotation + DEGREES_PER_PIXEL * np.array([-down, right])).clip(
                -MAX_PENDING_DEGREES, MAX_PENDING_DEGREES
            )

    def clear_pending(self) -> None:
        with self._lock:
            self._tapped_keys, self._pending_rotation = frozenset(), np.zeros(2)

    def poll_action(self, variable_speed: bool, frames: int = 1) -> Action | None:
        """Return the action for the next `frames` frames, or None if there is no input."""
        with self._lock:
            keys, self._tapped_keys = (
                (self.pressed_keys - {BOOST_KEY} and self.pressed_keys) or self._tapped_keys,
                frozenset(),
            )
            action = _combine_keys(keys).scale_by(BOOST_FACTOR if variable_speed and BOOST_KEY in keys else 1)
            if not any(action[3:]):
                action = Action(*action[:3], *self._consume_rotation(variable_speed, frames))
        return action if any(action) or IDLE_KEY in keys else None

    def _consume_rotation(self, variable_speed: bool, frames: int) -> list[float]:
        """Return (tilt, pan) in degrees per step, quantized to the 8 arrow directions so that keys can express it."""
        magnitudes = np.abs(self._pending_rotation)
        if magnitudes.max() < DEGREES_PER_STEP / 2 * (1 if variable_speed else frames):
            return []
        direction = np.sign(self._pending_rotation) * (magnitudes > magnitudes.max() / 2)
        direction /= np.linalg.norm(direction)
        speed = (
            min(MAX_MOUSE_DEGREES_PER_STEP, self._pending_rotation @ direction / frames)
            if variable_speed
            else DEGREES_PER_STEP
        )
        self._pending_rotation = self._pending_rotation - direction * speed * frames
        return (direction * speed + 0.0).tolist()


def _combine_keys(keys: frozenset[str]) -> Action:
    """Return the action for `keys`, in which opposite keys cancel."""
    pressed = {KEYS[key]: key for key in keys if key in KEYS}
    return parse_action(
        "+".join(key for (axis, sign), key in pressed.items() if (axis, -sign) not in pressed) or IDLE_KEY
    )
