"""wmenv compare"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wmenv.cli import options
from wmenv.cli.report import result_selection_options

if TYPE_CHECKING:
    from wmenv.report.comparison import ModelComparison, ScoreChange


@click.command("compare")
@click.argument("base", type=options.PATH)
@click.argument("new", type=options.PATH)
@click.option("--task", metavar="NAME", help="Only the cases of this task or task type, such as 'camera'.")
@click.option(
    "--margin", type=float, default=1.0, metavar="POINTS", help="Maximum tolerated score decrease. Default: 1."
)
@result_selection_options
@click.option("--json", "as_json", is_flag=True, help="Print only one JSON object per model.")
def compare_command(
    base: Path, new: Path, task: str | None, margin: float, as_json: bool, **result_filters: str | None
) -> int:
    """Test for a score regression. Exits with status 1 on a regression, a newly failed case or an incomplete NEW.

    BASE and NEW are run directories or model directories. If either has several models, they are paired by name.
    """
    from wmenv.report.regression import compare

    comparison = compare(base, new, task=task, margin=margin, **result_filters)
    for model_comparison in comparison.pairings:
        if as_json:
            click.echo(json.dumps(_to_json_object(model_comparison), allow_nan=False))
        else:
            _print_comparison(model_comparison)
    if comparison.unmatched:
        click.echo(f"Excluded, present in only one run: {', '.join(comparison.unmatched)}", err=True)
    return int(not comparison.passed)


def _to_json_object(model_comparison: "ModelComparison") -> dict[str, object]:
    changes = [change._asdict() | {"difference": change.difference._asdict()} for change in model_comparison.changes]
    drops = [drop._asdict() for drop in model_comparison.falls]
    return vars(model_comparison) | {
        "changes": changes,
        "falls": drops,
        "new_failures": [failure._asdict() for failure in model_comparison.new_failures],
        "passed": not model_comparison.failure_messages,
    }


def _print_comparison(model_comparison: "ModelComparison") -> None:
    from wmenv.cli.output import format_number, print_table
    from wmenv.report.tables import TableColumn
    from wmenv.runs.metric_info import describe_outdated_protocol

    click.echo(f"{model_comparison.new} against {model_comparison.base}, under {model_comparison.protocol}\n")
    rows = [
        [
            c.task,
            _classify_change(c),
            str(c.cases),
            format_number(c.base, 1),
            format_number(c.new, 1),
            TableColumn("", 1).format_cell(c.difference),
        ]
        for c in model_comparison.changes
    ]
    print_table(["task", "", "cases", "base", "new", "difference"], rows, text_columns=2)
    if factors := model_comparison.factors:
        rows = [
            [name.replace("_", " "), *(format_number(mean, 1 if name == "task_score" else 3) for mean in means)]
            for name, means in factors.items()
        ]
        print_table(["mean", "base", "new"], rows)
    if model_comparison.falls:
        rows = [[drop.case, f"{drop.base:.1f} to {drop.new:.1f}", drop.reason] for drop in model_comparison.falls]
        print_table(["largest drops", "score", ""], rows, text_columns=3)
    for difference in model_comparison.differences:
        click.echo(f"Note: {difference}.")
    if notice := describe_outdated_protocol(model_comparison.protocol):
        click.echo(notice)
    if model_comparison.unpaired:
        click.echo(f"{model_comparison.unpaired} cases are scored in only one run, and are excluded.")
    click.echo(
        "\n".join(f"FAILED: {message}" for message in model_comparison.failure_messages)
        or "Passed: these cases show no regression."
    )


def _classify_change(change: "ScoreChange") -> str:
    if change.difference.low is None:
        return "too few"
    return (
        "REGRESSION"
        if change.regressed
        else {-1: "within margin", 0: "within noise", 1: "better"}[change.difference.sign]
    )
