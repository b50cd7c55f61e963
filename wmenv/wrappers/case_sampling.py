"""Samples a case for resets that specify none, such as a vector env's automatic resets."""

from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from wmenv.cases import Case
from wmenv.errors import InputError
from wmenv.suites import load_suite


def to_case_list(cases: str | Iterable[Case | str]) -> list[Case]:
    """Return the cases of a suite name, or of a list of cases and scene names."""
    case_list = [
        case if isinstance(case, Case) else Case(id=case.replace(":", "-"), scene=case)
        for case in (load_suite(cases) if isinstance(cases, str) else cases)
    ]
    if not case_list:
        raise InputError("DrawCases: `cases` is empty")
    return case_list


def create_case_rng(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 1])  # independent of the env's random stream


class DrawCases(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Samples a case at each reset that has none. `cases` is a suite name, or a list of cases and scene names."""

    def __init__(self, env: gym.Env, cases: str | Iterable[Case | str]) -> None:
        case_list = load_suite(cases) if isinstance(cases, str) else list(cases)
        gym.utils.RecordConstructorArgs.__init__(self, cases=case_list)
        gym.Wrapper.__init__(self, env)
        self._cases = to_case_list(case_list)
        self._rng = np.random.default_rng()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._rng = create_case_rng(seed)
        case = self._cases[self._rng.integers(len(self._cases))]
        return self.env.reset(seed=seed, options={"case": case} | (options or {}))
