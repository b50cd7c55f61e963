"""Open-loop agents, which plan the whole episode in advance."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from wmenv.actions import DEGREES_PER_STEP, Action
from wmenv.cases import Case, TaskName
from wmenv.errors import InputError
from wmenv.programs import BENCHMARK_STEPS, Program, ProgramLike
from wmenv.suites.worldcompass.sim import make_case_for_scene

MAX_LOOK_AWAY_DEGREES = 150


class Replay:
    """Runs `program`, by default the case's. For a camera trajectory, pass `Program.from_poses(poses)`."""

    def __init__(self, program: ProgramLike | None = None) -> None:
        self.program = None if program is None else Program.from_actions(program)

    def plan(self, case: Case, seed: int) -> Any:
        program = self.program or case.program or case.actions
        if program is None:
            raise InputError(f"nothing to replay: neither the agent nor case {case.id!r} has a program")
        return program

    def act(self, frame: np.ndarray, info: dict[str, Any]) -> Action:
        return info["planned"]


class GoAndReturn(Replay):
    """Runs a program and then its inverse. A program that is already a round trip runs unchanged."""

    def plan(self, case: Case, seed: int) -> Program:
        if not isinstance(outbound := super().plan(case, seed), Program):
            raise InputError(f"case {case.id!r} has only native actions, which cannot be inverted")
        return outbound if outbound.is_round_trip() else outbound + outbound.inverse()


class LookAway(Replay):
    """Pans away, waits and pans back, in a state case or one with no program. Other cases are replayed.

    It pans by `degrees`, to the left if negative. It waits for `wait` steps, or longer if the case's program is longer,
    since the checklist assumes that duration.
    """

    def __init__(self, degrees: float = MAX_LOOK_AWAY_DEGREES, wait: int = 80) -> None:
        if not (DEGREES_PER_STEP <= abs(degrees) <= MAX_LOOK_AWAY_DEGREES and wait >= 1):
            raise InputError(
                f"LookAway needs {DEGREES_PER_STEP} <= |degrees| <= {MAX_LOOK_AWAY_DEGREES} and wait >= 1, "
                f"got degrees={degrees}, wait={wait}"
            )
        super().__init__()
        self._outbound = Program.parse(f"{'→' if degrees > 0 else '←'}:{round(abs(degrees) / DEGREES_PER_STEP)}")
        self._wait_steps = wait

    def adapt(self, case: Case) -> Case:
        case = _complete_case(case, "state")
        if case.program and case.task != "state":
            return case
        wait = max(self._wait_steps, len(case.program or ()) - 2 * len(self._outbound))
        return replace(case, program=self._outbound + Program.parse(f"none:{wait}") + self._outbound.inverse())


class Traverse(Replay):
    """Moves straight across the terrain, in a terrain case or one with no program. Other cases are replayed."""

    def adapt(self, case: Case) -> Case:
        case = _complete_case(case, "terrain")
        if case.program and case.task != "terrain":
            return case
        return replace(case, program=Program.parse(f"W:{len(case.program or ()) or BENCHMARK_STEPS}"))


def _complete_case(case: Case, task: TaskName) -> Case:
    """Add the default program and checklist to a case that has only a simulator scene, if the scene suits `task`."""
    if case.scene is None or case.program or case.task:
        return case
    scene_case = make_case_for_scene(case.scene, case.id)
    return (
        replace(scene_case, intrinsics=case.intrinsics, group=case.group)
        if scene_case and scene_case.task == task
        else case
    )
