"""Interval coverage by simulation. Run with -s to print the figures of docs/reference/runs.md."""

import numpy as np
import pytest

from wmenv.report.confidence_intervals import compute_difference_interval, compute_mean_interval

SIMULATION_COUNT = 1000
# Three standard errors below 95 %.
MIN_COVERAGE = 0.95 - 3 * (0.95 * 0.05 / SIMULATION_COUNT) ** 0.5


def sample_clustered_scores(rng, cluster_count):
    """Sample one to five episodes per cluster; the cluster dominates the score. The true mean is 60."""
    clusters = np.repeat(np.arange(cluster_count), rng.integers(1, 6, cluster_count))
    return 80 * rng.beta(3, 2, cluster_count)[clusters] + rng.uniform(0, 24, len(clusters)), clusters


def sample_rare_zeros(rng, cluster_count):
    """The true mean is 85.5."""
    return rng.uniform(90, 100, cluster_count) * (rng.random(cluster_count) > 0.1), np.arange(cluster_count)


def sample_half_gated(rng, cluster_count):
    """The true mean is 40."""
    return rng.uniform(60, 100, cluster_count) * (rng.random(cluster_count) > 0.5), np.arange(cluster_count)


DISTRIBUTIONS = [(sample_clustered_scores, 60), (sample_rare_zeros, 85.5), (sample_half_gated, 40)]


@pytest.mark.slow
@pytest.mark.parametrize("cluster_count", [6, 20, 120])
@pytest.mark.parametrize(("sampler", "true_mean"), DISTRIBUTIONS)
def test_mean_interval_has_nominal_coverage(sampler, true_mean, cluster_count):
    rng = np.random.default_rng(cluster_count)
    intervals = [compute_mean_interval(*sampler(rng, cluster_count)) for _ in range(SIMULATION_COUNT)]
    coverage = np.mean([low <= true_mean <= high for _, low, high in intervals])
    print(sampler.__name__, cluster_count, coverage)
    assert coverage >= MIN_COVERAGE
    assert cluster_count < 100 or coverage < 0.985  # the interval must not be overly wide either


@pytest.mark.parametrize("cluster_count", [3, 6, 20, 120])
@pytest.mark.parametrize("sampler", [sampler for sampler, _ in DISTRIBUTIONS])
def test_difference_interval_has_nominal_coverage(sampler, cluster_count):
    rng, covered = np.random.default_rng(cluster_count), []
    for _ in range(SIMULATION_COUNT):
        (first, clusters), second = sampler(rng, cluster_count), sampler(rng, cluster_count)[0]
        second = (
            np.resize(second, len(first))
            if sampler is not sample_clustered_scores
            else 80 * rng.beta(3, 2, cluster_count)[clusters] + 12
        )
        _, low, high = compute_difference_interval(first - second - 5, clusters)
        covered.append(low <= -5 <= high)
    print(sampler.__name__, cluster_count, np.mean(covered))
    assert np.mean(covered) >= MIN_COVERAGE


def test_intervals_do_not_narrow_with_duplicated_samples():
    scores, clusters = [20, 90, 70, 40, 60, 80, 10], list("abcdefg")
    for interval in (compute_mean_interval, compute_difference_interval):
        assert interval(scores * 10, clusters * 10) == pytest.approx(interval(scores, clusters), abs=1e-3)


def test_intervals_are_undefined_for_one_cluster():
    assert (
        compute_mean_interval([10, 30], ["a", "a"])
        == compute_difference_interval([10, 30], ["a", "a"])
        == (20, None, None)
    )
