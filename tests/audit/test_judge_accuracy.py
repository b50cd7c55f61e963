import msgspec
import pytest
from scipy.stats import fisher_exact

from wmenv.audit.judge_accuracy import compute_judge_accuracy


def make_records(true_pass=0, false_fail=0, false_pass=0, true_fail=0, kind="evolved"):
    cells = {(True, True): true_pass, (True, False): false_fail, (False, True): false_pass, (False, False): true_fail}
    return [(kind, *cell) for cell, count in cells.items() for _ in range(count)]


def test_rates_and_intervals_match_reference_values():
    row = compute_judge_accuracy([*make_records(56, 14, 48, 32), ("evolved", True, None)]).by_kind["evolved"]
    assert (row.count, row.unanswered) == (151, 1)
    assert (row.accuracy.value, row.false_pass.value, row.false_fail.value) == pytest.approx((88 / 150, 0.6, 0.2))
    assert (row.false_fail.low, row.false_fail.high) == pytest.approx((0.1230, 0.3082), abs=1e-4)
    # Balanced accuracy is half of 1 + 56/70 - 48/80, and Newcombe's interval for that difference is 0.0524 to 0.3339.
    assert msgspec.structs.astuple(row.balanced_accuracy) == pytest.approx((0.6, 1.0524 / 2, 1.3339 / 2), abs=1e-4)


def test_constant_answer_is_useless_despite_high_accuracy():
    row = compute_judge_accuracy(make_records(true_pass=95, false_pass=5)).overall
    assert (row.accuracy.value, row.balanced_accuracy.value, row.verdict) == (0.95, 0.5, "useless: always answers yes")


def test_constant_answer_per_kind_is_useless():
    table = compute_judge_accuracy(make_records(90, 0, 10, 0, "identity") + make_records(0, 10, 0, 90, "evolved"))
    assert table.overall.balanced_accuracy.value == pytest.approx(0.9)
    assert table.overall.verdict == "useless: one answer for each kind"
    assert table.by_kind["evolved"].verdict == "useless: always answers no"


@pytest.mark.parametrize("cells", [(2, 0, 0, 2), (4, 0, 0, 4), (7, 3, 3, 7), (8, 2, 2, 8), (0, 9, 9, 0), (5, 5, 5, 5)])
def test_significance_matches_fisher_exact_test(cells):
    is_significant = fisher_exact([cells[:2], cells[2:]], alternative="greater").pvalue < 0.05
    assert compute_judge_accuracy(make_records(*cells)).overall.verdict == (
        "better than chance" if is_significant else "not shown to beat chance"
    )


def test_significance_pools_evidence_across_kinds():
    table = compute_judge_accuracy(make_records(2, 0, 0, 2, "height") + make_records(2, 0, 0, 2, "contact"))
    assert {row.verdict for row in table.by_kind.values()} == {"not shown to beat chance"}
    assert table.overall.verdict == "better than chance"


def test_rate_without_samples_is_none():
    table = compute_judge_accuracy([*make_records(true_pass=3), ("height", False, None)])
    passes, unanswered = table.by_kind["evolved"], table.by_kind["height"]
    assert (passes.false_pass, passes.balanced_accuracy, passes.false_fail.value) == (None, None, 0)
    assert passes.verdict == "untested: the truth was always yes"
    assert (unanswered.accuracy, unanswered.verdict) == (None, "untested: no answers")
    assert compute_judge_accuracy([]).overall.accuracy is None
    assert msgspec.json.decode(msgspec.json.encode(table), type=type(table)) == table
