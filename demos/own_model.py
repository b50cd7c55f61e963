"""A class with key control, one frame per call. Usage: wmenv check demos/own_model.py:Slide --set speed=4"""

import numpy as np


class Slide:
    def __init__(self, speed=2):
        self.spec = {"control": "keys", "width": 320, "height": 192, "actions": ["none", "A", "D"]}
        self.speed = speed

    def reset(self, start):
        self.frame = start.image

    def generate(self, control):
        _, _, left, right = control.keys[0]
        self.frame = np.roll(self.frame, self.speed * int(left - right), axis=1)
        return [self.frame]
