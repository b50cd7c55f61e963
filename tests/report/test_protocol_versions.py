"""Results of the current protocol, of its previous version, and of metrics that the report has no list of."""

import csv
import math
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from support.browser import wait_for_text
from support.factories import read_report_tables, write_fake_run
from wmenv.evaluators.metrics import METRICS
from wmenv.evaluators.tasks import TASKS, Task
from wmenv.results import Timeline

EXPLANATION = "From frame 62 the <left> third of the scene changes."


def write_current_run(run, model, task_score, world_quality):
    fields = {"task_score": task_score, "metrics": {"world_quality": world_quality}, "explanation": EXPLANATION}
    scores = [task_score * world_quality] * 6
    return write_fake_run(run, model, scores, scoring="current", protocol="wmenv/2", **fields)


def test_report_shows_score_factors_and_explanation(cli, tmp_path):
    write_current_run(tmp_path, "noise", 96, 0.25)
    write_current_run(tmp_path, "good", 80, 0.75)
    assert "good ranks first" in cli("report", tmp_path).out
    tables = read_report_tables(tmp_path / "report")
    assert [(row["score"], row["task score"], row["world quality"]) for row in tables["ranking"]] == [
        (60, 80, 0.75),
        (24, 96, 0.25),
    ]
    assert [(row["quality"], row["control"]) for row in tables["quality-and-control"]] == [(75, 80), (25, 96)]
    with (tmp_path / "report" / "tables" / "episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        row = next(csv.DictReader(file))
    assert (float(row["task_score"]), row["explanation"]) == (96, EXPLANATION)


def test_compare_shows_score_factors_and_explanation(cli, tmp_path):
    base, new = write_current_run(tmp_path, "a", 80, 0.75), write_current_run(tmp_path, "b", 96, 0.25)
    (comparison,) = cli("compare", base, new, "--json").results
    assert comparison["factors"] == {"task_score": [80, 96], "world_quality": [0.75, 0.25]}
    assert EXPLANATION in cli("compare", base, new).out


def test_report_selects_highest_version_regardless_of_modification_time(cli, tmp_path):
    for file in write_current_run(tmp_path, "m", 80, 0.5).glob("*/results/*.json"):
        os.utime(file, (1, 1))
    write_fake_run(tmp_path, "m", [99] * 6, protocol="wmenv/1")
    assert "mean score of 40.0" in cli("report", tmp_path).out
    output = cli("report", tmp_path, "--protocol", "wmenv/1").out
    assert "mean score of 99.0" in output and "Run `wmenv score RUN`" in output


def test_versions_are_never_mixed(cli, tmp_path):
    old, older = (write_fake_run(tmp_path, model, [99] * 6, protocol="wmenv/1") for model in ("old", "older"))
    new = write_current_run(tmp_path, "new", 80, 0.5)
    for call in (cli("report", tmp_path), cli("compare", old, new), cli("compare", new, old)):
        assert call.status == 2 and "on the run of old to update it" in call.err
    call = cli("compare", older, old)
    assert call.status == 0 and "under wmenv/1" in call.out


@pytest.mark.slow
def test_score_updates_stored_run(cli, tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "stored" / "format-1", tmp_path / "run")
    assert "These results use wmenv/1" in cli("report", run, "--details", 0).out
    assert "task score" in cli("score", run).out
    assert "wmenv/1" not in cli("report", run, "--details", 0).out
    assert 0 < read_report_tables(run / "report")["ranking"][0]["world quality"] <= 1


def test_metric_attributes_determine_ranking_and_curves(browser, cli, tmp_path, monkeypatch):
    for name, label, higher_is_better in (("test_error", "Test error", False), ("test_gain", "Gain (dB)", True)):
        attributes = {"value_range": (0, math.inf), "higher_is_better": higher_is_better, "description": "A test."}
        monkeypatch.setitem(METRICS, name, replace(METRICS["world_quality"], label=label, **attributes))
    monkeypatch.setitem(TASKS, "forecast", Task("forecast", ["test_error", "test_gain"]))
    timeline = Timeline([4, 8], None, {"test_error": [0.5, 2.5], "test_gain": [31.5, 22.25]})
    for model, error in (("a", 2.5), ("b", 1.25)):
        metrics = {"test_error": error, "test_gain": 27}
        write_fake_run(tmp_path, model, [None] * 6, task="forecast", metrics=metrics, timeline=timeline)
    output = cli("report", tmp_path).out
    assert "b ranks first of 2 models, with a mean test error of 1.25" in output and "incomplete" not in output
    assert r"b & \textbf{1.25}" in (tmp_path / "report" / "tables" / "metrics.tex").read_text()
    browser.get((tmp_path / "report" / "index.html").as_uri())
    wait_for_text(browser, "article h3", "2.50\na")
    plots = browser.find_element("tag name", "article").find_elements("tag name", "figure")
    assert "lower is better" in plots[0].text and "32" in plots[1].text.split() and "Gain (dB)" in plots[1].text
    assert "lower is better" in browser.find_element("id", "metric-test_error").text
