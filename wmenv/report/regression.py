"""Paired regression test between a baseline and a new set of results."""

import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from wmenv.api.evaluation import Evaluation
from wmenv.errors import InputError, make_unknown_name_error
from wmenv.report.comparison import OVERALL, Comparison, ModelComparison, NewFailure, ScoreChange, ScoreDrop
from wmenv.report.confidence_intervals import (
    CONFIDENCE,
    compute_case_scores,
    compute_mean,
    compute_paired_difference,
)
from wmenv.report.episode_cards import list_failure_reasons
from wmenv.report.ranking_tables import compute_metric_mean
from wmenv.report.records import CaseInfo, ModelResults, ResultRecord, get_task_type, group_records
from wmenv.report.result_selection import CandidateResult, ScoringSetup
from wmenv.report.run_loader import LoadedEpisode, LoadedModel, RunLoader, resolve_results
from wmenv.report.setup_differences import FrameSize, list_setup_differences
from wmenv.runs.metric_info import WORLD_QUALITY
from wmenv.runs.summary import get_pair_label, get_task_score

DEFAULT_MARGIN = 1.0
MAX_LISTED_DROPS = 5
FAILURE_STATUSES = ("failed", "unsupported")

ComparisonInput = str | PathLike[str] | Evaluation


def compare(
    base: ComparisonInput,
    new: ComparisonInput,
    *,
    task: str | None = None,
    margin: float = DEFAULT_MARGIN,
    protocol: str | None = None,
    estimator: str | None = None,
    tracker: str | None = None,
    judge: str | None = None,
) -> Comparison:
    """Compute paired per-case score differences between `base` and `new`. Writes no files.

    Args:
        base, new: Each a run directory, a model directory within one, or the return value of `evaluate`. If either
            has several models, they are paired by name.
        task: Compare only the cases of this task or task type, such as "control-2".
        margin: A drop of at most this many score points is not a regression, even if it is significant.
        protocol, estimator, tracker, judge: Select among stored results, if the episodes were scored in several ways.
    """
    if not 0 <= margin < 100:
        raise InputError(f"margin must be in [0, 100) score points, got {margin}")
    loader, requested_setup = RunLoader(), ScoringSetup(protocol, estimator, tracker, judge)
    pairs, unmatched = _match_models(_load_models(base, loader), _load_models(new, loader))
    resolved = (resolve_results(pair, requested_setup)[0] for pair in pairs)
    frame_sizes = [source.frame_size if isinstance(source, Evaluation) else None for source in (base, new)]
    return Comparison(
        [_compare_models(before, after, task, margin, frame_sizes) for before, after in resolved], unmatched
    )


def assert_no_regression(
    base: ComparisonInput, new: ComparisonInput, *, task: str | None = None, margin: float = DEFAULT_MARGIN
) -> None:
    """Raise AssertionError, listing the largest score drops, if `wmenv compare` would exit with 1.

    Otherwise, warn if the two sides differ in resolution, seeds or settings.
    """
    __tracebackhide__ = True
    if not (comparison := compare(base, new, task=task, margin=margin)):
        raise AssertionError(str(comparison))
    if differences := [difference for pairing in comparison.pairings for difference in pairing.differences]:
        warnings.warn(f"no regression, but {'; '.join(differences)}", stacklevel=2)


def _load_models(source: ComparisonInput, loader: RunLoader) -> list[LoadedModel]:
    if isinstance(source, str | PathLike):
        return loader.load_models([Path(source)])
    if not isinstance(source, Evaluation):
        raise InputError(f"expected a run directory or the return value of wmenv.evaluate, got {type(source).__name__}")
    case_infos = {case.id: loader.get_case_info(case) for case in source.cases}
    pairs = ((case_infos[result.case or ""], result) for result in source.results)
    episodes = {(case.key, result.seed): LoadedEpisode(case, [CandidateResult(result)]) for case, result in pairs}
    return [LoadedModel(get_pair_label(source.results[0]) or "the model", episodes)]


def _match_models(
    base_models: list[LoadedModel], new_models: list[LoadedModel]
) -> tuple[list[tuple[LoadedModel, LoadedModel]], list[str]]:
    if len(base_models) == len(new_models) == 1:
        return [(base_models[0], new_models[0])], []
    before, after = ({model.name: model for model in side} for side in (base_models, new_models))
    if not before.keys() & after.keys():
        raise InputError(
            f"no model is on both sides ({', '.join(before)}; {', '.join(after)}): pass each side as RUN/MODEL"
        )
    return [(before[name], after[name]) for name in before if name in after], sorted(before.keys() ^ after.keys())


