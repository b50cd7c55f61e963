"""Control a world model from the keyboard, or replay a saved episode. docs/guides/play.md lists the keys."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from wmenv.cases import Case
from wmenv.env import WorldEnv
from wmenv.errors import InputError
from wmenv.play.case_iterator import make_case_iterator
from wmenv.play.playback import PlaybackSession
from wmenv.play.session_group import SessionGroup
from wmenv.programs import Program, ProgramLike
from wmenv.worlds.base import WorldModel
from wmenv.worlds.registry import get_model_label, is_simulator_name
from wmenv.worlds.settings import Settings, to_plain_settings

__all__ = ["play", "replay"]

DEFAULT_OUTPUT_DIRECTORY = "runs/play"
SIM_SIZE, SIM_FPS = {"width": 832, "height": 480}, 30


def play(
    model: str | WorldModel | Sequence[str | WorldModel] = "sim",
    case: Case | str | None = None,
    *,
    image: str | PathLike[str] | None = None,
    prompt: str | None = None,
    program: ProgramLike | None = None,
    seed: int = 0,
    fps: float | None = None,
    chain: bool = False,
    out: str | PathLike[str] = DEFAULT_OUTPUT_DIRECTORY,
    settings: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    web: bool = False,
    port: int | None = None,
) -> None:
    """Control `model` in a window until it is closed, or in a browser until Ctrl-C. Call this from the main thread.

    Args:
        model: A name, "file.py:Name", or a model instance, which is then called from another thread. With `web`, a
            list of these is shown side by side.
        case: A `Case`, a built-in one as "suite/id", or a simulator scene such as "street:7".
        image: The path of a first frame, instead of `case`.
        prompt: Overrides the case's prompt.
        program: A program to run first, such as "W:40 S:40".
        seed: The seed of the first episode.
        fps: The maximum display rate. Defaults to the model's frame rate, or 30 for the simulator.
        chain: Continue past the model's `max_steps` by resetting it with its last frame.
        out: The output directory for saved episodes, screenshots and uploaded images.
        settings: Keyword arguments for the models that are specified by name, or a list with those of each model.
        web: Serve a page on the loopback address and print its URL, instead of opening a window.
        port: The TCP port for `web`. Defaults to a free one.
    """
    models = list(model) if isinstance(model, list | tuple) else [model]
    model_settings = list(settings) if isinstance(settings, Sequence) else [settings or {}] * len(models)
    if not models or len(model_settings) != len(models):
        raise InputError(
            f"expected at least one model and settings for each, got {len(models)} and {len(model_settings)}"
        )
    if len(models) > 1 and not web:
        raise InputError(f"the window shows one model, got {len(models)}; add --web to play them side by side")
    group = SessionGroup.from_models(
        [_configure_model(*pair, chain, fps) for pair in zip(models, model_settings, strict=True)],
        partial(make_case_iterator, case, image, prompt, seed),
        None if program is None else Program.from_actions(program),
        Path(out),
    )
    _run_front_end(group, web, port)


def replay(
    episode: str | PathLike[str],
    *,
    fps: float | None = None,
    out: str | PathLike[str] = DEFAULT_OUTPUT_DIRECTORY,
    web: bool = False,
    port: int | None = None,
) -> None:
    """Show an episode saved by `play` or by a run, with its keys, its trajectory and, at the end, its score."""
    _run_front_end(SessionGroup([PlaybackSession(Path(episode), fps, Path(out))]), web, port)


def _configure_model(
    model: Any, settings: Settings, chain: bool, fps: float | None
) -> tuple[str, Callable[[], WorldEnv], float | None]:
    """Return the name, the env factory and the display rate of `model`."""
    settings = to_plain_settings(settings)
    if isinstance(model, str) and is_simulator_name(model):
        settings, fps = SIM_SIZE | settings, fps or SIM_FPS
    return get_model_label(model), partial(WorldEnv, model, chain=chain, **settings), fps


def _run_front_end(group: SessionGroup, web: bool, port: int | None) -> None:
    """Import only the front end in use: a server needs no pygame."""
    if web:
        from wmenv.play.web.server import serve_sessions

        serve_sessions(group, port or 0)
    elif port is not None:
        raise InputError("--port needs --web")
    else:
        from wmenv.play.desktop.window import show_sessions

        show_sessions(group)
