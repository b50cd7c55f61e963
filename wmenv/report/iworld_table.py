"""The iWorld-Bench results table, built from results of the iworld protocol."""

from wmenv.report.confidence_intervals import compute_mean
from wmenv.report.ranking import Ranking
from wmenv.report.ranking_tables import compute_metric_mean
from wmenv.report.records import ModelResults, ResultRecord
from wmenv.report.tables import MODEL_COLUMN, ReportTable, TableCell, TableColumn

QUALITY_METRICS = (
    "image_quality",
    "brightness_consistency",
    "color_temperature",
    "sharpness_retention",
    "motion_smoothness",
)
# The protocol computes every metric on every video, but each of these is meaningful for one task only.
METRIC_TASKS = {
    "trajectory_accuracy": "control",
    "memory_symmetry": "memory",
    "trajectory_alignment": "memory",
    "trajectory_tolerance": "camera",
}
AVERAGED_METRICS = (*QUALITY_METRICS, "trajectory_accuracy", "memory_symmetry", "trajectory_alignment")
METRICS = (*AVERAGED_METRICS, "trajectory_tolerance")


def build_iworld_table(ranking: Ranking) -> ReportTable:
    means = {
        model.name: {name: compute_metric_mean(_select_records(model, name), name) for name in METRICS}
        for model in ranking.models
    }
    measured = [values for values in means.values() if any(mean is not None for mean in values.values())]
    shared = [name for name in AVERAGED_METRICS if measured and all(values[name] is not None for values in measured)]
    overall = {model: compute_mean(values[name] for name in shared) for model, values in means.items()}
    fidelities = {name: _collect_fidelities(ranking, name) for name in METRICS}
    mean_title = "mean" if len(shared) == len(AVERAGED_METRICS) else f"mean of {len(shared)} of {len(AVERAGED_METRICS)}"
    columns = [
        MODEL_COLUMN,
        TableColumn(
            f"{mean_title} ({_summarize_fidelity(set().union(*(fidelities[name] for name in shared)))})",
            4,
            higher_is_better=True,
        ),
        *(
            TableColumn(
                f"{name.replace('_', ' ')} ({_summarize_fidelity(fidelities[name])})",
                4,
                best_value=1,
                higher_is_better=True,
                definition_id=f"metric-{name}",
            )
            for name in METRICS
        ),
    ]
    order = sorted(means, key=lambda model: -(overall[model] or 0))
    rows: list[list[TableCell]] = [[model, overall[model], *means[model].values()] for model in order]
    substitutes = "; ".join(
        f"{name.replace('_', ' ')}: {fidelity.removeprefix('substitute: ')}"
        for name, values in fidelities.items()
        for fidelity in sorted(values - {"exact"})
    )
    description = (
        "Raw values as in the iWorld-Bench release: failed videos are excluded and no gate applies. The mean excludes "
        "tolerance, which applies to camera following only, and any metric that a model lacks."
    )
    return ReportTable(
        "iworld", "iWorld-Bench's table", description + (substitutes and f" Substituted: {substitutes}."), columns, rows
    )


def _select_records(model_results: ModelResults, name: str) -> list[ResultRecord]:
    return [record for record in model_results.records if METRIC_TASKS.get(name) in (None, record.result.task)]


def _collect_fidelities(ranking: Ranking, name: str) -> set[str]:
    results = (record.result for model_results in ranking.models for record in _select_records(model_results, name))
    return {result.fidelity[name] for result in results if name in result.fidelity}


def _summarize_fidelity(fidelities: set[str]) -> str:
    return "not measured" if not fidelities else "exact" if fidelities == {"exact"} else "substituted"
