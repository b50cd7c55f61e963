"""Tests the evaluator by injecting faults of known strength."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wmenv.audit.perturbations import PERTURBATIONS, STRENGTHS
from wmenv.audit.source_videos import AuditSource, load_variants
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.perception.extraction import extract_features
from wmenv.evaluators.protocols import PROTOCOLS, Scoring
from wmenv.evaluators.scorer import score_evidence, select_extractors
from wmenv.results import Result
from wmenv.runs.process_pool import map_in_processes


class AuditProbe(NamedTuple):
    """One video to score: a variant of a source, optionally with a perturbation."""

    source: AuditSource
    variant: str
    perturbation: str | None = None
    strength: float = 0.0


ProbeOutcome = tuple[AuditProbe, dict[str, Result]]
"""A probe, and its result under each protocol."""


def plan_probes(sources: Sequence[AuditSource]) -> list[AuditProbe]:
    probes = []
    for source in sources:
        probes += [
            AuditProbe(source, variant)
            for variant in dict.fromkeys(perturbation.variant for perturbation in PERTURBATIONS.values())
        ]
        for name, perturbation in PERTURBATIONS.items():
            probes += [
                AuditProbe(source, perturbation.variant, name, strength)
                for strength in (STRENGTHS if perturbation.metric else [1.0])
            ]
    return probes


def run_probes(probes: Sequence[AuditProbe], workers: int = 1) -> Iterator[ProbeOutcome]:
    return map_in_processes(_score_probe, probes, workers)


def _score_probe(probe: AuditProbe) -> ProbeOutcome:
    clip = load_variants(probe.source)[probe.variant]
    if probe.perturbation:
        clip = PERTURBATIONS[probe.perturbation].apply(clip, probe.strength)
    scorings = {name: Scoring.choose(name) for name in PROTOCOLS}
    extractors = [extractor for scoring in scorings.values() for extractor in select_extractors(clip.command, scoring)]
    evidence = Evidence(extract_features(clip.to_video(), extractors), clip.command)
    return probe, {name: score_evidence(evidence, scoring) for name, scoring in scorings.items()}
