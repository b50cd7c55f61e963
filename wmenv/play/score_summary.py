"""The part of a `Result` that both front ends display."""

import math

import msgspec

from wmenv.evaluators.metrics.base import Category, Metric
from wmenv.evaluators.protocols import PROTOCOLS
from wmenv.results import Result

PROTOCOL = PROTOCOLS["wmenv"]
HIDDEN_CATEGORIES: tuple[Category, ...] = ("image",)  # these do not enter the score


class MetricSummary(msgspec.Struct, frozen=True):
    label: str
    description: str
    value: float
    fraction: float | None
    """From 0 for the worst possible value to 1 for the best; None if the metric's range is unbounded."""


class ScoreSummary(msgspec.Struct, frozen=True):
    label: str
    """Such as "memory score" or "not scored"."""
    explanation: str = ""
    score: float | None = None
    breakdown: str = ""
    """The factors of `score`, such as "task score 96.3 × world quality 0.74"."""
    metrics: tuple[MetricSummary, ...] = ()
    frame_range: tuple[int, int] | None = None
    """The first and last frame of a live score; None for a whole episode."""

    @property
    def headline(self) -> str:
        return self.label if self.score is None else f"{self.label} {self.score:.1f}"


def summarize_result(result: Result) -> ScoreSummary:
    if result.score is None:
        return summarize_failure(
            result.notes.get("status", "there is no camera command or reference video to score against")
        )
    world_quality = result.metrics.get("world_quality")
    task = PROTOCOL.tasks.get(result.task)
    has_factors = task and task.uses_world_quality and result.task_score is not None and world_quality is not None
    return ScoreSummary(
        label=("gated " if result.status == "gated" else "") + f"{result.task} score",
        explanation=result.explanation or "",
        score=result.score,
        breakdown=f"task score {result.task_score:.1f} × world quality {world_quality:.2f}" if has_factors else "",
        metrics=tuple(
            _summarize_metric(metric, value)
            for name, metric in PROTOCOL.metrics.items()
            if metric.category not in HIDDEN_CATEGORIES
            and (value := result.metrics.get(name)) is not None
            and not (has_factors and name == "world_quality")
        ),
    )


def summarize_failure(reason: str) -> ScoreSummary:
    return ScoreSummary("not scored", reason)


def _summarize_metric(metric: Metric, value: float) -> MetricSummary:
    worst, best = metric.value_range if metric.higher_is_better else metric.value_range[::-1]
    fraction = (value - worst) / (best - worst) if math.isfinite(best - worst) else None
    return MetricSummary(metric.label, metric.description, value, fraction)
