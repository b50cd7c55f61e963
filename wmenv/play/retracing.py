"""The program that walks a trajectory back."""

from collections.abc import Sequence

from wmenv.actions import Action
from wmenv.programs import ActionRepeat, Program
from wmenv.worlds.base import Spec


def remove_idle_actions(actions: Sequence[Action]) -> Program:
    return Program.from_actions(action for action in actions if any(action))


def plan_return(outbound: Program, spec: Spec) -> Program:
    """Return the inverse of `outbound`, rounded to whole chunks, since a live action repeats for its whole chunk."""
    chunk_size, repeats = spec.chunks[-1], []
    for action, steps in outbound.inverse().holds:
        rounded_steps = max(1, round(steps / chunk_size)) * chunk_size
        repeats.append(
            ActionRepeat(action.scale_by(steps / rounded_steps) if spec.control == "camera" else action, rounded_steps)
        )
    return Program(tuple(repeats))
