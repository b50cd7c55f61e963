"""wmenv run"""

import re
import sys
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wmenv.cli import options
from wmenv.cli import options as choosing

if TYPE_CHECKING:
    from wmenv.runs.runner import RunExecutor


@click.command("run")
@click.option(
    "--model",
    "models",
    multiple=True,
    required=True,
    metavar="NAME",
    help="Or FILE.py:NAME. Repeat it to rank several.",
)
@click.option(
    "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A model setting; MODEL:KEY=VALUE for one model."
)
@click.option("--suite", required=True, metavar="NAME", help="One from `wmenv list`, or a dataset's folder.")
@click.option("--out", type=options.PATH, required=True, metavar="DIR", help="Where episodes and results are stored.")
@click.option("--agent", default="replay", metavar="NAME", show_default=True, help="Who acts. Or FILE.py:NAME.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="The seed of every episode.")
@click.option(
    "--seeds", type=choosing.POSITIVE_INT, default=1, metavar="N", help="Play each case with N seeds, from --seed up."
)
@choosing.case_selection_options
@options.scoring_options
@click.option(
    "--workers", type=choosing.POSITIVE_INT, metavar="N", help="Copies of the model. Default: one for each GPU given."
)
@click.option(
    "--gpus", metavar="0,1", help="A model on each of these; 0+1,2+3 gives each two. With --ray, how many each."
)
@click.option("--shard", metavar="I/N", help="Do the I-th of N parts. Number them from 0 or from 1.")
@click.option("--ray", metavar="ADDRESS", help="Do the work on this Ray cluster, and store it here.")
@click.option("--after-upgrade", is_flag=True, help="Go on with episodes that another version of wmenv made.")
@options.json_option
def run_command(
    models: tuple[str, ...],
    assignments: tuple[str, ...],
    suite: str,
    out: Path,
    agent: str,
    seed: int,
    seeds: int,
    protocol: str,
    metrics: str | None,
    grade_by: str | None,
    judge: str | None,
    draws: int,
    tracker: str | None,
    workers: int | None,
    gpus: str | None,
    shard: str | None,
    ray: str | None,
    after_upgrade: bool,
    as_json: bool,
    **choice: Any,
) -> int:
    """Replay a suite, score it and rank the models. The same command again resumes."""
    from wmenv.cli import output
    from wmenv.evaluators.protocols import Scoring
    from wmenv.runs.runner import RunConfig, execute_run, prepare_run
    from wmenv.runs.summary import RunSummary
    from wmenv.worlds.registry import find_model
    from wmenv.worlds.settings import parse_settings

    for model in models:  # before a dataset is downloaded
        find_model(model)
    scoring = Scoring.choose(protocol, metrics, options.build_judge(judge, draws), grade_by).with_tracker(tracker)
    settings, part, stdout = parse_settings(assignments, models), _parse_shard(shard), sys.stdout
    # Ray, and a model in this process, print when they like, which must not spoil the JSON.
    with redirect_stdout(sys.stderr), _create_executor(workers, gpus, ray) as executor:
        chosen = choosing.select_suite_cases(suite, **choice)
        run = RunConfig(
            models,
            chosen.cases,
            out,
            settings=settings,
            suite=Path(suite).name,
            agent=agent,
            seed=seed,
            seeds=seeds,
            shard=part,
            after_upgrade=after_upgrade,
        )
        work = prepare_run(run, executor)
        chosen.print_summary()
        for model, count in work.other_version_counts.items():
            click.echo(f"{model}: keeping {count:,} episodes that another version of wmenv made", err=True)
        board = RunSummary(output.stream_results(execute_run(work, scoring, executor), len(work), as_json, stdout))
    if not as_json:
        output.print_ranking(board)
        click.echo(
            f"Videos and results are in {out}, ready for `wmenv report`"
            + (f"; these figures are of shard {shard} alone" if shard else "")
        )
    return int(not board.all_measured)


def _parse_shard(shard: str | None) -> slice:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", shard or "1/1")
    if not match or int(match[1]) > int(match[2]):
        raise click.UsageError(f"--shard is I/N, such as 3/8, with I at most N; not {shard!r}")
    return slice(int(match[1]) % int(match[2]), None, int(match[2]))


def _create_executor(workers: int | None, gpus: str | None, ray: str | None) -> "AbstractContextManager[RunExecutor]":
    if ray is not None:
        from wmenv.runs.ray_executor import RayExecutor

        if gpus is not None and not re.fullmatch(r"\d+(\.0)?|0?\.\d{1,4}", gpus):
            raise click.UsageError(f"with --ray, --gpus is how many each model needs, such as 2 or 0.5; not {gpus!r}")
        return RayExecutor(ray, workers, None if gpus is None else float(gpus))
    from wmenv.runs.local_executor import LocalExecutor

    if gpus is not None and not re.fullmatch(r"[\w-]+([+,][\w-]+)*", gpus):
        raise click.UsageError(f"--gpus lists devices, such as 0,1 or 0+1,2+3; not {gpus!r}")
    devices = [group.replace("+", ",") for group in gpus.split(",")] if gpus else []
    return nullcontext(LocalExecutor(workers or len(devices) or 1, devices))
