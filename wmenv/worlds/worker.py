"""Serves one model over standard input and output. Requires only Python 3.8 and numpy: `python worker.py TOKEN`.

A message consists of one line (the token, then a JSON header), the raw bytes of its arrays, and a CRC-32. Launcher
output between messages is skipped. This is one file so that users can copy it to another machine. The host imports
every section above "Serving requests", which must behave the same in both processes.
"""

from __future__ import annotations

import copy
import faulthandler
import functools
import hashlib
import importlib
import importlib.metadata
import inspect
import itertools
import json
import os
import pkgutil
import re
import select
import signal
import sys
import tempfile
import traceback
import types
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

MISSING_MODULE_HINT = "; install it, or set launcher to a Python that has it"

try:
    import numpy as np
except ModuleNotFoundError as import_error:
    sys.exit(f"{import_error}{MISSING_MODULE_HINT}")


# --- Arguments of a model ---


@dataclass
class EpisodeStart:
    """The initial conditions of an episode: the argument of `reset`."""

    image: np.ndarray | None
    """The first frame, uint8 RGB of shape (height, width, 3); None if `Spec.start` is "scene" or "prompt"."""
    scene: str | None
    """A simulator scene, such as "room:3"."""
    prompt: str
    intrinsics: tuple[float, float, float, float]
    """fx, fy, cx, cy in pixels at the model's size, with the top-left corner of the image at (0, 0)."""
    seed: int
    steps: int | None
    """The episode length in steps, or None if there is no plan."""
    context: np.ndarray | None = None
    """(context_frames, height, width, 3): the frames up to and including `image`."""


@dataclass
class ControlInput:
    """The actions for the next `steps` frames, in the encoding that `Spec.control` selects.

    For a batched model, every field except `steps` has a leading batch axis.
    """

    steps: int
    keys: np.ndarray | None = None
    """(steps, 4): W, S, A, D as 0 or 1."""
    mouse: np.ndarray | None = None
    """(steps, 2): pitch and yaw as -1, 0 or 1, with up and right positive."""
    text: str | None = None
    poses: np.ndarray | None = None
    """(steps, 4, 4): camera-to-world poses of the new frames, relative to the episode's first camera."""
    captions: tuple[str, ...] | None = None
    """The parts of `text`: one caption for each run of identical actions, in order."""
    actions: np.ndarray | None = None
    """(steps, *action_space.shape): the native actions."""


def _decode_record(fields: dict[str, Any]) -> Any:
    """Rebuild an `EpisodeStart` or a `ControlInput`, whose tuples JSON has turned into lists."""

    def restore_tuples(value: Any) -> Any:
        return tuple(map(restore_tuples, value)) if isinstance(value, list) else value

    record_class = EpisodeStart if "seed" in fields else ControlInput
    return record_class(**{name: restore_tuples(value) for name, value in fields.items()})


# --- Errors ---

# The values of "code" in an error reply. The host branches on these, never on the message or the class name.
INVALID_INPUT, UNSUPPORTED, MISSING_MODULE, MODEL_CRASH = "invalid_input", "unsupported", "missing_module", "crash"


class ModelConfigurationError(Exception):
    """The model reference or its settings are invalid, or a requirement is missing. The message is user-facing."""


def classify_error(error: Exception) -> str:
    """Return the error code for an exception raised by a model or while loading it."""
    codes: dict[type, str] = {ModelConfigurationError: INVALID_INPUT, ModuleNotFoundError: MISSING_MODULE}
    errors = sys.modules.get("wmenv.errors")  # imported only if the model uses wmenv
    if errors is not None:
        codes.update({errors.InputError: INVALID_INPUT, errors.UnsupportedError: UNSUPPORTED})
    return codes.get(type(error), MODEL_CRASH)


# --- Wire format ---

OUTPUT_KEYS = ("frames", "reward", "terminated")
SPACE_FIELDS = {
    "Box": ("low", "high"),
    "Discrete": ("n", "start"),
    "MultiDiscrete": ("nvec", "start"),
    "MultiBinary": ("n",),
}


