"""wmenv rate"""

from pathlib import Path

import click

from wmenv.cli import options


@click.command("rate")
@click.argument("runs", nargs=-1, required=True, type=options.PATH)
@click.option("--rater", required=True, metavar="NAME", help="Rater name, which also seeds the video order.")
@click.option("--out", type=options.PATH, required=True, metavar="FILE", help="CSV file to append the ratings to.")
@click.option("--cases", type=options.POSITIVE_INT, metavar="N", help="Only N cases, the same for every rater.")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="Default: the last port used for FILE, or a free one."
)
def rate_command(runs: tuple[Path, ...], rater: str, out: Path, cases: int | None, port: int | None) -> None:
    """Rate videos from 1 to 5 in a browser, blind and shuffled, for `wmenv report --ratings`. Resumable."""
    from wmenv.report.rating_server import RatingServer, load_identity
    from wmenv.report.rating_session import RatingSession, select_episodes
    from wmenv.report.run_loader import read_runs

    rater, identity = rater.strip(), load_identity(out)
    records = select_episodes(read_runs(runs)[0], rater, cases)
    session = RatingSession(records, out, rater, identity.secret)
    if not session.count_remaining():
        click.echo(f"{rater} has no video left to rate")
        return
    session.check_writable()
    with RatingServer(session, identity, port) as server:
        click.echo(f"Press Finish on the page or Ctrl+C to stop. Rate the videos at {server.url}", err=True)
        try:
            server.serve_forever()
        finally:
            remaining_count = session.count_remaining()
            click.echo(f"{len(records) - remaining_count} ratings by {rater} are in {out}; {remaining_count} remain")
