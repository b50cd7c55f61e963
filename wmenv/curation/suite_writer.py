"""Writes a suite directory: first frames, clips, the manifest, a contact sheet and a summary."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wmenv.cases import Case
from wmenv.curation.case_builder import StartFrame
from wmenv.curation.filter_log import FilterLog
from wmenv.curation.sources import CACHE_DIRECTORY
from wmenv.errors import InputError
from wmenv.io.images import encode_image, read_image
from wmenv.io.paths import PathSandbox
from wmenv.io.storage import hash_file, write_file_atomically
from wmenv.suites import manifest
from wmenv.suites.selection import describe_cases

CONTACT_SHEET_FILENAME, SUMMARY_FILENAME = "contact-sheet.jpg", "summary.md"
CELL_WIDTH, CAPTION_HEIGHT, COLUMN_COUNT, MAX_CELLS = 256, 20, 6, 600


def prepare_output_directory(output_directory: Path, input_paths: Sequence[Path]) -> Path:
    """Create and return the cache directory under `output_directory`.

    Raises InputError unless `output_directory` is new, empty or an existing suite, so that no user file is overwritten.
    """
    for path in input_paths:
        if path.resolve().is_relative_to(output_directory.resolve()):
            raise InputError(f"--out {output_directory} contains the input {path}; pass a separate directory")
    is_suite = (output_directory / CACHE_DIRECTORY / "measures").is_dir() or (
        (output_directory / manifest.SUITE_MANIFEST_FILENAME).is_file()
        and (output_directory / CONTACT_SHEET_FILENAME).is_file()
    )
    if (
        output_directory.exists()
        and not is_suite
        and (output_directory.is_file() or any(not file.name.startswith(".") for file in output_directory.iterdir()))
    ):
        raise InputError(f"--out {output_directory} is neither empty nor a suite; pass a new directory")
    for subdirectory in (
        "frames",
        "clips",
        CACHE_DIRECTORY,
        *(f"{CACHE_DIRECTORY}/{part}" for part in ("measures", "pieces", "answers")),
    ):
        PathSandbox(output_directory).check_path(output_directory / subdirectory)
    (output_directory / CACHE_DIRECTORY / "measures").mkdir(parents=True, exist_ok=True)
    write_file_atomically(output_directory / CACHE_DIRECTORY / ".gitignore", b"*\n")
    return output_directory / CACHE_DIRECTORY


def write_suite(
    output_directory: Path,
    starts: Sequence[StartFrame],
    cases: Sequence[Case],
    log: FilterLog,
    metadata: dict[str, Any],
) -> str:
    """Write the suite to `output_directory` and return its digest."""
    copies = {start.image: start.preview.first_frame_path for start in starts}
    copies |= {start.clip_name: start.clip.path for start in starts if start.clip}
    first_frames = {start.preview.name: start.preview.first_frame_path for start in starts}
    metadata = metadata | {"starts": log.starts, "dropped": log.dropped}
    digest = write_suite_files(output_directory, cases, copies, first_frames, metadata)
    write_summary(output_directory, log.to_markdown(f"Suite {digest}: {describe_cases(cases)}"))
    return digest


def write_suite_files(
    output_directory: Path,
    cases: Sequence[Case],
    copies: Mapping[str, Path],
    first_frames: Mapping[str, Path],
    metadata: dict[str, Any],
) -> str:
    """Write `copies`, a contact sheet of `first_frames` by caption, and the manifest. Return the suite's digest."""
    files = {name: hash_file(cached) for name, cached in copies.items()}
    _remove_stale_files(output_directory, files)
    for name, cached in copies.items():
        if not (output_directory / name).is_file() or hash_file(output_directory / name) != files[name]:
            write_file_atomically(output_directory / name, cached.read_bytes())
    write_file_atomically(
        output_directory / CONTACT_SHEET_FILENAME, encode_image(_render_contact_sheet(first_frames), ".jpg")
    )
    return manifest.write_suite_manifest(output_directory, cases, files, metadata)


def write_summary(output_directory: Path, markdown: str) -> None:
    write_file_atomically(output_directory / SUMMARY_FILENAME, markdown.encode())


def _remove_stale_files(output_directory: Path, files: dict[str, str]) -> None:
    """Delete the files of the previous build that are not in `files`, unless the user modified them."""
    with suppress(InputError, FileNotFoundError):
        for name, digest in manifest.read_suite_manifest(output_directory).files.items():
            file = PathSandbox(output_directory).resolve_file(output_directory, name)
            if name not in files and file.is_file() and hash_file(file) == digest:
                file.unlink()


def _render_contact_sheet(first_frames: Mapping[str, Path]) -> np.ndarray:
    cells = [_render_cell(*item) for item in list(first_frames.items())[:: -(-len(first_frames) // MAX_CELLS)]]
    columns = min(COLUMN_COUNT, len(cells))
    cells += [np.zeros_like(cells[0])] * (-len(cells) % columns)
    return np.vstack([np.hstack(cells[first : first + columns]) for first in range(0, len(cells), columns)])


def _render_cell(name: str, path: Path) -> np.ndarray:
    frame = read_image(path)
    scale = CELL_WIDTH / max(frame.shape[:2])
    small = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    cell = np.pad(small, ((2, CAPTION_HEIGHT), (2, 2), (0, 0)))
    caption = name[-(small.shape[1] // 7) :]
    cv2.putText(cell, caption, (4, len(cell) - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255), 1, cv2.LINE_AA)
    return cell
