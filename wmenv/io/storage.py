"""Crash-safe atomic writes, versioned JSON records and content fingerprints."""

import errno
import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from wmenv.errors import InputError

FORMAT_VERSION = 1
STALE_TEMP_SECONDS = 24 * 3600
# msgspec propagates the last two, for invalid UTF-8 and for excessive nesting.
DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
RecordT = TypeVar("RecordT", bound=msgspec.Struct)


class _VersionHeader(msgspec.Struct):
    format: int


def write_file_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temp_path = path.with_name(f".{secrets.token_hex(8)}.partial")
    with attribute_errors_to(path):
        try:
            _write_synced(temp_path, content)
            temp_path.replace(path)
        finally:
            temp_path.unlink(missing_ok=True)


def write_directory_atomically(directory: Path, files: Mapping[str, bytes], temp_directory: Path) -> bool:
    """Write `files` under `temp_directory`, then rename the result to `directory` on the same file system.

    Returns False if `directory` exists and is not empty, for example because a concurrent process created it; no
    lock is needed. A killed process may leave partial output in `temp_directory`.
    """
    temp_path = temp_directory / f".{secrets.token_hex(8)}.partial"
    with attribute_errors_to(directory):
        temp_path.mkdir(parents=True)
        try:
            for name, content in files.items():
                _write_synced(temp_path / name, content)
            temp_path.rename(directory)
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                raise
            return False
        finally:
            shutil.rmtree(temp_path, ignore_errors=True)
    return True


@contextmanager
def stage_file(path: Path) -> Iterator[Path]:
    """Yield a hidden path that replaces `path` on success, after removing what killed writers of `path` left behind."""
    prefix = f".{hash_bytes(os.fsencode(path.name))}."
    for abandoned in path.parent.glob(f"{prefix}*.partial"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with attribute_errors_to(path), stage_directory(path.parent, prefix) as directory:
        yield directory / path.name


@contextmanager
def stage_directory(output_directory: Path, prefix: str = ".") -> Iterator[Path]:
    """Yield a hidden staging directory, whose contents are moved into `output_directory` only on success."""
    temp_path = output_directory / f"{prefix}{secrets.token_hex(8)}.partial"
    with attribute_errors_to(output_directory):
        temp_path.mkdir(parents=True)
    try:
        yield temp_path
        for path in list(temp_path.iterdir()):
            path.rename(output_directory / path.name)
    finally:
        shutil.rmtree(temp_path, ignore_errors=True)


def remove_stale_directories(parent: Path, pattern: str) -> None:
    """Remove the matches of `pattern` that are older than STALE_TEMP_SECONDS, which killed processes leave behind."""
    for directory in parent.glob(pattern):
        with suppress(OSError):  # a live process has just renamed it, or it belongs to another user
            if time.time() - directory.stat().st_mtime > STALE_TEMP_SECONDS:
                shutil.rmtree(directory)


def reject_symlinks(*directories: Path) -> None:
    """Check directories that wmenv creates. In a downloaded run, a symbolic link could redirect writes anywhere."""
    for directory in filter(Path.is_symlink, directories):
        raise InputError(f"{directory} is a symbolic link; wmenv does not write through links in a run or report")


@contextmanager
def attribute_errors_to(path: Path) -> Iterator[None]:
    """Re-raise an OSError with `path` as its file name instead of the temporary path."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _write_synced(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def encode_record(record: msgspec.Struct) -> bytes:
    return msgspec.json.encode(record) + b"\n"


def write_record(path: Path, record: msgspec.Struct) -> None:
    write_file_atomically(path, encode_record(record))


def read_record(path: Path, record_type: type[RecordT]) -> RecordT:
    return decode_record(path.read_bytes(), record_type, path)


def decode_record(content: bytes, record_type: type[RecordT], path: Path | str) -> RecordT:
    try:
        version = msgspec.json.decode(content, type=_VersionHeader).format
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has format {version}; the newest supported is {FORMAT_VERSION}: upgrade wmenv")
        return msgspec.json.decode(content, type=record_type)
    except DECODE_ERRORS as error:
        raise InputError(f"{path} is damaged: {error}") from None


def compute_fingerprint(*parts: object) -> str:
    """Return a 16-digit hexadecimal digest of the JSON-serializable `parts`."""
    return hash_bytes(msgspec.json.encode(parts, order="deterministic"))


def hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@cache
def hash_source_tree(directory: Path) -> str:
    """Return a digest of the Python files under `directory`, cached for the lifetime of the process."""
    return compute_fingerprint([hash_file(path) for path in sorted(directory.rglob("*.py"))])