def send_message(stream: IO[bytes], token: bytes, message: Any) -> None:
    """Write `message`, which may contain JSON values and numeric arrays, to `stream`."""
    buffers: list[Any] = []

    def encode_array(value: Any) -> Any:
        array = np.asarray(value, order="C")
        if array.dtype.kind not in "biuf":
            raise TypeError(f"cannot serialize {type(value).__name__}: expected a JSON value or a numeric array")
        if array.ndim == 0:
            return array.item()
        buffers.append(array.reshape(-1).view(np.uint8).data)
        return {"__array__": [array.dtype.str, array.shape]}

    checksum, header = 0, json.dumps(message, default=encode_array).encode() + b"\n"
    stream.write(token)
    for part in (header, *buffers):
        stream.write(part)
        checksum = zlib.crc32(part, checksum)
    stream.write(checksum.to_bytes(4, "big"))
    stream.flush()


def receive_message(stream: Any, token: bytes, log: IO[bytes]) -> Any:
    """Read the next message from `stream`, and copy any output that precedes `token` to `log`.

    Raises EOFError if the stream ends, and ValueError if the message is corrupt.
    """
    matched_token = b""
    while not matched_token:
        line = stream.readline()
        if not line:
            raise EOFError
        launcher_output, matched_token, header = line.partition(token)
        log.write(launcher_output)
    checksum = zlib.crc32(header)

    def decode_array(fields: dict[str, Any]) -> Any:
        nonlocal checksum
        if "__array__" not in fields:
            return fields
        array = np.empty(fields["__array__"][1], fields["__array__"][0])
        if stream.readinto(array.reshape(-1).view(np.uint8)) < array.nbytes:
            raise EOFError
        checksum = zlib.crc32(array.data, checksum)
        return array

    message = json.loads(header, object_hook=decode_array)
    if stream.read(4) != checksum.to_bytes(4, "big"):
        raise ValueError("checksum mismatch")
    return message


def to_array(frames: Any) -> np.ndarray:
    """Convert an array, a torch tensor on any device, a PIL image, or a list of these to a numpy array."""
    if hasattr(frames, "detach"):
        frames = frames.detach().cpu()
        frames = frames.float() if frames.is_floating_point() else frames  # numpy has no bfloat16
    return np.stack([to_array(frame) for frame in frames]) if isinstance(frames, (list, tuple)) else np.asarray(frames)


def encode_space(space: Any) -> Any:
    """Return the JSON form of a Gymnasium action space. Any other value is returned unchanged."""
    for kind in (base.__name__ for base in type(space).__mro__ if base.__name__ in SPACE_FIELDS):
        fields = {name: np.asarray(getattr(space, name, 0)).tolist() for name in SPACE_FIELDS[kind]}
        return {"type": kind, **fields, **({"dtype": space.dtype.name} if kind == "Box" else {})}
    return space


def read_raw_spec(model: Any) -> Any:
    """Return the model's unvalidated spec as a dict, with its action space in JSON form."""
    spec: Any = getattr(model, "spec", None)
    fields = getattr(spec, "__struct_fields__", None) or getattr(spec, "__dict__", None)
    spec = {name: getattr(spec, name) for name in fields} if fields else spec
    return {name: encode_space(value) for name, value in spec.items()} if isinstance(spec, dict) else spec


def _encode_output(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _encode_output(value[key]) for key in OUTPUT_KEYS if key in value}
    return None if value is None else to_array(value)


# --- Operations on a model's state ---


def map_state(function: Callable[..., Any], *states: Any) -> Any:
    """Apply `function` to the corresponding leaves of `states`, which are nested dicts, lists or tuples."""
    first = states[0]
    if isinstance(first, dict):
        mapped = copy.copy(first)  # preserves the subclass
        mapped.update({key: map_state(function, *(state[key] for state in states)) for key in first})
        return mapped
    if isinstance(first, (list, tuple)):
        items = [map_state(function, *(state[index] for state in states)) for index in range(len(first))]
        return type(first)(*items) if hasattr(first, "_fields") else type(first)(items)
    return None if first is None else function(*states)


def copy_state(state: Any) -> Any:
    """Return a deep copy of `state`. Callables, such as networks, are shared."""
    memo: dict[int, Any] = {}

    def register_leaf(leaf: Any) -> None:
        if callable(leaf) or hasattr(leaf, "detach"):
            memo[id(leaf)] = leaf if callable(leaf) else leaf.detach().clone()

    map_state(register_leaf, state)
    return copy.deepcopy(state, memo)


