"""Helpers for running the CLI in subprocesses, with a cheap model and metric."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

MODEL_SOURCE = """
import os, time
import numpy as np

class Slide:
    spec = {"control": "keys", "width": 64, "height": 48, "whole_clip": True, "max_steps": 80}

    def __init__(self, seconds=0.0, shade=0, checkpoint=None, api_key=None):
        assert api_key is None or api_key.startswith('sk-')
        self.seconds, self.shade = seconds, shade

    def reset(self, start):
        self.start = start

    def generate(self, control):
        if trace := os.environ.get("SLIDE_TRACE"):
            with open(trace, "a") as file:
                print(os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES"), os.environ.get("SLIDE_NODE"), file=file)
        time.sleep(self.seconds)
        fade = np.linspace(1, 0.5, control.steps)[:, None, None, None] / (1 + self.start.seed + self.shade)
        return (self.start.image * fade).astype(np.uint8)
"""


# Judges are pickled to worker processes, which can import this module but not a test module.
class RejectingJudge:
    name = "doubter"

    def answer(self, inquiry):
        return [item.make_answer(False, reason="<b>not</b> that I saw") for item in inquiry.items]


class BlockingJudge:
    """Blocks until `count` episodes are stored in `run`, then answers."""

    name = "blocking"

    def __init__(self, run, count):
        self.run, self.count = run, count

    def answer(self, inquiry):
        wait_until(lambda: len(list_episode_records(self.run)) == self.count)
        return [item.make_answer(True) for item in inquiry.items]


def make_suite(directory, count):
    """Write an iWorld-Bench suite of `count` control cases and a model file. Returns the `wmenv run` arguments."""
    (directory / "suite" / "assets").mkdir(parents=True)
    rows = ["sample_id,first_frame_path,control_txt_path"]
    for index in range(count):
        image = np.random.default_rng(index).integers(0, 100 + 10 * index, (6, 8, 3), np.uint8)
        cv2.imwrite(str(directory / "suite" / "assets" / f"{index}.png"), cv2.resize(image, (64, 48)))
        rows.append(f"s{index},assets/{index}.png,camera_1_{index % 4 + 1}_0.txt")
    (directory / "suite" / "metadata.csv").write_text("\n".join(rows))
    (directory / "model").mkdir()
    (directory / "model" / "slide.py").write_text(MODEL_SOURCE)
    model, suite = f"{directory / 'model' / 'slide.py'}:Slide", directory / "suite"
    return ["run", "--model", model, "--suite", str(suite), "--metrics", "brightness_consistency", "--json"]


def start_cli_process(*arguments, **options):
    command = [sys.executable, "-m", "wmenv", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes, **options)


def sort_results(results):
    return sorted(results, key=lambda result: (result["case"], result["seed"]))


def collect_results(process):
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    return sort_results(map(json.loads, out.splitlines()))


def list_episode_records(run):
    return sorted(Path(run).glob("*/[!.@]*/episode.json"))


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"condition not met within {timeout} s"
        time.sleep(0.01)


def is_alive(pid):
    try:
        os.kill(pid, 0)
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (ProcessLookupError, FileNotFoundError):
        return False


def snapshot_directory(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file() and path.suffix != ".log"}
