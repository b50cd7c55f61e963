"""`wmenv play` in a real window, under Xvfb, with input events from xdotool."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import pytest

from wmenv.episodes import read_episode
from wmenv.play.desktop.drawing import ACCENT_COLOR

HEADLESS_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if "DISPLAY" not in name and "SDL_" not in name
}
PLAY_COMMAND = [sys.executable, "-m", "wmenv", "play"]
SMALL_SIZE_OPTIONS = ["--set", "width=312", "--set", "height=180"]
W_KEYCAP_PIXEL = (24, 54)  # (row, column) in the dashboard: on the W keycap, next to its label
SLOW_MODEL = """
import time

class Slow:
    spec = {"control": "keys", "width": 64, "height": 48, "chunks": [4]}

    def reset(self, start):
        pass

    def generate(self, control):
        open(__file__ + ".busy", "w").close()
        time.sleep(600)
"""


@pytest.fixture(scope="module")
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "832x584x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield HEADLESS_ENVIRONMENT | {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


class WindowDriver:
    def __init__(self, process, display):
        self.process, self.display = process, display

    def send_input(self, commands):
        subprocess.run(["xdotool", *commands.split()], env=self.display, check=True, timeout=120)

    def read_line(self):
        return self.process.stdout.readline().strip()

    def save_with_key(self, key):
        self.send_input(f"key {key}")
        return Path(self.read_line().removeprefix("saved "))

    def take_screenshot(self):
        return cv2.imread(str(self.save_with_key("c")))[..., ::-1]

    def wait_for_frame(self):
        while self.take_screenshot()[:200].mean() < 40:
            time.sleep(0.5)


@contextmanager
def open_window(display, *arguments):
    with subprocess.Popen(
        [*PLAY_COMMAND, *map(str, arguments)], env=display, stdout=subprocess.PIPE, text=True
    ) as process:
        (watchdog := threading.Timer(300, process.kill)).start()
        try:
            window = WindowDriver(process, display)
            window.send_input(f"search --sync --onlyvisible --pid {process.pid}")
            window.send_input("mousemove 400 200 sleep 0.5")
            window.wait_for_frame()
            yield window
            window.send_input("key Escape")
            assert process.wait(30) == 0
        finally:
            watchdog.cancel()
            process.kill()


@pytest.mark.slow
def test_window_retraces_saves_scores_and_replays_episode(display, cli, tmp_path):
    with open_window(display, "--case", "room:1", "--out", tmp_path, *SMALL_SIZE_OPTIONS) as window:
        start = window.take_screenshot()
        window.send_input("key h sleep 0.2")
        assert (window.take_screenshot() != start)[150:350, 200:600].mean() > 0.9
        window.send_input("key h keydown w keydown Right sleep 1.5")
        assert (
            tuple(window.take_screenshot()[480:][W_KEYCAP_PIXEL]) == ACCENT_COLOR != tuple(start[480:][W_KEYCAP_PIXEL])
        )
        window.send_input("keyup w keyup Right mousedown 1 mousemove_relative -- -80 0 mouseup 1 sleep 1 key b")
        result_line = window.read_line()
        directory = window.save_with_key("v")
    (result,) = cli("score", directory, "--json").results
    assert result_line == f"sim  room-1: memory score {result['score']:.1f}"
    assert result["score"] > 80
    assert {"W+→", "←", "→", "S+←"} <= {segment.keys for segment in read_episode(directory).applied.get_segments()}
    with open_window(display, "--replay", directory, "--fps", 30, "--out", tmp_path) as window:
        assert window.read_line() == result_line


@pytest.mark.slow
def test_window_responds_and_closes_while_model_is_busy(display, tmp_path):
    (model := tmp_path / "slow.py").write_text(SLOW_MODEL)
    with open_window(display, "--model", f"{model}:Slow", "--out", tmp_path) as window:
        window.send_input("key d")
        while not Path(f"{model}.busy").exists():
            assert window.process.poll() is None
            time.sleep(0.05)
        window.send_input("keydown w sleep 0.3")
        assert tuple(window.take_screenshot()[480:][W_KEYCAP_PIXEL]) == ACCENT_COLOR
        window.send_input("keyup w")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_missing_display_prints_one_line_error():
    process = subprocess.run(PLAY_COMMAND, env=HEADLESS_ENVIRONMENT, capture_output=True, text=True, timeout=120)
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (2, "", 1)
    assert "needs a display" in process.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "simm"], "did you mean 'sim'"),
        (["--case", "stret:1"], "street"),
        (["--case", "demo/memory"], "did you mean 'memory-00"),
        (["--image", "absent.png"], "No such file"),
        (["--case", "room:1", "--image", "a.png"], "not both"),
        (["--set", "widht=3"], "widht"),
        (["--image", Path(__file__).parents[2] / "docs/images/play.jpg"], "cannot start from an image"),
        (["--program", "Q:4"], "unknown key"),
        (["--model", "sim", "--model", "photo"], "add --web"),
        (["--port", "8000"], "needs --web"),
        (["--web", "--set", "widht=3"], "widht"),
        (["--replay", "."], "not a saved episode"),
        (["--replay", ".", "--model", "sim"], "takes only"),
    ],
)
def test_invalid_arguments_print_one_line_error(cli, monkeypatch, arguments, message):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    status, _, error = cli("play", *arguments)
    assert (status, error.count("\n")) == (2, 1)
    assert message in error
