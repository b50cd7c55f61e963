"""Construction of judges from `--judge` specs."""

import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from wmenv.errors import InputError
from wmenv.evaluators.judges.base import Judge
from wmenv.evaluators.judges.cache import CachedJudge
from wmenv.evaluators.judges.credentials import check_key_not_shared
from wmenv.evaluators.judges.human import HumanJudge
from wmenv.evaluators.judges.local_vlm import LocalVLMJudge
from wmenv.evaluators.judges.openai_judge import OpenAIJudge
from wmenv.evaluators.judges.oracle import OracleJudge

SPEC_FORMATS = "MODEL@URL (as in gpt-4o@https://api.openai.com/v1), local:MODEL, person or truth"


def make_judge(spec: str, *, draws: int = 1, cache: str | PathLike[str] | None = None) -> Judge:
    """Create the judge that `spec` names. No model is loaded and no request is sent until `answer` is called.

    Args:
        spec: MODEL@URL, local:MODEL, person or truth.
        draws: Number of replies in the majority vote of a MODEL@URL judge. The other judges ignore it.
        cache: Directory for cached answers. If None, nothing is written.
    """
    if draws < 1:
        raise InputError(f"draws must be at least 1, got {draws}")
    judge = _parse_spec(spec, draws)
    return judge if cache is None else wrap_with_cache(judge, Path(cache))


def wrap_with_cache(judge: Judge, directory: Path) -> Judge:
    """Return `judge` with its answers cached in `directory`.

    A CachedJudge is returned unchanged. So is the oracle, whose answers do not depend on the frames in the cache key.
    """
    return judge if isinstance(judge, CachedJudge | OracleJudge) else CachedJudge(judge, directory.absolute())


def check_judge_specs(specs: Iterable[str]) -> None:
    """Validate the `specs` of judges that one command uses together, including that no API key goes to two hosts."""
    judges = [_parse_spec(spec, 1) for spec in specs]
    check_key_not_shared(judge.url for judge in judges if isinstance(judge, OpenAIJudge))


def _parse_spec(spec: str, sample_count: int) -> Judge:
    if spec == "truth":
        return OracleJudge()
    if spec == "person":
        return HumanJudge()
    if server_match := re.fullmatch(r"(\S+?)@(https?://\S+)", spec):
        return OpenAIJudge(server_match[1], server_match[2].rstrip("/"), sample_count)
    if local_match := re.fullmatch(r"local:(.+)", spec):
        return LocalVLMJudge(local_match[1])
    raise InputError(f"the judge spec must be {SPEC_FORMATS}")  # omits `spec`, which may contain a password
