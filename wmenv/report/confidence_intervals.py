"""Confidence intervals for mean scores and paired differences.

Episodes that share a first frame are correlated, so each first frame is a cluster and clusters are resampled.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from wmenv.report.records import CaseInfo, ResultRecord, get_value, group_records
from wmenv.results import Result

CONFIDENCE = 0.95
RESAMPLE_COUNT = 2000
BOUND_DECIMALS = 4  # removes the float32 error of a bound that is exactly 0
MIN_SCORE, MAX_SCORE = 0.0, 100.0


class IntervalEstimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None
    """`low` and `high` are None if there is only one cluster."""

    @property
    def sign(self) -> int:
        """1 if the interval is entirely above 0, -1 if entirely below, otherwise 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 0) - (self.high < 0)

    def to_negated(self) -> "IntervalEstimate":
        if self.low is None or self.high is None:
            return IntervalEstimate(-self.value)
        return IntervalEstimate(-self.value, -self.high, -self.low)


def compute_mean_interval(values: Sequence[float], clusters: Sequence[str]) -> IntervalEstimate:
    """Estimate the mean of scores in [0, 100] with a Bayesian bootstrap over `clusters` (one label per value).

    Gates produce rare zeros, which a small sample often lacks. The lower bound therefore adds half a pseudo-cluster
    with score 0, and the upper bound one with score 100. For binary scores this approximates the mid-p interval.
    """
    sums, counts = _sum_by_cluster(values, clusters)
    mean = float(sums.sum() / counts.sum())
    if len(sums) < 2:
        return IntervalEstimate(mean)
    weights, prior_weights = _sample_bootstrap_weights(1 << (len(sums) - 1).bit_length())
    total, count = np.array([sums, counts], np.float32) @ weights[: len(sums)]
    prior_count, tail = prior_weights * counts.mean(), (1 - CONFIDENCE) / 2
    low = np.quantile((total + prior_count * MIN_SCORE) / (count + prior_count), tail)
    high = np.quantile((total + prior_count * MAX_SCORE) / (count + prior_count), 1 - tail)
    return IntervalEstimate(mean, float(np.clip(low, MIN_SCORE, mean)), float(np.clip(high, mean, MAX_SCORE)))


def compute_difference_interval(
    values: Sequence[float], clusters: Sequence[str], confidence: float = CONFIDENCE
) -> IntervalEstimate:
    """Estimate the mean of paired differences from the means of subsets of `clusters` (Hartigan, 1969).

    The interval excludes 0 exactly when a sign-flip test rejects, so it is exact for two identical models with any
    score distribution. At 95 % this requires six clusters; fewer use a jackknife with Student's t.
    """
    sums, counts = _sum_by_cluster(values, clusters)
    mean, cluster_count, tail = float(sums.sum() / counts.sum()), len(sums), (1 - confidence) / 2
    if cluster_count < 2:
        return IntervalEstimate(mean)
    total, count = np.array([sums, counts], np.float32) @ _sample_subsets(cluster_count)
    means = np.sort(total / count)
    if bound_rank := int(tail * (len(means) + 1)):
        low, high = min(mean, float(means[bound_rank - 1])), max(mean, float(means[-bound_rank]))
    else:
        leave_one_out = (sums.sum() - sums) / (counts.sum() - counts)
        half_width = float(stdtrit(cluster_count - 1, 1 - tail) * np.sqrt((cluster_count - 1) * leave_one_out.var()))
        low, high = max(mean - half_width, MIN_SCORE - MAX_SCORE), min(mean + half_width, MAX_SCORE - MIN_SCORE)
    return IntervalEstimate(mean, round(low, BOUND_DECIMALS), round(high, BOUND_DECIMALS))


def compute_mean_score(
    records: Iterable[ResultRecord], get_score: Callable[[Result], float | None] = attrgetter("score")
) -> IntervalEstimate | None:
    present = [
        (score, record.case_info.first_frame) for record in records if (score := get_score(record.result)) is not None
    ]
    return compute_mean_interval(*zip(*present, strict=True)) if present else None


def compute_case_scores(records: Iterable[ResultRecord], metric_name: str | None = None) -> dict[CaseInfo, float]:
    """Return each case's mean score over its seeds, or the mean of the metric `metric_name`."""
    by_case = group_records(records, lambda record: [record.case_info])
    means = {
        case_info: compute_mean([get_value(record, metric_name) for record in group])
        for case_info, group in by_case.items()
    }
    return {case_info: mean for case_info, mean in means.items() if mean is not None}


def compute_paired_difference(
    first: dict[CaseInfo, float], second: dict[CaseInfo, float], confidence: float = CONFIDENCE
) -> IntervalEstimate | None:
    """Estimate `first - second` over the cases in both; None if they share no case."""
    shared = [case_info for case_info in first if case_info in second]
    if not shared:
        return None
    differences = [first[case_info] - second[case_info] for case_info in shared]
    return compute_difference_interval(differences, [case_info.first_frame for case_info in shared], confidence)


def compute_mean(values: Iterable[float | None]) -> float | None:
    """Return the mean of the values that are not None, or None if there are none."""
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def _sum_by_cluster(values: Sequence[float], clusters: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each cluster's sum and count, sorted so that intervals do not depend on names or input order."""
    cluster_indices: dict[str, int] = {}
    index = [cluster_indices.setdefault(cluster, len(cluster_indices)) for cluster in clusters]
    sums, counts = np.bincount(index, values), np.bincount(index)
    order = np.lexsort((counts, sums))
    return sums[order], counts[order]


@cache
def _sample_bootstrap_weights(cluster_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sample weights for the clusters, shape (cluster_count, RESAMPLE_COUNT), and for the half pseudo-cluster.

    The seed is fixed so that reports are reproducible.
    """
    rng = np.random.default_rng(0)
    prior_weights = rng.standard_gamma(0.5, RESAMPLE_COUNT)
    return rng.standard_exponential((cluster_count, RESAMPLE_COUNT), np.float32), prior_weights


@lru_cache(maxsize=2)
def _sample_subsets(cluster_count: int) -> np.ndarray:
    """Return one 0/1 column per non-empty subset of clusters: all subsets if few, otherwise a random sample."""
    if 2**cluster_count <= 2 * RESAMPLE_COUNT:
        return (np.arange(1, 2**cluster_count) >> np.arange(cluster_count)[:, None] & 1).astype(np.float32)
    subsets = np.random.default_rng(0).integers(2, size=(cluster_count, RESAMPLE_COUNT), dtype=bool)
    return subsets[:, subsets.any(axis=0)].astype(np.float32)
