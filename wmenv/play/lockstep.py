"""Gives several sessions the same sequence of actions, whatever the speed and the chunk size of their models."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from wmenv.actions import Action
from wmenv.play.input_state import InputState

WAIT_TIMEOUT_SECONDS = 0.2


class ActionRequest(NamedTuple):
    step_count: int
    """The number of steps for which the action is repeated: the size of the model's next chunk."""
    has_variable_speed: bool
    steps_without_input: bool


@dataclass
class LockstepMember:
    is_active: Callable[[], bool]
    """Whether the others wait for this member. False once its episode has ended."""
    owed_step_count: int = 0
    """Steps of the current round still to take. Negative if a chunk ran past the end of the round."""
    request: ActionRequest | None = None


class Lockstep:
    """Polls the input once per round. A round is as long as the longest chunk, and starts when all members wait."""

    def __init__(self) -> None:
        self.input_state = InputState()
        self._members: list[LockstepMember] = []
        self._action = Action()
        self._condition = threading.Condition()

    def add_member(self, is_active: Callable[[], bool]) -> LockstepMember:
        self._members.append(member := LockstepMember(is_active))
        return member

    def poll_action(self, member: LockstepMember, request: ActionRequest) -> Action | None:
        """Return the action for `member`'s next chunk; None if there is no input, or if another member is busy."""
        with self._condition:
            if member.owed_step_count <= 0:
                member.request = request
                if all(other.request or not other.is_active() for other in self._members):
                    self._start_round()
                self._condition.wait_for(lambda: member.request is None, WAIT_TIMEOUT_SECONDS)
                member.request = None
            if member.owed_step_count <= 0:
                return None
            member.owed_step_count -= request.step_count
            return self._action

    def cancel_requests(self) -> None:
        """Make every waiting `poll_action` return."""
        with self._condition:
            for member in self._members:
                member.request = None
            self._condition.notify_all()

    def _start_round(self) -> None:
        requests = [member.request for member in self._members if member.request]
        step_count = max(request.step_count for request in requests)
        action = self.input_state.poll_action(all(request.has_variable_speed for request in requests), step_count)
        if action is not None or all(request.steps_without_input for request in requests):
            self._action = action or Action()
            for member in self._members:
                member.owed_step_count += step_count if member.request else 0
        self.cancel_requests()
