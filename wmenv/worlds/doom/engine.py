"""Controls one ViZDoom process: places its camera, and returns what it renders."""

import math
import shutil
import weakref
from contextlib import chdir
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np
import vizdoom
from vizdoom import Button, GameVariable

from wmenv.errors import ModelError
from wmenv.worlds.doom.level import EYE_HEIGHT

RENDER_WIDTHS = (320, 640, 1024, 1600)
"""The 4:3 resolutions in use. At other aspect ratios the engine redefines the field of view."""
BUTTONS = (
    Button.MOVE_FORWARD_BACKWARD_DELTA,
    Button.MOVE_LEFT_RIGHT_DELTA,
    Button.MOVE_UP_DOWN_DELTA,
    Button.TURN_LEFT_RIGHT_DELTA,
)
# A horizontal button value is an acceleration, and the vertical one a velocity, in these fractions of a map unit.
THRUST_RESOLUTION, CLIMB_RESOLUTION = 32, 128
MAX_THRUST, MAX_SPEED, MAX_CLIMB = 50, 1.5, 768
POSITION_TOLERANCE = 0.03
MAX_TICS = 2000
# The renderer's trigonometric tables have 8192 entries per turn.
ANGLE_RESOLUTION = 360 / 8192
SPAWN_TICS = 8  # the player ignores input at first


class EngineView(NamedTuple):
    """One frame of a level camera, since the engine can only imitate pitch, by shearing."""

    image: np.ndarray
    position: np.ndarray
    """(x, y, z) in map units."""
    yaw: float
    """Degrees, counterclockwise from +x."""
    focal_length: float
    """Horizontal, in pixels."""


class DoomEngine:
    def __init__(self, wad: Path, min_width: int) -> None:
        self._width = next((width for width in RENDER_WIDTHS if width >= min_width), RENDER_WIDTHS[-1])
        game = self._game = vizdoom.DoomGame()
        directory = mkdtemp(prefix="wmenv-vizdoom-")
        self.close = weakref.finalize(self, _close_game, game, directory)
        game.set_doom_game_path(str(wad))
        game.set_screen_resolution(getattr(vizdoom.ScreenResolution, f"RES_{self._width}X{self._width * 3 // 4}"))
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_window_visible(False)
        game.set_render_hud(False)
        game.set_render_weapon(False)
        game.set_render_messages(False)
        game.set_render_screen_flashes(False)
        game.set_available_buttons(list(BUTTONS))
        game.set_episode_start_time(SPAWN_TICS)
        game.add_game_args("-nomonsters +movebob 0 +sv_cheats 1")
        with chdir(directory):  # the engine writes its configuration to its working directory
            game.init()

    def load_level(self, name: str, position: np.ndarray) -> None:
        """Restart the level `name`, with the camera above the (x, y) of `position`."""
        self._game.set_doom_map(name)
        self._game.set_seed(0)
        self._game.new_episode()
        # With noclip2 the player flies without bobbing, picks nothing up and triggers nothing.
        for command in ("god", "noclip2", f"warp {position[0]:.0f} {position[1]:.0f}"):
            self._game.send_game_command(command)
        self._game.make_action([0] * len(BUTTONS), SPAWN_TICS)

    def render_view(self, position: np.ndarray, yaw: float, field_of_view: int) -> EngineView:
        """Move the camera to `position` and `yaw`, and render with this horizontal `field_of_view` in degrees."""
        if self._read_variables("CAMERA_FOV")[0] != field_of_view:
            self._game.send_game_command(f"fov {field_of_view}")
        for _ in range(MAX_TICS):
            self._game.make_action(self._compute_buttons(position, yaw))
            *actual_position, actual_yaw, actual_field_of_view = self._read_variables(
                "CAMERA_POSITION_X", "CAMERA_POSITION_Y", "CAMERA_POSITION_Z", "CAMERA_ANGLE", "CAMERA_FOV"
            )
            if np.abs(actual_position - position).max() < POSITION_TOLERANCE and actual_field_of_view == field_of_view:
                return EngineView(
                    self._game.get_state().screen_buffer,
                    np.array(actual_position),
                    actual_yaw // ANGLE_RESOLUTION * ANGLE_RESOLUTION,
                    self._width / 2 / math.tan(math.radians(field_of_view / 2)),
                )
        raise ModelError(f"ViZDoom's camera did not reach {position.round(2)} within {MAX_TICS} tics")

    def _compute_buttons(self, target: np.ndarray, yaw: float) -> list[float]:
        """Return the button values that bring the player closest to `target` and `yaw` in one tic."""
        x, y, feet_height, velocity_x, velocity_y, current_yaw = self._read_variables(
            "POSITION_X", "POSITION_Y", "POSITION_Z", "VELOCITY_X", "VELOCITY_Y", "ANGLE"
        )
        # Complex numbers, so that a product rotates them.
        velocity = complex(target[0] - x, target[1] - y)
        velocity /= max(1, abs(velocity) / MAX_SPEED)
        thrust = (velocity - complex(velocity_x, velocity_y)) * np.exp(-1j * math.radians(yaw)) * THRUST_RESOLUTION
        forward, right = np.clip(np.round([thrust.real, -thrust.imag]), -MAX_THRUST, MAX_THRUST)
        # A climb of 0 would keep the previous vertical velocity.
        climb = np.clip(round((target[2] - feet_height - EYE_HEIGHT) * CLIMB_RESOLUTION) or 1, -MAX_CLIMB, MAX_CLIMB)
        return [forward, right, float(climb), (current_yaw - yaw + 180) % 360 - 180]

    def _read_variables(self, *names: str) -> list[float]:
        return [self._game.get_game_variable(getattr(GameVariable, name)) for name in names]


def _close_game(game: vizdoom.DoomGame, directory: str) -> None:
    game.close()
    shutil.rmtree(directory)
