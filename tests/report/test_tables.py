import csv
import os

import numpy as np
import pytest

from support.factories import make_case, read_report_tables, write_fake_run
from wmenv.results import SegmentReport

GATED = {"status": "gated", "score": 0, "gates": {"moved": False}, "notes": {"moved": "it stood still"}}


@pytest.fixture
def run_report(cli, tmp_path):
    def run_and_read_tables(*arguments):
        call = cli("report", *(arguments or [tmp_path / "run"]), "--out", tmp_path / "report")
        assert call.status == 0, call.err
        return read_report_tables(tmp_path / "report")

    return run_and_read_tables


def test_ranking_separates_consistent_difference_from_noise(run_report, tmp_path):
    base_scores, noise = np.linspace(10, 90, 20), np.resize([3, -2.9], 20)
    for model, scores in {"best": base_scores + 5, "b": base_scores + noise, "c": base_scores}.items():
        write_fake_run(tmp_path / "run", model, scores.tolist())
    tables = run_report()
    assert [(row["rank"], row["model"], row["tie group"]) for row in tables["ranking"]] == [
        (1, "best", ""),
        (2, "b", "a"),
        (3, "c", "a"),
    ]
    assert [row["gap to next"] for row in tables["ranking"]] == pytest.approx([4.95, 0.05, None])
    assert tables["ranking"][0]["score low"] < tables["ranking"][2]["score"]
    assert [row["verdict"] for row in tables["differences"]] == ["ahead", "ahead", "tie"]


def test_ranking_includes_zeros_and_excludes_unscored(run_report, tmp_path):
    scores = [90, 60, GATED, {"status": "failed", "gates": {}}, {"status": "unscored", "score": None, "gates": {}}]
    write_fake_run(tmp_path / "run", "m", scores, expected=6, gates={"moved": True})
    write_fake_run(tmp_path / "run", "few", [10, 10])
    write_fake_run(tmp_path / "run", "unstarted", [], expected=6)
    row, few, unstarted = run_report()["ranking"]
    assert (row["score"], row["scored"], row["expected"], row["score among passes"]) == (37.5, 2, 6, 75)
    assert row["moved %"] == pytest.approx(200 / 3, abs=1e-3)
    assert row["note"] == "incomplete: 2 of its 6 episodes have no score"
    assert few["note"] == "incomplete: it lacks 3 of the 5 cases"
    assert (unstarted["rank"], unstarted["score"], few["moved %"]) == (None, None, None)


def test_breakdown_tables_group_scores(run_report, tmp_path):
    cases = [
        make_case(0, program="→:4", labels=["indoor", "night"]),
        make_case(1, program="W+→:4", labels=["indoor"]),
        make_case(2, program="W:2 S:2"),
    ]
    turned = {"score": 80, "segments": [SegmentReport("→", (0, 4), 30, 12, 1.0, 6)]}
    write_fake_run(
        tmp_path / "run", "m", [turned, 40, 10], cases, metrics={"world_quality": 0.9, "sharpness_retention": 0.1}
    )
    tables = run_report()

    def get_scores(name):
        return {next(iter(row.values())): row["m"] for row in tables[name]}

    assert get_scores("by-task") == {"control": 60, "memory": 10}
    assert get_scores("by-difficulty") == {"1": 80, "2": 40}
    assert get_scores("by-action") == {"→": 80, "W+→": 40, "W S": 10}
    assert get_scores("by-label") == {"indoor": 60, "night": 80}
    assert (get_scores("turn-by-key"), get_scores("lag-by-key")) == ({"→": 40}, {"→": 6})
    assert [(row["quality"], row["control"]) for row in tables["quality-and-control"]] == [(90, 60)]


@pytest.mark.parametrize("field_name", ["protocol", "estimator", "tracker", "judge"])
def test_report_requires_common_scoring_setup(cli, run_report, tmp_path, field_name):
    write_fake_run(tmp_path / "run", "a", [10, 10], **{field_name: "one"})
    write_fake_run(tmp_path / "run", "b", [20, 20], **{field_name: "two"})
    call = cli("report", tmp_path / "run")
    assert (
        call.status == 2 and f"different {field_name}s" in call.err and "has one" in call.err and "has two" in call.err
    )
    assert not (tmp_path / "run" / "report").exists()
    write_fake_run(tmp_path / "run", "a", [30, 30], scoring="new", **{field_name: "two"})
    assert [row["score"] for row in run_report()["ranking"]] == [30, 20]
    assert cli("report", tmp_path / "run", f"--{field_name}", "one").status == 2


