"""Backward compatibility with released storage formats. Never rewrite these directories; add one per release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from wmenv.episodes import read_episode, read_ground_truth
from wmenv.io.storage import compute_fingerprint
from wmenv.suites import load_suite
from wmenv.suites.digests import compute_case_digests

RELEASE_0_3 = Path(__file__).with_name("release-0.3")


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda directory: directory.name)
def run(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "run")


@pytest.mark.slow
def test_released_episode_loads_and_rescores(cli, run):
    episode = read_episode(directory := run / "sim" / "control-000")
    assert (str(episode.applied), episode.case.scene, episode.settings["width"]) == ("W+→:80", "hills:815000", 64)
    assert read_ground_truth(directory)["poses"].shape == (81, 4, 4)
    assert cli("score", run, "--json").results[0]["score"] > 90


def test_report_reads_released_cached_result(cli, run, tmp_path):
    assert cli("report", run, "--out", tmp_path / "report").status == 0
    assert "99.5" in "".join(file.read_text(encoding="utf-8") for file in (tmp_path / "report").rglob("*.md"))


def test_load_suite_reads_released_suite():
    """The suite was built by `wmenv cases` from a simulator episode. Its clips are omitted."""
    cases = load_suite(Path(__file__).with_name("suite-1"))
    assert [case.ranking_column for case in cases] == ["control-1", "control-2", "memory", "memory", "camera", "camera"]
    assert all(len(case.program) and case.intrinsics for case in cases)
    assert compute_fingerprint(compute_case_digests(cases)) == "60f72231e6c380c4"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["run", "native-run"])
def test_rescoring_reproduces_results_of_release_0_3(cli, tmp_path, name):
    (path,) = (RELEASE_0_3 / name).glob("*/*/results/*.json")
    expected = json.loads(path.read_text(encoding="utf-8"))["result"]
    run = shutil.copytree(RELEASE_0_3 / name, tmp_path / "run", ignore=shutil.ignore_patterns("results"))
    (actual,) = cli("score", run, "--json").results
    assert actual["score"] == pytest.approx(expected["score"], abs=2)
    assert actual["metrics"] == pytest.approx(expected["metrics"], abs=0.03)
    assert (actual["task"], actual["gates"]) == (expected["task"], expected["gates"])


@pytest.mark.slow
def test_report_reads_result_of_release_0_3(cli, tmp_path):
    run = shutil.copytree(RELEASE_0_3 / "run", tmp_path / "run")
    assert cli("report", run, "--out", tmp_path / "report").status == 0
    assert "97.7" in "".join(file.read_text(encoding="utf-8") for file in (tmp_path / "report").rglob("*.md"))


def test_native_actions_and_context_of_release_0_3_load():
    (case,) = load_suite(RELEASE_0_3 / "suite")
    (directory,) = (RELEASE_0_3 / "native-run").glob("*/episode-000000")
    assert (case.task, len(case.context), np.shape(case.actions)) == ("prediction", 1, (11, 1))
    assert np.array_equal(read_episode(directory).native_actions, case.actions)
    assert compute_fingerprint(compute_case_digests([case])) == "da955f11444a0a2d"
