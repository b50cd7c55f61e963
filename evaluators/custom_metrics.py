"""User-defined metrics and tasks. Import references ("file.py:Name") stay strings, so workers can load them."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from wmenv import plugins
from wmenv.errors import InputError, WmenvError, make_unknown_name_error
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.gates import GATE_NAMES
from wmenv.evaluators.metrics import METRICS
from wmenv.evaluators.metrics.base import Measure, Metric, MetricLike
from wmenv.evaluators.perception.frame_sampler import ThumbnailSampler
from wmenv.evaluators.tasks import TASKS, Task
from wmenv.io.secret_masking import TextMasker
from wmenv.io.storage import compute_fingerprint, hash_file

RESERVED_NAMES = {*METRICS, *GATE_NAMES, *TASKS, "all", "default", "iworld", "status", "wmenv"}
FileDigests = tuple[tuple[Path, str], ...]


class _PinnedSources:
    """Loads import references as their files were when scoring was configured, once per process.

    A loaded object stays in use after an edit. Code that would first be loaded after an edit is rejected, because
    its values would be stored under the digest of the old code.
    """

    def __init__(self, file_digests: FileDigests) -> None:
        self._file_digests = file_digests
        self._objects: dict[str, Any] = {}
        self._edited_file: Path | None = None

    def load_object(self, reference: str) -> Any:
        if reference not in self._objects:
            self._check_unchanged()
            loaded = plugins.load_object(reference)
            self._check_unchanged()
            self._objects[reference] = loaded
        return self._objects[reference]

    @contextmanager
    def check_lazy_imports(self) -> Iterator[None]:
        module_count = len(sys.modules)
        yield
        if self._edited_file or len(sys.modules) != module_count:
            self._check_unchanged()

    def _check_unchanged(self) -> None:
        for file, digest in self._file_digests:
            if not file.is_file() or hash_file(file) != digest:
                self._edited_file = file
                raise InputError(f"{file} is missing or changed after scoring began; repeat the command to rescore")


@cache
def _get_pinned_sources(file_digests: FileDigests) -> _PinnedSources:
    return _PinnedSources(file_digests)


@dataclass(frozen=True)
class CustomScoring:
    metric_specs: tuple[MetricLike, ...] = ()
    task_spec: Task | str | None = None
    source_digest: str = ""
    """Digest of the source files that define the metrics and the task."""
    file_digests: FileDigests | None = None
    """The digest of each of those files; None until they are known."""

    @classmethod
    def from_specs(cls, metrics: Iterable[MetricLike], task: Task | str | None) -> "CustomScoring":
        """Validate the specs immediately, so that InputError is raised before the first episode runs."""
        custom = cls(tuple(map(_to_absolute_reference, metrics)), _to_absolute_reference(task))
        custom.load_metrics()
        specs = (*custom.metric_specs, task, *custom.get_task_metrics())
        paths = [
            path
            for spec in specs
            if isinstance(spec, str) and is_custom_metric(spec)
            for path in plugins.find_source_files(spec)
        ]
        file_digests = tuple((path, hash_file(path)) for path in dict.fromkeys(paths))
        source_digest = compute_fingerprint([digest for _, digest in file_digests])[:8]
        custom = replace(custom, source_digest=source_digest, file_digests=file_digests)
        custom.load_metrics()
        return custom

    def _resolve_spec(self, spec: Any) -> Any:
        if not isinstance(spec, str):
            return spec
        loader = plugins if self.file_digests is None else _get_pinned_sources(self.file_digests)
        return loader.load_object(spec)

    def load_task(self) -> Task | None:
        if self.task_spec is None:
            return None
        if _is_task_name(self.task_spec):
            return _get_builtin_task(str(self.task_spec))
        task = self._resolve_spec(self.task_spec)
        if not isinstance(task, Task) or isinstance(task.measures, str) or not task.measures:
            raise InputError(f"{self.task_spec} is not a wmenv.Task with a list of measures")
        _validate_name(task.name, "task")
        return task

    def get_task_metrics(self) -> list[MetricLike]:
        return list(task.measures) if (task := self.load_task()) else []

    def load_metrics(self) -> dict[str, Metric]:
        """Return the custom metrics by name, including those that only the task lists."""
        metrics: dict[str, Metric] = {}
        for spec in (*self.metric_specs, *self.get_task_metrics()):
            if isinstance(spec, str) and not is_custom_metric(spec):
                if spec not in METRICS:
                    raise make_unknown_name_error("metric", spec, METRICS)
                continue
            metric = _to_metric(self._resolve_spec(spec), spec)
            name = get_metric_name(metric)
            _validate_name(name, "metric")
            if spec in self.get_task_metrics() and not np.isfinite(metric.value_range).all():
                raise InputError(f"the metric {name} is part of a task, so its value_range must be finite")
            if metrics.setdefault(name, metric) != metric:
                raise InputError(f"two different metrics have the name {name!r}")
        sources = _get_pinned_sources(self.file_digests or ())
        return {
            name: replace(metric, function=partial(_compute_and_validate, name, metric, sources))
            for name, metric in metrics.items()
        }


def is_custom_metric(spec: object) -> bool:
    return not isinstance(spec, str) or plugins.is_import_reference(spec)


def get_metric_name(spec: MetricLike) -> str:
    if isinstance(spec, str):
        return get_metric_name(_to_metric(plugins.load_object(spec), spec)) if is_custom_metric(spec) else spec
    return getattr(spec.function if isinstance(spec, Metric) else spec, "__name__", "")


def _is_task_name(spec: object) -> bool:
    return isinstance(spec, str) and not plugins.is_import_reference(spec)


def _get_builtin_task(name: str) -> Task:
    tasks = {name: task for name, task in TASKS.items() if task.measures}
    if name not in tasks:
        raise InputError(f"{make_unknown_name_error('task', name, tasks)}; specify a custom task as file.py:Name")
    return tasks[name]


def _to_absolute_reference(spec: Any) -> Any:
    is_reference = isinstance(spec, str) and plugins.is_import_reference(spec)
    return plugins.make_reference_absolute(spec) if is_reference else spec


def _to_metric(metric: Any, spec: MetricLike) -> Metric:
    """Convert the object that `spec` names. A plain function gets the extractors for all attributes of `Evidence`."""
    if not isinstance(metric, Metric) and not callable(metric):
        raise InputError(f"{spec} is not a metric: expected a function from the evidence to a number in [0, 1]")
    return metric if isinstance(metric, Metric) else Metric(metric, (*MOTION_EXTRACTORS, ThumbnailSampler))


def _validate_name(name: str, kind: str) -> None:
    if name in RESERVED_NAMES:
        raise InputError(f"the name {name!r} is reserved; rename the custom {kind}")
    if not name.replace("-", "_").isidentifier():
        raise InputError(f"invalid {kind} name {name!r}: use only letters, digits, '_' and '-'")


def _compute_and_validate(name: str, metric: Metric, sources: _PinnedSources, evidence: Evidence) -> Measure:
    try:
        with sources.check_lazy_imports(), plugins.wrap_plugin_errors(f"the metric {name}"):
            outcome = metric.function(evidence)
    except WmenvError:
        with TextMasker({}).mask_errors():  # the message is stored in the result, and may contain an API key
            raise
    measure = outcome if isinstance(outcome, Measure) else Measure(outcome)
    (low, high), is_number = metric.value_range, isinstance(measure.value, int | float | np.number | np.bool_)
    if not (is_number and np.isfinite(measure.value) and low <= float(measure.value) <= high):
        raise InputError(f"the metric {name} returned {measure.value!r}; expected a number in [{low:g}, {high:g}]")
    if measure.curve is not None and len(measure.curve) != evidence.seen.frames:
        raise InputError(
            f"the metric {name} returned {len(measure.curve)} curve values for {evidence.seen.frames} frames"
        )
    return measure
