"""Checks for weights, packages and a GPU. Each `check_` function returns a message with a hint, or None."""

from __future__ import annotations

import re
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

HUB_ID_PATTERN = re.compile(r"\w[\w.-]*/[\w.-]+")


class WeightSource(NamedTuple):
    """A setting whose value is a local path or the id of a Hugging Face repository in the local cache."""

    setting: str
    file: str
    """A path within the repository: the checkpoint, or a file that identifies the expected directory."""
    is_directory: bool = True
    revision: str | None = None
    hint: str = ""
    """How to obtain the weights, if not with `hf download`."""


def locate_weights(weights: WeightSource, value: str) -> Path | None:
    """Return the local path for the setting's `value`, or None. Never downloads: weights can be tens of GB."""
    local = Path(value).expanduser().absolute()
    if value and local.is_file() and not weights.is_directory:
        return local
    if value and (local / weights.file).is_file():
        return local if weights.is_directory else local / weights.file
    if not HUB_ID_PATTERN.fullmatch(value) or not find_spec("huggingface_hub"):
        return None
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(value, weights.file, revision=weights.revision)
    if not isinstance(cached, str):
        return None
    return Path(cached).parents[weights.file.count("/")] if weights.is_directory else Path(cached)


def check_weights(weights: WeightSource, value: str) -> str | None:
    if locate_weights(weights, value):
        return None
    setting = f"--set {weights.setting}={'DIR' if weights.is_directory else 'FILE'}"
    if not value:
        return f"{weights.setting} is not set: {weights.hint} and {setting}"
    if Path(value).expanduser().exists():
        return f"{value} is not a valid {weights.setting} path: it has no {weights.file}"
    if not HUB_ID_PATTERN.fullmatch(value) or Path(value).parent.exists():
        return f"{value} does not exist: correct {setting}"
    download = ["hf download", value, "" if weights.is_directory else weights.file]
    command = " ".join(filter(None, [*download, weights.revision and f"--revision {weights.revision}"]))
    return f"{value} is not downloaded: {weights.hint or f'run `{command}`'}, or {setting}"


def check_packages(packages: tuple[str, ...], install_hint: str) -> str | None:
    missing = [name for name in packages if not find_spec(name)]
    if not missing:
        return None
    return (
        f"{sys.executable} has no {', '.join(missing)}: {install_hint}, or --set launcher=PYTHON to use another Python"
    )


def check_gpu(device: str) -> str | None:
    if not device.startswith("cuda") or not find_spec("torch"):
        return None
    import torch

    if not torch.cuda.is_available():
        return "torch found no CUDA GPU: run this on a machine with one, or --set launcher= to reach one by ssh or srun"
    available = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    return None if device in available else f"torch found no device {device!r}: choose from {', '.join(available)}"
