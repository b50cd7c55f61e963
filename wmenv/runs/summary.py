"""Streaming aggregation of results into per-model means and counts."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import get_args

from wmenv.results import Result, Status
from wmenv.runs.metric_info import get_metric_info, select_ranking_metric

MetricSummary = dict[str, float]
MAX_LISTED_RESULTS = 50


class ResultAccumulator:
    """Accumulates only the numeric values of results, which take about 1/50 of the memory of the results."""

    def __init__(self, results: Iterable[Result] = ()) -> None:
        self._values: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self._statuses = Counter[Status]()
        self.collapse_count = 0
        for result in results:
            self.add_result(result)

    def add_result(self, result: Result) -> None:
        values = {"score": result.score, f"score/{result.group or result.task}": result.score}
        values["task_score"] = get_task_score(result)
        values |= {f"metrics/{name}": value for name, value in result.metrics.items()}
        values |= {f"gates/{name}": passed for name, passed in result.gates.items()}
        values["seconds_until_collapse"] = result.collapse.seconds if result.collapse else None
        for key, value in values.items():
            if value is not None:
                self._values[key].append(value)
        self._statuses[result.status] += 1
        self.collapse_count += result.collapse is not None

    def compute_summary(self) -> MetricSummary:
        """Return means and counts. A metric that was never computed has no key.

        Gated, unsupported and failed episodes count as 0 in a mean score. Unscored episodes are excluded from the
        means and set "complete" to 0.
        """
        means = {key: round(fmean(values), 4) for key, values in self._values.items()}
        counts = {f"episodes/{status}": self._statuses[status] for status in get_args(Status)}
        return means | {"episodes": self._statuses.total(), **counts, "complete": int(not self._statuses["unscored"])}


def get_task_score(result: Result) -> float | None:
    """Return the score before the world quality applies. A result without the field has it as its score."""
    return result.score if result.task_score is None or result.score is None else result.task_score


def get_pair_label(result: Result) -> str | None:
    return result.model and format_pair_label(result.model, result.agent)


def format_pair_label(model: str, agent: str | None) -> str:
    """Return "sim" for the default agent, and a label such as "sim (Feedback)" for any other."""
    return model if agent in (None, "Replay") else f"{model} ({agent})"


class RunSummary:
    """The statistics that a command prints at the end, with one accumulator per model-agent pair."""

    def __init__(self, results: Iterable[Result]) -> None:
        self.accumulators: defaultdict[str | None, ResultAccumulator] = defaultdict(ResultAccumulator)
        self.models_by_judge: defaultdict[str | None, dict[str | None, None]] = defaultdict(dict)
        """For each judge, the models whose checklists it answered."""
        self.listed_results: list[Result] = []
        """All results if there are at most MAX_LISTED_RESULTS, otherwise empty."""
        self.worst_results: dict[str | None, Result] = {}
        """For each model-agent pair, the result with the lowest score."""
        self.protocol: str | None = None
        self.task_names: dict[str, None] = {}
        self.all_measured = True
        for count, result in enumerate(results, 1):
            self.accumulators[get_pair_label(result)].add_result(result)
            if result.answers:
                self.models_by_judge[result.judge][get_pair_label(result)] = None
            self.listed_results = [*self.listed_results, result] if count <= MAX_LISTED_RESULTS else []
            self.all_measured &= result.is_measured
            self.protocol, self.task_names[result.task] = result.protocol, None
            worst = self.worst_results.get(get_pair_label(result))
            if result.score is not None and (worst is None or result.score < (worst.score or 0)):
                self.worst_results[get_pair_label(result)] = result

    def rank_models(self) -> dict[str | None, MetricSummary]:
        """Return the summary of each model-agent pair, best first: by score or, without any, by a metric."""
        summaries = {model: accumulator.compute_summary() for model, accumulator in self.accumulators.items()}
        key, sign = "score", -1
        if not any(summary.get("score") for summary in summaries.values()):
            measured = {key.removeprefix("metrics/") for summary in summaries.values() for key in summary}
            if name := select_ranking_metric(self.task_names, measured):
                key, sign = f"metrics/{name}", -1 if get_metric_info(name, self.protocol).higher_is_better else 1
        return dict(sorted(summaries.items(), key=lambda item: sign * item[1].get(key, sign * math.inf)))
