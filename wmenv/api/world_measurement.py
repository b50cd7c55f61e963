"""The world metrics of one video, with their curves and error maps."""

from contextlib import suppress
from typing import Any

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.metrics import METRICS
from wmenv.evaluators.metrics.base import Measure
from wmenv.evaluators.perception.extraction import extract_features
from wmenv.video import ValueRange, open_video


def measure_world(video: Any, *, value_range: ValueRange | None = None) -> dict[str, Measure]:
    """Return each world metric of a video file or frames, by name. One that cannot be measured is left out."""
    metrics = {name: metric for name, metric in METRICS.items() if metric.category == "world"}
    extractors = [extractor for metric in metrics.values() for extractor in metric.senses]
    evidence = Evidence(extract_features(open_video(video, value_range=value_range), extractors), Command())
    measures = {}
    for name, metric in metrics.items():
        with suppress(UnmeasurableError):
            measures[name] = metric.function(evidence)
    return measures
