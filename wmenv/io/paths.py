"""Directory traversal, case-insensitive lookup, and confinement of an untrusted suite's paths to its directory."""

import os
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from wmenv.errors import InputError


def walk_directories(root: Path, skip: Callable[[Path], object]) -> Iterator[tuple[Path, list[str]]]:
    """Yield each directory under `root` once, with its file names, following symbolic links.

    Omits hidden files and directories, and directories for which `skip` is true.
    """
    visited = set()
    for parent, subdirectories, names in os.walk(root, followlinks=True):
        if (real_path := os.path.realpath(parent)) in visited:  # symbolic links can form a cycle
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(
            name for name in subdirectories if not name.startswith(".") and not skip(Path(parent, name))
        )
        yield Path(parent), [name for name in names if not name.startswith(".")]


def normalize_name(name: str) -> str:
    """Return `name` in NFC and case-folded, because some file systems ignore case or decompose accents."""
    return unicodedata.normalize("NFC", name).casefold()


def resolve_spelling(path: Path) -> Path:
    """Return the existing path that differs from `path` only in case or Unicode normalization; otherwise `path`.

    This makes a path that works on macOS work on Linux too.
    """
    if os.path.lexists(path) or path.parent == path:
        return path
    directory = resolve_spelling(path.parent)
    try:
        return (
            directory / _index_directory(directory.absolute(), directory.stat().st_mtime_ns)[normalize_name(path.name)]
        )
    except (OSError, ValueError, KeyError):
        return path


@lru_cache(maxsize=64)
def _index_directory(directory: Path, mtime_ns: int) -> dict[str, str]:
    """Map normalized names to actual names. `mtime_ns` invalidates the cache; a suite makes thousands of lookups."""
    return {normalize_name(file.name): file.name for file in sorted(directory.iterdir())}


def parse_relative_path(name: str) -> Path:
    """Parse a path from a suite file. Raises InputError if it is absolute or could refer to a parent directory."""
    path = PureWindowsPath(name)  # accepts both slashes and backslashes
    # Windows strips trailing dots and spaces from a name, and recognizes a drive in any component.
    if path.anchor or "\0" in name or any(not part.strip(". ") or PureWindowsPath(part).drive for part in path.parts):
        raise InputError(f"the path {name!r:.200} is outside the suite directory")
    return Path(*path.parts)


class PathSandbox:
    """Confines paths, after resolving symbolic links, to `directories`."""

    def __init__(self, *directories: Path) -> None:
        real_directories = [directory.resolve() for directory in directories]
        self._allowed_prefixes = tuple(
            str(allowed / "_")[:-1]
            for directory in real_directories
            for allowed in (directory, *_find_hub_blob_directories(directory))
        )

    def resolve_file(self, directory: Path, name: str) -> Path:
        """Resolve the relative path `name` against `directory` and check the result, which need not exist."""
        return self.check_path(resolve_spelling(directory / parse_relative_path(name)))

    def check_path(self, path: Path) -> Path:
        if not (os.path.realpath(path) + os.sep).startswith(self._allowed_prefixes):
            raise InputError(
                f"{path} is outside the suite directory through a symbolic link; replace the link with a copy"
            )
        return path


def _find_hub_blob_directories(directory: Path) -> list[Path]:
    """Return the targets of the links in a Hugging Face cache snapshot, CACHE/datasets--NAME/snapshots/COMMIT."""
    repositories = [ancestor.parent for ancestor in directory.parents if ancestor.match("datasets--*/snapshots")]
    return [blobs for repository in repositories for blobs in (repository / "blobs", repository.parent / "blobs")]
