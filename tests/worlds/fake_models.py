"""Fake models for the tests. They run on Python 3.8 and do not import wmenv."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np


class PromptDrivenModel:
    """Simulates the failure that the prompt names, and appends each lifecycle event to `event_log`."""

    def __init__(self, event_log, width=32, height=16, checkpoint=None):
        self.spec = {"control": "keys", "width": width, "height": height, "chunks": [2]}
        self.event_log = event_log
        self.log_event("constructed", python=sys.version_info[:2])

    def log_event(self, event, **fields):
        with open(self.event_log, "a") as file:  # noqa: PTH123
            file.write(json.dumps({"event": event, "pid": os.getpid(), **fields}) + "\n")

    def reset(self, start):
        self.start = start
        self.log_event("reset", prompt=start.prompt, rank=os.environ.get("RANK"))

    def generate(self, control):
        behavior = self.start.prompt
        print("from Python")
        ctypes.CDLL(None).write(1, b"from C\n", 7)
        subprocess.run(["sh", "-c", "echo from a child; cat"], check=True)
        if behavior in ("hang", "segfault", "spawn"):
            self.log_event("child", pid=subprocess.Popen(["sleep", "600"]).pid)
        if behavior == "raise":
            raise RuntimeError("CUDA out of memory")
        if behavior == "hang":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            ctypes.PyDLL(None).sleep(600)  # holds the GIL
        if behavior == "segfault":
            ctypes.string_at(0)
        if behavior == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if behavior == "exit":
            sys.exit(3)
        return [np.roll(self.start.image, step + 1, axis=1) for step in range(control.steps)]

    def close(self):
        self.log_event("closed")


class MissingRequirementModel:
    spec = {"control": "camera", "width": 32, "height": 16}  # noqa: RUF012

    @staticmethod
    def preflight(settings):
        return {"missing": ["libexample is missing: install it"]}


def function_without_spec(start, control):
    return [start.image]


class LazyLoadingModel(PromptDrivenModel):
    def __init__(self, event_log, broken=False, checkpoint=None):
        super().__init__(event_log)
        self.spec["actions"], self.broken = ["W", "none"], broken

    def warm_up(self):
        self.log_event("warmed")
        if self.broken:
            raise OSError("the checkpoint is truncated")


class SlowLoadingModel:
    def __init__(self):
        time.sleep(600)


class DistributedModel:
    """Sums a rank-specific value over all ranks, so that the frame shows that every rank ran."""

    spec = {"control": "keys", "width": 32, "height": 16}  # noqa: RUF012

    def __init__(self):
        import torch.distributed

        torch.distributed.init_process_group("gloo")

    def reset(self, start):
        pass

    def generate(self, control):
        import torch.distributed

        print("rank", torch.distributed.get_rank(), "is running")
        frames = torch.full((1, 3, 16, 32), torch.distributed.get_rank() + 10, dtype=torch.uint8)
        torch.distributed.all_reduce(frames)
        return frames
