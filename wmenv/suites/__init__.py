"""Suites: named lists of cases, built in or read from a dataset directory."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from wmenv.cases import Case
from wmenv.errors import InputError, make_unknown_name_error
from wmenv.suites import hub, manifest, worldmark
from wmenv.suites import sim as suites_sim
from wmenv.suites.iworld import dataset as iworld_dataset
from wmenv.suites.worldcompass import dataset as worldcompass_dataset
from wmenv.video import MAX_FRAMES


class BuiltinSuite(NamedTuple):
    build_cases: Callable[..., list[Case]]
    description: str


def _build_compass_sim_suite(*cases_per_group: int) -> list[Case]:
    # Imported here because it loads the simulator, which scoring does not need.
    from wmenv.suites.worldcompass.sim import build_compass_sim_suite

    return build_compass_sim_suite(*cases_per_group)


SUITES = {
    "demo": BuiltinSuite(suites_sim.build_demo_suite, "A small suite for a quick trial run"),
    "iworld-sim": BuiltinSuite(suites_sim.build_iworld_sim_suite, "iWorld-Bench's six task types on simulator scenes"),
    "compass-sim": BuiltinSuite(_build_compass_sim_suite, "WorldCompass's three tasks on simulator scenes"),
    "memory-loops": BuiltinSuite(suites_sim.build_memory_loops_suite, "Memory cases that return by another route"),
    "long-sim": BuiltinSuite(suites_sim.build_long_sim_suite, "60 s episodes of full turns and square loops"),
}


SuiteLike = str | PathLike[str] | Iterable[Case]


def load_suite(suite: SuiteLike, cases_per_group: int | None = None) -> list[Case]:
    """Return the validated cases of `suite`.

    Args:
        suite: A built-in suite name, a Hub dataset name, a dataset directory, or an iterable of cases.
        cases_per_group: The number of cases per task type. Not allowed with an iterable of cases.
    """
    if isinstance(suite, str) and suite in SUITES:
        return SUITES[suite].build_cases() if cases_per_group is None else SUITES[suite].build_cases(cases_per_group)
    if isinstance(suite, str | PathLike):
        cases = _check_case_ids(_read_suite_directory(resolve_suite_directory(suite)))
        return _validate_cases(limit_cases_per_group(cases, cases_per_group))
    if cases_per_group is not None:
        raise InputError("cases_per_group applies only to built-in suites and suite directories")
    return _validate_cases(list(suite))


def resolve_suite_directory(suite: str | PathLike[str]) -> Path:
    """Return `suite` if the path exists; otherwise the directory of that Hub dataset, downloading it if necessary."""
    if suite and Path(suite).exists():
        return Path(suite)
    if suite in hub.DATASETS:
        return hub.download_dataset(str(suite))
    if isinstance(suite, str) and Path(suite).name == suite:
        raise make_unknown_name_error("suite", suite, [*SUITES, *hub.DATASETS])
    raise InputError(f"{suite}: no such directory")


def _read_suite_directory(directory: Path) -> list[Case]:
    """Read the cases with the reader that matches the layout of `directory`."""
    if (directory / manifest.SUITE_MANIFEST_FILENAME).is_file():
        return manifest.read_cases(directory)
    if worldcompass_dataset.find_task_directories(directory):
        return worldcompass_dataset.read_cases(directory)
    if iworld_dataset.find_metadata_directory(directory):
        return iworld_dataset.read_cases(directory)
    if inputs_directory := worldmark.find_inputs_directory(directory):
        return worldmark.read_cases(inputs_directory)
    raise InputError(
        f"{directory} is not a suite directory: expected {manifest.SUITE_MANIFEST_FILENAME} (wmenv cases), "
        "dataset/all_pack/metadata.csv (iWorld-Bench), T2, T4 or T6/cases.jsonl (WorldCompass), "
        f"or {worldmark.INPUTS_DIRECTORY}/{worldmark.PROTOCOL_FILENAME} (WorldMark)"
    )


def _check_case_ids(cases: list[Case]) -> list[Case]:
    """Reject ids that are not valid file names, since videos, pose files and exports are named after them."""
    for case_id in (case.id for case in cases):
        if (
            case_id in ("", "..")
            or PureWindowsPath(case_id).name != case_id
            or re.search("[\0-\x1f\ud800-\udfff]", case_id)
        ):
            raise InputError(f"the case id {case_id!r:.100} is not a valid file name")
    return cases


def limit_cases_per_group(cases: list[Case], max_count: int | None) -> list[Case]:
    """Return the first `max_count` cases of each ranking column, or all cases if `max_count` is None."""
    counts: defaultdict[str, Iterator[int]] = defaultdict(count)
    return [case for case in cases if max_count is None or next(counts[case.ranking_column]) < max_count]


def _validate_cases(cases: list[Case]) -> list[Case]:
    if not cases:
        raise InputError("the suite has no cases")
    used_ids = set()
    for case in cases:
        if not (case.program or case.actions or case.flaw):
            raise InputError(f"case {case.id!r} has no program")
        if max(len(case.program or ()), len(case.actions or ())) >= MAX_FRAMES:
            raise InputError(f"case {case.id!r} exceeds the scoring limit of {MAX_FRAMES:,} frames")
        if case.id.casefold() in used_ids:  # ids name directories, and some file systems are case-insensitive
            raise InputError(f"two cases have the id {case.id!r}")
        used_ids.add(case.id.casefold())
    return cases


def resolve_case(case: Case | str | None, seed: int) -> Case:
    """Return a Case unchanged, look up a "suite/id" string, or for None create an exploration case from `seed`."""
    if case is None:
        return suites_sim.make_exploration_case(seed)
    if isinstance(case, Case):
        return case
    if not isinstance(case, str):
        raise InputError(f"the case must be a Case, or a built-in one as 'suite/id'; got {type(case).__name__}")
    suite, case_id = case.rsplit("/", 1) if "/" in case else (case, "")
    cases = {candidate.id: candidate for candidate in load_suite(suite)}
    if case_id not in cases:
        raise make_unknown_name_error("case", case_id, cases)
    return cases[case_id]
