import numpy as np
import pytest
from msgspec.structs import replace

import wmenv
from support.factories import DEFAULT_RESULT, make_case, write_fake_run
from wmenv.api.evaluation import Evaluation
from wmenv.suites import load_suite

SCORES = np.linspace(30, 90, 16)


@pytest.mark.slow
def test_compare_passes_other_seed_and_fails_sluggish_model(cli, real_run):
    cases = [case for case in load_suite("demo") if case.task == "camera"]
    other_seed = wmenv.evaluate("sim", cases, seed=1, settings={"width": 208, "height": 120})
    with pytest.warns(UserWarning, match="but the seeds differ: base has 0, and new has 1$"):
        wmenv.assert_no_regression(real_run / "sim", other_seed)
    smaller = Evaluation(other_seed.results, cases, (104, 60))
    assert "resolution differs: base has 208x120, and new has 104x60" in str(wmenv.compare(real_run / "sim", smaller))
    with pytest.raises(AssertionError, match=r"(?s)sim-sluggish is worse than sim on camera cases.*camera-000"):
        wmenv.assert_no_regression(other_seed, real_run / "sim-sluggish")
    assert cli("compare", real_run / "sim", real_run / "sim-sluggish", "--task", "camera").status == 1
    assert cli("compare", real_run / "sim-sluggish", real_run / "sim", "--task", "camera").status == 0


def test_compare_detects_regression_offset_by_another_task(cli, tmp_path):
    cases = [make_case(index, group=("walk", "turn")[index % 2]) for index in range(16)]
    new = (SCORES + np.resize([10, -10], 16)).tolist()
    new[1] = {"status": "gated", "score": 0, "gates": {"moved": False}, "notes": {"moved": "it stood still"}}
    write_fake_run(tmp_path / "base", "m", SCORES.tolist(), cases)
    write_fake_run(tmp_path / "new", "m", new, cases)
    call = cli("compare", tmp_path / "base", tmp_path / "new", "--json")
    (comparison,) = call.results
    assert call.status == 1 and not comparison["passed"]
    assert {change["task"]: change["regressed"] for change in comparison["changes"]} == {
        "all": False,
        "turn": True,
        "walk": False,
    }
    assert comparison["falls"][0] == {"case": "case-1", "base": 34, "new": 0, "reason": "moved: it stood still"}


@pytest.mark.parametrize("status", ["failed", "unsupported"])
def test_compare_fails_if_one_case_newly_fails(cli, tmp_path, status):
    failure = {"status": status, "score": 0, "notes": {"status": "out of memory\n  Traceback"}}
    base = write_fake_run(tmp_path, "a", [failure, *[80] * 5])
    new = write_fake_run(tmp_path, "b", [failure, failure, *[80] * 4], seed=1)
    call = cli("compare", base, new)
    assert call.status == 1 and f"FAILED: b newly fails 1 of the cases; case-1 is {status}: out of memory" in call.out
    assert "Note: the seeds differ: base has 0, and new has 1." in call.out
    assert cli("compare", base, new, "--json").results[0]["new_failures"][0]["case"] == "case-1"
    assert cli("compare", new, base).status == cli("compare", base, base).status == 0


def test_compare_passes_significant_drop_within_margin(tmp_path):
    base, new = write_fake_run(tmp_path, "a", SCORES.tolist()), write_fake_run(tmp_path, "b", (SCORES - 0.5).tolist())
    assert wmenv.compare(base, new)
    assert not wmenv.compare(base, new, margin=0)


@pytest.mark.slow
def test_compare_bounds_false_positive_rate_with_six_task_types():
    rng, cases = np.random.default_rng(0), [make_case(index, group=str(index % 6)) for index in range(60)]

    def sample_evaluation():
        scores = rng.uniform(50, 100, 60) * (rng.random(60) > 0.2)
        pairs = zip(cases, scores.tolist(), strict=True)
        return Evaluation(
            [replace(DEFAULT_RESULT, case=case.id, group=case.group, score=score) for case, score in pairs], cases
        )

    false_positives = sum(not wmenv.compare(sample_evaluation(), sample_evaluation()) for _ in range(400))
    print(false_positives, "of 400")
    assert false_positives <= 0.05 * 400 + 2 * (0.05 * 0.95 * 400) ** 0.5


@pytest.mark.parametrize("last", [[], [{"status": "unscored", "score": None}]])
def test_compare_fails_incomplete_run(cli, tmp_path, last):
    base, new = write_fake_run(tmp_path, "a", [50] * 4), write_fake_run(tmp_path, "b", [50] * 3 + last, expected=4)
    call = cli("compare", base, new)
    assert call.status == 1 and "b is incomplete" in call.out
    assert cli("compare", new, base).status == 0


def test_compare_pairs_models_by_name(cli, tmp_path):
    for run, models in {"base": {"a": 50, "b": 50, "c": 50}, "new": {"a": 50, "b": 20}}.items():
        for model, score in models.items():
            write_fake_run(tmp_path / run, model, [score] * 6)
    call = cli("compare", tmp_path / "base", tmp_path / "new", "--json")
    assert [(comparison["new"], comparison["passed"]) for comparison in call.results] == [("a", True), ("b", False)]
    assert call.status == 1 and call.err.strip().endswith(": c")


@pytest.mark.parametrize(
    ("fields", "arguments", "expected"),
    [
        ({"estimator": "vipe"}, [], "different estimators"),
        ({"cases": [make_case(index, program="S:4") for index in range(3)]}, [], "share 0 scored cases"),
        ({"cases": [make_case(0)]}, [], "two first frames"),
        ({}, ["--task", "contrl"], "did you mean 'control'"),
        ({}, ["--margin", "nan"], "margin"),
    ],
)
def test_compare_rejects_incomparable_inputs(cli, tmp_path, fields, arguments, expected):
    call = cli(
        "compare", write_fake_run(tmp_path, "a", [5] * 3), write_fake_run(tmp_path, "b", [5] * 3, **fields), *arguments
    )
    assert call.status == 2 and expected in call.err