def test_report_selects_newest_complete_result(run_report, tmp_path):
    model_directory = write_fake_run(tmp_path / "run", "m", [10])
    os.utime(model_directory / "case-0" / "results" / "old.json", (1, 1))
    write_fake_run(tmp_path / "run", "m", [20], scoring="newer")
    write_fake_run(tmp_path / "run", "m", [None], scoring="one-metric")
    write_fake_run(tmp_path / "run", "m", [30], scoring="other", protocol="iworld/1")
    (model_directory / "case-0" / "results" / "broken.json").write_text("{")
    assert run_report()["ranking"][0]["score"] == 20
    assert run_report(tmp_path / "run", "--protocol", "iworld")["ranking"][0]["score"] == 30


def test_report_merges_shards_and_disambiguates_equal_names(run_report, tmp_path):
    write_fake_run(tmp_path / "a", "m", [10], [make_case(0), make_case(1)])
    write_fake_run(tmp_path / "b", "m", [30], [make_case(1), make_case(0)])
    write_fake_run(tmp_path / "c", "m", [50, 50], seed=1)
    rows = run_report(tmp_path / "a", tmp_path / "b", tmp_path / "c", tmp_path / "a")["ranking"]
    assert [(row["model"], row["score"], row["note"]) for row in rows] == [("m [c]", 50, ""), ("m [a]", 20, "")]


def test_iworld_table_marks_fidelity_per_column(run_report, tmp_path):
    metrics = {"brightness_consistency": 0.8, "memory_symmetry": 0.2, "trajectory_accuracy": 0.5}
    fidelity = dict.fromkeys(metrics, "exact") | {"trajectory_accuracy": "substitute: our poses"}
    scores = [50, {"metrics": metrics | {"memory_symmetry": 0.5}}, {"status": "failed", "metrics": {}}]
    cases = [make_case(0), make_case(1, program="W:2 S:2"), make_case(2)]
    write_fake_run(tmp_path / "run", "m", scores, cases, protocol="iworld/1", metrics=metrics, fidelity=fidelity)
    (row,) = run_report()["iworld"]
    assert {name: value for name, value in row.items() if value} == {
        "model": "m",
        "mean of 3 of 8 (substituted)": 0.6,
        "brightness consistency (exact)": 0.8,
        "trajectory accuracy (substituted)": 0.5,
        "memory symmetry (exact)": 0.5,
    }
    assert row["image quality (not measured)"] is None


def test_tables_escape_names_in_every_format(run_report, tmp_path):
    name, tables = "=1+1 <b>|a_b & 5% \\input{x} [a](b)", tmp_path / "report" / "tables"
    write_fake_run(tmp_path / "run", name, [10], [make_case(0, prompt="@cmd\nü", labels=["*x"])])
    assert run_report()["ranking"][0]["model"] == name
    with (tables / "episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["model"], row["prompt"]) == (f"'{name}", "'@cmd\nü")
    latex = r"=1+1 \textless{}b\textgreater{}\textbar{}a\_b \& 5\% \textbackslash{}input\{x\} {[}a{]}(b)"
    assert latex in (tables / "ranking.tex").read_text()
    assert " & {*}x " in (tables / "by-label.tex").read_text()
    assert r"=1+1 \<b\>\|a\_b \& 5% \\input{x} [a]\(b)" in (tables / "tables.md").read_text(encoding="utf-8")
    assert "<b>|" not in (tmp_path / "report" / "index.html").read_text(encoding="utf-8")


def test_report_removes_stale_files_and_keeps_user_files(cli, run_report, tmp_path):
    write_fake_run(tmp_path / "labelled", "m", [10], [make_case(0, labels=["night"])])
    write_fake_run(tmp_path / "run", "m", [10])
    run_report(tmp_path / "labelled")
    (tmp_path / "report" / "tables" / "mine.csv").touch()
    run_report()
    assert {file.name for file in (tmp_path / "report" / "tables").glob("*[le].csv")} == {"mine.csv"}
    assert "is not a report" in cli("report", tmp_path / "run", "--out", tmp_path / "labelled").err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["absent"], "absent: no such directory"),
        (["."], "not a run"),
        (["empty"], "no episode has been scored"),
        (["run", "--details", "some"], "a count or 'all'"),
        (["run", "--out", "page.html"], "--out must be a directory"),
        (["run", "--display-name", "n=New"], "did you mean 'm'"),
        (["run", "--protocol", "iworld"], "wmenv score"),
    ],
)
def test_report_prints_one_line_for_invalid_arguments(cli, tmp_path, monkeypatch, arguments, expected):
    monkeypatch.chdir(tmp_path)
    write_fake_run(tmp_path / "run", "m", [10])
    write_fake_run(tmp_path / "empty", "m", [], expected=2)
    call = cli("report", *arguments)
    assert call.status == 2 and expected in call.err and call.err.count("\n") == 1
