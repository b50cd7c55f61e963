"""Turns evidence into a result: gates first, then metrics and their timeline, then the task's score."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from wmenv.checklists import fails_must_pass
from wmenv.errors import UnmeasurableError, UnmetError
from wmenv.evaluators.commands import Command
from wmenv.evaluators.custom_metrics import get_metric_name
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.explanations import explain_result
from wmenv.evaluators.metrics.base import Measure, Metric
from wmenv.evaluators.perception.extraction import FeatureExtractor
from wmenv.evaluators.perception.frame_sampler import ThumbnailSampler
from wmenv.evaluators.perception.track_extractor import ESTIMATOR_NAME, TrackExtractor
from wmenv.evaluators.protocols import Scoring
from wmenv.evaluators.scored_video import ScoredVideo
from wmenv.evaluators.segment_reports import report_segments
from wmenv.evaluators.tasks import Task
from wmenv.evaluators.timeline import MIN_FRAMES_PER_POINT, build_timeline
from wmenv.results import NOT_REQUESTED_REASON, Collapse, Result

SCORE_FACTORS = ("motion_magnitude", "world_quality")

MetricOutcome = Measure | UnmeasurableError
ResultFields = dict[str, Any]
"""A subset of the keyword arguments of `Result`."""


def select_extractors(command: Command, scoring: Scoring) -> list[type[FeatureExtractor]]:
    """Return the feature extractors that `scoring` needs for `command`. The list may contain duplicates."""
    return _collect_extractors(_select_metrics(scoring, command)[0], command, scoring)


def score_evidence(evidence: Evidence, scoring: Scoring) -> Result:
    command, external_poses, task = evidence.command, evidence.external_poses, scoring.get_task(evidence.command)
    selected, notes = _select_metrics(scoring, command)
    uses_camera = TrackExtractor in _collect_extractors(selected, command, scoring)
    is_gated = scoring.protocol.gated and task.uses_gates and uses_camera and command.program is not None
    gate_fields = _apply_gates(evidence, scoring, notes) if is_gated else {}
    if "status" in gate_fields:
        skipped = [
            name
            for name, metric in selected.items()
            if metric.is_expensive and name not in scoring.explicit_metric_names
        ]
        notes |= dict.fromkeys(skipped, "skipped, because it could not change the score")
        selected = {name: metric for name, metric in selected.items() if name not in skipped}
    outcomes = {name: _compute_metric(metric, evidence) for name, metric in selected.items()}
    measures = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Measure)}
    notes |= {name: str(outcome) for name, outcome in outcomes.items() if name not in measures}
    notes |= {name: measure.note for name, measure in measures.items() if measure.note}
    result_fields = (
        gate_fields if "status" in gate_fields else gate_fields | _compute_scores(task, outcomes, scoring, notes)
    )
    curves = {name: measure.curve for name, measure in measures.items() if measure.curve is not None}
    min_frames_per_point = MIN_FRAMES_PER_POINT if command.reference is None else 1  # predictions are often short
    result = Result(
        task=task.name,
        group=command.group,
        metrics={name: measures[name].value if name in measures else None for name in scoring.metrics},
        notes=notes,
        timeline=build_timeline(curves, evidence.seen.frames, evidence.seen.fps, min_frames_per_point),
        protocol=scoring.version,
        estimator=(external_poses.estimator if external_poses else ESTIMATOR_NAME) if uses_camera else None,
        tracker=evidence.tracker_name if uses_camera else None,
        judge=scoring.judge.name if scoring.judge and "checklist" in selected else None,
        answers=[answer for measure in measures.values() for answer in measure.answers],
        fidelity={name: measure.fidelity for name, measure in measures.items() if measure.fidelity},
        **result_fields,
    )
    deciding = _select_deciding_measures(task, measures, result) if scoring.protocol.gated else {}
    result = msgspec.structs.replace(result, explanation=explain_result(result, scoring.metrics, deciding, evidence))
    if scoring.observer:
        scoring.observer(ScoredVideo(result, evidence, measures, tuple(deciding)))
    return result


def _select_metrics(scoring: Scoring, command: Command) -> tuple[dict[str, Metric], dict[str, str]]:
    """Return the metrics to compute, and the reason for skipping each of the others."""
    selected, notes = {}, {}
    task = scoring.get_task(command)
    factors = SCORE_FACTORS if task.uses_world_quality and _is_score_requested(task, scoring) else ()
    for name, metric in scoring.metrics.items():
        if name not in (*scoring.metric_names, *factors):
            notes[name] = NOT_REQUESTED_REASON
        elif missing_requirement := metric.get_missing_requirement(command):
            notes[name] = missing_requirement
        elif (
            command.program is None
            and metric.requires_command
            and TrackExtractor in metric.senses
            and name not in scoring.explicit_metric_names
        ):
            notes[name] = "needs a command"
        else:
            selected[name] = metric
    return selected, notes


def _collect_extractors(
    selected: Mapping[str, Metric], command: Command, scoring: Scoring
) -> list[type[FeatureExtractor]]:
    extractors = [extractor for metric in selected.values() for extractor in metric.senses]
    requires_gates = TrackExtractor in extractors or (
        scoring.custom.task_spec is not None and command.program is not None and scoring.get_task(command).uses_gates
    )
    return (
        [*extractors, *MOTION_EXTRACTORS, ThumbnailSampler] if scoring.protocol.gated and requires_gates else extractors
    )


def _apply_gates(evidence: Evidence, scoring: Scoring, notes: dict[str, str]) -> ResultFields:
    select_gates = scoring.protocol.select_gates
    try:
        failures = {name: gate(evidence) for name, gate in (select_gates(evidence) if select_gates else {}).items()}
    except UnmeasurableError as error:
        return _mark_unscored(str(error), notes)
    notes |= {name: reason for name, reason in failures.items() if reason}
    collapse_frame, fps = evidence.frame_validity.find_collapse_frame(), evidence.seen.fps
    return {
        "gates": {name: reason is None for name, reason in failures.items()},
        "segments": report_segments(evidence),
        "collapse": None
        if collapse_frame is None
        else Collapse(collapse_frame, round(collapse_frame / fps, 2) if fps else None),
    } | ({"status": "gated", "score": 0.0, "task_score": 0.0} if any(failures.values()) else {})


def _compute_metric(metric: Metric, evidence: Evidence) -> MetricOutcome:
    try:
        measure = metric.function(evidence)
    except UnmeasurableError as error:
        return error.with_traceback(None)  # the traceback would keep `evidence` alive in a reference cycle
    return measure._replace(value=round(float(np.clip(measure.value, *metric.value_range)), 6))


def _is_score_requested(task: Task, scoring: Scoring) -> bool:
    return bool(task.measures) and all(get_metric_name(spec) in scoring.metric_names for spec in task.measures)


def _compute_scores(
    task: Task, outcomes: Mapping[str, MetricOutcome], scoring: Scoring, notes: dict[str, str]
) -> ResultFields:
    """Return the status and both scores, which are None if the task has no metrics or one was not requested."""
    if not _is_score_requested(task, scoring):
        return {"status": "scored", "score": None}
    names = [get_metric_name(spec) for spec in task.measures]
    measures = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Measure)}
    if any(fails_must_pass(measures[name].answers) for name in names if name in measures):
        return {"status": "scored", "score": 0.0, "task_score": 0.0}
    for name in names:
        if not isinstance(outcomes.get(name), Measure | UnmetError):
            return _mark_unscored(notes[name], notes)
    task_score = task.compute_score(
        [scoring.metrics[name].normalize_value(measures[name].value) if name in measures else 0 for name in names]
    )
    if not task.uses_world_quality or task_score == 0:
        return {"status": "scored", "score": task_score, "task_score": task_score}
    if "motion_magnitude" in measures:  # absent if no motion was commanded
        task_score = round(task_score * measures["motion_magnitude"].value, 2)
    if "world_quality" not in measures:
        return _mark_unscored(notes["world_quality"], notes) | {"task_score": task_score}
    score = round(task_score * measures["world_quality"].value, 2)
    return {"status": "scored", "score": score, "task_score": task_score}


def _select_deciding_measures(task: Task, measures: Mapping[str, Measure], result: Result) -> dict[str, Measure | None]:
    """Return the measures that make up the score, with None for an unmet one. Without a score, world quality."""
    if result.score is None:
        return {name: measures[name] for name in ("world_quality",) if name in measures}
    names = [get_metric_name(spec) for spec in task.measures]
    factors = [name for name in SCORE_FACTORS if task.uses_world_quality and name in measures]
    return {name: measures.get(name) for name in (*names, *factors)}


def _mark_unscored(reason: str, notes: dict[str, str]) -> ResultFields:
    notes["status"] = reason
    return {"status": "unscored", "score": None}
