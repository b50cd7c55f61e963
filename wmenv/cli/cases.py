"""wmenv cases"""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wmenv.cli import options
from wmenv.curation.config import CurationConfig

if TYPE_CHECKING:
    from wmenv.curation.filter_log import FilterLog
    from wmenv.curation.labels import LabelingJudges
    from wmenv.curation.manual_cases import ManualCaseFile
    from wmenv.curation.pipeline import BuiltSuite

DEFAULT_CONFIG = CurationConfig()
FRACTION, FRAME_RATE = click.FloatRange(0, 1), click.FloatRange(0.1, 1000)
NON_NEGATIVE = click.FloatRange(0, 1e6)


def _create_config_option(name: str, param_type: click.ParamType, description: str) -> Any:
    default = getattr(DEFAULT_CONFIG, name.replace("-", "_"))
    return click.option(
        f"--{name}", type=param_type, default=default, metavar="N", help=f"{description} Default: {default}."
    )


@click.command("cases")
@click.argument("sources", nargs=-1, required=True, type=options.PATH, metavar="DIR...")
@click.option("--out", type=options.PATH, required=True, metavar="SUITE", help="Output directory of the suite.")
@click.option(
    "--written", type=options.PATH, metavar="FILE.toml", help="Manual subject, state and terrain cases; labels."
)
@click.option("--most", type=click.IntRange(min=1), metavar="N", help="Select the N most diverse first frames.")
@click.option(
    "--context",
    type=click.IntRange(1, 1024),
    default=1,
    metavar="N",
    help="Start collected episodes at their Nth frame; earlier ones are context.",
)
@click.option("--judge", metavar="WHO", help="Screens and labels first frames: MODEL@URL, local:MODEL or person.")
@click.option("--verify", multiple=True, metavar="WHO", help="A second judge that verifies each label. Repeatable.")
@click.option("--review", is_flag=True, help="Resolve disputed labels manually, on a local web page.")
@click.option(
    "--size",
    default=f"{DEFAULT_CONFIG.width}x{DEFAULT_CONFIG.height}",
    show_default=True,
    metavar="WxH",
    help="Clip resolution.",
)
@_create_config_option("fps", FRAME_RATE, "Clip frame rate.")
@_create_config_option("frames", click.IntRange(5, 10_000), "Frames per clip.")
@_create_config_option("sequence-fps", FRAME_RATE, "Frame rate of image sequences without timestamps.")
@_create_config_option("density", FRACTION, "Keep segments with a smaller fraction of anomalous frames.")
@_create_config_option("merge", NON_NEGATIVE, "Maximum gap between clean segments to merge, in seconds.")
@_create_config_option("shortest", NON_NEGATIVE, "Minimum segment duration, in seconds.")
@_create_config_option("exposure", FRACTION, "Maximum fraction of black, or of white, pixels in a frame.")
@_create_config_option("blur", NON_NEGATIVE, "Minimum sharpness; 0 disables the blur filter.")
@_create_config_option("colour-jump", NON_NEGATIVE, "Maximum change in mean color, on a scale of 0 to 255.")
@_create_config_option("cut", FRACTION, "Frame difference threshold for a scene cut.")
@click.option("--dry-run", is_flag=True, help="Only compute frame statistics and report what the filter would keep.")
@options.workers_option
def cases_command(
    sources: tuple[Path, ...],
    out: Path,
    written: Path | None,
    context: int,
    judge: str | None,
    verify: tuple[str, ...],
    review: bool,
    size: str,
    dry_run: bool,
    workers: int,
    **settings: Any,
) -> int:
    """Build a frozen suite from videos, image sequences and photographs, or from `wmenv collect`.

    The sources are not modified. Repeat the command to resume; new thresholds reuse cached statistics.
    """
    from wmenv.cli.output import track_progress
    from wmenv.collection.store import is_collection
    from wmenv.curation.filter_log import UNJUDGED, format_count
    from wmenv.curation.manual_cases import ManualCaseFile, read_manual_cases
    from wmenv.curation.pipeline import SuiteBuilder

    if all(map(is_collection, sources)) and not (written or judge or verify or review or dry_run):
        return _build_from_collections(sources, out, _build_config(size, settings), context)
    if context > 1:
        raise click.UsageError("--context needs directories from `wmenv collect`, and no judge or --written")
    config, manual_cases = _build_config(size, settings), read_manual_cases(written) if written else ManualCaseFile()
    judges = _build_judge_panel(judge, verify, review, manual_cases, out)
    builder = SuiteBuilder(sources, out, config, manual_cases.case, judges, workers, track_progress, _print_status)
    try:
        segments = builder.filter_sources()
        clip_count = sum(segment.is_clip for segment in segments)
        click.echo(f"{builder.log.summarize_sources()}, as {format_count(clip_count, 'clip')}")
        suite = None if dry_run else builder.build_suite(segments)
    finally:
        _print_warnings(builder.log)
    if builder.log.dropped:
        click.echo(f"Dropped: {builder.log.summarize_dropped()}")
    if suite:
        if disputed := builder.log.count_disputed():
            click.echo(f"Omitted {format_count(disputed, 'disputed label')}; resolve them with --review")
        _print_suite(suite, out)
    return int(any(dropped.reason == UNJUDGED for dropped in builder.log.dropped))


