"""Instantiating a model by name, in this process or in a worker, and computing its digests before a run."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from wmenv import plugins
from wmenv.errors import InputError, ModelError
from wmenv.io.storage import compute_fingerprint, hash_file, hash_source_tree
from wmenv.worlds import worker
from wmenv.worlds.driver import read_spec
from wmenv.worlds.loaded_files import compute_loaded_file_digests
from wmenv.worlds.redaction import PUBLIC_NAMES_SETTING, SecretMasker
from wmenv.worlds.registry import ModelEntry, find_model
from wmenv.worlds.remote_model import RemoteModel, check_digests_unchanged
from wmenv.worlds.settings import IN_PROCESS_LAUNCHER, LaunchConfig, Settings, split_settings
from wmenv.worlds.worker_client import PROCESS_FAILURE, WorkerError, WorkerProcess

PACKAGE_ROOT = Path(__file__).parents[1]
# Stored in run manifests, so it must not change.
MODEL_CODE_LABEL = "wmenv's model code"
HUB_ID_PATTERN = re.compile(r"[\w./-]+")
# Files outside `worlds/` that affect a model's inputs or frames, relative to PACKAGE_ROOT.
SHARED_SOURCE_FILES = (
    "actions.py",
    "encodings.py",
    "faults.py",
    "geometry.py",
    "io/images.py",
    "jit.py",
    "programs.py",
    "video/frames.py",
)


class ModelDescription(NamedTuple):
    digests: dict[str, str]
    """The digests of wmenv's model code and of the model's source and weights, keyed by label."""
    defaults: dict[str, Any]
    """The default value of each setting that is not set."""


def is_builtin_model(name: str) -> bool:
    return str(find_model(name).factory).startswith("wmenv.")


def declare_public_settings(name: str, settings: Settings) -> Settings:
    """Add a built-in model's plain words and Hub ids to `public_settings`, since it takes no credential."""
    if not is_builtin_model(name):
        return settings
    model_settings, launch = split_settings(settings)
    declared = [launch.public_settings] if isinstance(launch.public_settings, str) else launch.public_settings
    plain_names = [key for key, value in model_settings.items() if HUB_ID_PATTERN.fullmatch(str(value))]
    return {**settings, PUBLIC_NAMES_SETTING: [*declared, *plain_names]}


def make_model(name: str, settings: Settings) -> Any:
    """Instantiate the model `name`; return a `RemoteModel` if it runs in a worker. Raises InputError on failure."""
    entry = find_model(name)
    model_settings, launch = split_settings(settings)
    with (masker := SecretMasker(declare_public_settings(name, settings))).mask_errors(), _wrap_load_errors(name):
        if _runs_in_worker(entry, launch):
            model = RemoteModel(str(entry.factory), model_settings, launch, masker)
        else:
            target, _ = _resolve_in_process(entry, model_settings)
            model = worker.instantiate_model(target, model_settings)
        read_spec(model)  # validated here so that the error message includes `name`
        return model


def describe_model(name: str, settings: Settings) -> ModelDescription:
    """Return the inputs of a video that the model `name` supplies.

    The model is not instantiated. Its files and requirements are checked in the process that will run it.
    Raises InputError, with a hint, for an invalid setting or a missing checkout, checkpoint, package or GPU.
    """
    entry = find_model(name)
    model_settings, launch = split_settings(settings)
    with (masker := SecretMasker(declare_public_settings(name, settings))).mask_errors(), _wrap_load_errors(name):
        if _runs_in_worker(entry, launch):
            with closing(WorkerProcess(launch, masker)) as process:
                reply = process.call_method("find", [entry.factory, model_settings], launch.load_limit)
        else:
            target, files = _resolve_in_process(entry, model_settings)
            reply = worker.describe_model(target, model_settings, files)
    defaults = reply.pop("defaults", {})  # a remote copy of the 0.2.0 worker sends none
    if isinstance(entry.factory, str):
        reply |= compute_loaded_file_digests(entry.factory, "the model")
    return ModelDescription({MODEL_CODE_LABEL: hash_model_code(PACKAGE_ROOT)} | reply, defaults)


def compute_model_digest(name: str, settings: Settings | None = None) -> dict[str, str]:
    return describe_model(name, settings or {}).digests


@cache
def hash_model_code(package_root: Path) -> str:
    """Hash every Python file under `worlds/` and SHARED_SOURCE_FILES, as this process first read them."""
    shared_digests = [hash_file(package_root / file) for file in SHARED_SOURCE_FILES]
    return compute_fingerprint(hash_source_tree(package_root / "worlds"), shared_digests)


def pin_model_digests(model: Any, entry: ModelEntry, settings: Settings, digests: Mapping[str, str]) -> None:
    """Require the model's files to match `digests`, and raise InputError if they differ.

    An in-process model is checked now; a `RemoteModel` is checked each time its worker loads it.
    """
    if isinstance(model, RemoteModel):
        model.expected_digests = digests
    else:  # weights only: the list of source files depends on what else this process has imported
        _, files = _resolve_in_process(entry, split_settings(settings)[0])
        del files["source"]
        check_digests_unchanged(worker.compute_digests(files), digests)


def _resolve_in_process(entry: ModelEntry, settings: dict[str, Any]) -> tuple[Any, dict[str, list[Path]]]:
    return worker.resolve_model(entry.factory, settings, plugins.load_object)


def _runs_in_worker(entry: ModelEntry, launch: LaunchConfig) -> bool:
    if launch.launcher == IN_PROCESS_LAUNCHER and str(entry.factory).startswith(worker.ADAPTER_PREFIX):
        raise InputError("launcher=none is not supported: a published model modifies process state and needs a worker")
    if launch.launcher is None or launch.launcher == IN_PROCESS_LAUNCHER:
        return entry.in_worker and launch.launcher is None
    if not isinstance(entry.factory, str):
        raise InputError("`launcher` requires a model reference of the form 'file.py:Name' or 'module:Name'")
    return True


@contextmanager
def _wrap_load_errors(name: str) -> Iterator[None]:
    """Convert any load failure to a one-line InputError prefixed with `name`. The worker log has the traceback."""
    try:
        yield
    except (InputError, worker.ModelConfigurationError) as error:
        hint = worker.MISSING_MODULE_HINT if isinstance(error.__cause__, ModuleNotFoundError) else ""
        raise InputError(f"{name}: {error}{hint}") from None
    except WorkerError as error:
        raise InputError(f"{name}: {_format_load_failure(str(error), error.code)}") from error
    except Exception as error:
        crash = "" if isinstance(error, ModelError) else f"the model crashed with {type(error).__name__}: "
        message = _format_load_failure(f"{crash}{error}", worker.classify_error(error))
        raise InputError(f"{name}: {message}") from error


def _format_load_failure(message: str, code: str) -> str:
    """Reduce `message` (a cause, then log lines) to one line, with the hint for error `code`."""
    cause, *log_lines = (line.strip() for line in message.split("\n"))
    if code == worker.MISSING_MODULE:
        return cause + worker.MISSING_MODULE_HINT
    if code != PROCESS_FAILURE:
        return cause
    if log_lines:
        return f"{cause}; last log line: {log_lines[-1]}"
    return f"{cause}; the launcher must forward standard input and output"
