"""Recovers the subject mask of an episode stored before 0.3.0, which has only the mask's path in its suite."""

from pathlib import Path

from wmenv.episodes import MASK_FILENAME, RECORD_FILENAME, Episode, store_subject_mask
from wmenv.io.storage import compute_fingerprint, read_record
from wmenv.runs.manifest import read_generation_config
from wmenv.suites.digests import compute_case_digests

SUITE_FILENAMES = ("cases.jsonl", "suite.json")
MAX_SUITE_DEPTH = 3


def recover_subject_mask(directory: Path) -> None:
    """Copy the mask into the episode in `directory`, if the episode's fingerprint proves that it is the original.

    The record is untrusted, so no file is opened unless it is in a suite directory.
    """
    if (directory / MASK_FILENAME).exists():
        return
    episode = read_record(directory / RECORD_FILENAME, Episode)
    case = episode.case
    if not (case.subject and case.subject.mask and (config := read_generation_config(directory.absolute().parent))):
        return
    if all(_is_suite_file(Path(path)) for path in (case.subject.mask, case.image) if path):
        (case_digest,) = compute_case_digests([case])
        if compute_fingerprint(compute_fingerprint(config), case_digest, episode.seed) == episode.fingerprint:
            store_subject_mask(directory, case)


def _is_suite_file(path: Path) -> bool:
    parents = path.parents[:MAX_SUITE_DEPTH]
    return (
        ".." not in path.parts
        and any((parent / name).is_file() for parent in parents for name in SUITE_FILENAMES)
        and path.is_file()
    )
