"""Model settings: JSON-compatible values. Those in `LaunchConfig` control the launch; the rest go to the model."""

import os
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from wmenv.errors import InputError, make_unknown_name_error

Settings = Mapping[str, Any]
PositiveSeconds = Annotated[float, msgspec.Meta(gt=0)]
PYTHON_LITERALS = {"True": True, "False": False, "None": None}
IN_PROCESS_LAUNCHER = "none"


class LaunchConfig(msgspec.Struct, frozen=True):
    """The settings reserved by wmenv. They do not affect the video, so a run may resume with other values."""

    launcher: str | list[str] | None = None
    """The command that runs a Python script, such as "venv/bin/python"; "none" keeps the model in this process."""
    time_limit: PositiveSeconds = 3600
    """The timeout of each model call, in seconds."""
    load_limit: PositiveSeconds = 3600
    """The timeout for instantiating the model, and again for `warm_up`, in seconds."""
    worker_log: str | None = None
    public_settings: str | list[str] = []
    """The names of settings whose text is stored and logged as it is. Other text may be a credential, and is hidden."""

    def build_command(self) -> list[str]:
        try:
            arguments = shlex.split(self.launcher) if isinstance(self.launcher, str) else self.launcher
        except ValueError as error:
            raise InputError(f"the launcher cannot be parsed: {error}") from None
        executable, *rest = arguments or [sys.executable]
        return [str(Path(executable).expanduser()) if executable.startswith("~/") else executable, *rest]


def split_settings(settings: Settings) -> tuple[dict[str, Any], LaunchConfig]:
    """Split `settings` into the model's keyword arguments and the launch configuration."""
    model_settings = {key: value for key, value in settings.items() if key not in LaunchConfig.__struct_fields__}
    try:
        return model_settings, msgspec.convert(dict(settings), LaunchConfig)
    except msgspec.ValidationError as error:
        raise InputError(f"invalid setting: {error}") from None


def to_plain_settings(settings: Settings) -> dict[str, Any]:
    """Convert `settings` to JSON-compatible values, as they are stored and sent to the worker."""
    if "model" in settings:
        raise InputError("a setting cannot be called 'model', which is an argument of the env; rename it")
    try:
        return msgspec.to_builtins(dict(settings), enc_hook=to_plain_value)
    except TypeError as error:
        raise InputError(f"settings must be serializable: {error}") from None


def to_plain_value(value: Any) -> Any:
    """Convert a path to a string, and a numpy scalar or array to Python values."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not a JSON-compatible type")


def parse_settings(assignments: Iterable[str], models: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Parse `--set` values into settings per model. KEY=VALUE applies to all; MODEL:KEY=VALUE overrides it."""
    shared: dict[str, Any] = {}
    overrides: dict[str, dict[str, Any]] = {model: {} for model in models}
    for assignment in assignments:
        qualified_key, equals, text = assignment.partition("=")
        model, _, key = qualified_key.rpartition(":")
        if not equals or not key.isidentifier():
            raise InputError(f"--set {qualified_key!r}: write KEY=VALUE, or MODEL:KEY=VALUE for one of several models")
        if model and model not in overrides:
            raise make_unknown_name_error("model in --set", model, models)
        (overrides[model] if model else shared)[key] = _parse_value(text)
    return {model: shared | settings for model, settings in overrides.items()}


def _parse_value(text: str) -> Any:
    """Parse `text` as JSON or as True, False or None, and otherwise return it unchanged."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return PYTHON_LITERALS.get(text, text)
