from collections import Counter

import pytest
from msgspec.structs import replace

from wmenv.errors import InputError
from wmenv.suites import load_suite
from wmenv.suites.selection import select

CASES = [replace(case, labels=(case.scene.split(":")[0], "sim")) for case in load_suite("iworld-sim")]


def count_by_column(cases):
    return dict(Counter(case.ranking_column for case in cases))


def test_select_combines_filters():
    assert count_by_column(select(CASES, tasks=["control"], difficulties=[1, 4])) == {"control-1": 20, "control-4": 20}
    assert count_by_column(select(CASES, tasks=["Control-2", "memory"])) == {"control-2": 20, "memory": 20}
    assert {case.scene[:4] for case in select(CASES, labels=["Room", "sim"])} == {"room"}


def test_sample_is_stratified_seeded_and_nested():
    uneven = CASES[:20] + CASES[-40:-30] + CASES[-2:]
    assert count_by_column(select(uneven, sample=16)) == {"control-1": 10, "memory": 5, "camera": 1}
    assert set(count_by_column(select(uneven, sample=3)).values()) == {1}
    small, large, other = (select(CASES, sample=n, sample_seed=seed) for n, seed in ((12, 0), (30, 0), (12, 1)))
    assert set(small) < set(large) and set(small) != set(other)


@pytest.mark.parametrize(
    ("filters", "cause"),
    [({"labels": ["rooom"]}, "did you mean 'room'"), ({"tasks": ["camera"], "difficulties": [1]}, "no case has")],
)
def test_select_rejects_filter_with_no_matches(filters, cause):
    with pytest.raises(InputError, match=cause):
        select(CASES, **filters)
