import json
import shutil
import sys

import cv2
import numpy as np
import pytest

from support.processes import BlockingJudge, list_episode_records, make_suite, snapshot_directory, sort_results
from wmenv import Case
from wmenv.checklists import Item
from wmenv.episodes import read_episode
from wmenv.evaluators.protocols import Scoring
from wmenv.runs import episode_store
from wmenv.runs.local_executor import LocalExecutor
from wmenv.runs.runner import RunConfig, execute_run, prepare_run


@pytest.fixture
def command(tmp_path):
    (tmp_path / "weights.pt").write_bytes(b"one")
    return [*make_suite(tmp_path, 1), "--set", f"checkpoint={tmp_path / 'weights.pt'}", "--out", tmp_path / "run"]


def append_text(path, text):
    path.write_text(path.read_text() + text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (None, ["--set", "shade=1"], "the default shade, not shade=1"),
        (None, ["--seed", "3"], "seed 0, not 3"),
        (lambda root: append_text(root / "model/slide.py", "# edited"), [], "another version of the model's source"),
        (lambda root: (root / "weights.pt").write_bytes(b"two"), [], "another version of the model's weights"),
        (
            lambda root: cv2.imwrite(str(root / "suite/assets/0.png"), np.zeros((48, 64), np.uint8)),
            [],
            "another version of this case or its first frame",
        ),
    ],
)
def test_resume_rejects_changed_generation_input(cli, command, tmp_path, change, options, reason):
    assert cli(*command).status == 0
    before = snapshot_directory(tmp_path / "run")
    if change:
        change(tmp_path)
    response = cli(*command, *options)
    assert (response.status, response.out, snapshot_directory(tmp_path / "run")) == (2, "", before)
    assert reason in response.err


@pytest.mark.slow
def test_resume_rejects_changed_settings_in_another_shard(cli, tmp_path):
    command = [*make_suite(tmp_path, 2), "--out", tmp_path / "run"]
    assert cli(*command, "--shard", "0/2").status == 0
    assert "the default shade, not shade=1" in cli(*command, "--shard", "1/2", "--set", "shade=1").err


@pytest.mark.slow
def test_config_can_change_if_all_episodes_failed(cli, command):
    assert cli(*command, "--set", "seconds=-1").results[0]["status"] == "failed"
    assert cli(*command).results[0]["status"] == "scored"


@pytest.mark.slow
def test_changed_metrics_and_moved_suite_only_rescore(cli, command, tmp_path):
    cli(*command)
    (record,) = list_episode_records(tmp_path / "run")
    before, moved = record.read_bytes(), shutil.move(tmp_path / "suite", tmp_path / "moved")
    (result,) = cli(*command, "--suite", moved, "--metrics", "color_temperature").results
    assert result["metrics"]["color_temperature"] is not None
    assert (record.read_bytes(), len(list(record.parent.glob("results/*")))) == (before, 2)


@pytest.mark.slow
def test_stored_run_rescores_without_model_or_suite(cli, command, tmp_path):
    expected = cli(*command).results
    for directory in ("model", "suite", *tmp_path.glob("run/*/*/results")):
        shutil.rmtree(tmp_path / directory)
    assert cli("score", tmp_path / "run", "--metrics", "brightness_consistency", "--json").results == expected


@pytest.mark.slow
def test_replaced_video_invalidates_cached_result(cli, command, tmp_path):
    cli(*command)
    (video,) = tmp_path.glob("run/*/*/video.mp4")
    video.write_bytes(bytes(video.stat().st_size))
    assert cli(*command).results[0]["status"] == "failed"


@pytest.mark.slow
def test_additional_seeds_extend_run(cli, command, tmp_path):
    first = cli(*command).results
    results = sort_results(cli(*command, "--seeds", "3").results)
    assert [result["seed"] for result in results] == [0, 1, 2] and results[:1] == first
    assert len({result["metrics"]["brightness_consistency"] for result in results}) == 3


@pytest.mark.slow
def test_run_records_provenance(cli, command, tmp_path):
    cli(*command, "--set", "seconds=0.3")
    (record,) = list_episode_records(tmp_path / "run")
    episode, (cache_file,) = read_episode(record.parent), record.parent.glob("results/*")
    assert episode.seconds >= 0.3 and episode.settings["seconds"] == 0.3
    assert episode.machine["numpy"] == json.loads(cache_file.read_text())["packages"]["numpy"] == np.__version__
    assert episode.machine["cpu"] and episode.machine["worker's numpy"] == np.__version__


@pytest.mark.slow
def test_api_key_reaches_model_is_not_stored_and_can_change(cli, command, tmp_path):
    launcher = f"launcher=env HF_TOKEN=sk-two {sys.executable}"
    assert cli(*command, "--set", "api_key=sk-one", "--set", launcher).status == 0
    assert not [
        path
        for path, content in snapshot_directory(tmp_path / "run").items()
        if b"sk-one" in content or b"sk-two" in content
    ]
    assert cli(*command, "--set", "api_key=sk-three").status == 0


def test_video_without_record_is_quarantined(tmp_path):
    (directory := tmp_path / "case").mkdir()
    (directory / "video.mp4").write_bytes(b"old")
    episode_store.write_episode_atomically(directory, {"video.mp4": b"new", "episode.json": b'{"format": 1}'})
    episode_store.write_episode_atomically(directory, {"video.mp4": b"late", "episode.json": b'{"format": 1}'})
    assert (directory / "video.mp4").read_bytes() == b"new"
    assert sorted(video.read_bytes() for video in tmp_path.rglob("video.mp4")) == [b"new", b"old"]


@pytest.mark.slow
def test_gpus_option_starts_one_replica_per_entry(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SLIDE_TRACE", str(tmp_path / "trace"))
    response = cli(*make_suite(tmp_path, 6), "--set", "seconds=2", "--gpus", "4,5+6", "--out", tmp_path / "run")
    models = {tuple(line.split()[:2]) for line in (tmp_path / "trace").read_text().splitlines()}
    assert (response.status, sorted(gpus for _, gpus in models)) == (0, ["4", "5,6"])


@pytest.mark.parametrize(("workers", "expected"), [(1, ()), (2, ["0,1", "2,3"]), (3, list("0123")), (6, list("0123"))])
def test_assign_devices_splits_visible_gpus(monkeypatch, workers, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
    assert LocalExecutor(workers).assign_devices() == expected


@pytest.mark.slow
def test_scoring_does_not_block_generation(tmp_path):
    items = [Item("same", "Is it the same room?", "identity")]
    cases = [Case(id=str(n), scene="room:1", program="W:4", task="state", checklist=items) for n in range(3)]
    scoring = Scoring.choose(metrics="checklist", judge=BlockingJudge(tmp_path, len(cases)))
    plan = prepare_run(RunConfig(["sim"], cases, tmp_path, settings={"sim": {"width": 64, "height": 48}}))
    assert [result.metrics["checklist"] for result in execute_run(plan, scoring)] == [1, 1, 1]


@pytest.mark.parametrize("option", [("--shard", "3/2"), ("--shard", "2"), ("--gpus", "0 1"), ("--task", "memry")])
def test_invalid_option_exits_2_and_creates_no_directory(cli, command, tmp_path, option):
    response = cli(*command, *option)
    assert (response.status, response.err.count("\n"), (tmp_path / "run").exists()) == (2, 1, False)