def gather_rows(parts: list[Any], order: Any, copy_objects: bool) -> Any:
    """Return a new batched state: the concatenated rows of each (state, row indices) in `parts`, permuted by `order`.

    If `copy_objects` is true, the elements of object arrays, such as random generators, are copied too.
    """

    def gather_leaf(*leaves: Any) -> Any:
        blocks = [leaves[index][np.asarray(rows)] for index, (_, rows) in enumerate(parts)]
        concatenate = sys.modules["torch"].cat if hasattr(blocks[0], "detach") else np.concatenate
        leaf = blocks[0] if len(blocks) == 1 else concatenate(blocks)[np.asarray(order)]
        if copy_objects and leaf.dtype == object:
            for index in np.ndindex(leaf.shape):
                leaf[index] = copy_state(leaf[index])
        return leaf

    return map_state(gather_leaf, *(state for state, _ in parts))


def call_batched_method(model: Any, method: str, row_count: int, *arguments: Any) -> Any:
    """Call "reset_batch" or "generate_batch", and raise ValueError unless the state has `row_count` rows."""

    def check_leaf(leaf: Any) -> None:
        if tuple(getattr(leaf, "shape", ()))[:1] != (row_count,):
            shape = f" of shape {tuple(leaf.shape)}" if hasattr(leaf, "shape") else ""
            raise ValueError(
                f"the state from {method} contains a value of type {type(leaf).__name__}{shape}; "
                f"expected only arrays or tensors with a leading batch axis of {row_count}"
            )

    value = getattr(model, method)(*arguments)
    if method == "generate_batch" and not (isinstance(value, dict) and {"state", "frames"} <= value.keys()):
        raise ValueError("generate_batch must return a dict with the keys 'state' and 'frames'")
    map_state(check_leaf, value["state"] if method == "generate_batch" else value)
    return value


# --- Importing and instantiating a model ---

ADAPTER_PREFIX = "wmenv.worlds.adapters."


def resolve_model(
    target: Any, settings: dict[str, Any], load_object: Callable[[str], Any]
) -> tuple[Any, dict[str, list[Path]]]:
    """Return the model's factory and its "source" and "weights" files, after validating `settings` and `preflight`.

    `target` is a class, a function, or a "module:Name" or "file.py:Name" reference, which `load_object` imports.
    """
    if isinstance(target, str):
        location, target = target.rpartition(":")[0], load_object(target)
    else:
        location = target.__module__
    defaults = _check_settings(target, settings)
    report = target.preflight(settings) if hasattr(target, "preflight") else {}
    if report.get("missing"):
        raise ModelConfigurationError("; ".join(report["missing"]))
    return target, _find_model_files(location, settings, defaults, report.get("files"))


def describe_model(target: Any, settings: dict[str, Any], files: dict[str, list[Path]]) -> dict[str, Any]:
    """Return the digests of `files` by label and, under "defaults", the JSON-compatible defaults of unset settings."""
    defaults = {}
    for name, value in _check_settings(target, settings).items():
        # An absolute path may depend on the location of the source. The files under it are hashed instead.
        if not (isinstance(value, str) and Path(value).is_absolute()):
            with suppress(TypeError, ValueError):
                defaults[name] = json.loads(json.dumps(value, allow_nan=False))
    return {**compute_digests(files), "defaults": defaults}


def instantiate_model(target: Any, settings: dict[str, Any]) -> Any:
    """Call a factory with `settings`, or bind them to a model function. Return a model instance unchanged."""
    if _is_function(target):
        return functools.update_wrapper(functools.partial(target, **settings), target)
    return target(**settings) if _is_factory(target) else target


