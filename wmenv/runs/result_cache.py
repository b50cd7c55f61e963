"""The cache of an episode's results, with one file per scoring configuration."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

import wmenv.evaluators
from wmenv.episodes import ANSWERS_DIRECTORY, RECORD_FILENAME, VIDEO
from wmenv.errors import InputError
from wmenv.evaluators.assess import score_stored_episode
from wmenv.evaluators.evidence import ExternalPoses
from wmenv.evaluators.protocols import Scoring
from wmenv.io.storage import (
    FORMAT_VERSION,
    compute_fingerprint,
    decode_record,
    hash_file,
    reject_symlinks,
    write_record,
)
from wmenv.results import Result
from wmenv.runs import system_info
from wmenv.runs.episode_store import EpisodeMetadata, read_metadata
from wmenv.runs.mask_recovery import recover_subject_mask

RESULTS_DIRECTORY = "results"
READ_ONLY_ERRNOS = (errno.EACCES, errno.EPERM, errno.EROFS)
# The subpackages that read and decode the evaluators' inputs.
READER_PACKAGES = ("io", "video", "camera_files")


class CachedResult(msgspec.Struct, frozen=True, kw_only=True):
    """A result with the digests of the episode that it was computed from."""

    result: Result
    record_digest: str
    video: tuple[int, int] | None
    """(size, mtime_ns) of the video. While they match, the video is not hashed again."""
    video_digest: str | None
    packages: dict[str, str]
    format: int = FORMAT_VERSION


def compute_scoring_id(scoring: Scoring, estimator: str | None = None) -> str:
    """Return the cache key of a scoring configuration. It changes with any source file that can affect a score."""
    return compute_fingerprint(scoring.cache_key, estimator, _compute_scoring_source_digest())


def read_cached_result(directory: Path | str, metadata: EpisodeMetadata, scoring_id: str) -> Result | None:
    """Return the result cached under `scoring_id`, or None if it is missing, corrupt or stale."""
    path = f"{directory}/{RESULTS_DIRECTORY}/{scoring_id}.json"
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            cached = decode_record(file.read(), CachedResult, path)
    except (FileNotFoundError, InputError):
        return None
    same_stat = cached.video == metadata.video_stat
    same_video = same_stat or cached.video_digest == _compute_video_digest(directory, metadata)
    return cached.result if same_video and cached.record_digest == metadata.record_digest else None


def iter_cached_results(directory: str, metadata: EpisodeMetadata) -> Iterator[tuple[Result, float]]:
    """Yield (result, mtime) for every valid cached result, under any scoring id."""
    with suppress(FileNotFoundError), os.scandir(f"{directory}/{RESULTS_DIRECTORY}") as files:
        for file in files:
            if file.name.endswith(".json") and (result := read_cached_result(directory, metadata, file.name[:-5])):
                yield result, file.stat().st_mtime


def write_cached_result(
    directory: Path, metadata: EpisodeMetadata, scoring_id: str, result: Result, packages: dict[str, str]
) -> None:
    cached = CachedResult(
        result=result,
        record_digest=metadata.record_digest,
        video=metadata.video_stat,
        video_digest=_compute_video_digest(directory, metadata),
        packages=packages,
    )
    write_record(directory / RESULTS_DIRECTORY / f"{scoring_id}.json", cached)


def get_or_compute_result(directory: Path, scoring: Scoring, external_poses: ExternalPoses | None = None) -> Result:
    """Return the cached result, or score the episode and cache the result unless `directory` is read-only."""
    metadata = read_metadata(directory)
    scoring_id = compute_scoring_id(scoring, external_poses.estimator if external_poses else None)
    if metadata is None:
        raise InputError(f"{directory} has no {RECORD_FILENAME}")
    bypasses_cache = external_poses or scoring.masks or scoring.observer
    result = None if bypasses_cache else read_cached_result(directory, metadata, scoring_id)
    if result is None or not result.is_measured:
        reject_symlinks(directory / RESULTS_DIRECTORY, directory / ANSWERS_DIRECTORY)
        recover_subject_mask(directory)
        result = score_stored_episode(directory, scoring, external_poses)
        try:
            write_cached_result(directory, metadata, scoring_id, result, system_info.get_package_versions())
        except OSError as error:
            if error.errno not in READ_ONLY_ERRNOS:
                raise
    return result


def _compute_video_digest(directory: Path | str, metadata: EpisodeMetadata) -> str | None:
    return hash_file(Path(directory, VIDEO)) if metadata.video_stat else None


@cache
def _compute_scoring_source_digest() -> str:
    return compute_fingerprint([hash_file(path) for path in _list_scoring_sources()])


def _list_scoring_sources() -> list[Path]:
    """List the source files that can affect a score: the top-level modules, the readers and the evaluators."""
    root = Path(wmenv.__file__).parent
    packages = [*(root / name for name in READER_PACKAGES), Path(wmenv.evaluators.__file__).parent]
    return [*sorted(root.glob("*.py")), *(path for package in packages for path in sorted(package.rglob("*.py")))]
