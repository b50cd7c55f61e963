"""The agent protocol, the rollout loop, and checks that a model supports a case."""

from copy import deepcopy
from typing import Any, Protocol, cast, runtime_checkable

import gymnasium as gym
import numpy as np

from wmenv.action_spaces import ActionSpace, make_action_space
from wmenv.actions import DEGREES_PER_STEP, ActionLike
from wmenv.cases import Case
from wmenv.env import EnvRow, WorldEnv
from wmenv.errors import InputError, UnsupportedError
from wmenv.evaluators.commands import MAX_ROTATION_SPEED, get_too_short_reason
from wmenv.programs import Program, ProgramLike
from wmenv.suites import resolve_case
from wmenv.worlds.base import Spec
from wmenv.worlds.plan_fitting import fit_action


class Agent(Protocol):
    def plan(self, case: Case, seed: int) -> ProgramLike | None:
        """Start an episode. Return all of its actions, or None to select them step by step in `act`."""

    def act(self, frame: np.ndarray, info: dict[str, Any]) -> ActionLike | None:
        """Return the next action. In a planned episode, `info["planned"]` is the plan's, retimed for the model.

        Without a plan, returning None ends the episode after one more no-op step.
        """


@runtime_checkable
class AdaptingAgent(Protocol):
    """An agent with a custom strategy for a task. Its episodes are scored as that task, whatever their actions."""

    def adapt(self, case: Case) -> Case:
        """Return `case` with the agent's program, or with none if the agent ends the episode. Called before `plan`."""


@runtime_checkable
class NativeAgent(Protocol):
    def set_action_space(self, space: gym.Space) -> None:
        """Receive the action space of a model with `control="native"`. Called before `plan`."""


def adapt_case(agent: Agent, case: Case) -> Case:
    return agent.adapt(case) if isinstance(agent, AdaptingAgent) else case


def plan_episode(agent: Agent, case: Case, seed: int, is_native: bool = False) -> Any:
    """Return None, a `Program` or native actions. For a native model, the case's actions replace its program."""
    plan = agent.plan(case, seed)
    if plan is None or plan is case.actions:
        return plan
    if is_native:
        return (case.actions or plan) if isinstance(plan, Program) and plan == case.program else plan
    return Program.from_actions(plan)


def validate_action_repeat(steps: int) -> int:
    if steps < 1:
        raise InputError(f"the action repeat must be at least 1 frame, got {steps}")
    return steps


def make_model_action_space(spec: Spec, choice: Any) -> ActionSpace:
    """Create the space `choice`, by default of the declared actions. Raises UnsupportedError if one is unsupported."""
    # Copied so that envs created with the same space do not share its random generator.
    space = deepcopy(make_action_space((spec.actions or "keyboard") if choice is None else choice))
    for action in space.actions:
        fit_action(spec, action)
    return space


def rollout(env: gym.Env, agent: Agent, case: Case | str | None = None, seed: int = 0) -> dict[str, Any]:
    """Run one episode to its end and return the last `info`, to which wrappers add the recording and the result."""
    world = cast(WorldEnv, env.unwrapped)
    options = prepare_episode(agent, world.model_spec, resolve_case(case, seed), seed, _has_step_limit(env))
    frame, info = env.reset(seed=seed, options=options)
    while True:
        frame, _, terminated, truncated, info = env.step(select_action(agent, world, frame, info))
        if terminated or truncated:
            return info


def prepare_episode(agent: Agent, spec: Spec, original_case: Case, seed: int, has_step_limit: bool) -> dict[str, Any]:
    """Start the agent's episode, and return the reset options. Raises UnsupportedError before any generation."""
    case, is_native = adapt_case(agent, original_case), spec.control == "native"
    if is_native and isinstance(agent, NativeAgent):
        agent.set_action_space(deepcopy(spec.action_space))
    plan = plan_episode(agent, case, seed, is_native)
    has_length = case.program is not None or (is_native and case.actions is not None)
    if not is_native and case.actions and (plan is case.actions or (plan is None and not has_length)):
        raise UnsupportedError("this case has only native actions, which require a model with control='native'")
    if isinstance(plan, Program) and plan == case.program:
        check_program_support(spec, case)
    elif plan is None and not has_length and isinstance(agent, AdaptingAgent):
        check_live_support(spec, len(original_case.program or ()))
    elif plan is None and not has_length and not has_step_limit:
        raise InputError("this episode would never end; pass a case with a program, or set max_episode_steps")
    return {"case": case, "plan": plan}


def select_action(agent: Agent, env_row: EnvRow, observation: Any, info: dict[str, Any]) -> Any:
    """Return the agent's action. If it has none, return a no-op, and truncate the episode after that step."""
    if (action := agent.act(observation, info)) is None:
        env_row.truncate_after_next_step()
        return env_row.batch.idle_action
    return action


def _has_step_limit(env: gym.Env) -> bool:
    if isinstance(env, gym.Wrapper):  # `env.spec` is not enough: only an env from gym.make has one
        return isinstance(env, gym.wrappers.TimeLimit) or _has_step_limit(env.env)
    return cast(WorldEnv, env).max_steps is not None


def check_program_support(spec: Spec, case: Case) -> None:
    """Raise UnsupportedError if the model cannot run the program of `case`. Generates nothing."""
    if case.task == "subject" and spec.control == "camera" and spec.start != "scene":
        raise UnsupportedError("this model takes only a camera trajectory and cannot control a subject")
    if case.program and spec.max_steps and spec.max_steps < len(case.program):
        speed = DEGREES_PER_STEP * spec.fps if spec.control == "keys" else MAX_ROTATION_SPEED  # keys have a fixed speed
        if reason := get_too_short_reason(case.task, case.program, spec.max_steps / spec.fps, speed):
            raise UnsupportedError(reason)


def check_live_support(spec: Spec, steps: int) -> None:
    """Raise UnsupportedError if the model cannot run `steps` closed-loop steps, which cannot be retimed."""
    if spec.whole_clip:
        raise UnsupportedError(
            "this model generates its whole clip at once, so it does not support closed-loop control"
        )
    if spec.max_steps and spec.max_steps < steps:
        raise UnsupportedError(f"this model generates at most {spec.max_steps} steps, but the case needs {steps}")
