"""Tests the Ray executor, including a real two-node cluster in a network namespace that has only loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.processes import list_episode_records, make_suite, snapshot_directory, sort_results
from wmenv.errors import WmenvError
from wmenv.evaluators.protocols import Scoring

ray = pytest.importorskip("ray")
ray_executor = pytest.importorskip("wmenv.runs.ray_executor")

UNSHARE_COMMAND = ["unshare", "--map-root-user", "--net", "--mount-proc", "--pid", "--fork", "--kill-child"]
CASE_COUNT = 8


@pytest.mark.slow
def test_run_survives_node_failure_and_matches_local_results(cli, tmp_path):
    if subprocess.run(["sh", "-c", " ".join([*UNSHARE_COMMAND, "true"])], capture_output=True).returncode:
        pytest.skip("needs network and mount namespaces")
    inputs, private, out, trace = (tmp_path / name for name in ("inputs", "private", "out", "trace"))
    private.mkdir()
    local = [*make_suite(inputs, CASE_COUNT), "--set", "seconds=1"]
    # Without a provider, Ray asks the cloud's metadata service which one it is on.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    settings = {
        "HOME": str(tmp_path),
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # which makes every node's address loopback
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_health_check_initial_delay_ms": "0",
        "SLIDE_TRACE": str(trace),
    }
    script = [sys.executable, Path(__file__).with_name("two_node_cluster.py"), inputs, private, out]
    remote = [*(argument.replace(str(inputs), str(private)) for argument in local), "--batch-size", "2"]
    process = subprocess.run(
        [*UNSHARE_COMMAND, *script, *remote], env=os.environ | settings, capture_output=True, text=True, timeout=400
    )
    assert process.returncode == 0, process.stderr
    assert all(line.startswith("{") for line in process.stdout.splitlines()), process.stdout
    results = sort_results(map(json.loads, process.stdout.splitlines()))
    assert results == sort_results(cli(*local, "--workers", "2", "--out", tmp_path / "local").results)

    job_starts = [line.split()[1:] for line in trace.read_text().splitlines()]
    assert {tuple(location) for location in job_starts} == {("0", "head"), ("0", "worker")}
    assert len(job_starts) > len(list_episode_records(out)) == CASE_COUNT

    before = snapshot_directory(out)
    assert sort_results(cli(*local, "--out", out).results) == results
    assert {path: content for path, content in snapshot_directory(out).items() if path in before} == before


@pytest.fixture
def mock_cluster(monkeypatch):
    """Return a function that mocks a cluster with the specified node resources, without starting Ray."""

    def set_nodes(*nodes):
        monkeypatch.setattr(ray, "init", lambda *_, **__: None)
        monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": "dead" not in node, "Resources": node} for node in nodes])

    return set_nodes


@pytest.mark.parametrize(
    ("nodes", "options", "expected"),
    [
        ([{"CPU": 1}], ["--ray", ""], "--ray requires a cluster address"),
        ([{"CPU": 1, "GPU": 2}], ["--gpus", "1.5"], "such as 2 or 0.5"),
        ([{"CPU": 1, "GPU": 1}, {"GPU": 1}, {"GPU": 2, "dead": 1}], ["--gpus", "2"], "has 2 GPUs"),
        ([{"GPU": 1}], [], "a CPU for scoring"),
    ],
)
def test_invalid_address_or_unsatisfiable_resources_exit_2(cli, mock_cluster, tmp_path, nodes, options, expected):
    mock_cluster(*nodes)
    response = cli("run", "--model", "sim", "--suite", "demo", "--out", tmp_path, "--ray", "pretend", *options)
    assert (response.status, response.err.count("\n")) == (2, 1) and expected in response.err


def test_ray_error_is_reduced_to_one_line(mock_cluster):
    mock_cluster({"CPU": 1})
    with pytest.raises(WmenvError, match=r"are kept: out of memory$"), ray_executor.RayExecutor("pretend"):
        raise ray.exceptions.OutOfMemoryError("out of memory\nand a page of advice")


def test_error_reports_number_of_failed_starts(monkeypatch):
    scheduler = ray_executor._RayScheduler([], [], Scoring.choose(), gpus=0)
    monkeypatch.setattr(scheduler, "_start_actor", lambda: None)
    monkeypatch.setattr(ray, "cluster_resources", dict)
    assert list(scheduler.iter_results(actor_count=3)) == []
    with pytest.raises(WmenvError, match="failed to start a model replica 12 times"):
        for _ in range(12):
            scheduler._handle_actor_failure((), "the node died")


def test_scoring_task_hides_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setattr(ray_executor.cv2, "setNumThreads", print)
    monkeypatch.setattr(ray_executor.ray_payloads, "score_from_payload", lambda: os.environ["CUDA_VISIBLE_DEVICES"])
    assert ray_executor._score_on_cpu() == ""
