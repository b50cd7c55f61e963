"""Checks the audit's results against its rules, for each protocol."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

import msgspec
from scipy.stats import spearmanr

from wmenv.audit import ProbeOutcome
from wmenv.audit.perturbations import PERTURBATIONS
from wmenv.evaluators.protocols import PROTOCOLS
from wmenv.evaluators.world import novelty
from wmenv.results import Result

METRIC_FLOORS = {"novel_view_quality": novelty.MIN_VALUE}
MAX_SPEARMAN_RHO = -0.9  # rank correlation between a fault's strength and its target metric
SCORE_TOLERANCE, METRIC_TOLERANCE = 3.0, 0.05

KNOWN_AMBIGUITIES = (
    "Outbound frames replayed in reverse from a return with perfect memory, except in the memory-loops suite.",
    "Memory of one view from memory of the whole scene: only content that is shown twice is compared.",
    "A long translation from a short one: monocular video has no absolute scale.",
    "A digital zoom from motion toward a flat wall that fills the frame: neither has parallax, and neither counts.",
    "A change in lighting or color from a rotation toward a darker or differently colored part of the scene.",
)


class AuditFinding(msgspec.Struct, frozen=True):
    """The outcome of one perturbation under one protocol, over all clips."""

    perturbation: str = msgspec.field(name="trial")
    protocol: str
    metric: str | None
    changes: dict[str, float]
    """The mean change of the score and of each metric, at full strength."""
    spearman: float | None
    """Rank correlation between the target metric and the strength; the maximum (worst) over clips."""
    problems: list[str]


def compute_findings(outcomes: Iterable[ProbeOutcome]) -> list[AuditFinding]:
    grouped = defaultdict(list)
    for probe, results in outcomes:
        grouped[probe.source.name, probe.variant, probe.perturbation].append(results)
    clips = dict.fromkeys(clip for clip, _, _ in grouped)
    findings = []
    for protocol in PROTOCOLS:
        for name, perturbation in PERTURBATIONS.items():
            series = {
                clip: [
                    _get_measured_values(results[protocol])
                    for results in grouped[clip, perturbation.variant, None] + grouped[clip, perturbation.variant, name]
                ]
                for clip in clips
            }
            findings.append(_compute_finding(name, protocol, series))
    return findings


def _compute_finding(name: str, protocol: str, series: dict[str, list[dict[str, float]]]) -> AuditFinding:
    """Check one perturbation. `series` has each clip's values: unperturbed first, then at each strength."""
    metric, changes, rhos, problems = PERTURBATIONS[name].metric, defaultdict(list), [], []
    for clip, (baseline, *perturbed) in series.items():
        deltas = {key: perturbed[-1][key] - value for key, value in baseline.items() if key in perturbed[-1]}
        for key, change in deltas.items():
            changes[key].append(change)
        if metric is None:
            violations = [
                f"{key} changes by {change:+.2f}" for key, change in deltas.items() if abs(change) > _get_tolerance(key)
            ]
            violations += [f"{key} is no longer measured" for key in baseline.keys() - deltas.keys()]
        else:
            increase = max(measured.get("score", 0) for measured in perturbed) - baseline.get("score", 100)
            violations = [f"the score rises by {increase:.1f}"] if increase > SCORE_TOLERANCE else []
            if baseline.get(metric, 0) > METRIC_TOLERANCE:  # a metric that is already near 0 cannot decrease
                values = [measured.get(metric, 0) for measured in (baseline, *perturbed)]
                rhos.append(rho := _compute_spearman(_truncate_at_floor(values, METRIC_FLOORS.get(metric))))
                if rho > MAX_SPEARMAN_RHO:
                    sequence = ", ".join(f"{value:.2f}" for value in values)
                    violations.append(f"{metric} does not decrease with strength: {sequence}")
        problems += [f"{clip}: {problem}" for problem in violations]
    means = {key: round(fmean(values), 3) for key, values in changes.items()}
    return AuditFinding(name, protocol, metric, means, max(rhos, default=None), problems)


def _get_measured_values(result: Result) -> dict[str, float]:
    return {key: value for key, value in ({"score": result.score} | result.metrics).items() if value is not None}


def _get_tolerance(key: str) -> float:
    return SCORE_TOLERANCE if key == "score" else METRIC_TOLERANCE


def _truncate_at_floor(values: list[float], floor: float | None) -> list[float]:
    """Keep only the first of the trailing `values` that are at `floor`, where the metric is saturated."""
    while floor is not None and len(values) > 2 and max(values[-2:]) <= floor + METRIC_TOLERANCE:
        values = values[:-1]
    return values


def _compute_spearman(values: Sequence[float]) -> float:
    """Return the rank correlation of `values` with their indices; 0 if they are constant."""
    return round(float(spearmanr(range(len(values)), values).statistic), 3) if len(set(values)) > 1 else 0.0
