"""The directory layout of a run: one directory per model, with one subdirectory per episode.

There are no locks. An episode directory is created by an atomic rename, so only the first concurrent writer succeeds.
"""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from wmenv.episodes import RECORD_FILENAME, VIDEO, Failure
from wmenv.errors import InputError
from wmenv.io.storage import decode_record, hash_bytes, write_directory_atomically

# A sibling of the episode directories. It cannot collide with one, because "@" in a case id is escaped.
METADATA_DIRECTORY = "@run"
TEMP_DIRECTORY, QUARANTINE_DIRECTORY = f"{METADATA_DIRECTORY}/scratch", f"{METADATA_DIRECTORY}/set-aside"
# A report's videos. Scoring skips them if the report is inside the run directory.
MEDIA_DIRECTORY = "@media"
MAX_NAME_LENGTH = 200
# Matches empty names, hidden names, and Windows device names with any suffix.
RESERVED_NAME_PATTERN = re.compile(r"$|\.|(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


class _ResumeFields(msgspec.Struct):
    fingerprint: str | None = None
    failure: Failure | None = None
    wmenv_code: str | None = None


class EpisodeMetadata(NamedTuple):
    """The fields of a stored episode that resuming needs; much cheaper to decode than the full record."""

    fingerprint: str | None
    record_digest: str
    video_stat: tuple[int, int] | None
    """(size, mtime_ns) of the video. None if there is no video, in which case the episode is retried."""
    wmenv_code: str | None


def get_model_directory(run_directory: Path, model: str, agent: str | None) -> Path:
    return run_directory / (
        escape_directory_name(model) + ("" if agent in (None, "Replay") else f"@{escape_directory_name(agent or '')}")
    )


def format_episode_name(case_id: str, repeat: int = 0) -> str:
    return escape_directory_name(case_id) + (f"@{repeat + 1}" if repeat else "")


def escape_directory_name(name: str) -> str:
    """Escape any `name` to one portable, non-hidden path component of at most MAX_NAME_LENGTH characters."""
    quoted = quote(name, safe="+,=")
    if RESERVED_NAME_PATTERN.match(quoted):
        quoted = f"%{quoted[:1].encode().hex().upper()}{quoted[1:]}"
    return quoted if len(quoted) <= MAX_NAME_LENGTH else f"{quoted[: MAX_NAME_LENGTH - 17]}-{hash_bytes(name.encode())}"


def read_metadata(directory: Path) -> EpisodeMetadata | None:
    content = read_record_bytes(directory)
    return None if content is None else parse_metadata(content, directory)


def read_record_bytes(directory: Path | str) -> bytes | None:
    # Uses string paths: resuming calls this for every episode, and pathlib would double the time.
    try:
        with open(f"{directory}/{RECORD_FILENAME}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def parse_metadata(content: bytes, directory: Path | str) -> EpisodeMetadata:
    fields, video_stat = decode_record(content, _ResumeFields, f"{directory}/{RECORD_FILENAME}"), None
    if fields.failure is None:
        with contextlib.suppress(FileNotFoundError):
            stat = os.stat(f"{directory}/{VIDEO}")  # noqa: PTH116
            video_stat = stat.st_size, stat.st_mtime_ns
    return EpisodeMetadata(fields.fingerprint, hash_bytes(content), video_stat, fields.wmenv_code)


def read_metadata_if_complete(directory: Path) -> EpisodeMetadata | None:
    metadata = read_metadata(directory)
    return metadata if metadata and metadata.video_stat else None


def write_episode_atomically(directory: Path, files: Mapping[str, bytes]) -> None:
    """Write `files` to `directory` unless it has a complete episode. A failed or incomplete episode is replaced."""
    while not write_directory_atomically(directory, files, directory.parent / TEMP_DIRECTORY):
        if read_metadata_if_complete(directory):
            return
        _quarantine_directory(directory)


def check_no_user_files(directory: Path) -> None:
    """Raise InputError if `directory` is neither empty nor an episode, so that user files are never replaced."""
    if (
        directory.exists()
        and not any((directory / name).exists() for name in (RECORD_FILENAME, VIDEO))
        and any(directory.iterdir())
    ):
        raise InputError(f"{directory} contains files that are not an episode; choose another --out")


def _quarantine_directory(directory: Path) -> None:
    """Move `directory` into QUARANTINE_DIRECTORY. Delete it only if it is a failure record without a video."""
    destination = directory.parent / QUARANTINE_DIRECTORY / f"{directory.name}.{secrets.token_hex(4)}"
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        directory.rename(destination)
    except FileNotFoundError:  # a concurrent process moved it first
        return
    record = read_record_bytes(destination)
    if (
        record
        and decode_record(record, _ResumeFields, destination / RECORD_FILENAME).failure
        and not (destination / VIDEO).exists()
    ):
        shutil.rmtree(destination, ignore_errors=True)
    elif read_metadata_if_complete(destination):  # a concurrent process completed it after our check
        with contextlib.suppress(OSError):
            destination.rename(directory)
