"""wmenv export"""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import click

from wmenv.cli import options
from wmenv.errors import InputError


@click.command("export")
@click.argument("run", required=False, type=options.PATH)
@click.option("--suite", metavar="NAME", help="Instead of a run: the suite to export for an external model.")
@click.option("--out", type=options.PATH, required=True, metavar="DIR", help="A new or empty directory.")
@options.case_selection_options
@options.metrics_option
@options.poses_option
@options.workers_option
def export_command(
    run: Path | None,
    suite: str | None,
    out: Path,
    metrics: str | None,
    poses: Path | None,
    workers: int,
    **case_filters: Any,
) -> int:
    """Export a suite's first frames, prompts, actions and camera files for an external model.

    With RUN, export its videos under the file names of iWorld-Bench's evaluator, with that evaluator's CSV reports.
    """
    if (run is None) == (suite is None) or (any(case_filters.values()) if run else metrics or poses):
        raise click.UsageError("pass either RUN (with --metrics or --poses) or --suite (with case filters)")
    if out.exists() and (not out.is_dir() or any(out.glob("[!.]*"))):
        raise InputError(f"{out} is not empty; --out must be a new or empty directory")
    return _export_run(run, out, metrics, poses, workers) if run else _export_suite(suite or "", out, case_filters)


def _export_suite(suite: str, out: Path, case_filters: dict[str, Any]) -> int:
    from wmenv.exchange.suite_export import export_suite
    from wmenv.io.storage import stage_directory

    selection = options.select_suite_cases(suite, **case_filters)
    with stage_directory(out) as directory:
        rows = export_suite(selection.cases, directory)
    selection.print_summary()
    click.echo(f"Wrote {len(rows):,} cases. {out / 'cases.csv'} lists the inputs and file name of each video.")
    click.echo(
        f"Then run `wmenv score` on {out / 'videos'}, with the same suite and filters, --model NAME and --out RUN."
    )
    return 0


def _export_run(run: Path, out: Path, metrics: str | None, poses: Path | None, workers: int) -> int:
    from wmenv.api.path_scoring import find_scoring_inputs, score_input
    from wmenv.cli import output
    from wmenv.evaluators.protocols import Scoring
    from wmenv.exchange.iworld_export import collect_export_entries, write_iworld_export
    from wmenv.io.storage import stage_directory
    from wmenv.runs.process_pool import map_in_processes

    scoring = Scoring.choose("iworld", metrics)
    inputs = {item.video.parent: item for item in find_scoring_inputs([run], None) if item.is_stored}
    entries, excluded = collect_export_entries(inputs)
    for reason, count in Counter(excluded.values()).items():
        click.echo(f"wmenv: {count:,} episodes are left out of the videos and the means: {reason}", err=True)
    if not entries:
        raise InputError(f"{run} has no stored episode with an iWorld-Bench command")
    results = map_in_processes(
        partial(score_input, scoring=scoring, poses=poses), [inputs[e.episode_directory] for e in entries], workers
    )
    with stage_directory(out) as directory:
        all_measured = write_iworld_export(
            entries, output.stream_results(results, len(entries), as_json=False), directory
        )
    click.echo(f"Wrote {len(entries):,} episodes and their reports to {out}. fidelity.csv marks the exact metrics.")
    return int(not all_measured)