def _compare_models(
    base: ModelResults, new: ModelResults, task: str | None, margin: float, frame_sizes: Sequence[FrameSize | None]
) -> ModelComparison:
    before, after = (_filter_by_task(side, task) for side in (base, new))
    base_scores, new_scores = compute_case_scores(before), compute_case_scores(after)
    paired = [record for record in after if record.case_info in base_scores and record.case_info in new_scores]
    if before and after and not base_scores and not new_scores:
        raise InputError(
            f"no episode has a score under {after[0].result.protocol}; rescore without --metrics, "
            "or select the results of --grade-by with --protocol"
        )
    if len({record.case_info.first_frame for record in paired}) < 2:
        raise InputError(
            f"{base.name} and {new.name} share {len({record.case_info for record in paired})} scored cases; "
            "a comparison requires the same suite and at least two first frames"
        )
    by_task = group_records(paired, lambda record: [get_task_type(record)])
    changes = [_compute_change(OVERALL, paired, base_scores, new_scores, CONFIDENCE, margin)]
    if len(by_task) > 1:  # Bonferroni correction over the task types
        confidence = 1 - (1 - CONFIDENCE) / len(by_task)
        changes += [
            _compute_change(name, records, base_scores, new_scores, confidence, margin)
            for name, records in sorted(by_task.items())
        ]
    else:
        changes = [changes[0]._replace(task=next(iter(by_task)))]
    newly_unscored = sum(record.result.score is None and record.case_info in base_scores for record in after)
    unscored_count = newly_unscored + new.expected_count - len(new.records)
    return ModelComparison(
        base.name,
        new.name,
        changes,
        _find_largest_drops(paired, base_scores, new_scores, margin),
        len(base_scores.keys() ^ new_scores.keys()),
        unscored_count,
        _find_new_failures(before, after),
        list_setup_differences(before, after, frame_sizes),
        paired[0].result.protocol,
        _compare_factors([record for record in before if record.case_info in new_scores], paired),
    )


def _compare_factors(before: Sequence[ResultRecord], after: Sequence[ResultRecord]) -> dict[str, tuple[float, float]]:
    means = {
        "task_score": [compute_mean(get_task_score(record.result) for record in side) for side in (before, after)],
        WORLD_QUALITY: [compute_metric_mean(side, WORLD_QUALITY) for side in (before, after)],
    }
    factors = {name: (base, new) for name, (base, new) in means.items() if base is not None and new is not None}
    return factors if WORLD_QUALITY in factors else {}


def _find_new_failures(before: Sequence[ResultRecord], after: Sequence[ResultRecord]) -> list[NewFailure]:
    """A crash is not sampling noise, so no significance test applies."""
    base_records, new_records = (group_records(side, lambda record: [record.case_info]) for side in (before, after))
    new_failures = []
    for case_info, records in new_records.items():
        failed, base = _select_failed(records), base_records.get(case_info, [])
        if len(failed) * len(base) > len(_select_failed(base)) * len(records):
            reason = failed[0].result.notes.get("status", "").partition("\n")[0]
            new_failures.append(NewFailure(case_info.case.id, failed[0].result.status, reason))
    return new_failures


def _select_failed(records: Sequence[ResultRecord]) -> list[ResultRecord]:
    return [record for record in records if record.result.status in FAILURE_STATUSES]


def _filter_by_task(model_results: ModelResults, task: str | None) -> list[ResultRecord]:
    if task is None or not model_results.records:
        return model_results.records
    by_task = group_records(model_results.records, lambda record: {record.result.task, get_task_type(record)})
    if task not in by_task:
        raise make_unknown_name_error(f"task of {model_results.name}", task, by_task)
    return by_task[task]


CaseScores = dict[CaseInfo, float]


def _compute_change(
    task: str,
    records: Sequence[ResultRecord],
    base_scores: CaseScores,
    new_scores: CaseScores,
    confidence: float,
    margin: float,
) -> ScoreChange:
    scores = {record.case_info: new_scores[record.case_info] for record in records}
    difference = compute_paired_difference(scores, base_scores, confidence)
    assert difference is not None
    regressed = difference.sign < 0 and difference.value < -margin
    return ScoreChange(
        task,
        len(scores),
        compute_mean(base_scores[case_info] for case_info in scores),
        compute_mean(scores.values()),
        difference,
        regressed,
    )


def _find_largest_drops(
    records: Sequence[ResultRecord], base_scores: CaseScores, new_scores: CaseScores, margin: float
) -> list[ScoreDrop]:
    by_case = group_records(records, lambda record: [record.case_info])
    dropped = sorted(
        (case_info for case_info in by_case if base_scores[case_info] - new_scores[case_info] > margin),
        key=lambda case_info: new_scores[case_info] - base_scores[case_info],
    )
    return [
        ScoreDrop(
            case_info.case.id,
            base_scores[case_info],
            new_scores[case_info],
            _explain_worst_episode(by_case[case_info]),
        )
        for case_info in dropped[:MAX_LISTED_DROPS]
    ]


def _explain_worst_episode(records: Sequence[ResultRecord]) -> str:
    worst = min(records, key=lambda record: (record.result.score is None, record.result.score or 0))
    return next(iter(list_failure_reasons(worst)), worst.result.explanation or "")
