"""Ranks models by mean score, and groups those whose paired difference is not significant."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from string import ascii_lowercase

from wmenv.report.confidence_intervals import (
    IntervalEstimate,
    compute_case_scores,
    compute_mean,
    compute_mean_score,
    compute_paired_difference,
)
from wmenv.report.records import ModelResults, get_value
from wmenv.runs.metric_info import MetricInfo, get_metric_info, select_ranking_metric

SCORE_INFO = MetricInfo("Score", "score", value_range=(0, 100), higher_is_better=True)


@dataclass(frozen=True)
class Ranking:
    models: list[ModelResults]
    """Sorted from the best mean to the worst."""
    scores: dict[str, IntervalEstimate | None]
    differences: dict[tuple[str, str], IntervalEstimate]
    """`first - second` for each ordered pair of models that share a case."""
    protocol: str | None = None
    metric_name: str | None = None
    """The metric whose values replace the scores, if the episodes' tasks define no score."""

    @property
    def names(self) -> list[str]:
        return [model_results.name for model_results in self.models]

    @property
    def ranked_names(self) -> list[str]:
        return [name for name in self.names if self.scores[name]]

    @property
    def criterion(self) -> MetricInfo:
        return get_metric_info(self.metric_name, self.protocol) if self.metric_name else SCORE_INFO

    def get_rank(self, name: str) -> int | None:
        """Return the 1-based position of the model. Models with equal means have the same rank."""
        means = [score and round(score.value, 9) for score in map(self.scores.get, self.names)]
        mean = means[self.names.index(name)]
        return None if mean is None else means.index(mean) + 1

    def get_comparison(self, first: str, second: str) -> str:
        """Return "ahead" or "behind" if `first` differs significantly from `second`, otherwise "tie"."""
        difference = self.differences.get((first, second))
        if not difference or not difference.sign:
            return "tie"
        return "ahead" if (difference.sign > 0) == self.criterion.higher_is_better else "behind"

    @cached_property
    def tie_groups(self) -> dict[str, list[str]]:
        """The compact letter display: two models share a letter exactly when they are tied.

        Ties are not transitive, so a model can have several letters. Each group is a greedily grown clique.
        """
        names = self.ranked_names
        groups: list[list[str]] = []
        for pair in combinations(names, 2):
            if self.get_comparison(*pair) == "tie" and not any(set(pair) <= set(group) for group in groups):
                groups.append(group := list(pair))
                for name in names:
                    if name not in group and all(self.get_comparison(name, member) == "tie" for member in group):
                        group.append(name)
        return {
            name: [_format_group_label(index) for index, group in enumerate(groups) if name in group]
            for name in self.names
        }

    def describe_missing_results(self, model_results: ModelResults) -> list[str]:
        """List the reasons why the model's mean is incomplete."""
        all_case_keys = set().union(*(other.case_keys for other in self.models))
        reasons, expected_count = [], model_results.expected_count
        value_count = sum(get_value(record, self.metric_name) is not None for record in model_results.records)
        if value_count < expected_count:
            label = self.criterion.inline_label
            reasons.append(f"{expected_count - value_count:,} of its {expected_count:,} episodes have no {label}")
        if missing_count := len(all_case_keys - model_results.case_keys):
            reasons.append(f"it lacks {missing_count:,} of the {len(all_case_keys):,} cases")
        return reasons


def rank_models(models: Sequence[ModelResults]) -> Ranking:
    results = [record.result for model_results in models for record in model_results.records]
    protocol, metric_name = results[0].protocol if results else None, None
    passed = [result for result in results if result.status == "scored"]  # the others score 0 or None in any task
    if passed and all(result.score is None for result in passed):
        measured = {name for result in results for name, value in result.metrics.items() if value is not None}
        metric_name = select_ranking_metric(dict.fromkeys(result.task for result in results), measured)
    scores = {model_results.name: _compute_model_mean(model_results, metric_name) for model_results in models}
    by_case = {model_results.name: compute_case_scores(model_results.records, metric_name) for model_results in models}
    differences = {}
    for first, second in combinations(scores, 2):
        if difference := compute_paired_difference(by_case[first], by_case[second]):
            differences[first, second], differences[second, first] = difference, difference.to_negated()
    sign = -1 if metric_name is None or get_metric_info(metric_name, protocol).higher_is_better else 1

    def get_sort_key(model_results: ModelResults) -> tuple[float, str]:
        score = scores[model_results.name]
        return sign * score.value if score else float("inf"), model_results.name

    return Ranking(sorted(models, key=get_sort_key), scores, differences, protocol, metric_name)


def _compute_model_mean(model_results: ModelResults, metric_name: str | None) -> IntervalEstimate | None:
    if metric_name is None:
        return compute_mean_score(model_results.records)
    mean = compute_mean(get_value(record, metric_name) for record in model_results.records)
    return None if mean is None else IntervalEstimate(mean)


def _format_group_label(index: int) -> str:
    """Return "a" to "z", then "a2" and so on."""
    repeat, letter_index = divmod(index, len(ascii_lowercase))
    return ascii_lowercase[letter_index] + (str(repeat + 1) if repeat else "")
