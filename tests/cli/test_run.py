import shutil

import pytest

import wmenv
from wmenv.cli import main

SETTINGS = {"width": 160, "height": 96}
RUN_ARGUMENTS = (
    *("run", "--model", "sim-frozen", "--model", "sim", "--suite", "demo", "--cases", "1"),
    *(f"--set={name}={value}" for name, value in SETTINGS.items()),
)


@pytest.fixture(scope="module")
def completed_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    assert main([*RUN_ARGUMENTS, "--out", str(out), "--workers", "2"]) == 0
    return out


@pytest.fixture
def run(completed_run, tmp_path):
    return shutil.copytree(completed_run, tmp_path / "run")


def read_mtimes(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_repeated_run_writes_nothing_and_ranks_models(cli, run):
    before = read_mtimes(run)
    response = cli(*RUN_ARGUMENTS, "--out", run)
    assert read_mtimes(run) == before
    assert [line.split()[0] for line in response.out.splitlines()[2:4]] == ["sim", "sim-frozen"]


@pytest.mark.slow
def test_resume_restores_missing_episode_and_corrupt_result(cli, run):
    expected = cli(*RUN_ARGUMENTS, "--out", run, "--json").results
    shutil.rmtree(run / "sim" / "control-000")
    next(run.glob("sim-frozen/camera-000/results/*")).write_text('{"format": 1, "sco')
    assert sorted(cli(*RUN_ARGUMENTS, "--out", run, "--json").results, key=str) == sorted(expected, key=str)
    assert len(expected) == 6


@pytest.mark.slow
def test_score_and_evaluate_match_run_results(cli, run):
    expected = [result for result in cli(*RUN_ARGUMENTS, "--out", run, "--json").results if result["model"] == "sim"]
    assert sorted(cli("score", run / "sim", "--json").results, key=str) == sorted(expected, key=str)
    in_memory = wmenv.evaluate("sim", "demo", cases_per_group=1, settings=SETTINGS).results
    assert [(result.score, result.metrics) for result in in_memory] == [
        (result["score"], result["metrics"]) for result in expected
    ]


def test_resume_rejects_different_seed_without_writing(cli, run):
    before = read_mtimes(run)
    response = cli(*RUN_ARGUMENTS, "--out", run, "--seed", "1")
    assert (response.status, read_mtimes(run)) == (2, before)
    assert "seed 0, not 1" in response.err


def test_run_rejects_newer_format_version(cli, run):
    record = run / "sim" / "control-000" / "episode.json"
    record.write_text(record.read_text().replace('"format":1', '"format":99'))
    assert "upgrade wmenv" in cli(*RUN_ARGUMENTS, "--out", run).err


@pytest.mark.parametrize(
    ("arguments", "suggestion"),
    [(("--model", "simm", "--suite", "demo"), "sim"), (("--model", "sim", "--suite", "iworld_sim"), "iworld-sim")],
)
def test_unknown_name_prints_suggestion_and_creates_no_directory(cli, tmp_path, arguments, suggestion):
    response = cli("run", *arguments, "--out", tmp_path / "run")
    assert (response.status, response.out, response.err.count("\n")) == (2, "", 1)
    assert f"did you mean {suggestion!r}" in response.err
    assert not (tmp_path / "run").exists()
