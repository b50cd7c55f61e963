"""The registry of named models. It is imported with `wmenv`, so it imports no model code; `loader` does that."""

import re
from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium

from wmenv import plugins
from wmenv.errors import InputError, make_unknown_name_error
from wmenv.worlds.published import PUBLISHED

ENTRY_POINT_GROUP = "wmenv.models"
ENV_ENTRY_POINT = "wmenv.env:WorldEnv"


class ModelEntry(NamedTuple):
    factory: str | Callable[..., Any]
    """A class or function, or its import reference: "module:Name" or "file.py:Name"."""
    description: str
    in_worker: bool = False
    """Whether the model runs in a worker process when `launcher` is not set."""


_SIM, _VIDEO_FAULTS = "wmenv.worlds.sim", "wmenv.worlds.sim.variants.video_faults"

MODELS = {
    "photo": ModelEntry("wmenv.worlds.photo:Photo", "Reprojects any first frame; generates no new content"),
    "vizdoom": ModelEntry("wmenv.worlds.doom.model:ViZDoom", "ViZDoom's Freedoom levels, with true poses", True),
    "sim": ModelEntry(f"{_SIM}:Sim", "The built-in simulator; follows every action exactly"),
    "sim-frozen": ModelEntry(f"{_VIDEO_FAULTS}:Frozen", "Never moves"),
    "sim-reversed": ModelEntry(f"{_VIDEO_FAULTS}:Reversed", "Inverts every action"),
    "sim-sluggish": ModelEntry(f"{_VIDEO_FAULTS}:Sluggish", "Lags by 6 frames, and rotates at half speed"),
    "sim-amnesiac": ModelEntry(f"{_SIM}:Amnesiac", "Content changes after it leaves the view"),
    "sim-drifting": ModelEntry(f"{_VIDEO_FAULTS}:Drifting", "Brightness and color drift"),
    "sim-blurring": ModelEntry(f"{_VIDEO_FAULTS}:Blurring", "Blur increases over time"),
    "sim-jittery": ModelEntry(f"{_VIDEO_FAULTS}:Jittery", "Every frame has random jitter"),
    "sim-collapsing": ModelEntry(f"{_VIDEO_FAULTS}:Collapsing", "Dissolves into noise"),
    "sim-push-in": ModelEntry(f"{_SIM}:PushIn", "The camera advances while the subject is stationary"),
    "sim-reset": ModelEntry(f"{_SIM}:Reset", "An object reverts to its initial state while out of view"),
    "sim-paused": ModelEntry(f"{_SIM}:Paused", "An object stops changing while out of view"),
    "sim-swap": ModelEntry(f"{_SIM}:Swap", "An object is replaced while out of view"),
    "sim-floaty": ModelEntry(f"{_SIM}:Floaty", "Keeps a constant height regardless of the terrain"),
    "sim-ghost": ModelEntry(f"{_SIM}:Ghost", "Passes through walls and rising terrain"),
}


class RegisteredName(str):
    """A name from `register`. It carries its entry to vector env subprocesses, where `register` was not called."""

    entry: ModelEntry

    def __deepcopy__(self, memo: object) -> "RegisteredName":
        """Return self: Gymnasium deep-copies env arguments, and the entry may hold a loaded model."""
        return self


def format_env_id(name: str) -> str:
    """Return the Gymnasium id of a model, such as "wmenv/SimFrozen-v0" for "sim-frozen"."""
    return f"wmenv/{re.sub(r'[^A-Za-z0-9_.]', '', name.title())}-v0"


def list_models() -> dict[str, ModelEntry]:
    """Return the built-in and registered models, the published models, then those from entry points."""
    adapters = {
        name: ModelEntry(f"wmenv.worlds.adapters.{row.adapter}", row.description, True)
        for name, row in PUBLISHED.items()
    }
    built_in = MODELS | adapters
    return built_in | {name: entry for name, entry in _list_installed_models().items() if name not in built_in}


def find_model(name: str) -> ModelEntry:
    """Return the entry for a model name or an import reference. Raises InputError if there is none."""
    if isinstance(name, RegisteredName):
        return name.entry
    if name in (existing := list_models()):
        return existing[name]
    if not plugins.is_import_reference(name):
        raise make_unknown_name_error("model", name, existing)
    return ModelEntry(plugins.make_reference_absolute(name), "", in_worker=True)


def is_simulator_name(name: str) -> bool:
    """Return whether `name` is the built-in simulator or one of its variants. Raises InputError if it is unknown."""
    factory = find_model(name).factory
    return isinstance(factory, str) and factory.partition(":")[0] in (_SIM, _VIDEO_FAULTS)


def get_model_label(model: Any) -> str:
    """Return the model's name in results. It omits a file's directory, so that a run resumes from any location."""
    return Path(str(model)).name if isinstance(model, str) else getattr(model, "__name__", type(model).__name__)


def register(name: str, model: str | Callable[..., Any]) -> str:
    """Register a class, a function or a "file.py:Name" as `name` in this process. Return its id for `gym.make`."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        raise InputError(f"invalid model name {name!r}: only letters, digits, '-', '_' and '.' are allowed")
    conflicts = [
        existing
        for existing, entry in list_models().items()
        if entry.description and format_env_id(existing) == format_env_id(name)
    ]
    if conflicts:
        raise InputError(f"there is already a model called {conflicts[0]!r}; choose another name")
    registered_name = RegisteredName(name)
    registered_name.entry = MODELS[name] = find_model(model) if isinstance(model, str) else ModelEntry(model, "")
    gymnasium.registry.pop(format_env_id(name), None)  # allows re-running a notebook cell
    gymnasium.register(format_env_id(name), entry_point=ENV_ENTRY_POINT, kwargs={"model": registered_name})
    return format_env_id(name)


def register_envs() -> None:
    """Register a Gymnasium id for each model, and "wmenv/World-v0", which takes any model as `model`."""
    arguments = {format_env_id(name): {"model": name} for name in reversed(list_models())}
    arguments[format_env_id("world")] = {}
    for identifier in sorted(arguments.keys() - gymnasium.registry.keys()):
        gymnasium.register(identifier, entry_point=ENV_ENTRY_POINT, kwargs=arguments[identifier])


@cache
def _list_installed_models() -> dict[str, ModelEntry]:
    return {
        entry_point.name: ModelEntry(
            f"{entry_point.module}:{entry_point.attr}", f"Installed, from {entry_point.module}", in_worker=True
        )
        for entry_point in entry_points(group=ENTRY_POINT_GROUP)
    }
