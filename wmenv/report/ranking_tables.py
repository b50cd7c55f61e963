"""Tables with one row per model."""

from collections.abc import Callable, Sequence
from itertools import combinations, pairwise

from wmenv.report.confidence_intervals import compute_mean, compute_mean_score
from wmenv.report.ranking import Ranking
from wmenv.report.records import ModelResults, ResultRecord
from wmenv.report.tables import MODEL_COLUMN, OPPONENT_COLUMN, ReportTable, TableCell, TableColumn
from wmenv.runs.metric_info import WORLD_QUALITY, MetricInfo, get_metric_info, group_by_category
from wmenv.runs.summary import get_task_score

CONTROL_TASKS = ("control", "camera", "subject")


def make_criterion_column(ranking: Ranking) -> TableColumn:
    """Return the column of the quantity that ranks the models."""
    if ranking.metric_name:
        return make_metric_column(ranking.metric_name, ranking.criterion)._replace(best_value=None, interval=True)
    return TableColumn("score", 1, interval=True, higher_is_better=True, definition_id="term-score")


def make_metric_column(name: str, info: MetricInfo) -> TableColumn:
    best_value = 1 if info.higher_is_better and info.value_range == (0, 1) else None
    return TableColumn(
        name.replace("_", " "),
        info.decimals,
        best_value,
        higher_is_better=info.higher_is_better,
        definition_id=f"metric-{name}",
        label=info.label,
    )


def build_ranking_table(ranking: Ranking) -> ReportTable:
    """Build the table whose first columns are the rank, the model and its mean, and whose last is a note."""
    criterion, models = make_criterion_column(ranking), ranking.models
    leads = {pair[0]: ranking.differences.get(pair) for pair in pairwise(ranking.ranked_names)}
    lead_column = TableColumn("gap to next", criterion.decimals, interval=True, role="detail", definition_id="term-gap")
    cells: dict[TableColumn, Sequence[TableCell]] = {
        TableColumn("rank", 0): [ranking.get_rank(name) for name in ranking.names],
        MODEL_COLUMN: ranking.names,
        criterion: [ranking.scores[name] for name in ranking.names],
        TableColumn("tie group", definition_id="term-tie"): [" ".join(ranking.tie_groups[n]) for n in ranking.names],
        lead_column: [leads.get(name) for name in ranking.names],
        **({} if ranking.metric_name else _compute_factor_cells(models)),
        **_compute_detail_cells(models),
        TableColumn("note", role="note"): [_format_note(ranking, model_results) for model_results in models],
    }
    description = (
        f"The mean {ranking.criterion.inline_label}, and the gap to the next model on the same cases, with 95 % "
        "intervals. Models that share a letter are tied; every other pair differs significantly."
    )
    return ReportTable("ranking", "Ranking", description, list(cells), list(zip(*cells.values(), strict=True)))


def _compute_factor_cells(models: Sequence[ModelResults]) -> dict[TableColumn, Sequence[TableCell]]:
    """Return the means of the two factors of the score, if the protocol has them."""
    qualities = [compute_metric_mean(model.records, WORLD_QUALITY) for model in models]
    if all(quality is None for quality in qualities):
        return {}
    return {
        TableColumn("task score", 1, 100, higher_is_better=True, definition_id="term-task-score"): [
            compute_mean(get_task_score(record.result) for record in model.records) for model in models
        ],
        TableColumn("world quality", 3, 1, higher_is_better=True, definition_id=f"metric-{WORLD_QUALITY}"): qualities,
    }


def _compute_detail_cells(models: Sequence[ModelResults]) -> dict[TableColumn, Sequence[TableCell]]:
    results = [[record.result for record in model.records] for model in models]
    passing_scores = [[result.score for result in group if result.status == "scored"] for group in results]
    return {
        TableColumn("scored", 0, role="detail", definition_id="term-scored"): list(map(len, passing_scores)),
        TableColumn("expected", 0, role="detail"): [model.expected_count for model in models],
        **{
            TableColumn(f"{gate.replace('_', ' ')} %", 0, 100, role="detail", definition_id=f"gate-{gate}"): [
                compute_mean(100 * result.gates[gate] for result in group if gate in result.gates) for group in results
            ]
            for gate in collect_names(models, lambda record: record.result.gates)
        },
        TableColumn("score among passes", 1, role="detail"): list(map(compute_mean, passing_scores)),
        TableColumn("seconds to generate", 1, role="detail"): [
            compute_mean(record.stored.seconds for record in model.records if record.stored and record.stored.has_video)
            for model in models
        ],
    }


