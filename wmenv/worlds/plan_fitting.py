"""Fitting actions and plans to a model's spec, so that unsupported ones are rejected before the model runs."""

from itertools import accumulate, chain, count, repeat, takewhile
from typing import Any

import numpy as np

from wmenv import encodings
from wmenv.actions import Action
from wmenv.errors import InputError, UnsupportedError
from wmenv.programs import ActionRepeat, Program
from wmenv.worlds.base import Spec
from wmenv.worlds.native_actions import validate_actions

# The maximum shift of an action boundary, as a fraction of the episode. Beyond it, another length is tried.
BOUNDARY_TOLERANCE = 0.05
NATIVE_MODEL_MESSAGE = "this model has a native action space, so it cannot take keys or a camera trajectory"


def fit_action(spec: Spec, action: Action) -> Action:
    """Return `action` as the model will receive it. Raises UnsupportedError if any component is unsupported."""
    if spec.control == "native":
        raise UnsupportedError(NATIVE_MODEL_MESSAGE)
    action = action if spec.control == "camera" else encodings.to_keyboard_action(action)
    if spec.actions is not None and action.keys not in spec.actions:
        raise UnsupportedError(f"this model cannot take {action.keys or 'a free camera trajectory'}")
    return action


def fit_plan(spec: Spec, plan: Program) -> Program:
    """Resample all of `plan` to a supported length, or raise UnsupportedError.

    Camera actions are rescaled to preserve the trajectory. Keys and text have a fixed speed, so only durations change.
    """
    plan = Program.from_actions(
        chain.from_iterable(repeat(fit_action(spec, action), steps) for action, steps in plan.holds)
    )
    if spec.one_action_a_chunk:
        return _align_to_chunks(spec, plan)
    steps = spec.find_nearest_length(len(plan))
    try:
        fitted = plan.retime_to(steps) if spec.control == "camera" else plan.stretch_to(steps)
    except InputError as error:
        raise UnsupportedError(str(error)) from None
    for action, _ in fitted.holds:  # retiming can blend two short segments into an unsupported action
        fit_action(spec, action)
    return fitted


def fit_native_plan(spec: Spec, plan: Any) -> tuple[list[np.ndarray], int]:
    """Return the validated actions of `plan`, and the shortest supported length that contains them.

    Native actions cannot be retimed. The last is repeated to fill its chunk, and the surplus frames are discarded.
    """
    if isinstance(plan, Program | str):
        raise UnsupportedError(NATIVE_MODEL_MESSAGE)
    if not len(plan):
        raise InputError("the plan has no actions")
    actions = validate_actions(spec.action_space, plan, (len(plan),))
    edges = [0]
    while edges[-1] < len(actions):
        edges.append(edges[-1] + spec.get_chunk_size(len(edges) - 1))
    if spec.max_steps and edges[-1] > spec.max_steps:
        max_steps = spec.find_nearest_length(spec.max_steps)
        raise UnsupportedError(f"this model generates at most {max_steps} steps, but the plan has {len(actions)}")
    if spec.one_action_a_chunk and any((chunk != chunk[0]).any() for chunk in np.split(actions, edges[1:-1])):
        raise UnsupportedError("this model applies one action for a whole chunk, but the plan changes within one")
    return list(actions), edges[-1]


def _align_to_chunks(spec: Spec, plan: Program) -> Program:
    """Align action boundaries to chunk boundaries, at the nearest length that preserves each action's fraction.

    This keeps an out-and-back plan symmetric.
    """
    max_length = min(spec.max_steps or np.inf, 2 * len(plan) + len(plan.holds) * max(spec.chunks))
    edges = np.array([0, *takewhile(lambda edge: edge <= max_length, accumulate(map(spec.get_chunk_size, count())))])
    fractions = np.cumsum([0, *(steps for _, steps in plan.holds)]) / len(plan)
    midpoints = (edges[:-1] + edges[1:]) / 2
    for length in sorted(edges[len(plan.holds) :].tolist(), key=lambda length: (abs(length - len(plan)), -length)):
        boundaries = edges[np.searchsorted(midpoints, length * fractions)]  # the nearest chunk boundaries
        step_counts = np.diff(boundaries)
        if step_counts.all() and np.abs(boundaries / length - fractions).max() <= BOUNDARY_TOLERANCE:
            return Program(
                tuple(_resize_segment(spec, *pair) for pair in zip(plan.holds, step_counts.tolist(), strict=True))
            )
    raise UnsupportedError(f"this model applies one action for a whole chunk, but the plan {plan} changes within one")


def _resize_segment(spec: Spec, segment: ActionRepeat, steps: int) -> ActionRepeat:
    return ActionRepeat(
        segment.action.scale_by(segment.steps / steps) if spec.control == "camera" else segment.action, steps
    )
