"""The `Metric` and `Measure` types, and averaging over frames."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from wmenv.checklists import Answer
from wmenv.errors import InputError
from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.perception.extraction import FeatureExtractor

Category = Literal["world", "control", "memory", "interaction", "image", "reference", "custom"]


class Measure(NamedTuple):
    """The result of one metric on one video."""

    value: float
    """Within the metric's `value_range`."""
    curve: np.ndarray | None = None
    """(N,) per-frame values, with NaN where undefined."""
    fidelity: str | None = None
    """For a reimplementation of a published metric: "exact", or a description of the substitute."""
    answers: tuple[Answer, ...] = ()
    """The judge's answers, for a checklist."""
    note: str | None = None
    """A human-readable breakdown of `value`."""
    error_maps: Mapping[int, np.ndarray] | None = None
    """By frame index, a low-resolution (H, W) error in [0, 1] between any black bars, with NaN where not measured."""


@dataclass(frozen=True)
class Metric:
    """A metric function and the feature extractors (`senses`) that it reads."""

    function: Callable[[Evidence], Measure]
    """Raises UnmeasurableError if the metric cannot be computed."""
    senses: tuple[type[FeatureExtractor], ...]
    on_request: bool = False
    """Whether the metric needs network weights, and so is computed only when requested by name."""
    get_missing_requirement: Callable[[Command], str | None] = lambda command: None
    """Returns why the metric does not apply to a command, or None. If it does not, its extractors are not run."""
    is_expensive: bool = False
    """Whether it costs money or human time, and so is skipped when the gates have determined the score."""
    requires_command: bool = True
    """Whether a metric that uses the camera is left out, unless it is named, for a video without a command."""
    label: str = ""
    """The display name. By default, the metric's name is shown."""
    category: Category = "custom"
    description: str = ""
    """One sentence that defines the metric for a reader of a report."""
    value_range: tuple[float, float] = (0.0, 1.0)
    higher_is_better: bool = True

    def __post_init__(self) -> None:
        if not self.value_range[0] < self.value_range[1]:
            raise InputError(f"a metric's value_range must be (low, high) with low < high, got {self.value_range}")

    def normalize_value(self, value: float) -> float:
        """Map `value` linearly from a finite `value_range` to [0, 1], with 1 the best."""
        low, high = self.value_range
        return (value - low if self.higher_is_better else high - value) / (high - low)


MetricLike = str | Metric | Callable[[Evidence], float | Measure]
"""A built-in metric's name, a `Metric`, a plain function, or an import reference ("file.py:Name") to either."""


def average_over_time(curve: np.ndarray, last_weight: float) -> Measure:
    """Average an (N,) curve after frame 0, with weights linear from 1 to `last_weight` at any frame rate."""
    return Measure(float(np.average(curve[1:], weights=np.linspace(1, last_weight, len(curve))[1:])), curve)


def average_at_frames(frame_count: int, frame_indices: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Measure:
    """Return the weighted mean of `values`, which are defined only at `frame_indices`."""
    curve = np.full(frame_count, np.nan)
    curve[frame_indices] = values
    return Measure(float(np.average(values, weights=weights)), curve)
