"""wmenv check"""

import json
from contextlib import closing
from pathlib import Path

import click

from wmenv.cli import options


@click.command("check")
@click.argument("model")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A model setting.")
@click.option("--keys", default="", metavar="W,A,W+left", help="Test only these actions. Default: all eight, and W+→.")
@click.option("--image", type=options.PATH, metavar="FILE", help="The first frame. Default: a simulator room.")
@click.option("--prompt", metavar="TEXT", help="Text description of the first frame.")
@click.option("--out", type=options.PATH, metavar="DIR", help="Save the video of each action to this directory.")
@click.option("--json", "as_json", is_flag=True, help="Print only one JSON object per check.")
def check_command(
    model: str,
    assignments: tuple[str, ...],
    keys: str,
    image: Path | None,
    prompt: str | None,
    out: Path | None,
    as_json: bool,
) -> int:
    """Test a model, specified by name or as FILE.py:NAME.

    Exits with status 1 if the model violates the interface or moves in the wrong direction.
    """
    from wmenv.conformance import check_model
    from wmenv.env import WorldEnv
    from wmenv.worlds.settings import parse_settings, to_plain_settings

    failures = 0
    with closing(WorldEnv(model, **to_plain_settings(parse_settings(assignments, [model])[model]))) as env:
        for result in check_model(env, keys.replace(",", " ").split(), image, prompt, out):
            failures += result.outcome == "failed"
            outcome = result.outcome.upper() if result.outcome == "failed" else result.outcome
            click.echo(json.dumps(result._asdict()) if as_json else f"{outcome:8} {result.check:8} {result.detail}")
    if not as_json:
        click.echo(f"\n{env.model_name} " + (f"failed {failures} of the checks" if failures else "passed"))
    return int(failures > 0)