def _build_from_collections(sources: tuple[Path, ...], out: Path, config: CurationConfig, context_frames: int) -> int:
    from wmenv.curation.collected_suite import build_collected_suite

    if config != CurationConfig(most=config.most):
        _print_status("wmenv: collected episodes are used as recorded; the clip and filter options do not apply")
    _print_suite(build_collected_suite(sources, out, config.most, context_frames), out)
    return 0


def _print_suite(suite: "BuiltSuite", out: Path) -> None:
    from wmenv.curation.suite_writer import CONTACT_SHEET_FILENAME, SUMMARY_FILENAME
    from wmenv.suites.selection import describe_cases

    click.echo(f"Froze {describe_cases(suite.cases)} as {suite.digest}")
    click.echo(f"The suite is in {out}; review {CONTACT_SHEET_FILENAME} and {SUMMARY_FILENAME} there")


def _build_config(size: str, settings: dict[str, Any]) -> CurationConfig:
    from wmenv.video import MAX_FRAME_SIDE

    sides = [int(side) for side in re.split("[xX×]", size)] if re.fullmatch(r"\d{2,4}[xX×]\d{2,4}", size) else [0]
    if min(sides) < 32 or max(sides) > MAX_FRAME_SIDE:
        raise click.UsageError(
            f"--size must be WIDTHxHEIGHT, such as 832x480, with sides from 32 to {MAX_FRAME_SIDE}; got {size!r}"
        )
    for name in (name for name, value in settings.items() if value != value):
        raise click.UsageError(f"--{name.replace('_', '-')} is not a number")
    return CurationConfig(width=sides[0], height=sides[1], **settings)


def _build_judge_panel(
    judge: str | None, verify: tuple[str, ...], review: bool, manual_cases: "ManualCaseFile", out: Path
) -> "LabelingJudges | None":
    from wmenv.curation.frame_screening import SCREENING_SAMPLES
    from wmenv.curation.labels import LabelingJudges
    from wmenv.curation.sources import CACHE_DIRECTORY
    from wmenv.evaluators.judges.registry import check_judge_specs, make_judge

    if judge is None:
        if verify or review:
            raise click.UsageError(f"{'--verify' if verify else '--review'} needs --judge")
        return None
    if "truth" in (judge, *verify):
        raise click.UsageError("the truth judge supports only simulator episodes, and cannot label real videos")
    if judge in verify or "person" in verify:
        raise click.UsageError("--verify must be a model other than --judge; for human review, use --review")
    check_judge_specs([judge, *verify])
    answers = out / CACHE_DIRECTORY / "answers"
    return LabelingJudges(
        answers,
        make_judge(judge, cache=answers),
        make_judge(judge, draws=SCREENING_SAMPLES, cache=answers),
        [make_judge(spec, cache=answers) for spec in verify],
        make_judge("person", cache=answers) if review else None,
        manual_cases.build_facets(),
    )


def _print_status(line: str) -> None:
    print(line, file=sys.stderr)  # an active progress bar redirects this above the bar


def _print_warnings(log: "FilterLog") -> None:
    from wmenv.curation.filter_log import UNJUDGED, UNREADABLE

    for name, reason, detail in log.dropped:
        if reason in (UNREADABLE, UNJUDGED):
            click.echo(f"wmenv: skipped {name}: {detail}", err=True)
    for candidate in log.starts:
        for warning in candidate.remarks:
            click.echo(f"wmenv: {candidate.name}: {warning}", err=True)
