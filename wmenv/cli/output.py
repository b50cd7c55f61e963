"""Terminal output: result tables and progress. Names and notes are printed as plain text, never as markup."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from time import monotonic
from typing import TextIO, TypeVar

import click
from rich import box
from rich.console import Console, JustifyMethod
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from wmenv.results import Result
from wmenv.runs.metric_info import WORLD_QUALITY, find_protocol, group_by_category
from wmenv.runs.summary import MAX_LISTED_RESULTS, MetricSummary, RunSummary, get_pair_label, get_task_score

Item = TypeVar("Item")
LOG_INTERVAL_SECONDS = 10


def stream_results(results: Iterable[Result], total: int, as_json: bool, out: TextIO | None = None) -> Iterator[Result]:
    """Pass `results` through, printing progress, JSON lines if `as_json`, and the reason for each unmeasured one."""
    out = out or sys.stdout
    for result in results if as_json and out.isatty() else track_progress(results, total, "episodes"):
        if as_json:
            print(result.to_json(), file=out, flush=True)
        if not result.is_measured:
            print(f"{_format_episode_label(result)}: {result.status}: {result.notes['status']}", file=sys.stderr)
        yield result


def print_results(run_summary: RunSummary) -> None:
    if len(run_summary.listed_results) == 1:
        _print_result_details(run_summary.listed_results[0])
        return
    if results := run_summary.listed_results:
        rows = [
            [
                *(_format_episode_label(result), result.task, _format_status(result), format_number(result.score, 1)),
                *_format_factors(get_task_score(result), result.metrics.get(WORLD_QUALITY), run_summary),
            ]
            for result in results
        ]
        print_table(["episode", "task", "status", "score", *_list_factor_titles(run_summary)], rows, text_columns=3)
    print_ranking(run_summary, results)


def print_ranking(run_summary: RunSummary, explained_results: Sequence[Result] = ()) -> None:
    """Print each model's means, then the explanations of `explained_results` or of each model's worst episode."""
    ranking = run_summary.rank_models()
    groups, metrics = (_find_keys_with_prefix(prefix, ranking.values()) for prefix in ("score/", "metrics/"))
    if groups:
        rows = [
            [
                model or "",
                _format_mean_score(summary),
                *_format_factors(summary.get("task_score"), summary.get(f"metrics/{WORLD_QUALITY}"), run_summary),
                *(format_number(summary.get(f"score/{name}"), 1) for name in groups),
                _format_scored_count(summary),
            ]
            for model, summary in ranking.items()
        ]
        print_table(["model", "score", *_list_factor_titles(run_summary), *groups, "scored"], rows)
    cells = {
        model or "": {name: format_number(summary.get(f"metrics/{name}"), 2) for name in metrics}
        for model, summary in ranking.items()
    }
    print_metric_tables(cells, run_summary.protocol)
    worst = [run_summary.worst_results[model] for model in ranking if model in run_summary.worst_results]
    if rows := [
        [_format_episode_label(result), result.explanation]
        for result in explained_results or worst
        if result.explanation
    ]:
        print_table(["episode" if explained_results else "worst episode", "explanation"], rows, text_columns=2)
    for model, summary in ranking.items():
        if "seconds_until_collapse" in summary:
            count = run_summary.accumulators[model].collapse_count
            click.echo(
                f"{model}: {count} episodes collapsed, after {summary['seconds_until_collapse']:.1f} s on average"
            )
    for judge, models in run_summary.models_by_judge.items():
        click.echo(f"Checklists answered by {judge}: {', '.join(model or 'these videos' for model in models)}")
    if not all(summary["complete"] for summary in ranking.values()):
        click.echo("* incomplete: unscored episodes are excluded from this mean")


def print_metric_tables(cells: Mapping[str, Mapping[str, str]], protocol: str | None) -> None:
    """Print one table per metric category. `cells` maps each row's title to the text for each metric name."""
    names = dict.fromkeys(name for row in cells.values() for name in row)
    for category, infos in group_by_category(names, protocol).items():
        rows = [[title, *(row.get(name, "-") for name in infos)] for title, row in cells.items()]
        print_table([f"{category} metrics", *(info.heading for info in infos.values())], rows)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Print a table with the first `text_columns` columns left-aligned and the others right-aligned."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    console, rows = Console(width=None if sys.stdout.isatty() else 200), list(rows)
    # The first column wraps only if it needs more than a third of the width.
    is_first_narrow = all(len(row[0]) <= console.width // 3 for row in rows)
    for index, title in enumerate(header):
        justify: JustifyMethod = "left" if index < text_columns else "right"
        table.add_column(Text(title), justify=justify, overflow="fold", no_wrap=is_first_narrow and index == 0)
    for row in rows:
        table.add_row(*map(Text, row))
    console.print(table)
    console.print()


def _print_result_details(result: Result) -> None:
    score = "" if result.score is None else f", score {result.score:.1f}"
    task_score, world_quality = result.task_score, result.metrics.get(WORLD_QUALITY)
    if result.status == "scored" and task_score is not None and world_quality is not None:
        score += f" (task score {task_score:.1f}, world quality {world_quality:.3f})"
    click.echo(f"{_format_episode_label(result)}: {result.task}, {result.status}{score}")
    click.echo(f"{result.explanation}\n" if result.explanation else "")
    if result.gates:
        rows = [
            [name, "passed" if passed else "FAILED", result.notes.get(name, "")]
            for name, passed in result.gates.items()
        ]
        print_table(["gate", "", ""], rows, text_columns=3)
    rows = [
        [
            info.heading,
            format_number(result.metrics[name], info.decimals),
            result.notes.get(name) or result.fidelity.get(name, ""),
        ]
        for infos in group_by_category(result.metrics, result.protocol).values()
        for name, info in infos.items()
    ]
    print_table(["metric", "value", ""], rows, text_columns=3)
    if result.answers:
        rows = [[a.kind, "yes" if a.satisfied else "NO", a.question, a.reason] for a in result.answers]
        print_table(["item", "", f"answered by {result.judge}", ""], rows, text_columns=4)
    if result.segments:
        rows = [
            [
                s.keys,
                "{}-{}".format(*s.frames),
                *(format_number(a, 1, "°") for a in (s.turn_asked, s.turn_made, s.direction_error)),
                format_number(s.lag_frames, 0),
            ]
            for s in result.segments[:MAX_LISTED_RESULTS]
        ]
        print_table(
            ["keys", "frames", "commanded rotation", "estimated rotation", "direction error", "lag (frames)"], rows
        )
    if collapse := result.collapse:
        click.echo(f"Collapsed at frame {collapse.frame}, after {format_number(collapse.seconds, 1)} s")
    sources = {"camera": result.estimator, "subject": result.tracker}
    click.echo(
        f"protocol {result.protocol}"
        + "".join(f", {target} by {method}" for target, method in sources.items() if method)
    )


def _list_factor_titles(run_summary: RunSummary) -> list[str]:
    protocol = find_protocol(run_summary.protocol)
    return ["task score", "quality"] if protocol and WORLD_QUALITY in protocol.metrics else []


def _format_factors(task_score: float | None, world_quality: float | None, run_summary: RunSummary) -> list[str]:
    return [format_number(task_score, 1), format_number(world_quality, 2)] if _list_factor_titles(run_summary) else []


def _find_keys_with_prefix(prefix: str, summaries: Iterable[MetricSummary]) -> list[str]:
    return list(
        dict.fromkeys(key.removeprefix(prefix) for summary in summaries for key in summary if key.startswith(prefix))
    )


def _format_episode_label(result: Result) -> str:
    return "/".join(filter(None, (get_pair_label(result), result.case)))


def _format_status(result: Result) -> str:
    failed = [name for name, passed in result.gates.items() if not passed]
    return f"{result.status} ({', '.join(failed)})" if failed else result.status


def _format_mean_score(summary: MetricSummary) -> str:
    return format_number(summary.get("score"), 1) + ("" if summary["complete"] else "*")


def _format_scored_count(summary: MetricSummary) -> str:
    return f"{summary['episodes/scored']}/{summary['episodes']}"


def format_number(value: float | None, decimals: int, unit: str = "") -> str:
    return "-" if value is None else f"{value:.{decimals}f}{unit}"


def track_progress(items: Iterable[Item], total: int, unit: str) -> Iterator[Item]:
    """Yield `items`, reporting progress on standard error: a bar on a terminal, otherwise periodic log lines."""
    console, last_log_time = Console(stderr=True), monotonic()
    show_bar = console.is_terminal and total > 1
    console.quiet = not show_bar  # older releases of rich end even a disabled bar with a blank line
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Redirect stdout above the bar only on a terminal; piped output must stay in the pipe.
    with Progress(
        *columns, console=console, transient=True, disable=not show_bar, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        task = progress.add_task(unit.capitalize(), total=total)
        for completed_count, item in enumerate(items, 1):
            yield item
            progress.advance(task)
            if not show_bar and total > 1 and monotonic() - last_log_time > LOG_INTERVAL_SECONDS:
                print(f"{completed_count} of {total} {unit}", file=sys.stderr)
                last_log_time = monotonic()
