"""wmenv report"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from wmenv.cli import options
from wmenv.errors import make_unknown_name_error

if TYPE_CHECKING:
    from wmenv.report.ranking import Ranking
    from wmenv.report.tables import ReportTable

DEFAULT_DETAIL_COUNT = 24


# Selects among the results of a run that was scored with several configurations.
result_selection_options = options.combine_options(
    *(
        click.option(f"--{name}", metavar="NAME", help=f"Use the stored results of this {name}, such as '{example}'.")
        for name, example in {"protocol": "iworld", "estimator": "vipe", "tracker": "sam2", "judge": "truth"}.items()
    )
)


@click.command("report")
@click.argument("runs", nargs=-1, required=True, type=options.PATH)
@click.option("--out", type=options.PATH, metavar="DIR", help="Default: RUN/report, or ./report for several runs.")
@click.option("--title", metavar="TEXT", help="The page's heading.")
@click.option(
    "--ratings",
    type=options.PATH,
    multiple=True,
    metavar="FILE",
    help="`wmenv rate` output to correlate with the metrics.",
)
@click.option(
    "--display-name",
    "display_names",
    multiple=True,
    metavar="MODEL=TEXT",
    help="A model's name in the LaTeX tables.",
)
@result_selection_options
@click.option(
    "--details",
    default=str(DEFAULT_DETAIL_COUNT),
    metavar="N",
    help=f"Plot trajectory and memory pairs for the N worst episodes, or 'all'. Default: {DEFAULT_DETAIL_COUNT}.",
)
@click.option(
    "--overlays",
    default="0",
    metavar="N",
    help="Write overlay videos for the side-by-side player, for every model's episodes of N cases, or 'all'.",
)
@options.workers_option
def report_command(
    runs: tuple[Path, ...],
    out: Path | None,
    title: str | None,
    ratings: tuple[Path, ...],
    display_names: tuple[str, ...],
    details: str,
    overlays: str,
    workers: int,
    **result_filters: str | None,
) -> None:
    """Write an HTML report that ranks stored runs and explains each score, with tables in four formats."""
    from wmenv.cli.output import track_progress
    from wmenv.report.headline import describe_best_model
    from wmenv.report.ranking import rank_models
    from wmenv.report.result_selection import ScoringSetup
    from wmenv.report.run_loader import read_runs
    from wmenv.report.writer import PAGE_FILENAME, Report, check_output_directory, write_report
    from wmenv.runs.metric_info import describe_outdated_protocol

    max_plots, overlay_case_count = _parse_count("--details", details), _parse_count("--overlays", overlays)
    out = out or (runs[0] if len(runs) == 1 else Path()) / "report"
    check_output_directory(out)
    pairs, setup = read_runs(runs, ScoringSetup(**result_filters))
    ranking = rank_models(pairs)
    report = Report(
        ranking, setup, title, _build_agreement_tables(ratings, ranking), _parse_display_names(display_names, ranking)
    )
    ranking_table, *_ = write_report(report, out, max_plots, workers, track_progress, overlay_case_count)
    _print_ranking(ranking_table)
    click.echo(describe_best_model(ranking))
    for model, note in ((row[1], row[-1]) for row in ranking_table.rows if row[-1]):
        click.echo(f"{model} is {note}")
    if notice := describe_outdated_protocol(setup.protocol):
        click.echo(notice)
    click.echo(f"The report is {out / PAGE_FILENAME}")


def _parse_count(option: str, text: str) -> int | None:
    """Return None for "all"."""
    if text != "all" and not text.isdecimal():
        raise click.UsageError(f"{option} must be a count or 'all', got {text!r}")
    return None if text == "all" else int(text)


def _print_ranking(table: "ReportTable") -> None:
    """Print the paired gap's interval and not the mean's, because only the former shows whether models differ."""
    from wmenv.cli.output import print_table

    header, *rows = (
        [rank, model, ties, mean.partition(" [")[0], gap] for rank, model, mean, ties, gap, *_ in table.to_text_rows()
    )
    print_table(header, rows, text_columns=3)


def _parse_display_names(arguments: tuple[str, ...], ranking: "Ranking") -> dict[str, str]:
    display_names = {}
    for argument in arguments:
        # A model's name can contain "=", so the longest matching name is used.
        matches = [name for name in ranking.names if argument.startswith(f"{name}=")]
        if "=" not in argument:
            raise click.UsageError(f"--display-name must be MODEL=TEXT, got {argument!r}")
        if not matches:
            raise make_unknown_name_error("model", argument.partition("=")[0], ranking.names)
        model = max(matches, key=len)
        display_names[model] = argument.removeprefix(f"{model}=")
    return display_names


def _build_agreement_tables(ratings: tuple[Path, ...], ranking: "Ranking") -> "list[ReportTable]":
    if not ratings:  # importing scipy.stats takes longer than building a small report
        return []
    from wmenv.report.rating_agreement import build_agreement_tables

    tables, warnings = build_agreement_tables(ratings, ranking)
    for warning in warnings:
        click.echo(f"wmenv: {warning}", err=True)
    return tables
