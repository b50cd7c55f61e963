"""Memory must not grow with the number of episodes."""

import tracemalloc

from msgspec.structs import replace

from support.factories import DEFAULT_RESULT
from wmenv.runs.summary import RunSummary


def test_run_summary_retains_only_numeric_values():
    results = (replace(DEFAULT_RESULT, score=n % 2 * 100, notes={"long": "x" * 5000 + str(n)}) for n in range(2000))
    tracemalloc.start()
    summary = RunSummary(results)
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (summary.rank_models()[None]["score"], summary.listed_results) == (50, []) and allocated_bytes < 100_000
