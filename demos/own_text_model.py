"""A function with text control, one clip per call. Usage: wmenv check demos/own_text_model.py:slide"""

import numpy as np


def slide(start, control, speed=2):
    shifts = [speed * (("moves to the left" in text) - ("moves to the right" in text)) for text in control.captions]
    frame_shifts = np.array(shifts)[np.arange(control.steps) * len(shifts) // control.steps]
    return [np.roll(start.image, shift, axis=1) / 255 for shift in frame_shifts.cumsum()]


slide.spec = {"control": "text", "width": 320, "height": 192, "whole_clip": True, "chunks": [4], "max_steps": 80}
slide.spec |= {"actions": ["none", "A", "D"], "value_range": (0, 1)}
