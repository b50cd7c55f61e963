"""Rating collection and agreement statistics. All ratings here are synthetic."""

import pytest

from support.factories import make_case, read_report_tables, write_fake_run
from wmenv.report.ratings import Rating, match_ratings
from wmenv.report.run_loader import read_runs

RATINGS = {"a": [5, 4, 5, 4, 3, 5], "b": [3, 4, 2, 3, 3, 4], "=c": [1, 2, 1, 3, 2, 1]}
ROWS = [f"ann,{model},case-{n},0,3,{value}" for model, values in RATINGS.items() for n, value in enumerate(values)]
RATINGS_CSV = "\n".join(["rater,model,case,seed,quality,control", *ROWS])


@pytest.fixture
def run_report(cli, tmp_path):
    for model, values in RATINGS.items():
        write_fake_run(tmp_path / "run", model, [20 * value for value in values], metrics={"sharpness_retention": 0.5})

    def run_with_ratings(text):
        (tmp_path / "ratings.csv").write_bytes(text.encode())
        call = cli("report", tmp_path / "run", "--ratings", tmp_path / "ratings.csv")
        return call.err if call.status else read_report_tables(tmp_path / "run" / "report")

    return run_with_ratings


def test_agreement_tables_match_reference_statistics(run_report, tmp_path):
    tables = run_report(RATINGS_CSV)
    rhos = {(row["rating"], row["measure"]): row for row in tables["ratings-spearman"]}
    agreeing = rhos["control", "score"]
    assert (agreeing["ρ over models"], agreeing["p over models"], agreeing["ρ over episodes"]) == (1, 0.3333, 1)
    assert (
        rhos["quality", "score"]["ρ over episodes"] is rhos["control", "sharpness retention"]["ρ over models"] is None
    )
    (kruskal,) = tables["ratings-kruskal"]
    assert (kruskal["H"], kruskal["ε²"]) == pytest.approx((11.7857, 11.7857 / 17), abs=1e-3)
    # Reference values from scikit-posthocs: posthoc_dunn(groups, p_adjust="bonferroni").
    assert [row["p"] for row in tables["ratings-dunn"]] == pytest.approx([0.3649, 0.001826, 0.1804], rel=0.005)
    assert [row["verdict"] for row in tables["ratings-dunn"]] == ["tie", "ahead", "tie"]
    assert r"| 18 | 1.00 | \<0.0001 |" in (tmp_path / "run/report/tables/tables.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_read_ratings_accepts_spreadsheet_exports(run_report):
    saved = RATINGS_CSV.replace(",", ";").replace("\n", "\r\n").replace(";3;", ";3,0;").replace("=c", "'=c")
    assert run_report("\ufeff" + saved.replace("quality", "Quality ") + "\r\n;;;;;\r\n") == run_report(RATINGS_CSV)
    assert run_report(RATINGS_CSV.replace(",0,", ",,")) == run_report(RATINGS_CSV)
    assert run_report(RATINGS_CSV.replace(",3,", ",NA,")) == run_report(RATINGS_CSV.replace(",3,", ",,"))


def test_match_ratings_tolerates_spreadsheet_name_changes(tmp_path):
    write_fake_run(tmp_path, "véo", [1, 2, 3], [make_case(n, id=name) for n, name in enumerate(["007", "01", "1"])])
    ratings = [Rating("ann", "Ve\u0301o", "7", 0, 3, 3), Rating("ann", "véo", "1", 0, 3, 3)]
    assert [record.case_info.case.id for record, _ in match_ratings(ratings, read_runs([tmp_path])[0])] == ["007", "1"]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("ann,a,case-0,0,6,3", "line 20: quality is 6"),
        ("ann,a,case-0,0,3,good", "line 20: control is 'good'"),
        ("ann,a,case-9,0,3,3", "a/case-9 with seed 0"),
        ("ann,,case-0,0,3,3", "needs a model"),
    ],
)
def test_report_identifies_invalid_rating_row(run_report, row, expected):
    assert expected in run_report(f"{RATINGS_CSV}\n{row}")


@pytest.mark.parametrize(("column", "typo"), [("control", "contorl"), ("quality", "qualty"), ("rater", "raters")])
def test_report_rejects_misspelled_column(run_report, column, typo):
    assert f"unknown column {typo!r}; did you mean {column!r}?" in run_report(RATINGS_CSV.replace(column, typo))


def test_report_warns_about_excluded_ratings(cli, run_report, tmp_path):
    expected, file, copy = run_report(RATINGS_CSV), tmp_path / "ratings.csv", tmp_path / "merged.csv"
    copy.write_text(f"rater,model,case,seed,quality,control,date\n{ROWS[0]},Monday\nann,bb,case-0,0,1,1")
    call = cli("report", tmp_path / "run", "--ratings", file, "--ratings", file, "--ratings", copy)
    assert read_report_tables(tmp_path / "run" / "report") == expected
    page = (tmp_path / "run" / "report" / "index.html").read_text(encoding="utf-8")
    assert "over 18 ratings" in page and "is not in this report" in page
    assert call.err.splitlines() == [
        "wmenv: ratings.csv has the same ratings as ratings.csv; they count once.",
        "wmenv: merged.csv has columns that are ignored: 'date'.",
        "wmenv: Rows that repeat the same rater's rating count once: 1 dropped.",
        "wmenv: The model 'bb' is not in this report, so its ratings (1) are excluded. Did you mean 'b'?",
    ]


def test_report_never_overwrites_or_deletes_ratings_file(cli, run_report, tmp_path):
    run_report(RATINGS_CSV)
    file = tmp_path / "run" / "report" / "tables" / "ratings.csv"
    file.write_text(RATINGS_CSV)
    assert "move or rename it" in cli("report", tmp_path / "run", "--ratings", file).err
    assert "move or rename it" in run_report(RATINGS_CSV)
    assert cli("report", tmp_path / "run").status == 0
    assert file.read_text() == RATINGS_CSV
