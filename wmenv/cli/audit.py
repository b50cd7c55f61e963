"""wmenv audit"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from wmenv.cli import options

if TYPE_CHECKING:
    from wmenv.audit.findings import AuditFinding


@click.command("audit")
@click.argument("videos", nargs=-1, type=options.PATH)
@options.program_option
@options.camera_option
@click.option("--small", is_flag=True, help="Use fewer simulator episodes.")
@click.option("--no-sim", is_flag=True, help="Use only VIDEOS, without simulator episodes.")
@options.judge_option
@options.draws_option
@options.answers_option
@click.option("--suite", metavar="NAME", help="With --judge: the suite or dataset directory of the videos.")
@options.workers_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per finding.")
def audit_command(
    videos: tuple[Path, ...],
    program: str | None,
    camera: Path | None,
    small: bool,
    no_sim: bool,
    judge: str | None,
    draws: int,
    answers: Path | None,
    suite: str | None,
    workers: int,
    as_json: bool,
) -> int:
    """Test the evaluator by scoring known perturbations of simulator episodes and VIDEOS.

    A video without a command is scored against its estimated trajectory. Exits with status 1 if the default protocol
    fails to detect a fault, rewards one, or is sensitive to a benign perturbation.

    With --judge, measure that judge's accuracy instead: on simulator episodes, or on runs and videos with human
    answers. Exits with status 1 unless the judge answers every item and beats chance.
    """
    if (selected_judge := options.build_judge(judge, draws, answers)) is not None:
        from wmenv.cli.judge_audit import audit_judge, collect_judge_episodes

        if program or camera or (no_sim and not videos and not suite):
            raise click.UsageError("--judge needs checklists: pass stored runs, videos with --suite, or no paths")
        return audit_judge(collect_judge_episodes(videos, suite, small), selected_judge, answers, workers, as_json)
    if suite:
        raise click.UsageError("--suite needs --judge")

    import msgspec

    from wmenv import audit
    from wmenv.api.path_scoring import find_scoring_inputs
    from wmenv.api.video_scoring import build_command
    from wmenv.audit.findings import compute_findings
    from wmenv.audit.source_videos import SIM_SOURCES, make_sources
    from wmenv.cli.output import track_progress

    custom_sources = make_sources(find_scoring_inputs(videos, build_command(program, camera)))
    if no_sim and not custom_sources:
        raise click.UsageError("--no-sim needs at least one video")
    probes = audit.plan_probes([*custom_sources, *SIM_SOURCES[: 0 if no_sim else 1 if small else None]])
    findings = compute_findings(track_progress(audit.run_probes(probes, workers), len(probes), "videos"))
    if as_json:
        click.echo(msgspec.json.Encoder().encode_lines(findings), nl=False)
    else:
        _print_findings(findings)
    return int(any(finding.problems for finding in findings if finding.protocol == "wmenv"))


def _print_findings(findings: "list[AuditFinding]") -> None:
    from wmenv.audit.findings import KNOWN_AMBIGUITIES
    from wmenv.cli.output import format_number, print_metric_tables, print_table
    from wmenv.evaluators.protocols import PROTOCOLS

    by_protocol = {name: [f for f in findings if f.protocol == name] for name in ("wmenv", "iworld")}
    for protocol, protocol_findings in by_protocol.items():
        click.echo(f"Change at maximum strength, protocol {protocol}; * marks the metric expected to detect the fault")
        print_table(["", "score"], [[f.perturbation, _format_change(f, "score", 1)] for f in protocol_findings])
        metrics = [name for name in PROTOCOLS[protocol].metrics if any(name in f.changes for f in protocol_findings)]
        cells = {f.perturbation: {name: _format_change(f, name, 2) for name in metrics} for f in protocol_findings}
        print_metric_tables(cells, protocol)
    rows = [
        [
            pair[0].perturbation,
            *(cell for f in pair for cell in (format_number(f.spearman, 2), "FAILS" if f.problems else "holds")),
        ]
        for pair in zip(*by_protocol.values(), strict=True)
    ]
    print_table(["", "worst rho", "wmenv", "worst rho", "iworld"], rows)
    for finding in by_protocol["wmenv"]:
        for problem in finding.problems:
            click.echo(f"FAILS {finding.perturbation}, on {problem}")
    click.echo("\n- ".join(["Known ambiguities of pixel-based scoring:", *KNOWN_AMBIGUITIES]))


def _format_change(finding: "AuditFinding", key: str, decimals: int) -> str:
    text = f"{finding.changes[key]:+z.{decimals}f}" if key in finding.changes else "-"
    return "*" * (key == finding.metric) + text