def _format_note(ranking: Ranking, model_results: ModelResults) -> str:
    notes = []
    if missing := ranking.describe_missing_results(model_results):
        notes.append(f"incomplete: {'; '.join(missing)}")
    if len(model_results.code_digests) > 1:
        notes.append(f"made by {len(model_results.code_digests)} versions of wmenv")
    return "; ".join(notes)


def build_differences_table(ranking: Ranking) -> ReportTable:
    rows: list[list[TableCell]] = [
        [first, second, difference, ranking.get_comparison(first, second)]
        for first, second in combinations(ranking.names, 2)
        if (difference := ranking.differences.get((first, second)))
    ]
    description = (
        f"Differences in {ranking.criterion.inline_label} over the cases that both models have, with 95 % intervals. "
        "An interval that contains 0 is a tie. There is no correction for multiple comparisons."
    )
    difference_column = TableColumn("difference", make_criterion_column(ranking).decimals, interval=True)
    columns = [MODEL_COLUMN, OPPONENT_COLUMN, difference_column, TableColumn("verdict")]
    return ReportTable("differences", "Paired differences", description, columns, rows)


def build_metrics_table(ranking: Ranking) -> ReportTable:
    cells: dict[TableColumn, Sequence[TableCell]] = {MODEL_COLUMN: ranking.names}
    names = collect_names(ranking.models, lambda record: record.result.metrics)
    for infos in group_by_category(names, ranking.protocol).values():
        for name, info in infos.items():
            means = [compute_metric_mean(model_results.records, name) for model_results in ranking.models]
            if any(mean is not None for mean in means):
                cells[make_metric_column(name, info)] = means
    description = "Means over the episodes that have the metric, including those that failed a gate."
    return ReportTable("metrics", "Metrics", description, list(cells), list(zip(*cells.values(), strict=True)))


def build_quality_control_table(ranking: Ranking, quality_metrics: Sequence[str]) -> ReportTable:
    """Quality is the mean of those `quality_metrics` that all models have, ignoring models that have none."""
    means = [
        {name: mean for name in quality_metrics if (mean := compute_metric_mean(model.records, name)) is not None}
        for model in ranking.models
    ]
    names = [name for name in quality_metrics if all(name in values for values in means if values)]
    rows: list[list[TableCell]] = [
        [
            model.name,
            compute_mean(100 * values[name] for name in names) if values else None,
            compute_mean_score(
                (record for record in model.records if record.result.task in CONTROL_TASKS), get_task_score
            ),
        ]
        for model, values in zip(ranking.models, means, strict=True)
    ]
    labels = ", ".join(get_metric_info(name, ranking.protocol).inline_label for name in names)
    description = (
        f"Quality is 100 times the mean of {labels}. "
        "Control is the mean task score on control, camera and subject cases."
    )
    columns = [
        MODEL_COLUMN,
        TableColumn("quality", 1, higher_is_better=True),
        TableColumn("control", 1, interval=True, higher_is_better=True),
    ]
    has_complete_row = any(None not in row for row in rows)
    return ReportTable(
        "quality-and-control", "Quality versus control", description, columns, rows if has_complete_row else []
    )


def compute_metric_mean(records: Sequence[ResultRecord], name: str) -> float | None:
    return compute_mean([record.result.metrics.get(name) for record in records])


def collect_names(models: Sequence[ModelResults], get_mapping: Callable[[ResultRecord], dict]) -> list[str]:
    """Return the keys of every record's mapping, in order of first appearance."""
    return list(
        dict.fromkeys(
            name for model_results in models for record in model_results.records for name in get_mapping(record)
        )
    )
