"""Filtering and stratified sampling of a suite's cases."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from wmenv.cases import Case, infer_task
from wmenv.errors import InputError, make_unknown_name_error
from wmenv.io.storage import compute_fingerprint


def select(
    cases: Sequence[Case],
    *,
    tasks: Collection[str] = (),
    difficulties: Collection[int] = (),
    labels: Collection[str] = (),
    sample: int | None = None,
    sample_seed: int = 0,
) -> list[Case]:
    """Return the cases that match any of `tasks`, any of `difficulties` and all of `labels`, in suite order.

    Args:
        tasks: Task names or ranking columns, such as "control-2".
        sample: The size of a sample stratified by ranking column. It includes every column if it is at least the
            column count, and contains every smaller sample with the same `sample_seed`.
    """
    tasks = _validate_filter("task", tasks, cases, _get_task_names)
    labels = _validate_filter("label", labels, cases, lambda case: case.labels)
    selected = [
        case
        for case in cases
        if (not tasks or tasks & _casefold_all(_get_task_names(case)))
        and (not difficulties or case.difficulty in difficulties)
        and (not labels or labels <= _casefold_all(case.labels))
    ]
    if not selected:
        raise InputError("no case has the requested task, difficulty and labels")
    return selected if sample is None else _sample_stratified(selected, sample, sample_seed)


def describe_cases(cases: Sequence[Case]) -> str:
    """Return a summary such as "6 cases (control 4, memory 2)"."""
    columns = ", ".join(f"{name} {count:,}" for name, count in Counter(case.ranking_column for case in cases).items())
    invalid_count = sum(case.flaw is not None for case in cases)
    return f"{len(cases):,} case{'s' * (len(cases) != 1)} ({columns})" + (
        f", of which {invalid_count:,} cannot be scored" if invalid_count else ""
    )


def _sample_stratified(cases: list[Case], size: int, seed: int) -> list[Case]:
    totals, assigned_counts = Counter(case.ranking_column for case in cases), Counter[str]()
    priorities = {}
    for case in sorted(cases, key=lambda case: compute_fingerprint(seed, case.id)):
        priorities[case.id] = assigned_counts[case.ranking_column] / totals[case.ranking_column]
        assigned_counts[case.ranking_column] += 1
    sampled_ids = set(sorted(priorities, key=priorities.__getitem__)[:size])
    return [case for case in cases if case.id in sampled_ids]


def _get_task_names(case: Case) -> tuple[str, str]:
    return case.task or infer_task(case.program), case.ranking_column


def _validate_filter(
    kind: str, requested: Collection[str], cases: Sequence[Case], get_values: Callable[[Case], Iterable[str]]
) -> set[str]:
    """Return the case-folded `requested` values. Raise InputError if one of them occurs in no case."""
    requested = [requested] if isinstance(requested, str) else requested
    valid_values = dict.fromkeys(value for case in cases for value in get_values(case)) if requested else {}
    for value in requested:
        if value.casefold() not in _casefold_all(valid_values):
            raise (
                make_unknown_name_error(kind, value, valid_values)
                if valid_values
                else InputError(f"this suite's cases have no {kind}s")
            )
    return _casefold_all(requested)


def _casefold_all(values: Iterable[str]) -> set[str]:
    return {value.casefold() for value in values}
