"""`wmenv audit --judge`. Separate from audit.py because its imports are slow."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from wmenv.api.path_scoring import ScoringInput, find_scoring_inputs
from wmenv.audit.judge_accuracy import BEATS_CHANCE, JudgeAccuracyRow, RateEstimate, compute_judge_accuracy
from wmenv.audit.judge_audit import JudgeAuditResult, SimEpisodeSpec, audit_episodes, list_audit_episodes
from wmenv.cli import options
from wmenv.cli.output import print_table, track_progress
from wmenv.errors import InputError
from wmenv.evaluators.judges import Judge

REFERENCE_DESCRIPTIONS = {"truth": "simulator ground truth", "person": "human answers"}


def collect_judge_episodes(
    paths: Sequence[Path], suite: str | None, small: bool
) -> Sequence[SimEpisodeSpec | ScoringInput]:
    if suite is not None:
        return [
            submission.to_clip()
            for submission in options.match_suite_videos(tuple(paths), options.select_suite_cases(suite))
            if not submission.failure
        ]
    return find_scoring_inputs(paths, None) if paths else list_audit_episodes(small)


def audit_judge(
    episodes: Sequence[SimEpisodeSpec | ScoringInput], judge: Judge, answers: Path | None, workers: int, as_json: bool
) -> int:
    results = []
    for result in track_progress(audit_episodes(episodes, judge, answers, workers), len(episodes), "episodes"):
        results.append(result)
        if result.error:
            click.echo(f"{result.name}: unanswered: {result.error}", err=True)
    records = [record for result in results for record in result.records]
    if not records:
        raise InputError(
            "no episode has reference answers: pass a simulator run, or first run `wmenv score --judge person`"
        )
    accuracy = compute_judge_accuracy(records)
    rows = [*accuracy.by_kind.items(), (None, accuracy.overall)]
    if as_json:
        for kind, row in rows:
            click.echo(msgspec.json.encode({"judge": judge.name, "kind": kind, **msgspec.structs.asdict(row)}))
    else:
        _print_judge_accuracy(judge.name, results, rows)
    return int(accuracy.overall.verdict != BEATS_CHANCE or accuracy.overall.unanswered > 0)


def _print_judge_accuracy(
    name: str, results: list[JudgeAuditResult], rows: list[tuple[str | None, JudgeAccuracyRow]]
) -> None:
    counts = Counter(result.source for result in results)
    references = " and ".join(
        f"{description} on {counts[key]} episodes" for key, description in REFERENCE_DESCRIPTIONS.items() if counts[key]
    )
    click.echo(f"{name}, against {references}. Percentages, with 95 % intervals.")
    header = ["item", "verdict", "count", "unanswered", "accuracy", "balanced", "false passes", "false fails"]
    print_table(header, [[kind or "all", *_format_accuracy_row(row)] for kind, row in rows], text_columns=2)
    if counts[None]:
        click.echo(f"{counts[None]} episodes have no video, checklist or reference answers, and are left out")


def _format_accuracy_row(row: JudgeAccuracyRow) -> list[str]:
    rates = row.accuracy, row.balanced_accuracy, row.false_pass, row.false_fail
    return [row.verdict, str(row.count), str(row.unanswered), *map(_format_percentage, rates)]


def _format_percentage(rate: RateEstimate | None) -> str:
    return "-" if rate is None else f"{100 * rate.value:.0f} ({100 * rate.low:.0f}-{100 * rate.high:.0f})"
