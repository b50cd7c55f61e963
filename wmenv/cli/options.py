"""Options shared by several subcommands, and the selection of cases from a suite."""

import os
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

if TYPE_CHECKING:
    from wmenv.cases import Case
    from wmenv.evaluators.judges import Judge
    from wmenv.exchange.video_matching import Submission


class _ExpandedPath(click.Path):
    """Expands "~", which a shell does not in "--out=~/run". Rejects "", which an unset shell variable produces."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":
            self.fail("the path is empty", param, ctx)
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111  pathlib raises on "~clip.mp4"


PATH, EXISTING_PATH = _ExpandedPath(path_type=Path), _ExpandedPath(exists=True, path_type=Path)

program_option = click.option(
    "--program", metavar="TEXT", help="Commanded actions, such as 'W:40 S:40'. Counts are scaled to the video's length."
)
camera_option = click.option(
    "--camera", type=PATH, metavar="FILE", help="Commanded trajectory, as a camera file in any supported format."
)
poses_option = click.option(
    "--poses",
    type=EXISTING_PATH,
    metavar="DIR",
    help="External poses, named after the videos: from ViPE, VGGT, MegaSaM or COLMAP, or any camera files.",
)
protocol_option = click.option(
    "--protocol", default="wmenv", metavar="NAME", help="'wmenv', or 'iworld' for iWorld-Bench's evaluator."
)
metrics_option = click.option(
    "--metrics", metavar="A,B", help="Metric names, 'all', 'default' (no pretrained weights) or FILE.py:NAME."
)
grade_by_option = click.option(
    "--grade-by",
    metavar="FILE.py:NAME",
    help="Score every episode with a custom task, or a built-in one such as 'prediction'.",
)
judge_option = click.option(
    "--judge", metavar="WHO", help="Checklist judge: MODEL@URL, local:MODEL, person or truth (sim's default)."
)
draws_option = click.option(
    "--draws", type=click.IntRange(min=1), default=1, metavar="N", help="Majority vote over N samples from a server."
)
answers_option = click.option(
    "--answers", type=PATH, metavar="DIR", help="Cache of judge answers. Default: in each episode directory."
)
tracker_option = click.option("--tracker", metavar="NAME", help="Subject tracker: silhouettes (default) or sam2.")
workers_option = click.option(
    "--workers", type=click.IntRange(min=1), default=1, metavar="N", help="Number of worker processes."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only one JSON object per episode.")


def combine_options(*decorators: Callable) -> Callable[[Callable], Callable]:
    """Combine several option decorators into one."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(decorators), command)


scoring_options = combine_options(
    protocol_option, metrics_option, grade_by_option, judge_option, draws_option, tracker_option
)


def build_judge(spec: str | None, draws: int, answers: Path | None = None) -> "Judge | None":
    from wmenv.evaluators.judges import make_judge

    if spec is None and (draws > 1 or answers):
        raise click.UsageError(f"{'--answers' if answers else '--draws'} needs --judge")
    return None if spec is None else make_judge(spec, draws=draws, cache=answers)


POSITIVE_INT = click.IntRange(min=1)

# Commands receive these as `**case_filters`.
case_selection_options = combine_options(
    click.option(
        "--cases", "cases_per_group", type=POSITIVE_INT, metavar="N", help="The first N cases of each task type."
    ),
    click.option(
        "--task", "tasks", multiple=True, metavar="NAME", help="Only this task or ranking column. Repeatable."
    ),
    click.option(
        "--difficulty",
        "difficulties",
        type=POSITIVE_INT,
        multiple=True,
        metavar="N",
        help="Only cases with N motion axes.",
    ),
    click.option("--label", "labels", multiple=True, metavar="WORD", help="Only cases with this label. Repeatable."),
    click.option("--sample", type=POSITIVE_INT, metavar="N", help="Sample N cases, stratified by task type."),
    click.option("--sample-seed", type=int, default=0, metavar="N", help="Random seed for --sample."),
)


class CaseSelection(NamedTuple):
    cases: "list[Case]"
    all_cases: "list[Case]"
    """The suite's cases before filtering."""
    directory: Path | None
    summary: str

    def print_summary(self) -> None:
        click.echo(self.summary, err=True)


def select_suite_cases(suite: str, cases_per_group: int | None = None, **filters: Any) -> CaseSelection:
    from wmenv.suites import SUITES, limit_cases_per_group, load_suite, resolve_suite_directory
    from wmenv.suites.selection import describe_cases, select

    directory = None if suite in SUITES else resolve_suite_directory(suite)
    all_cases = load_suite(suite, cases_per_group) if directory is None else load_suite(directory)
    cases = select(limit_cases_per_group(all_cases, cases_per_group), **filters)
    total_suffix = f", out of {len(all_cases):,}" if len(cases) < len(all_cases) else ""
    return CaseSelection(cases, all_cases, directory, f"{suite}: {describe_cases(cases)}{total_suffix}")


def match_suite_videos(
    paths: tuple[Path, ...], selection: CaseSelection, model: str | None = None
) -> "list[Submission]":
    """Match videos to the selected cases. Reports missing, extra and duplicate videos on standard error."""
    from wmenv.exchange.video_matching import match_videos

    submissions, warnings = match_videos(paths, selection.cases, selection.all_cases, selection.directory, model)
    selection.print_summary()
    for warning in warnings:
        click.echo(f"wmenv: {warning}", err=True)
    return submissions
