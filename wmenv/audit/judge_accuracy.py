"""Accuracy statistics for a judge on checklist items with known reference answers."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.stats import binomtest, hypergeom

CONFIDENCE_LEVEL = 0.95
BEATS_CHANCE = "better than chance"


class LabeledAnswer(NamedTuple):
    kind: str
    expected: bool
    answer: bool | None
    """None if the judge returned no answer."""


class RateEstimate(msgspec.Struct, frozen=True):
    """A proportion and its confidence interval."""

    value: float
    low: float
    high: float


class JudgeAccuracyRow(msgspec.Struct, frozen=True):
    """Rates are computed over the answered items. A rate is None if its denominator is zero."""

    count: int
    unanswered: int
    accuracy: RateEstimate | None
    balanced_accuracy: RateEstimate | None
    """The mean of sensitivity and specificity: 0.5 for a judge whose answers are independent of the reference."""
    false_pass: RateEstimate | None
    """The false positive rate: the fraction of expected-no items answered yes."""
    false_fail: RateEstimate | None
    """The false negative rate: the fraction of expected-yes items answered no."""
    verdict: str


class JudgeAccuracyTable(msgspec.Struct, frozen=True):
    by_kind: dict[str, JudgeAccuracyRow]
    overall: JudgeAccuracyRow


def compute_judge_accuracy(records: Iterable[tuple[str, bool, bool | None]]) -> JudgeAccuracyTable:
    """Compute per-kind and overall statistics from (kind, expected answer, judge's answer) `records`."""
    labeled_answers = [LabeledAnswer(*fields) for fields in records]
    return JudgeAccuracyTable(
        {kind: _compute_row(group) for kind, group in _group_by_kind(labeled_answers).items()},
        _compute_row(labeled_answers),
    )


def _group_by_kind(records: Sequence[LabeledAnswer]) -> dict[str, list[LabeledAnswer]]:
    return {
        kind: [record for record in records if record.kind == kind]
        for kind in sorted({record.kind for record in records})
    }


def _compute_row(records: Sequence[LabeledAnswer]) -> JudgeAccuracyRow:
    answered = [record for record in records if record.answer is not None]
    false_pass = _estimate_rate([bool(record.answer) for record in answered if not record.expected])
    false_fail = _estimate_rate([not record.answer for record in answered if record.expected])
    return JudgeAccuracyRow(
        count=len(records),
        unanswered=len(records) - len(answered),
        accuracy=_estimate_rate([record.answer == record.expected for record in answered]),
        balanced_accuracy=_estimate_balanced_accuracy(false_pass, false_fail) if false_pass and false_fail else None,
        false_pass=false_pass,
        false_fail=false_fail,
        verdict=_classify_judge(answered),
    )


def _estimate_rate(outcomes: Sequence[bool]) -> RateEstimate | None:
    """Return the fraction of true `outcomes` with its Wilson interval, or None if `outcomes` is empty."""
    if not outcomes:
        return None
    test = binomtest(int(sum(outcomes)), len(outcomes))
    return RateEstimate(float(test.statistic), *map(float, test.proportion_ci(CONFIDENCE_LEVEL, "wilson")))


def _estimate_balanced_accuracy(false_pass: RateEstimate, false_fail: RateEstimate) -> RateEstimate:
    """Combine the two error rates, adding their Wilson margins in quadrature as in Newcombe's interval."""
    value = 1 - (false_pass.value + false_fail.value) / 2
    lower_margin = math.hypot(false_pass.high - false_pass.value, false_fail.high - false_fail.value)
    upper_margin = math.hypot(false_pass.value - false_pass.low, false_fail.value - false_fail.low)
    return RateEstimate(value, value - lower_margin / 2, value + upper_margin / 2)


def _classify_judge(answered: Sequence[LabeledAnswer]) -> str:
    """Return the `verdict` field. The test is stratified by kind, so that guessing each kind's base rate fails it."""
    if not answered:
        return "untested: no answers"
    if len({record.expected for record in answered}) == 1:
        return f"untested: the truth was always {_format_answer(answered[0].expected)}"
    if len({record.answer for record in answered}) == 1:
        return f"useless: always answers {_format_answer(answered[0].answer)}"
    mixed_groups = [
        group for group in _group_by_kind(answered).values() if len({record.expected for record in group}) == 2
    ]
    if not mixed_groups:
        return "untested: each kind had one true answer"
    if all(len({record.answer for record in group}) == 1 for group in mixed_groups):
        return "useless: one answer for each kind"
    return BEATS_CHANCE if _compute_p_value(mixed_groups) < 1 - CONFIDENCE_LEVEL else "not shown to beat chance"


def _compute_p_value(groups: Sequence[Sequence[LabeledAnswer]]) -> float:
    """Return the probability of at least the observed true positive count when answers are permuted within each group.

    For a single group this is Fisher's one-sided exact test.
    """
    distributions, true_positive_count = [], 0
    for group in groups:
        expected, answers = np.array([(record.expected, record.answer) for record in group], bool).T
        distributions.append(hypergeom.pmf(np.arange(len(group) + 1), len(group), expected.sum(), answers.sum()))
        true_positive_count += (expected & answers).sum()
    return float(reduce(np.convolve, distributions)[true_positive_count:].sum())


def _format_answer(answer: bool | None) -> str:
    return "yes" if answer else "no"
