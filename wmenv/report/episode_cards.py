"""Episode data for the report page: a compact search index, and per-episode cards in lazily loaded batches."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from wmenv.report.media import MediaStore, ProgressWrapper
from wmenv.report.ranking import Ranking
from wmenv.report.records import CaseInfo, ResultRecord, StoredEpisodeInfo, get_task_type, get_value

BATCH_SIZE = 200
# Tie-break for equal scores. Unscored episodes carry no information about the model, so they come last.
STATUS_ORDER = {"failed": 0, "gated": 1, "scored": 2, "unsupported": 3, "unscored": 4}


def sort_worst_first(ranking: Ranking) -> list[ResultRecord]:
    """Sort the episodes. Ties interleave the models, so that one model's zeros do not hide another's."""
    counts: Counter[tuple[object, ...]] = Counter()
    sign = 1 if ranking.criterion.higher_is_better else -1

    def get_sort_key(record: ResultRecord) -> tuple[float, int, int]:
        score, status_order = get_value(record, ranking.metric_name), STATUS_ORDER[record.result.status]
        counts[record.model, score, status_order] += 1
        return float("inf") if score is None else sign * score, status_order, counts[record.model, score, status_order]

    return sorted((record for model in ranking.models for record in model.records), key=get_sort_key)


def select_worst_per_model(records: Sequence[ResultRecord], max_count: int | None) -> list[StoredEpisodeInfo]:
    """Select up to `max_count` episodes with videos from sorted `records`, round-robin over models."""
    counts: Counter[str] = Counter()

    def get_rank_in_model(record: ResultRecord) -> int:
        counts[record.model] += 1
        return counts[record.model]

    with_video = [record for record in records if record.has_video and record.result.is_measured]
    return [record.stored for record in sorted(with_video, key=get_rank_in_model)[:max_count] if record.stored]


def build_episode_data(
    records: Sequence[ResultRecord],
    media: MediaStore,
    plot_urls: dict[StoredEpisodeInfo, str],
    overlay_urls: dict[StoredEpisodeInfo, str],
    progress: ProgressWrapper,
) -> dict[str, Any]:
    """Build the data for page/episodes.js. The first batch is inline; the others are script URLs."""
    batches: list[object] = []
    starts = range(0, len(records), BATCH_SIZE)
    for start in progress(starts, len(starts), "batches of episodes"):
        cards = [_build_card(record, media, plot_urls, overlay_urls) for record in records[start : start + BATCH_SIZE]]
        batches.append(media.add_script(cards) if batches else cards)
    case_names = name_cases(records)
    index = {
        "model": _encode_categories([record.model for record in records]),
        "task": _encode_categories([get_task_type(record) for record in records]),
        "status": _encode_categories([record.result.status for record in records]),
        "case": _encode_categories([case_names[record.case_info] for record in records]),
        "seed": _encode_categories([str(record.result.seed) for record in records]),
    }
    search_columns = [_encode_categories(texts) for texts in zip(*map(_list_search_texts, records), strict=True)]
    return {
        "index": index,
        "batches": batches,
        "batchSize": BATCH_SIZE,
        "searchColumns": media.add_script(search_columns) if len(batches) > 1 else search_columns,
    }


def name_cases(records: Sequence[ResultRecord]) -> dict[CaseInfo, str]:
    """Name each case by its id, followed by part of its key if cases of different suites share the id."""
    case_infos = {record.case_info for record in records}
    counts = Counter(case_info.case.id for case_info in case_infos)
    return {
        case_info: case_info.case.id + (f" [{case_info.key[:6]}]" if counts[case_info.case.id] > 1 else "")
        for case_info in case_infos
    }


def select_default_pair(ranking: Ranking, case_names: dict[CaseInfo, str]) -> dict[str, str] | None:
    """Select the two best models that share a case with videos, and the case on which they differ most."""
    values = {
        model.name: {
            record.case_info: get_value(record, ranking.metric_name) or 0
            for record in model.records
            if record.has_video
        }
        for model in ranking.models
    }
    for left, right in combinations(values, 2):
        gaps = {case: abs(value - values[right][case]) for case, value in values[left].items() if case in values[right]}
        if gaps:
            return {"pair": case_names[max(gaps, key=gaps.__getitem__)], "left": left, "right": right}
    return None


def build_episodes_table(records: Sequence[ResultRecord]) -> tuple[list[str], list[list[object]]]:
    metrics = list(dict.fromkeys(name for record in records for name in record.result.metrics))
    fields = ("model", "case", "seed", "task", "status", "score", "task_score", "explanation", "reasons", "prompt")
    rows: list[list[object]] = [
        [
            *(record.model, result.case, result.seed, get_task_type(record), result.status, result.score),
            *(result.task_score, result.explanation),
            *("; ".join(list_failure_reasons(record)), record.case_info.case.prompt, *map(result.metrics.get, metrics)),
        ]
        for record, result in ((record, record.result) for record in records)
    ]
    return [*fields, *metrics], rows


def list_failure_reasons(record: ResultRecord) -> list[str]:
    """List the reasons why the episode has no score or a score of 0."""
    notes, failed = record.result.notes, [gate for gate, passed in record.result.gates.items() if not passed]
    return [f"{gate}: {notes.get(gate, 'failed')}" for gate in failed] + (
        [notes["status"]] if "status" in notes else []
    )


def _build_card(
    record: ResultRecord,
    media: MediaStore,
    plot_urls: dict[StoredEpisodeInfo, str],
    overlay_urls: dict[StoredEpisodeInfo, str],
) -> dict[str, object]:
    stored, case = record.stored, record.case_info.case
    return {
        "model": record.model,
        "result": record.result,
        "reasons": list_failure_reasons(record),
        "program": record.case_info.program,
        "prompt": case.prompt,
        "labels": case.labels,
        "video": media.add_video(stored) if stored and stored.has_video else None,
        "overlay": stored and overlay_urls.get(stored),
        "plotUrl": stored and plot_urls.get(stored),
    }


def _list_search_texts(record: ResultRecord) -> tuple[str, ...]:
    """Return the texts of the episode's card that the index lacks, split so that equal ones are stored once."""
    result, case_info = record.result, record.case_info
    answers = (f"{answer.question} {answer.reason}" for answer in result.answers)
    return (
        " ".join([case_info.program, case_info.action or "", *case_info.case.labels, f"seed {result.seed}"]),
        case_info.case.prompt,
        "" if result.score is None else f"{result.score:.1f}",
        result.explanation or "",
        " ".join([*list_failure_reasons(record), *answers, "The image collapsed" if result.collapse else ""]),
    )


def _encode_categories(values: Sequence[str]) -> dict[str, list]:
    """Dictionary-encode `values` as sorted unique names and one integer code per value."""
    names = {name: code for code, name in enumerate(sorted(set(values)))}
    return {"names": list(names), "codes": [names[value] for value in values]}
