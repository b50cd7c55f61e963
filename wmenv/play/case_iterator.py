"""The sequence of cases and seeds that the "next scene" key steps through."""

from collections.abc import Iterator
from itertools import count, cycle, repeat
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from wmenv.cases import Case
from wmenv.errors import InputError
from wmenv.io.images import read_image
from wmenv.suites import load_suite, resolve_case
from wmenv.suites.sim import SCENE_PROMPTS
from wmenv.worlds.sim import describe

CaseIterator = Iterator[tuple[Case, int]]


def make_case_iterator(
    case: Case | str | None, image: str | PathLike[str] | None, prompt: str | None, seed: int
) -> CaseIterator:
    """Return an infinite iterator of (case, seed). Programs are removed, since they would limit the episode length."""
    if case is not None and image is not None:
        raise InputError("pass `case` or `image`, not both")
    if image is not None:
        read_image(Path(image))
        case = Case(id=Path(image).stem, image=str(Path(image).absolute()))
    open_ended_cases = (
        replace(next_case, program=None, prompt=next_case.prompt if prompt is None else prompt)
        for next_case in _iterate_cases(case, seed)
    )
    return zip(open_ended_cases, count(seed))


def _iterate_cases(initial_case: Case | str | None, seed: int) -> Iterator[Case]:
    if initial_case is None:
        return (resolve_case(None, number) for number in count(seed))
    if isinstance(initial_case, Case):
        return repeat(initial_case)
    if ":" in initial_case and "/" not in initial_case:
        describe(initial_case)
        kind, _, number = initial_case.partition(":")
        return (
            Case(id=f"{kind}-{n}", scene=f"{kind}:{n}", prompt=SCENE_PROMPTS.get(kind, "")) for n in count(int(number))
        )
    suite_name, _, case_id = initial_case.rpartition("/")
    suite = load_suite(suite_name or initial_case)
    start_index = suite.index(resolve_case(initial_case, seed)) if suite_name and case_id else 0
    return cycle(suite[start_index:] + suite[:start_index])
