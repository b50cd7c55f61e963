"""Converts reset options to the case, plan and initial conditions of an episode."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wmenv.episode_state import EpisodeSetup
from wmenv.errors import InputError, make_unknown_name_error
from wmenv.programs import Program
from wmenv.suites import resolve_case
from wmenv.video import to_rgb
from wmenv.worlds.driver import ModelDriver
from wmenv.worlds.plan_fitting import fit_native_plan

RESET_OPTIONS = ("case", "plan", "context")


def draw_episode_seed(rng: np.random.Generator, seed: int | None) -> int:
    return int(rng.integers(2**31)) if seed is None else seed


def build_setups(driver: ModelDriver, seeds: Sequence[int], options: Sequence[Mapping[str, Any]]) -> list[EpisodeSetup]:
    """Return one setup for each seed. Rows with the same options share the decoded images and the fitted plan."""
    setups, shared_setups = [], dict[tuple, EpisodeSetup]()
    for seed, row_options in zip(seeds, options, strict=True):
        for name in row_options.keys() - RESET_OPTIONS:
            raise make_unknown_name_error("reset option", name, RESET_OPTIONS)
        case, plan, context = (row_options.get(name) for name in RESET_OPTIONS)
        key = (id(case), id(plan), id(context), seed if case is None and context is None else None)
        if key not in shared_setups:
            shared_setups[key] = _build_setup(driver, seed, case, plan, context)
        setups.append(replace(shared_setups[key], seed=seed, start=replace(shared_setups[key].start, seed=seed)))
    return setups


def get_episode_length(setup: EpisodeSetup, max_steps: int | None, is_native: bool) -> int | None:
    if setup.plan:
        return len(setup.plan)
    case_actions = (is_native and setup.case.actions) or setup.case.program or ()
    return min(filter(None, (len(case_actions), max_steps)), default=None)


def _build_setup(driver: ModelDriver, seed: int, case: Any, plan: Any, context: Any) -> EpisodeSetup:
    case = resolve_case(case, seed)
    actions: list[Any] | None = None
    commanded_plan, steps = None, None
    if plan is not None and driver.spec.control == "native":
        actions, steps = fit_native_plan(driver.spec, plan)
    elif plan is not None:
        if not (commanded_plan := Program.from_actions(plan)):
            raise InputError("the plan has no actions")
        actions = driver.fit_plan(commanded_plan).actions()
        steps = len(actions)
    start = driver.build_start(case, seed, steps, None if context is None else _read_context(context))
    return EpisodeSetup(case, seed, start, commanded_plan, actions)


def _read_context(context: Any) -> np.ndarray:
    frames = [to_rgb(frame) for frame in ([context] if getattr(context, "ndim", 0) == 3 else context)]
    if len({frame.shape for frame in frames}) != 1:
        raise InputError("options['context'] must be one or more frames of the same size")
    return np.stack(frames)
