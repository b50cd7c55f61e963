"""Judges, which answer an episode's checklist from frames sampled from its video."""

from wmenv.evaluators.judges.base import Inquiry, Judge
from wmenv.evaluators.judges.cache import CachedJudge, read_cached_answers
from wmenv.evaluators.judges.frames import JudgeFrameSampler
from wmenv.evaluators.judges.oracle import OracleJudge
from wmenv.evaluators.judges.registry import make_judge, wrap_with_cache

__all__ = [
    "CachedJudge",
    "Inquiry",
    "Judge",
    "JudgeFrameSampler",
    "OracleJudge",
    "make_judge",
    "read_cached_answers",
    "wrap_with_cache",
]
