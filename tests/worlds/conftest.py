import json
import os
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from wmenv import Case


@pytest.fixture(scope="session")
def image_path(tmp_path_factory):
    """Return the path of a first frame with texture at several scales."""
    rng = np.random.default_rng(0)
    layers = [cv2.resize(rng.random((9 * n, 16 * n, 3)), (640, 360), interpolation=cv2.INTER_CUBIC) for n in (1, 3, 8)]
    path = tmp_path_factory.mktemp("images") / "first.png"
    cv2.imwrite(str(path), (np.mean(layers, axis=0) * 400 - 72).clip(0, 255).astype(np.uint8))
    return str(path)


@pytest.fixture
def make_case(image_path):
    def build_case(program="W:2", prompt="A room.", name="one"):
        return Case(id=name, image=image_path, program=program, prompt=prompt)

    return build_case


@pytest.fixture
def model_reference():
    return lambda name: f"{Path(__file__).with_name('fake_models.py')}:{name}"


@pytest.fixture
def worker_python():
    """Return WMENV_OTHER_PYTHON, a Python 3.8 with only numpy, or else this interpreter."""
    return os.environ.get("WMENV_OTHER_PYTHON", sys.executable)


class EventLog:
    def __init__(self, path):
        self.path = path

    def read_events(self, name=None):
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        return [event for event in map(json.loads, lines) if name in (None, event["event"])]

    def wait_for_exit(self):
        """Wait up to 5 s for every logged process to exit, and return the PIDs still alive."""
        deadline = time.monotonic() + 5
        while (alive := [e["pid"] for e in self.read_events() if _is_alive(e["pid"])]) and time.monotonic() < deadline:
            time.sleep(0.02)
        return alive


def _is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.fixture
def event_log(tmp_path):
    return EventLog(tmp_path / "event_log")
