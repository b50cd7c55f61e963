"""Selects one stored result per episode, so that all results in a ranking have the same scoring setup.

Selection uses the results' fields, because their file names depend on the evaluator source at scoring time.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from wmenv.errors import InputError
from wmenv.results import NOT_REQUESTED_REASON, Result

DEFAULT_PROTOCOL = "wmenv"
OPTION_HINTS = {
    "protocol": "--protocol",
    "estimator": "--poses, or without it",
    "tracker": "--tracker",
    "judge": "--judge",
}


class ScoringSetup(NamedTuple):
    """How results were scored. None means "any" in a request, and "used by no episode" in a selection."""

    protocol: str | None = None
    estimator: str | None = None
    tracker: str | None = None
    judge: str | None = None


ANY_SETUP = ScoringSetup()


class CandidateResult(NamedTuple):
    result: Result
    modified_time: float = 0


def select_results(
    episodes: Sequence[Sequence[CandidateResult]], requested_setup: ScoringSetup = ANY_SETUP
) -> tuple[list[Result | None], ScoringSetup]:
    """Select one result per episode (None if it has none). Raises InputError if no setup is common to all."""
    common = {}
    for field_name, requested in requested_setup._asdict().items():
        common[field_name] = value = _find_common_value(episodes, field_name, requested)
        episodes = [
            [candidate for candidate in candidates if getattr(candidate.result, field_name) in (value, None)]
            for candidates in episodes
        ]
    return [_select_most_complete(candidates) for candidates in episodes], ScoringSetup(**common)


def _find_common_value(
    episodes: Sequence[Sequence[CandidateResult]], field_name: str, requested: str | None
) -> str | None:
    examples: dict[frozenset[str], Result] = {}
    newest: dict[str, float] = {}
    for candidates in episodes:
        if timestamps := [
            (value, candidate.modified_time)
            for candidate in candidates
            if (value := getattr(candidate.result, field_name)) is not None
        ]:
            examples.setdefault(frozenset(value for value, _ in timestamps), candidates[0].result)
            for value, modified_time in timestamps:
                newest[value] = max(modified_time, newest.get(value, 0))
    allowed = [value for value in newest if requested in (None, value, _strip_version(value))]
    if requested is not None and not allowed:
        raise InputError(
            f"no result has the {field_name} {requested} (found: {', '.join(newest) or 'none'}); "
            f"run `wmenv score` on the run with {OPTION_HINTS[field_name]}"
        )
    if not allowed:
        return None
    allowed.sort(
        key=lambda value: (_strip_version(value) == DEFAULT_PROTOCOL, _parse_version_number(value), newest[value]),
        reverse=True,
    )
    for value in allowed:
        if all(value in values for values in examples):
            return value
    with_value = next(result for values, result in examples.items() if allowed[0] in values)
    others, without_value = next(item for item in examples.items() if allowed[0] not in item[0])
    hint = f"run `wmenv score` on both with the same {OPTION_HINTS[field_name]}"
    if field_name == "protocol" and _strip_version(allowed[0]) in map(_strip_version, others):
        hint = f"run `wmenv score RUN` on the run of {without_value.model} to update it"
    raise InputError(
        f"results of different {field_name}s cannot be compared: {with_value.model}/{with_value.case} "
        f"has {allowed[0]}, and "
        f"{without_value.model}/{without_value.case} has {' and '.join(sorted(others))}; {hint}"
    )


def _strip_version(value: str) -> str:
    """Return "iworld" for "iworld/6766e49"."""
    return value.partition("/")[0]


def _parse_version_number(value: str) -> int:
    """Return 2 for "wmenv/2" and for a custom task's "task/1f+wmenv/2"; 0 for anything else, which has no order."""
    match = re.search(rf"(?:^|\+){DEFAULT_PROTOCOL}/(\d+)$", value)
    return int(match[1]) if match else 0


def _select_most_complete(candidates: Sequence[CandidateResult]) -> Result | None:
    def get_priority(candidate: CandidateResult) -> tuple[bool, int, float]:
        skipped_count = sum(note == NOT_REQUESTED_REASON for note in candidate.result.notes.values())
        return candidate.result.score is not None, -skipped_count, candidate.modified_time

    if len(candidates) < 2:
        return candidates[0].result if candidates else None
    return max(candidates, key=get_priority).result
