"""The scoring protocols, and the scoring configuration that a user selects."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from wmenv.errors import InputError, make_unknown_name_error
from wmenv.evaluators import iworld, metrics
from wmenv.evaluators.commands import Command
from wmenv.evaluators.custom_metrics import CustomScoring, get_metric_name, is_custom_metric
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.gates import select_gates
from wmenv.evaluators.gates.camera import Gate
from wmenv.evaluators.judges import Judge, make_judge
from wmenv.evaluators.metrics.base import Metric, MetricLike
from wmenv.evaluators.metrics.checklist import make_checklist_metric
from wmenv.evaluators.scored_video import ScoredVideo
from wmenv.evaluators.tasks import TASKS, Task, select_task
from wmenv.evaluators.trackers import DEFAULT_TRACKER, TRACKERS

MetricsLike = MetricLike | Iterable[MetricLike]
NO_CUSTOM_SCORING = CustomScoring()


@dataclass(frozen=True)
class ScoringProtocol:
    version: str
    """Changes with any formula or threshold. Results of different versions are not comparable."""
    metrics: Mapping[str, Metric]
    tasks: Mapping[str, Task]
    select_gates: Callable[[Evidence], Mapping[str, Gate]] | None = None
    """Returns the gates that apply to a video, by name."""

    @property
    def gated(self) -> bool:
        return self.select_gates is not None


_TASKS_WITHOUT_WORLD = {name: replace(task, uses_world_quality=False) for name, task in TASKS.items()}
PROTOCOLS = {
    "wmenv": ScoringProtocol("wmenv/2", metrics.METRICS, TASKS, select_gates),
    "iworld": ScoringProtocol("iworld/6766e49", iworld.METRICS, _TASKS_WITHOUT_WORLD),
}


@dataclass(frozen=True)
class Scoring:
    """A scoring configuration: protocol, requested metrics, judge and subject tracker. Create it with `choose`."""

    protocol_name: str
    metric_names: tuple[str, ...]
    explicit_metric_names: tuple[str, ...] = ()
    """Metrics requested by name, which are computed even if they cannot change the score."""
    judge: Judge | None = None
    tracker: str = DEFAULT_TRACKER
    masks: Path | None = None
    """Path of per-frame subject masks, which replace `tracker`."""
    custom: CustomScoring = NO_CUSTOM_SCORING
    observer: Callable[[ScoredVideo], None] | None = None
    """Called with the intermediate data of each measured video. If it is set, cached results are not read."""

    @classmethod
    def choose(
        cls,
        protocol: str = "wmenv",
        metrics: MetricsLike | None = None,
        judge: str | Judge | None = None,
        task: Task | str | None = None,
    ) -> "Scoring":
        """Validate the options. In `metrics`, "default" selects the metrics without weights, and "all" every metric."""
        if protocol not in PROTOCOLS:
            raise make_unknown_name_error("protocol", protocol, PROTOCOLS)
        builtin_metrics, requested = PROTOCOLS[protocol].metrics, _parse_metric_list(metrics)
        if judge is not None and "checklist" not in builtin_metrics:
            raise InputError(f"the {protocol} protocol has no checklist metric, so it takes no judge")
        for name in requested:
            if not is_custom_metric(name) and name not in (*builtin_metrics, "all", "default"):
                raise make_unknown_name_error("metric", str(name), [*builtin_metrics, "all", "default"])
        custom_specs = [spec for spec in requested if is_custom_metric(spec)]
        if (custom_specs or task is not None) and not PROTOCOLS[protocol].gated:
            raise InputError(f"the {protocol} protocol reproduces its release, so it takes no custom metric or task")
        custom = CustomScoring.from_specs(custom_specs, task)
        explicit_names = {get_metric_name(spec) for spec in (*requested, *custom.get_task_metrics())}
        explicit_names |= {*(builtin_metrics if "all" in requested else ())}
        default_names = {
            name for name, metric in builtin_metrics.items() if "default" in requested and not metric.on_request
        }
        names = tuple(
            name for name in (*builtin_metrics, *custom.load_metrics()) if name in explicit_names | default_names
        )
        judge = make_judge(judge) if isinstance(judge, str) else judge
        return cls(protocol, names, tuple(name for name in names if name in explicit_names), judge, custom=custom)

    def with_tracker(self, tracker: str | None, masks: str | PathLike[str] | None = None) -> "Scoring":
        if tracker is not None and masks is not None:
            raise InputError("pass `tracker` or `masks`, not both")
        if tracker is not None and tracker not in TRACKERS:
            raise make_unknown_name_error("tracker", tracker, TRACKERS)
        return replace(self, tracker=tracker or DEFAULT_TRACKER, masks=None if masks is None else Path(masks))

    @property
    def protocol(self) -> ScoringProtocol:
        return PROTOCOLS[self.protocol_name]

    @property
    def version(self) -> str:
        """The value of `Result.protocol`. Each custom task has a separate one, which keeps its results apart."""
        task = self.custom.load_task()
        return f"{task.name}/{self.custom.source_digest}+{self.protocol.version}" if task else self.protocol.version

    @property
    def metrics(self) -> dict[str, Metric]:
        """All of the protocol's metrics, with the checklist bound to `judge`, followed by the custom metrics."""
        protocol_metrics = self.protocol.metrics
        builtin = {
            name: make_checklist_metric(self.judge) if name == "checklist" else protocol_metrics[name]
            for name in protocol_metrics
        }
        return builtin | self.custom.load_metrics()

    def get_task(self, command: Command) -> Task:
        return self.custom.load_task() or select_task(self.protocol.tasks, command)

    @property
    def cache_key(self) -> tuple[object, ...]:
        """Every option that affects a result, as plain values without credentials."""
        judge, tracker = self.judge and self.judge.name, "given" if self.masks else self.tracker
        return self.version, self.metric_names, self.explicit_metric_names, judge, tracker, self.custom.source_digest


def _parse_metric_list(metrics: MetricsLike | None) -> list[MetricLike]:
    if metrics is None:
        return ["default"]
    if isinstance(metrics, str):  # an import reference may contain spaces
        parts = [part.strip() for part in metrics.split(",")]
        metrics = [name for part in parts for name in ([part] if is_custom_metric(part) else part.split())]
    specs: list[MetricLike] = list(metrics) if isinstance(metrics, Iterable) else [metrics]
    if not specs:
        raise InputError("`metrics` is empty")
    return specs
