"""After any interruption, repeating the command gives the results of an uninterrupted run."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from support.processes import (
    collect_results,
    is_alive,
    list_episode_records,
    make_suite,
    snapshot_directory,
    sort_results,
    start_cli_process,
    wait_until,
)

CASE_COUNT = 8


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    return [*make_suite(tmp_path_factory.mktemp("input"), CASE_COUNT), "--set", "seconds=0.2"]


@pytest.fixture(scope="module")
def expected_results(command, tmp_path_factory):
    results = collect_results(start_cli_process(*command, "--out", tmp_path_factory.mktemp("unbroken")))
    assert len({result["metrics"]["brightness_consistency"] for result in results}) == CASE_COUNT
    return results


@pytest.mark.slow
@pytest.mark.parametrize(
    ("send_signal", "signal_number", "workers"),
    [(os.kill, signal.SIGKILL, 2), (os.kill, signal.SIGTERM, 1), (os.killpg, signal.SIGINT, 2)],
    ids=["kill -9", "SIGTERM", "Ctrl-C"],
)
def test_signal_loses_only_episodes_in_progress(
    command, expected_results, tmp_path, send_signal, signal_number, workers
):
    run, trace = tmp_path / "run", tmp_path / "trace"
    process = start_cli_process(
        *command, "--out", run, "--workers", workers, env=os.environ | {"SLIDE_TRACE": str(trace)}
    )
    wait_until(lambda: len(list_episode_records(run)) >= 2)
    send_signal(process.pid, signal_number)
    _, errors = process.communicate(timeout=60)  # the pipes close only after every child has exited
    # Only SIGINT allows cleanup. A child that is starting when its parent is killed may print a traceback.
    assert signal_number != signal.SIGINT or "Traceback" not in errors
    model_pids = {int(line.split()[0]) for line in trace.read_text().splitlines()}
    wait_until(lambda: not any(map(is_alive, model_pids)), 20)
    stored_records = {
        path: path.read_bytes() for path in list_episode_records(run) if path.with_name("video.mp4").exists()
    }
    assert len(trace.read_text().splitlines()) - workers <= len(stored_records) < CASE_COUNT
    assert collect_results(start_cli_process(*command, "--out", run)) == expected_results
    assert {path: path.read_bytes() for path in stored_records} == stored_records


@pytest.mark.slow
def test_run_reports_full_disk_and_resumes(command, expected_results, tmp_path):
    if subprocess.run(["sh", "-c", "unshare -rm true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace for a small disk")
    (disk := tmp_path / "disk").mkdir()
    run = shlex.join([sys.executable, "-m", "wmenv", *command, "--out", str(disk)])
    script = f"""mount -t tmpfs -o size=72k none {disk}; {run} >/dev/null; echo "exit $?" >&2
    mount -o remount,size=9m {disk}; {run}"""
    process = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True, timeout=300)
    assert "the disk is full; stored episodes are kept" in process.stderr and "exit 1" in process.stderr
    assert sort_results(map(json.loads, process.stdout.splitlines())) == expected_results


@pytest.mark.slow
def test_concurrent_runs_share_output_directory(command, expected_results, tmp_path):
    processes = [start_cli_process(*command, "--out", tmp_path) for _ in range(2)]
    assert [collect_results(process) for process in processes] == [expected_results, expected_results]
    assert len(list(tmp_path.rglob("video.mp4"))) == CASE_COUNT


@pytest.mark.slow
def test_concurrent_run_with_different_settings_is_rejected(command, tmp_path):
    processes = [start_cli_process(*command, "--set", f"shade={shade}", "--out", tmp_path) for shade in (0, 1)]
    errors = [process.communicate(timeout=300)[1] for process in processes]
    assert sorted(process.returncode for process in processes) == [0, 2]
    assert any("was generated with shade=" in text for text in errors)
    assert len({json.loads(path.read_text())["settings"]["shade"] for path in list_episode_records(tmp_path)}) == 1


@pytest.mark.slow
def test_shards_together_complete_run(command, expected_results, tmp_path):
    shards = [
        collect_results(process)
        for process in [start_cli_process(*command, "--out", tmp_path, "--shard", f"{i}/2") for i in (1, 2)]
    ]
    assert [len(shard) for shard in shards] == [CASE_COUNT // 2] * 2
    before = snapshot_directory(tmp_path)
    assert (
        collect_results(start_cli_process(*command, "--out", tmp_path))
        == expected_results
        == sort_results(shards[0] + shards[1])
    )
    assert snapshot_directory(tmp_path) == before
