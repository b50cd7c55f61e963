"""How to display the metrics of stored results, which record only names and values."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from wmenv.evaluators.protocols import PROTOCOLS, ScoringProtocol
from wmenv.evaluators.tasks import TASKS

WORLD_QUALITY = "world_quality"


class MetricInfo(NamedTuple):
    """The defaults describe a custom metric, whose definition is not stored with its results."""

    label: str
    category: str = "custom"
    description: str = ""
    value_range: tuple[float, float] = (0, 1)
    higher_is_better: bool | None = None

    @property
    def inline_label(self) -> str:
        """The label as it is written within a sentence: "world quality", but "PSNR"."""
        return self.label[0].lower() + self.label[1:] if self.label[1:2].islower() else self.label

    @property
    def heading(self) -> str:
        """The label, marked if it has the less common direction."""
        return self.label + (" (lower is better)" if self.higher_is_better is False else "")

    @property
    def decimals(self) -> int:
        return 3 if self.value_range[1] <= 1 else 2


def find_protocol(version: str | None) -> ScoringProtocol | None:
    """Return the current version of the protocol in a `Result.protocol`, such as "wmenv/1" or "task/1f+wmenv/2"."""
    return PROTOCOLS.get((version or "").rpartition("+")[2].partition("/")[0])


def get_metric_info(name: str, version: str | None) -> MetricInfo:
    protocol = find_protocol(version)
    default_label = name[:1].upper() + name[1:].replace("_", " ")
    if protocol is None or (metric := protocol.metrics.get(name)) is None:
        return MetricInfo(default_label)
    return MetricInfo(
        metric.label or default_label, metric.category, metric.description, metric.value_range, metric.higher_is_better
    )


def group_by_category(names: Iterable[str], version: str | None) -> dict[str, dict[str, MetricInfo]]:
    groups: dict[str, dict[str, MetricInfo]] = {}
    for name in names:
        info = get_metric_info(name, version)
        groups.setdefault(info.category, {})[name] = info
    return groups


def select_ranking_metric(task_names: Iterable[str], measured_names: Collection[str]) -> str | None:
    """Select the metric that ranks results without a score: their task's first measured one, or the world quality."""
    candidates = [name for task in task_names if task in TASKS for name in TASKS[task].measures]
    return next(
        (name for name in (*candidates, WORLD_QUALITY) if isinstance(name, str) and name in measured_names), None
    )


def describe_outdated_protocol(version: str | None) -> str | None:
    """Return how to update results of `version`; None if it is the current one or belongs to an unknown protocol."""
    protocol = find_protocol(version)
    if protocol is None or version is None or version.endswith(protocol.version):
        return None
    return (
        f"These results use {version}, and are not comparable with those of {protocol.version}. "
        "Run `wmenv score RUN` on each run to update them."
    )
