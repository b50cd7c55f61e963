"""Locates or downloads network weights, and reads them without executing pickled code."""

import os
import pickle
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import Any

from wmenv.errors import UnmeasurableError

WEIGHTS_ENV_VAR = "WMENV_WEIGHTS"
ALLOWED_PICKLE_GLOBALS = {("collections", "OrderedDict"), ("torch._utils", "_rebuild_tensor_v2")}


@dataclass(frozen=True)
class WeightsFile:
    name: str
    """The file name relative to the WMENV_WEIGHTS directory."""
    origin: str
    """A description of the file's source, for error messages."""
    download: Callable[[], Path]
    """Downloads the file unless it is cached, and returns its path."""

    def resolve_path(self, directory: Path | None) -> Path:
        """Return the file's path in `directory`, or download it if `directory` is None."""
        if directory is not None:
            if not (directory / self.name).is_file():
                raise UnmeasurableError(f"needs weights: save {self.origin} as {directory / self.name}")
            return directory / self.name
        try:
            return self.download()
        except Exception as error:  # exception types differ between HTTP clients
            raise UnmeasurableError(
                f"downloading the weights failed ({type(error).__name__}): "
                f"save {self.origin} as {self.name} in a directory, and set {WEIGHTS_ENV_VAR} to that directory"
            ) from error


def get_weights_directory() -> Path | None:
    directory = os.environ.get(WEIGHTS_ENV_VAR)
    return Path(directory).expanduser().absolute() if directory else None


def make_hub_weights(repository: str, filename: str, name: str | None = None) -> WeightsFile:
    return WeightsFile(
        name or filename,
        f"{filename} of {repository} on Hugging Face",
        partial(_download_from_hub, repository, filename),
    )


def make_url_weights(url: str) -> WeightsFile:
    name = PurePosixPath(url).name
    return WeightsFile(name, url, partial(_download_with_torch, url, name))


def _download_from_hub(repository: str, filename: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, filename))


def _download_with_torch(url: str, name: str) -> Path:
    from torch import hub

    path = Path(hub.get_dir(), "checkpoints", name)
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        hub.download_url_to_file(url, str(path), progress=False)
    return path


class _TensorUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in ALLOWED_PICKLE_GLOBALS:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed in a weights file")
        return super().find_class(module, name)


_TENSOR_PICKLE = SimpleNamespace(
    __name__=__name__, Unpickler=_TensorUnpickler, load=lambda file, **options: _TensorUnpickler(file, **options).load()
)


def read_tensors(path: Path, device: str) -> Any:
    """Load a PyTorch checkpoint. Raises UnpicklingError if it references anything but tensors and containers."""
    import torch

    if zipfile.is_zipfile(path):
        return torch.load(path, device, weights_only=True)
    # The format before PyTorch 1.6, which lpips ships. PyTorch 2.16 rejects it with `weights_only=True`.
    return torch.load(path, device, _TENSOR_PICKLE, weights_only=False)
