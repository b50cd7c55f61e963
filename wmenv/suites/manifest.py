"""The manifest of a suite built by `wmenv cases`: suite.json, which lists the cases and the digests of their files."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from wmenv.cases import Case
from wmenv.errors import InputError
from wmenv.io.paths import PathSandbox
from wmenv.io.storage import FORMAT_VERSION, compute_fingerprint, decode_record, hash_file, write_file_atomically
from wmenv.io.text import read_text
from wmenv.suites.digests import compute_case_digests, map_case_paths

SUITE_MANIFEST_FILENAME = "suite.json"
REBUILD_HINT = "restore it, or rebuild the suite with `wmenv cases`"


class SuiteManifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION
    digest: str
    """The digest of the cases and their frames, equal to the one that a run of the full suite stores."""
    seal: str = ""
    """The checksum of all other fields as plain JSON, so that it also covers fields added by later releases."""
    about: dict[str, Any] = {}
    """Provenance. It is not used for running or scoring."""
    files: dict[str, str]
    cases: list[Case]


def write_suite_manifest(
    directory: Path, cases: Sequence[Case], files: Mapping[str, str], provenance: dict[str, Any]
) -> str:
    """Write suite.json for `cases`, whose paths are relative to `directory`. Return the suite digest."""
    digest = compute_fingerprint(compute_case_digests(_resolve_case_paths(cases, directory)))
    manifest = SuiteManifest(digest=digest, about=provenance, files=dict(files), cases=list(cases))
    write_file_atomically(
        directory / SUITE_MANIFEST_FILENAME,
        _format_manifest(replace(manifest, seal=_compute_checksum(msgspec.json.encode(manifest)))),
    )
    return digest


def read_suite_manifest(directory: Path) -> SuiteManifest:
    path = PathSandbox(directory).resolve_file(directory, SUITE_MANIFEST_FILENAME)
    content = read_text(path, errors="replace").encode()
    manifest = decode_record(content, SuiteManifest, path)
    if manifest.seal != _compute_checksum(content):
        raise InputError(f"{path} was edited after the suite was built: {REBUILD_HINT}")
    return manifest


def read_cases(directory: Path) -> list[Case]:
    manifest = read_suite_manifest(directory)
    cases = _resolve_case_paths(manifest.cases, directory)
    names = {
        Path(path): name
        for case, stored_case in zip(cases, manifest.cases, strict=True)
        for path, name in zip(_list_case_files(case), _list_case_files(stored_case), strict=True)
        if path
    }
    for file, name in names.items():
        if not file.is_file():
            raise InputError(f"{file} is missing from the suite: {REBUILD_HINT}")
        if hash_file(file) != manifest.files.get(name or ""):
            raise InputError(f"{file} was changed after the suite was built: {REBUILD_HINT}")
    return cases


def _list_case_files(case: Case) -> list[str | None]:
    return [case.image, *case.context, case.reference_video]


def _resolve_case_paths(cases: Sequence[Case], directory: Path) -> list[Case]:
    return map_case_paths(cases, partial(PathSandbox(directory).resolve_file, directory.resolve()))


def _compute_checksum(content: bytes) -> str:
    """Hash the JSON `content` without its "seal". Numbers are hashed by value: a formatter may write 1.0 as 1."""
    return compute_fingerprint({**json.loads(content, parse_int=float), "seal": ""})


def _format_manifest(manifest: SuiteManifest) -> bytes:
    """Encode `manifest` as indented JSON with one line per case, since a camera trajectory has about 500 numbers."""
    header = msgspec.json.format(msgspec.json.encode(replace(manifest, cases=[]))).removesuffix(b"[]\n}")
    return header + b"[\n    " + b",\n    ".join(map(msgspec.json.encode, manifest.cases)) + b"\n  ]\n}\n"
