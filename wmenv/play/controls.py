"""The key bindings of both front ends. Keys have SDL's scancode names, which are positions on a US keyboard."""

from wmenv.play.input_state import BOOST_KEY, IDLE_KEY

MOTION_KEYS = {
    "W": "W", "S": "S", "A": "A", "D": "D", "UP": "↑", "DOWN": "↓", "LEFT": "←", "RIGHT": "→",
    "E": "rise", "Q": "sink", "Z": "roll-left", "X": "roll-right",
    "SPACE": IDLE_KEY, "LSHIFT": BOOST_KEY, "RSHIFT": BOOST_KEY,
}  # fmt: skip

COMMAND_KEYS = {
    "P": "pause", "PERIOD": "step", "R": "reset", "N": "next", "B": "back", "V": "save", "RETURN": "enter",
    "BACKSPACE": "undo", "C": "screenshot", "M": "mouse", "H": "help", "ESCAPE": "escape",
}  # fmt: skip

HELP_ROWS = (
    ("W A S D", "move"),
    ("arrows", "look"),
    ("drag, or M", "look with the mouse"),
    ("E Q,  Z X", "rise and sink,  roll (camera models)"),
    ("Shift", "three times as fast (camera models)"),
    ("Space", "stand still while time passes"),
    ("B", "retrace the trajectory, and score memory"),
    ("V,  C", "save the episode,  a screenshot"),
    ("P,  .", "pause,  one step"),
    ("R,  N", "restart,  next scene"),
    ("Enter,  Backspace", "generate the program,  undo its last segment"),
)
