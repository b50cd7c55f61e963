"""User-facing errors. Each message is one line that names the cause."""

import difflib
from collections.abc import Iterable
from numbers import Integral

MAX_LISTED_CHOICES, MAX_NAME_LENGTH = 20, 200


class WmenvError(Exception):
    """Base class of every error that wmenv raises deliberately."""


class InputError(WmenvError, ValueError):
    """An argument, name or file is invalid."""


class UnknownNameError(InputError):
    """A name is not among the valid choices."""


class VideoError(InputError):
    """A video is missing, empty, truncated or not decodable."""


class UnsupportedError(WmenvError):
    """The model does not support this case or action."""


class ModelError(WmenvError):
    """The model crashed or violated its interface contract."""


class UnmeasurableError(WmenvError):
    """A metric cannot be computed, for example because the video has no texture or weights are missing."""


class UnmetError(UnmeasurableError):
    """A metric cannot be computed because the model failed its precondition. It contributes 0 to the score."""


def check_positive_integers(**values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, Integral) or int(value) < 1:
            raise InputError(f"{name} must be a positive integer, got {value!r}")


def format_install_command(extra: str) -> str:
    """Return the command that adds `extra` to wmenv, whether that was installed from a checkout, a wheel or a URL."""
    return f"pip install 'wmenv[{extra}]'"


def make_unknown_name_error(kind: str, name: str, choices: Iterable[str]) -> UnknownNameError:
    """Return the error for an unknown `name`, which suggests the closest match in `choices`."""
    name = name if len(name) <= MAX_NAME_LENGTH else f"{name[:MAX_NAME_LENGTH]}…"
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    nearest = choices_by_lowercase[difflib.get_close_matches(name.lower(), choices_by_lowercase, n=1, cutoff=0)[0]]
    choice_list = (
        f" (known: {', '.join(choices_by_lowercase.values())})"
        if len(choices_by_lowercase) <= MAX_LISTED_CHOICES
        else ""
    )
    return UnknownNameError(f"unknown {kind} {name!r}; did you mean {nearest!r}?{choice_list}")
