"""A result together with the intermediate data that it was computed from."""

from collections.abc import Mapping
from typing import NamedTuple

from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.metrics.base import Measure
from wmenv.results import Result


class ScoredVideo(NamedTuple):
    result: Result
    evidence: Evidence
    measures: Mapping[str, Measure]
    """By name, each metric that could be measured."""
    deciding_names: tuple[str, ...]
    """The metrics that the score is made of."""
