"""A controllable model for the tests of `wmenv play`."""

import threading

import numpy as np

WHOLE_CLIP = {"whole_clip": True, "chunks": (4,), "max_steps": 16}


class FakeModel:
    """Each frame is 4 gray levels brighter than the last. Each `generate` call acquires one semaphore permit."""

    def __init__(self, permits=10**6, **spec):
        self.spec = {"control": "keys", "width": 32, "height": 16, **spec}
        self.permits, self.calls, self.should_crash = threading.Semaphore(permits), [], False

    def reset(self, start):
        self.frame_count, self.start = 0, start
        return np.zeros((16, 32, 3), np.uint8)

    def generate(self, control):
        self.calls.append(control)
        self.permits.acquire()
        assert not self.should_crash, "out of memory"
        count = control.steps + (self.spec.get("start") == "prompt")
        first, self.frame_count = self.frame_count + 1, self.frame_count + count
        return [np.full((16, 32, 3), 4 * number % 256, np.uint8) for number in range(first, first + count)]
