"""The key bindings by pygame scancode, so that WASD has the same shape on every keyboard layout."""

import pygame

from wmenv.play import controls

MOTION_KEYS = {getattr(pygame, f"KSCAN_{name}"): key for name, key in controls.MOTION_KEYS.items()}
COMMAND_KEYS = {getattr(pygame, f"KSCAN_{name}"): command for name, command in controls.COMMAND_KEYS.items()}
HELP_ROWS = (*controls.HELP_ROWS, ("H,  Esc", "this help,  quit"))
