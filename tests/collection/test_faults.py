"""`wmenv collect` after a failed write, a kill or a failed first attempt."""

import signal

import numpy as np
import pytest

from support.batched_models import Stateful
from support.full_disk import limit_file_size
from support.processes import start_cli_process, wait_until
from wmenv.camera_files import read_camera
from wmenv.collection import store
from wmenv.collection.store import list_episode_directories
from wmenv.worlds.registry import MODELS, ModelEntry

SMALL_SIM = "collect", "--model", "sim", "--set", "width=64", "--set", "height=48", "--steps", 4


class Terminating(Stateful):
    """Terminates at the second frame of a chunk, and has poses for the whole chunk."""

    def __init__(self, pose_count=5):
        super().__init__(chunks=(4,), control="camera")
        self.pose_count = pose_count

    def generate(self, control):
        self.poses = np.concatenate([np.eye(4)[None], control.poses])
        return super().generate(control) | {"terminated": np.arange(4) == 1}

    def truth(self):
        return {"poses": self.poses[: self.pose_count]}


def read_episode_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.glob("episode-*/*")}


def test_failed_write_leaves_no_episode_and_resumes(cli, tmp_path):
    cli(*SMALL_SIM, "--out", tmp_path, "--episodes", 1)
    with limit_file_size(2000):  # poses.txt fits, and the video does not
        failed = cli(*SMALL_SIM, "--out", tmp_path, "--episodes", 2)
    assert failed.status and f"{tmp_path / 'episode-000001'}: File too large" in failed.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["collection.json", "episode-000000"]
    assert cli(*SMALL_SIM, "--out", tmp_path, "--episodes", 2).out.endswith("has 2 episodes\n")
    (tmp_path / "episode-000000/video.mp4").unlink()
    assert "episode-000000 has no video.mp4" in cli(*SMALL_SIM, "--out", tmp_path, "--episodes", 2).err


@pytest.mark.slow
def test_killed_collection_resumes_to_the_same_files(cli, tmp_path):
    process = start_cli_process(*SMALL_SIM, "--out", tmp_path / "killed", "--episodes", 1000)
    try:
        wait_until(lambda: list_episode_directories(tmp_path / "killed"))
    finally:
        process.kill()
        process.communicate()
    assert process.returncode == -signal.SIGKILL
    episode_count = len(list_episode_directories(tmp_path / "killed")) + 1
    for name in ("killed", "uninterrupted"):
        assert cli(*SMALL_SIM, "--out", tmp_path / name, "--episodes", episode_count).status == 0
    assert read_episode_files(tmp_path / "killed") == read_episode_files(tmp_path / "uninterrupted")


def test_collection_without_episodes_accepts_other_options(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "terminating", ModelEntry(Terminating, ""))
    command = "collect", "--model", "terminating", "--episodes", 1, "--out", tmp_path
    failed = cli(*command, "--steps", 4, "--set", "pose_count=2")
    assert failed.status == 2 and "truth() has 2 poses for 3 frames" in failed.err
    assert cli(*command, "--steps", 4).status == 0
    assert len(read_camera(tmp_path / "episode-000000/poses.txt")) == 3


def test_collection_stops_if_another_process_restarts_it_with_other_options(cli, tmp_path, monkeypatch):
    def replace_config(recording):
        store.open_collection(tmp_path, store.CollectionConfig(steps=9, seed=0))

    monkeypatch.setattr("wmenv.collection.collector.find_rejection_reason", replace_config)
    failed = cli(*SMALL_SIM, "--out", tmp_path, "--episodes", 1)
    assert failed.status == 2 and "another process" in failed.err and not list_episode_directories(tmp_path)
