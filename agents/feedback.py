"""A closed-loop look-away agent, which keeps a model's control error from being scored as a memory error."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from wmenv.actions import DEGREES_PER_STEP, Action
from wmenv.agents.rotation_estimator import YawEstimator
from wmenv.agents.scripted import LookAway, Replay
from wmenv.cases import Case
from wmenv.geometry import BENCHMARK_INTRINSICS
from wmenv.programs import Program

RETURN_TOLERANCE_DEGREES = 4.0  # yaw relative to the first frame
MAX_CORRECTIONS = 2
ROTATION_TIMEOUT_FACTOR = 4  # multiplies the nominal step count of a rotation
# A rotation that advances under 1° in this many steps is abandoned. It is also the timeout for the yaw to settle.
STALL_STEPS = 64
SETTLE_STEPS, SETTLE_TOLERANCE_DEGREES = 8, 0.5


class _LookAwayScript(NamedTuple):
    yaw_degrees: float
    """Positive to the right."""
    wait_steps: int
    total_steps: int
    """The length of the whole program."""


class Feedback:
    """Rotates away and back, using visual feedback. Other cases, including those with occluders, are replayed."""

    def adapt(self, case: Case) -> Case:
        has_no_program = case.program is None
        case = LookAway().adapt(case) if has_no_program else case
        self._script = (
            _parse_look_away_script(case.program) if case.program and (has_no_program or case.task == "state") else None
        )
        if self._script is None:
            return case
        return replace(case, program=None, group=case.task and f"{case.group or case.task}-feedback")

    def plan(self, case: Case, seed: int) -> Program | None:
        self._focal = (case.intrinsics or BENCHMARK_INTRINSICS).fx
        return None if self._script else Replay().plan(case, seed)

    def act(self, frame: np.ndarray, info: dict[str, Any]) -> Action | None:
        if self._script is None:
            return info["planned"]
        self._applied, self._step = info["applied"], info["frame"]
        if self._step == 0:
            self._estimator, self._actions = YawEstimator(frame, self._focal), self._generate_actions(self._script)
            self._is_returning = False
        else:
            self._estimator.update_yaw(frame, self._applied.pan)
        if self._is_returning:
            self._estimator.match_first_frame()
        return next(self._actions, None)

    def _generate_actions(self, script: _LookAwayScript) -> Iterator[Action]:
        yield from self._rotate_to(script.yaw_degrees, overshoot=0)
        yaw_at_release = self._estimator.yaw_degrees
        # A model that rotates fast waits longer, since the checklist assumes the script's duration.
        yield from self._wait_until_settled(max(script.wait_steps, script.total_steps - 2 * self._step))
        # A model with latency or chunks keeps rotating after the key is released.
        overshoot, self._is_returning = abs(self._estimator.yaw_degrees - yaw_at_release), True
        for _ in range(1 + MAX_CORRECTIONS):
            yaw_error = abs(self._estimator.yaw_degrees)
            if yaw_error <= RETURN_TOLERANCE_DEGREES:
                return
            yield from self._rotate_to(0, min(overshoot, yaw_error / 2))
            yield from self._wait_until_settled(0)

    def _rotate_to(self, target: float, overshoot: float) -> Iterator[Action]:
        direction = float(np.sign(target - self._estimator.yaw_degrees))
        timeout_steps = (
            ROTATION_TIMEOUT_FACTOR * abs(target - self._estimator.yaw_degrees) / DEGREES_PER_STEP + STALL_STEPS
        )
        remaining_degrees: list[float] = []
        while len(remaining_degrees) < timeout_steps:
            remaining_degrees.append(direction * (target - self._estimator.yaw_degrees))
            has_stalled = (
                len(remaining_degrees) > STALL_STEPS and remaining_degrees[-STALL_STEPS - 1] - remaining_degrees[-1] < 1
            )
            if remaining_degrees[-1] <= overshoot + DEGREES_PER_STEP / 2 or has_stalled:
                return
            yield Action(pan=direction * DEGREES_PER_STEP)

    def _wait_until_settled(self, steps: int) -> Iterator[Action]:
        """Yield no-op actions until the model has applied `steps` of them and the yaw has stopped changing."""
        idle_steps, recent_yaws = 0, deque[float](maxlen=SETTLE_STEPS)
        while idle_steps < max(steps, SETTLE_STEPS) or (
            np.ptp(recent_yaws) > SETTLE_TOLERANCE_DEGREES and idle_steps < steps + STALL_STEPS
        ):
            yield Action()
            idle_steps += self._applied == Action()
            recent_yaws.append(self._estimator.yaw_degrees)


def _parse_look_away_script(program: Program) -> _LookAwayScript | None:
    """Return the script if `program` is a pan, an optional wait and the opposite pan; otherwise None."""
    segments = program.get_segments()
    if [segment.keys for segment in segments if segment.keys != "none"] not in (["→", "←"], ["←", "→"]):
        return None
    outbound, inbound = (segment for segment in segments if segment.keys != "none")
    return _LookAwayScript(
        float(np.degrees(program.to_pose_deltas()[: outbound.end_frame, 4].sum())),
        inbound.start_frame - outbound.end_frame,
        len(program),
    )
