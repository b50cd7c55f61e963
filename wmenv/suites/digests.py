"""Case digests, which depend on the contents of a case's files and not on their paths or on error messages."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from wmenv.cases import INLINE_IMAGE_PREFIX, Case
from wmenv.errors import InputError
from wmenv.io.storage import compute_fingerprint, hash_file


def compute_case_digests(cases: Sequence[Case]) -> list[str]:
    return [compute_fingerprint(normalize_flaw(case)) for case in map_case_paths(cases, _digest_file)]


def normalize_flaw(case: Case) -> Case:
    """Replace the text of `case.flaw`, an error message that may be reworded, with a constant."""
    return replace(case, flaw="invalid") if case.flaw else case


def map_case_paths(cases: Sequence[Case], transform: Callable[[str], object]) -> list[Case]:
    """Return copies of `cases` in which each image, video and mask path is replaced by `str(transform(path))`."""
    cached_transform = cache(transform)  # many cases share a first frame

    def transform_case(case: Case) -> Case:
        if case.subject and case.subject.mask:
            case = replace(case, subject=replace(case.subject, mask=str(cached_transform(case.subject.mask))))
        if case.context:
            case = replace(case, context=tuple(str(cached_transform(path)) for path in case.context))
        paths = {"image": case.image, "reference_video": case.reference_video}
        return replace(case, **{field: str(cached_transform(path)) for field, path in paths.items() if path})

    return [transform_case(case) for case in cases]


def _digest_file(path: str) -> str:
    if path.startswith(INLINE_IMAGE_PREFIX):
        return compute_fingerprint(path)
    try:
        return hash_file(Path(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
