"""wmenv play"""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from wmenv.cli import options
from wmenv.errors import InputError


@click.command("play")
@click.option(
    "--model",
    "models",
    multiple=True,
    default=["sim"],
    metavar="NAME",
    show_default=True,
    help="Name or FILE.py:NAME. With --web, repeat it to play several side by side.",
)
@click.option("--web", is_flag=True, help="Play in a browser, at the printed address. Needs no display.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="The port for --web. Default: a free one.")
@click.option("--set", "assignments", multiple=True, metavar="[MODEL:]KEY=VALUE", help="A model setting.")
@click.option("--case", metavar="NAME", help="A scene such as street:7, a suite, or a case such as demo/memory-000.")
@click.option("--image", type=options.PATH, metavar="FILE", help="First frame, instead of --case.")
@click.option("--prompt", metavar="TEXT", help="Overrides the case's prompt.")
@click.option("--program", metavar="TEXT", help="Actions to play back first, such as 'W:40 S:40'.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed of the first episode.")
@click.option("--chain", is_flag=True, help="Continue past the model's step limit from its last frame.")
@click.option("--fps", type=click.IntRange(min=1), metavar="N", help="Frame rate. Default: the model's; 30 for sim.")
@click.option("--out", type=options.PATH, default="runs/play", metavar="DIR", show_default=True, help="Save directory.")
@click.option("--replay", "replay_directory", type=options.PATH, metavar="DIR", help="Play back a saved episode.")
def play_command(
    replay_directory: Path | None, fps: int | None, out: Path, web: bool, port: int | None, **play_options: Any
) -> None:
    """Play a model from the keyboard, in a window or a browser. H lists the keys."""
    from wmenv.play import play, replay
    from wmenv.worlds.settings import parse_settings

    get_source = click.get_current_context().get_parameter_source
    if replay_directory is None:
        models = play_options.pop("models")
        settings = parse_settings(play_options.pop("assignments"), models)
        play(models, **play_options, fps=fps, out=out, settings=[settings[name] for name in models], web=web, port=port)
    elif any(get_source(name) is ParameterSource.COMMANDLINE for name in play_options):
        raise InputError("--replay plays back a saved episode, and takes only --fps, --out, --web and --port")
    else:
        replay(replay_directory, fps=fps, out=out, web=web, port=port)
