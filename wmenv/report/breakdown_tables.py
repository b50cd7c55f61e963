"""Tables with one column per model: scores by case category, and the response to each action key."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import median

from wmenv.report.confidence_intervals import compute_mean, compute_mean_score
from wmenv.report.ranking import Ranking
from wmenv.report.records import ModelResults, ResultRecord, get_task_type, group_records
from wmenv.report.tables import ReportTable, TableCell, TableColumn
from wmenv.results import SegmentReport

_GetCategories = Callable[[ResultRecord], Iterable[str | None]]
_AggregateSegments = Callable[[list[SegmentReport]], float | None]
BREAKDOWNS: dict[str, tuple[str, _GetCategories]] = {
    "task": ("Mean score per task type.", lambda record: [get_task_type(record)]),
    "difficulty": (
        "Control cases, by the number of simultaneously commanded axes.",
        lambda record: (
            [str(record.case_info.difficulty)]
            if record.result.task == "control" and record.case_info.difficulty
            else []
        ),
    ),
    "action": ("Cases by their sequence of action keys.", lambda record: [record.case_info.action]),
    "label": ("A case counts under each of its labels.", lambda record: set(record.case_info.case.labels)),
}


def build_breakdown_tables(ranking: Ranking) -> list[ReportTable]:
    return [
        _build_breakdown_table(ranking, name, description, get_categories)
        for name, (description, get_categories) in BREAKDOWNS.items()
        if ranking.metric_name is None
    ]


def _build_breakdown_table(
    ranking: Ranking, name: str, description: str, get_categories: _GetCategories
) -> ReportTable:
    groups = [group_records(model_results.records, get_categories) for model_results in ranking.models]
    rows: list[list[TableCell]] = []
    for category in _sort_action_keys(groups) if name == "action" else sorted(set().union(*groups)):
        per_model = [group.get(category, []) for group in groups]
        rows.append(
            [
                category,
                len({record.case_info for records in per_model for record in records}),
                *map(compute_mean_score, per_model),
            ]
        )
    columns = [
        TableColumn(name),
        TableColumn("cases", 0),
        *(TableColumn(model, 1, 100, interval=True, higher_is_better=True, label=model) for model in ranking.names),
    ]
    return ReportTable(f"by-{name}", f"Score by {name}", description, columns, rows, first_model_column=2)


def build_key_tables(ranking: Ranking) -> list[ReportTable]:
    segments = [_group_segments_by_key(model_results) for model_results in ranking.models]

    def build_rows(aggregate: _AggregateSegments) -> list[list[TableCell]]:
        by_keys = {
            keys: [aggregate(by_key.get(keys, [])) for by_key in segments] for keys in _sort_action_keys(segments)
        }
        return [[keys, *values] for keys, values in by_keys.items() if any(value is not None for value in values)]

    def build_table(
        name: str, title: str, description: str, column: TableColumn, aggregate: _AggregateSegments
    ) -> ReportTable:
        columns = [TableColumn("keys"), *(column._replace(title=model, label=model) for model in ranking.names)]
        return ReportTable(name, title, description, columns, build_rows(aggregate), first_model_column=1)

    rotation_note = "Estimated rotation as a percentage of the commanded rotation. Negative is the opposite direction."
    lag_note = "Mean number of frames until the camera responds to a new key. Segments with no response are excluded."
    error_note = "Median angle in degrees between the commanded and the estimated direction."
    error_column = TableColumn("", 1, higher_is_better=False)
    return [
        build_table("turn-by-key", "Turn by key", rotation_note, TableColumn("", 0), _compute_rotation_percent),
        build_table("lag-by-key", "Lag by key", lag_note, error_column, _compute_mean_lag),
        build_table(
            "error-by-key", "Direction error by key", error_note, error_column, _compute_median_direction_error
        ),
    ]


def _group_segments_by_key(model_results: ModelResults) -> dict[str, list[SegmentReport]]:
    by_key = defaultdict(list)
    for record in model_results.records:
        for segment in record.result.segments:
            if segment.keys != "path":
                by_key[segment.keys].append(segment)
    return by_key


def _compute_rotation_percent(segments: Sequence[SegmentReport]) -> float | None:
    rotations = [
        (segment.turn_made, segment.turn_asked)
        for segment in segments
        if segment.turn_asked and segment.turn_made is not None
    ]
    return (
        100 * sum(estimated for estimated, _ in rotations) / sum(commanded for _, commanded in rotations)
        if rotations
        else None
    )


def _compute_mean_lag(segments: Sequence[SegmentReport]) -> float | None:
    return compute_mean(segment.lag_frames for segment in segments)


def _compute_median_direction_error(segments: Sequence[SegmentReport]) -> float | None:
    errors = [segment.direction_error for segment in segments if segment.direction_error is not None]
    return median(errors) if errors else None


def _sort_action_keys(groups: Iterable[Iterable[str]]) -> list[str]:
    """Return the union of `groups`, sorted by segment count, then key count, then name."""
    return sorted(set().union(*groups), key=lambda keys: (keys.count(" "), keys.count("+"), keys))
