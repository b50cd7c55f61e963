"""Loading user code from an import reference: "file.py:Name" or "module:Name".

Agents, metrics, tasks and in-process models are all loaded here.
"""

import ast
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from wmenv.errors import InputError, WmenvError

Sources = dict[Path, bytes]
_executed_files: dict[Path, tuple[Sources, ModuleType]] = {}


def is_import_reference(name: str) -> bool:
    """Return whether `name` is intended as an import reference and not as a registered name."""
    return ":" in name or name.endswith(".py")


def parse_reference(reference: str) -> tuple[Path | str, str]:
    """Split `reference` into an absolute file path or a module name, and an attribute name. Imports nothing."""
    location, _, name = reference.rpartition(":")
    is_module = all(part.isidentifier() for part in location.split("."))
    if not (name.isidentifier() and (is_module or location.endswith(".py"))):
        raise InputError(f"{reference!r} is not an import reference: write file.py:Name or module:Name")
    if not location.endswith(".py"):
        return location, name
    if not (file := Path(location).expanduser()).is_file():
        raise InputError(f"{location}: no such file")
    return file.absolute(), name


def make_reference_absolute(reference: str) -> str:
    """Return `reference` with an absolute file path, for a process with another working directory."""
    return "{}:{}".format(*parse_reference(reference))


def load_object(reference: str) -> Any:
    """Import and return the object that `reference` names.

    A file is executed once per process, and again after an edit to it or to a sibling module that it imports.
    """
    location, name = parse_reference(reference)
    module = _import_module(location)
    if not hasattr(module, name):
        defined_names = [
            key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__
        ]
        raise InputError(
            f"{location} has no {name!r}" + (f"; it defines {', '.join(defined_names)}" if defined_names else "")
        )
    return getattr(module, name)


def find_source_files(reference: str) -> list[Path]:
    """Return the files to fingerprint: a file and its transitive sibling imports, or a module's entire package."""
    location, _ = parse_reference(reference)
    if isinstance(location, str):
        top_level = _import_module(location.partition(".")[0])
        files = [
            file for directory in getattr(top_level, "__path__", ()) for file in sorted(Path(directory).rglob("*.py"))
        ]
        return files or [Path(file) for file in [getattr(top_level, "__file__", None)] if file]
    return _find_sibling_imports(location)


def _find_sibling_imports(location: Path) -> list[Path]:
    files = [location]
    for file in files:  # extended during iteration
        for name in sorted(_find_imports(file.read_bytes())):
            candidates = [location.with_name(f"{name}.py"), *sorted(location.with_name(name).rglob("*.py"))]
            files += [candidate for candidate in candidates if candidate.is_file() and candidate not in files]
    return files


@contextmanager
def wrap_plugin_errors(plugin_name: str) -> Iterator[None]:
    """Convert an exception in user code to a one-line InputError with `plugin_name` and the source location."""
    try:
        yield
    except WmenvError:
        raise
    except (Exception, SystemExit) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"{plugin_name} crashed with {type(error).__name__}: {cause}{_format_error_location(error)}"
        ) from error


def _format_error_location(error: BaseException) -> str:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("wmenv", "importlib", "contextlib"):
            return f" ({Path(frame.f_code.co_filename).name}, line {line})"
    return ""


def _import_module(location: Path | str) -> ModuleType:
    with wrap_plugin_errors(str(location)):
        if isinstance(location, Path):
            return _import_file(location)
        try:
            return importlib.import_module(location)
        except ModuleNotFoundError as error:
            if not f"{location}.".startswith(f"{error.name}."):
                raise
            raise InputError(f"there is no module {location!r}: install it, or name a file as file.py:Name") from None


def _import_file(file: Path) -> ModuleType:
    sources = {path: path.read_bytes() for path in _find_sibling_imports(file)}
    old_sources, module = _executed_files.get(file, ({}, None))
    if module is None or sources != old_sources:
        if any(sources.get(path, source) != source for path, source in old_sources.items() if path != file):
            _unload_modules(old_sources.keys() - {file})
        module = _execute_file(file, sources[file])
        _executed_files[file] = sources, module
    return module


def _unload_modules(files: set[Path]) -> None:
    """Make the next import of each of `files` compile its current source."""
    paths = set(map(str, files))
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and vars(module).get("__file__") in paths:
            del sys.modules[name]
    for path in paths:
        Path(importlib.util.cache_from_source(path)).unlink(missing_ok=True)


def _execute_file(file: Path, source: bytes) -> ModuleType:
    """Execute `source` as a module. The bytecode cache is bypassed: it ignores an edit within the same second."""
    if str(file.parent) not in sys.path:
        sys.path.insert(0, str(file.parent))
    module = ModuleType(file.stem)
    module.__file__ = str(file)
    # Dataclasses and pickle look a module up by its name, but a user's `random.py` must not replace Python's.
    if getattr(sys.modules.get(file.stem, module), "__file__", None) == str(file):
        sys.modules[file.stem] = module
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module


def _find_imports(source: bytes) -> set[str]:
    """Return the top-level module names in the absolute imports of `source`, including those inside functions."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # reported when the file is imported
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return {name.partition(".")[0] for name in names} - {"wmenv"}