def _check_settings(target: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Validate `settings` against the signature of `target`, and return the defaults of the other parameters."""
    signature = inspect.signature(target if _is_function(target) or _is_factory(target) else lambda: None)
    if _is_factory(target) and [*signature.parameters][:2] == ["start", "control"]:
        raise ModelConfigurationError(
            f"the function has no spec: set {target.__name__}.spec = {{'control': ..., 'width': ..., ...}}"
        )
    positional = [None, None] if _is_function(target) else []
    try:
        signature.bind(*positional, **settings)
    except TypeError as error:
        names = ", ".join([*signature.parameters][len(positional) :])
        raise ModelConfigurationError(f"{error}; valid settings: {names}") from None
    return {name: parameter.default for name, parameter in signature.parameters.items() if name not in settings}


def _is_factory(target: Any) -> bool:
    return isinstance(target, type) or (callable(target) and not hasattr(target, "spec"))


def _is_function(target: Any) -> bool:
    has_methods = hasattr(target, "generate") or hasattr(target, "generate_batch")
    return callable(target) and not _is_factory(target) and not has_methods


def _import_reference(reference: str) -> Any:
    """Import the worker's one model. The host has validated `reference` with `wmenv.plugins`, which is absent here."""
    if reference.startswith(ADAPTER_PREFIX):  # skip wmenv/__init__.py: adapters need none of its dependencies
        package = sys.modules.setdefault("wmenv", types.ModuleType("wmenv"))
        package.__path__ = [str(Path(__file__).parents[1])]
    location, _, name = reference.rpartition(":")
    if location.endswith(".py"):
        path = Path(location)
        sys.path.insert(0, str(path.parent))
        module = types.ModuleType(path.stem)
        module.__file__ = str(path)
        sys.modules.setdefault(path.stem, module)
        # Compiled from source, because the bytecode cache ignores an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    else:
        module = importlib.import_module(location)
    if not hasattr(module, name):
        raise ModelConfigurationError(f"{location} has no {name!r}")
    return getattr(module, name)


# --- Finding and hashing a model's files ---

WEIGHT_SETTING_PATTERN = re.compile("checkpoint|ckpt|weights")
WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".gguf", ".onnx", ".npz")
SOURCE_SUFFIXES = (".py", ".json", ".yaml")
# The group of weight files that the rules above miss. It is separate, so that the "weights" of stored runs still match.
OTHER_WEIGHTS = "other weight and config files"
MODEL_SETTING_PATTERN = re.compile("checkpoint|ckpt|weights|model|pretrained|lora|vae|config")
# Settings that name a location which the model writes to, or a credential file.
EXCLUDED_SETTING_PATTERN = re.compile(
    "(^|_)(out|output|cache|log|logs|tmp|temp|save|scratch|work|results?|debug|offload|trace)(dir|path|file)?(_|$)"
    "|(^|_)(key|token|secret|password|credentials?)(_|$)"
)
TENSOR_FILE_PATTERN = re.compile(
    r".*\.(safetensors|sft|pt|pth|tar|ckpt|bin|gguf|onnx|distcp|msgpack|h5|keras|pb|engine|pdparams|data-\d+-of-\d+)"
    r"|\.zarray|manifest\.ocdbt"
)
CONFIG_SUFFIXES = (".yaml", ".yml", ".toml", ".gin")
# Files that training or sampling adds beside a checkpoint.
BYPRODUCT_FILE_PATTERN = re.compile(
    r".*\.(log|out|err|txt|md|csv|jsonl|html|lock|tmp|pyc|wandb|mp4|gif|png|jpe?g)|events\.out\..*|\.DS_Store|\.nfs.*"
)


def compute_digests(files: dict[str, list[Path]]) -> dict[str, str]:
    """Hash each group of `files`. The labels are stored in run manifests, so they must not change."""
    return {f"the model's {group}": _hash_files(paths) for group, paths in files.items()}


def _find_model_files(
    location: str, settings: dict[str, Any], defaults: dict[str, Any], declared_paths: list[Any] | None
) -> dict[str, list[Path]]:
    """Return the files by group. The weights are the `declared_paths` of `preflight`, or else found in the settings."""
    if declared_paths is None:
        paths = [*_find_weight_paths(settings), *filter(Path.is_file, _find_weight_paths(defaults))]
        other_files = _find_other_weight_files({**defaults, **settings})
    else:
        paths = [Path(path) for path in declared_paths]
        other_files = [file for path in paths for file in _walk_files(path) if _is_tensor_file(file)]
    files = {"source": _find_source_files(location), "weights": [file for path in paths for file in _list_files(path)]}
    hashed_files = set(files["weights"])
    other_files = [file for file in dict.fromkeys(other_files) if file not in hashed_files]
    return {**files, OTHER_WEIGHTS: other_files} if other_files else files


def _find_weight_paths(settings: dict[str, Any]) -> list[Path]:
    pairs = [(key, item) for key, value in settings.items() for item in (value if isinstance(value, list) else [value])]
    paths = [(key, str(item)) for key, item in pairs if isinstance(item, (str, Path)) and item]
    return [
        Path(path).expanduser()
        for key, path in paths
        if WEIGHT_SETTING_PATTERN.search(key) or path.endswith(WEIGHT_SUFFIXES)
    ]


