"""Ranks, ties and the sentence that names the best model."""

import numpy as np
import pytest

from support.factories import write_fake_run
from wmenv.report.confidence_intervals import compute_difference_interval
from wmenv.report.headline import describe_best_model
from wmenv.report.ranking import rank_models
from wmenv.report.run_loader import read_runs
from wmenv.report.tables import TableColumn

BASE_SCORES = np.linspace(20, 80, 8)


@pytest.fixture
def rank_scores(tmp_path):
    def write_and_rank(**scores_by_model):
        for model, scores in scores_by_model.items():
            write_fake_run(tmp_path, model, [float(score) for score in scores])
        return rank_models(read_runs([tmp_path])[0])

    return write_and_rank


def test_models_share_letter_exactly_when_tied(rank_scores):
    noisy_scores = BASE_SCORES + np.resize([12, -10], 8)
    ranking = rank_scores(high=BASE_SCORES + 2, noisy=noisy_scores, low=BASE_SCORES, worst=BASE_SCORES - 20)
    assert ranking.tie_groups == {"high": ["a"], "noisy": ["a", "b"], "low": ["b"], "worst": []}
    assert [ranking.get_rank(name) for name in ranking.names] == [1, 2, 3, 4]
    assert describe_best_model(ranking) == (
        "high ranks first of 4 models, with a mean score of 52.0. It is tied with noisy: these cases do not separate "
        "them. It is significantly better than low and worst."
    )


def test_equal_means_share_rank(rank_scores):
    ranking = rank_scores(a=BASE_SCORES, b=BASE_SCORES, c=BASE_SCORES - 1)
    assert [ranking.get_rank(name) for name in "abc"] == [1, 1, 3]


def test_headline_gives_paired_lead(rank_scores):
    headline = describe_best_model(rank_scores(a=BASE_SCORES + 3, b=BASE_SCORES, c=BASE_SCORES - 9))
    assert headline.endswith("significantly better than every other model, and leads b by 3.0 [3.0, 3.0].")


def test_headline_claims_no_tie_from_one_case(rank_scores):
    assert "too few first frames with b" in describe_best_model(rank_scores(a=[90], b=[10]))


@pytest.mark.parametrize(
    ("smallest", "expected_sign", "expected_text"), [(0.01, 1, "[0.01, 5.0]"), (0, 0, "[0.0, 5.0]")]
)
def test_comparison_agrees_with_displayed_interval(smallest, expected_sign, expected_text):
    difference = compute_difference_interval([smallest, 1, 2, 3, 4, 4.97], "abcdef")
    assert (difference.sign, difference.to_negated().sign) == (expected_sign, -expected_sign)
    assert TableColumn("", 1).format_parts(difference)[1] == expected_text


@pytest.mark.parametrize(
    ("status", "expected_metric"), [("scored", "world_quality"), ("unscored", None)], ids=["no command", "no judge"]
)
def test_metric_ranks_only_tasks_without_score(tmp_path, status, expected_metric):
    failed = {"status": "failed", "score": 0, "metrics": {"world_quality": None}}
    write_fake_run(tmp_path, "m", [None, failed], task="quality", status=status, metrics={"world_quality": 0.5})
    assert rank_models(read_runs([tmp_path])[0]).metric_name == expected_metric
