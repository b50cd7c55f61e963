"""Writes a report directory: the HTML page, its media files and its tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import msgspec

from wmenv.errors import InputError
from wmenv.evaluators.tasks import TASKS, Task
from wmenv.io.storage import read_record, reject_symlinks, write_file_atomically
from wmenv.io.text import write_table
from wmenv.report import breakdown_tables, episode_cards, ranking_tables
from wmenv.report.episode_overlays import select_overlay_records
from wmenv.report.headline import describe_best_model
from wmenv.report.iworld_table import QUALITY_METRICS, build_iworld_table
from wmenv.report.media import MediaStore, ProgressWrapper
from wmenv.report.ranking import Ranking
from wmenv.report.ratings import is_ratings_file
from wmenv.report.result_selection import ScoringSetup
from wmenv.report.scatter import compute_scatter_layout
from wmenv.report.table_formats import write_tables
from wmenv.report.tables import ReportTable
from wmenv.report.templates import render_template
from wmenv.runs.episode_store import MEDIA_DIRECTORY
from wmenv.runs.metric_info import WORLD_QUALITY, describe_outdated_protocol, group_by_category

PAGE_FILENAME, TABLES_DIRECTORY = "index.html", "tables"


class _StoredTables(msgspec.Struct):
    tables: dict[str, msgspec.Raw]


@dataclass(frozen=True)
class Report:
    ranking: Ranking
    setup: ScoringSetup
    title: str | None = None
    rating_tables: Sequence[ReportTable] = ()
    display_names: Mapping[str, str] = field(default_factory=dict)
    """The names of models in LaTeX tables."""

    @property
    def metadata(self) -> dict[str, object]:
        models = self.ranking.models
        cases = {record.case_info for model_results in models for record in model_results.records}
        return {
            "suites": sorted(set().union(*(model_results.suites for model_results in models))),
            "cases": len(cases),
            "first_frames": len({case_info.first_frame for case_info in cases}),
            "episodes": sum(len(model_results.records) for model_results in models),
            **self.setup._asdict(),
            "wmenv": version("wmenv"),
        }

    def build_tables(self) -> list[ReportTable]:
        """Build every table that has at least one row."""
        ranking, is_iworld = self.ranking, (self.setup.protocol or "").startswith("iworld/")
        tables = [
            ranking_tables.build_ranking_table(ranking),
            ranking_tables.build_differences_table(ranking),
            build_iworld_table(ranking) if is_iworld else ranking_tables.build_metrics_table(ranking),
            ranking_tables.build_quality_control_table(ranking, QUALITY_METRICS if is_iworld else [WORLD_QUALITY]),
            *breakdown_tables.build_breakdown_tables(ranking),
            *breakdown_tables.build_key_tables(ranking),
            *self.rating_tables,
        ]
        return [table for table in tables if table.rows]


def check_output_directory(output_directory: Path) -> None:
    """Raise InputError unless `output_directory` is new, empty or an existing report."""
    if output_directory.suffix.lower() in (".html", ".htm"):
        raise InputError(
            f"--out must be a directory, for {PAGE_FILENAME} and its media; try {output_directory.with_suffix('')}"
        )
    if (
        output_directory.exists()
        and not (output_directory / MEDIA_DIRECTORY).is_dir()
        and (output_directory.is_file() or any(output_directory.iterdir()))
    ):
        raise InputError(f"{output_directory} exists and is not a report; pass a new or empty directory as --out")
    reject_symlinks(output_directory / MEDIA_DIRECTORY, output_directory / TABLES_DIRECTORY)


def write_report(
    report: Report,
    output_directory: Path,
    max_plots: int | None,
    workers: int,
    progress: ProgressWrapper,
    overlay_case_count: int | None = 0,
) -> list[ReportTable]:
    """Write `report` to `output_directory`, replacing an existing report, and return its tables.

    `max_plots` is the number of episodes that get trajectory plots and memory frame pairs; None means all.
    `overlay_case_count` is the number of cases whose episodes get overlay videos; None means all.
    """
    check_output_directory(output_directory)
    tables, metadata, tables_directory = report.build_tables(), report.metadata, output_directory / TABLES_DIRECTORY
    for file in (tables_directory / f"{name}.csv" for name in ("episodes", *(table.name for table in tables))):
        if is_ratings_file(file):
            raise InputError(f"{file} contains ratings, and a table of the report has the same name; move or rename it")
    media = MediaStore(output_directory)
    records = episode_cards.sort_worst_first(report.ranking)
    plot_urls = media.add_plot_data(episode_cards.select_worst_per_model(records, max_plots), workers, progress)
    case_names = episode_cards.name_cases(records)
    default_pair = episode_cards.select_default_pair(report.ranking, case_names)
    default_case = next((case for case, name in case_names.items() if name == (default_pair or {}).get("pair")), None)
    overlay_urls = media.add_overlays(
        select_overlay_records(records, default_case, overlay_case_count), workers, progress
    )
    data = episode_cards.build_episode_data(records, media, plot_urls, overlay_urls, progress)
    data["defaultPair"] = default_pair
    for name in _read_existing_table_names(tables_directory) - {table.name for table in tables}:
        (tables_directory / f"{name}.tex").unlink(missing_ok=True)
        if not is_ratings_file(file := tables_directory / f"{name}.csv"):
            file.unlink(missing_ok=True)
    write_tables(tables_directory, tables, metadata, report.display_names)
    write_table(tables_directory / "episodes.csv", *episode_cards.build_episodes_table(records))
    write_file_atomically(
        output_directory / PAGE_FILENAME, _render_page(report, tables, metadata, data).encode(errors="replace")
    )
    media.remove_unused()
    return tables


def _read_existing_table_names(directory: Path) -> set[str]:
    try:
        return {Path(name).name for name in read_record(directory / "tables.json", _StoredTables).tables}
    except (FileNotFoundError, InputError):
        return set()


def _render_page(
    report: Report, tables: Sequence[ReportTable], metadata: dict[str, object], data: dict[str, object]
) -> str:
    ranking = report.ranking
    metric_names = ranking_tables.collect_names(ranking.models, lambda record: record.result.metrics)
    categories = group_by_category(metric_names, ranking.protocol)
    metrics = {
        name: info._asdict()
        | {
            "decimals": info.decimals,
            "value_range": [bound if math.isfinite(bound) else None for bound in info.value_range],
        }
        for infos in categories.values()
        for name, info in infos.items()
    }
    task_names = sorted({record.result.task for model in ranking.models for record in model.records} & TASKS.keys())
    return render_template(
        "report.html",
        title=report.title,
        ranking=ranking,
        headline=describe_best_model(ranking),
        protocol_notice=describe_outdated_protocol(ranking.protocol),
        tables={table.name: table for table in tables},
        metadata=metadata,
        categories=categories,
        metrics=metrics,
        gates=ranking_tables.collect_names(ranking.models, lambda record: record.result.gates),
        task_metrics={name: _list_task_metrics(TASKS[name]) for name in task_names},
        compute_scatter_layout=compute_scatter_layout,
        data=msgspec.to_builtins(data | {"metrics": metrics, "rankingMetric": ranking.metric_name}),
    )


def _list_task_metrics(task: Task) -> list[str]:
    return [*map(str, task.measures), *(["motion_magnitude"] if task.uses_world_quality else [])]