def _find_other_weight_files(settings: dict[Any, Any], parent_name: str = "") -> list[Path]:
    """Return the files of every checkpoint or config that a setting refers to, under any name and at any depth."""
    files: list[Path] = []
    for key, value in sorted(settings.items(), key=lambda item: str(item[0])):
        name = f"{parent_name}_{key}".lower()
        if EXCLUDED_SETTING_PATTERN.search(name):
            continue
        if isinstance(value, (dict, list, tuple)):
            files += _find_other_weight_files(value if isinstance(value, dict) else dict(enumerate(value)), name)
        elif isinstance(value, (str, Path)) and value:
            path = Path(os.path.expanduser(value)).absolute()  # noqa: PTH111  # pathlib raises for "~text"
            files += _select_model_files(path, bool(MODEL_SETTING_PATTERN.search(name)))
    return files


def _select_model_files(path: Path, is_model_setting: bool) -> list[Path]:
    if os.path.isfile(path):  # noqa: PTH113  # pathlib raises for a long prompt
        return [path] if is_model_setting or _is_tensor_file(path) or path.suffix in CONFIG_SUFFIXES else []
    files = [file for file in _walk_files(path) if not BYPRODUCT_FILE_PATTERN.fullmatch(file.name)]
    return files if is_model_setting else list(filter(_is_tensor_file, files))


def _is_tensor_file(file: Path) -> bool:
    return bool(TENSOR_FILE_PATTERN.fullmatch(file.name))


def _walk_files(directory: Path) -> list[Path]:
    """List the files under `directory`, following links. Skips hidden directories, virtual environments and runs."""
    files, visited = [], set()
    for parent, subdirectories, names in os.walk(directory.absolute(), followlinks=True):
        real_parent = os.path.realpath(parent)
        if real_parent in visited or {"@run", "@media"} & set(subdirectories) or "pyvenv.cfg" in names:
            subdirectories.clear()
            continue
        visited.add(real_parent)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        files += [Path(parent, name) for name in sorted(names)]
    return files


def _list_files(location: Path) -> list[Path]:
    """Return `location` if it is a file, and otherwise the weight and source files under it."""
    path = location.absolute()  # a model may change the working directory
    descendants = sorted(file for file in path.rglob("*") if file.suffix in WEIGHT_SUFFIXES + SOURCE_SUFFIXES)
    return list(filter(Path.is_file, [path, *descendants]))


def _find_source_files(location: str) -> list[Path]:
    """Return the files of the imported modules in the directory or package of `location`, a file or module name."""
    is_file = location.endswith(".py")
    siblings = pkgutil.iter_modules([str(Path(location).parent)] if is_file else [])
    top_level = Path(location).stem if is_file else location.split(".")[0]
    names = {top_level, *(sibling.name for sibling in siblings)} - {"wmenv"}
    modules = [module for name, module in sorted(sys.modules.items()) if name.split(".")[0] in names]
    files = [location if is_file else None, *(vars(module).get("__file__") for module in modules)]
    return [Path(file).absolute() for file in dict.fromkeys(files) if file]


def _hash_files(files: list[Path]) -> str:
    hasher = hashlib.sha256()
    for file in filter(Path.is_file, files):
        if file.resolve().parent.name == "blobs":  # the Hugging Face cache names each file by its digest
            hasher.update(file.resolve().name.encode())
            continue
        with file.open("rb") as content:
            for block in iter(functools.partial(content.read, 1 << 20), b""):
                hasher.update(block)
    return hasher.hexdigest()[:16]


# --- Serving requests ---

STATE_METHODS = ("reset_batch", "generate_batch", "get_state", "set_state")
MODEL_METHODS = ("warm_up", "reset", "generate", "native", "truth", "close", *STATE_METHODS)
RECORDED_PACKAGES = ("numpy", "torch", "diffusers", "transformers")


def serve_requests(requests: IO[bytes], replies: IO[bytes], rank_pipes: list[IO[bytes]], token: bytes) -> None:
    """Handle `[method, arguments]` requests until "close" or the first error, forwarding each to `rank_pipes`."""
    server, method = _ModelServer(), None
    while method != "close":
        method, arguments = request = receive_message(requests, token, sys.stderr.buffer)
        for pipe in rank_pipes:
            send_message(pipe, token, request)
        try:
            send_message(replies, token, {"value": server.handle_request(method, arguments)})
        except Exception as error:
            traceback.print_exc()
            sys.stdout.flush()
            reply = {"error": type(error).__name__, "code": classify_error(error), "message": str(error)}
            send_message(replies, token, reply)
            sys.exit(1)


