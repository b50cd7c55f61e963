"""Discovers the videos, image sequences and photographs under the input paths."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Literal

from wmenv.camera_files.search import find_pose_file
from wmenv.errors import InputError
from wmenv.io.images import IMAGE_SUFFIXES, get_natural_sort_key
from wmenv.io.paths import walk_directories
from wmenv.io.storage import compute_fingerprint
from wmenv.video.discovery import (
    AUXILIARY_DIRECTORY_PATTERN,
    MIN_SEQUENCE_FRAMES,
    classify_files,
    has_similar_neighbors,
)

# Reported as unreadable instead of being skipped silently.
UNSUPPORTED_SUFFIXES = frozenset({".heic", ".heif", ".dng", ".cr2", ".nef", ".arw", ".exr"})
CACHE_DIRECTORY = ".cache"
MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class MediaSource:
    name: str
    """Unique, and valid as a file name and a case id."""
    kind: Literal["video", "sequence", "photo"]
    path: Path
    """The file, or a sequence's directory."""
    display_path: str
    """The path relative to the input directory, prefixed with that directory's name."""
    images: tuple[Path, ...] = ()
    pose_file: Path | None = None

    def compute_fingerprint(self) -> str:
        """Fingerprint the path, size and modification time of every file of the source."""
        stats = [(os.fsencode(file.resolve()), file.stat()) for file in self.images or [self.path]]
        return compute_fingerprint([(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats])


def find_sources(paths: Sequence[Path]) -> list[MediaSource]:
    found: dict[tuple[Path, ...], MediaSource] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or directory")
        for source in _iter_sources(path):
            found.setdefault((source.path.resolve(), *(image.resolve() for image in source.images[:1])), source)
    if not found:
        raise InputError(f"{', '.join(map(str, paths))}: no videos or color images found")
    used_names: set[str] = set()
    return [replace(source, name=reserve_unique_name(source.name, used_names)) for source in found.values()]


def reserve_unique_name(requested: str, used_names: set[str]) -> str:
    """Return an unused name and add it to `used_names`, case-folded for case-insensitive file systems."""
    names = (requested if number == 1 else f"{requested}_{number}" for number in count(1))
    name = next(name for name in names if name.casefold() not in used_names)
    used_names.add(name.casefold())
    return name


def to_valid_utf8(text: str) -> str:
    """Replace undecodable bytes: file names need not be valid UTF-8, but JSON must be."""
    return os.fsencode(text).decode(errors="replace")


def _iter_sources(root: Path) -> Iterator[MediaSource]:
    base_directory = root if root.is_dir() else root.parent

    def make_source(
        kind: Literal["video", "sequence", "photo"], path: Path, images: tuple[Path, ...] = ()
    ) -> MediaSource:
        relative_path = path.relative_to(base_directory)
        parts = (
            (relative_path.parts or [base_directory.resolve().name])
            if kind == "sequence"
            else relative_path.with_suffix("").parts
        )
        display_path = to_valid_utf8((base_directory.resolve().name / relative_path).as_posix())
        pose_file = None if kind == "photo" else find_pose_file(path, images)
        return MediaSource(_sanitize_name("-".join(parts)), kind, path, display_path, images, pose_file)

    for files in _iter_directory_files(root) if root.is_dir() else [[root]]:
        media = classify_files(files)
        if root.is_file() and root.suffix.lower() not in IMAGE_SUFFIXES | UNSUPPORTED_SUFFIXES:
            media = media._replace(videos=[root])
        yield from (make_source("video", video) for video in media.videos)
        yield from (make_source("photo", file) for file in files if file.suffix.lower() in UNSUPPORTED_SUFFIXES)
        for images in media.image_series:
            if _is_sequence(images):
                yield make_source("sequence", images[0].parent, tuple(images))
            else:
                yield from (make_source("photo", image) for image in images)


def _iter_directory_files(root: Path) -> Iterator[list[Path]]:
    """Yield each directory's files in natural order, skipping suites and auxiliary data."""
    if _is_suite(root):
        return
    for parent, names in walk_directories(
        root, skip=lambda directory: AUXILIARY_DIRECTORY_PATTERN.fullmatch(directory.name) or _is_suite(directory)
    ):
        yield [parent / name for name in sorted(names, key=get_natural_sort_key)]


def _is_suite(directory: Path) -> bool:
    # Path.is_dir raises PermissionError for an inaccessible directory; os.path.isdir does not.
    return os.path.isdir(directory / CACHE_DIRECTORY / "measures")  # noqa: PTH112


def _is_sequence(images: list[Path]) -> bool:
    """Distinguish video frames from numbered photographs by a pose file or the similarity of consecutive images."""
    if len(images) < MIN_SEQUENCE_FRAMES:
        return False
    return bool(find_pose_file(images[0].parent, tuple(images))) or has_similar_neighbors(images)


def _sanitize_name(name: str) -> str:
    name = re.sub(r"[^\w .+-]+", "_", unicodedata.normalize("NFC", name))
    return name.encode()[-2 * MAX_NAME_LENGTH :].decode(errors="ignore")[-MAX_NAME_LENGTH:].strip(" .-") or "footage"