class _ModelServer:
    """Holds the model and its states. The host refers to each state by an integer handle."""

    def __init__(self) -> None:
        self._model: Any = None
        self._states: dict[int, Any] = {}
        self._handles = itertools.count()

    def handle_request(self, method: str, arguments: list[Any]) -> Any:
        if method in ("find", "make"):
            reference, settings = arguments
            target, self._files = resolve_model(reference, settings, _import_reference)
            if method == "find":
                return describe_model(target, settings, self._files)
            return self._make_model(target, settings)
        if method == "digests":
            return compute_digests(self._files)
        if method in (*STATE_METHODS, "gather_rows"):
            return self._call_state_method(method, *arguments)
        if method == "close" and not hasattr(self._model, "close"):
            return None
        value = getattr(self._model, method)(*map(_decode_record, arguments))
        if method in ("reset", "generate", "__call__"):
            return _encode_output(value)
        return value if method in ("native", "truth") else None

    def _make_model(self, target: Any, settings: dict[str, Any]) -> dict[str, Any]:
        model = self._model = instantiate_model(target, settings)
        methods = ["__call__"] if _is_function(model) else [name for name in MODEL_METHODS if hasattr(model, name)]
        return {"spec": read_raw_spec(model), "methods": methods, "packages": _get_package_versions()}

    def _call_state_method(self, method: str, released_handles: list[int], *arguments: Any) -> Any:
        for handle in released_handles:
            del self._states[handle]
        if method == "get_state":
            return self._add_state(copy_state(self._model.get_state()))
        if method == "set_state":
            self._model.set_state(copy_state(self._states[arguments[0]]))
            return None
        if method == "gather_rows":
            parts = [(self._states[handle], rows) for handle, rows in arguments[0]]
            return self._add_state(gather_rows(parts, *arguments[1:]))
        if method == "reset_batch":
            starts = [_decode_record(fields) for fields in arguments[0]]
            return self._add_state(call_batched_method(self._model, method, len(starts), starts))
        row_count, handle, control = arguments
        output = call_batched_method(self._model, method, row_count, self._states[handle], _decode_record(control))
        return dict(_encode_output(output), state=self._add_state(output["state"]))

    def _add_state(self, state: Any) -> int:
        handle = next(self._handles)
        self._states[handle] = state
        return handle


def _get_package_versions() -> dict[str, str]:
    versions = {"python": sys.version.split()[0]}
    for name in RECORDED_PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


# --- Process setup ---


def _start_watchdog(requests: IO[bytes]) -> None:
    """Fork a process that kills this process group when the host closes `requests` or the worker exits.

    A thread would not work: it cannot run while the model blocks in C code that holds the GIL.
    """
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    worker_pid = os.getpid()
    if os.fork() == 0:
        poller = select.poll()
        poller.register(requests, select.POLLHUP | getattr(select, "POLLRDHUP", 0))
        while os.getppid() == worker_pid and not poller.poll(50):
            pass
        os.killpg(0, signal.SIGKILL)


def _connect_ranks(requests: IO[bytes], token: str) -> tuple[IO[bytes], list[IO[bytes]]]:
    """Return this rank's request stream and the pipes to which it must forward requests.

    torchrun's ranks share one standard input, so local rank 0 reads it and forwards it through named pipes.
    """
    rank, rank_count = int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    pipes = [Path(tempfile.gettempdir(), f"{token}-{n}") for n in ([rank] if rank else range(1, rank_count))]
    for pipe in pipes:
        with suppress(FileExistsError):
            os.mkfifo(pipe, 0o600)
    if rank == 0:
        return requests, [pipe.open("wb") for pipe in pipes]
    forwarded_requests = pipes[0].open("rb")
    pipes[0].unlink()
    return forwarded_requests, []


def main(token: str) -> None:
    is_rank_zero = int(os.environ.get("RANK", os.environ.get("SLURM_PROCID", 0))) == 0
    null_fd = os.open(os.devnull, os.O_RDWR)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1 if is_rank_zero else null_fd), "wb")
    # Redirect all output of Python, C code and child processes to the log, and keep them from reading requests.
    os.dup2(null_fd, 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    # From Python 3.14 a crash also dumps the C stack, which would push the model's output out of the log tail.
    faulthandler.enable(**({"c_stack": False} if sys.version_info >= (3, 14) else {}))
    sys.modules["wmenv.worlds.worker"] = sys.modules[__name__]  # a model that imports wmenv gets the same classes
    _start_watchdog(requests)
    rank_requests, rank_pipes = _connect_ranks(requests, token)
    with suppress(EOFError):
        serve_requests(rank_requests, replies, rank_pipes, token.encode())


if __name__ == "__main__":
    main(sys.argv.pop())
