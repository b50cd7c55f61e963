"""Loads a user-defined agent from a file or a module."""

from typing import Any

import gymnasium as gym
import numpy as np

from wmenv import plugins
from wmenv.actions import ActionLike
from wmenv.agents.base import Agent, NativeAgent, plan_episode
from wmenv.agents.policy import Policy
from wmenv.cases import Case
from wmenv.errors import InputError


def load_agent(reference: str, is_policy: bool = False) -> Agent:
    """Load an agent, an agent class, or anything that `Policy` accepts. Unless `is_policy`, it keeps its name."""
    loaded = plugins.load_object(reference)
    if isinstance(loaded, type):
        with plugins.wrap_plugin_errors(reference):
            loaded = loaded()
    missing_methods = [method for method in ("plan", "act") if not hasattr(loaded, method)]
    if missing_methods and not (is_policy or callable(loaded) or hasattr(loaded, "predict")):
        raise InputError(f"{reference} is not an agent: it has no {' or '.join(missing_methods)}")
    agent = Policy(loaded) if missing_methods else loaded
    wrapper_class = _CustomAdaptingAgent if hasattr(agent, "adapt") else CustomAgent
    name = type(agent).__name__ if is_policy else plugins.parse_reference(reference)[1]
    if name == "Replay" and not is_policy:
        raise InputError(f"{reference} would be ranked as the built-in Replay agent; rename it")
    return wrapper_class(agent, name)


class CustomAgent:
    """Converts a user agent's crash to an InputError, which stops the run instead of counting against the model."""

    def __init__(self, agent: Any, name: str) -> None:
        self._agent, self.name, self._is_native = agent, name, False

    def set_action_space(self, space: gym.Space) -> None:
        self._is_native = True
        if isinstance(self._agent, NativeAgent):
            with plugins.wrap_plugin_errors(f"{self.name}.set_action_space"):
                self._agent.set_action_space(space)

    def plan(self, case: Case, seed: int) -> Any:
        with plugins.wrap_plugin_errors(f"{self.name}.plan"):
            return plan_episode(self._agent, case, seed, self._is_native)

    def act(self, frame: np.ndarray, info: dict[str, Any]) -> ActionLike | None:
        with plugins.wrap_plugin_errors(f"{self.name}.act"):
            return self._agent.act(frame, info)


class _CustomAdaptingAgent(CustomAgent):
    def adapt(self, case: Case) -> Case:
        with plugins.wrap_plugin_errors(f"{self.name}.adapt"):
            adapted = self._agent.adapt(case)
        if not isinstance(adapted, Case):
            raise InputError(f"{self.name}.adapt must return a Case, got {adapted!r:.40}")
        return adapted


def get_agent_name(agent: Agent) -> str:
    """Return the name that episodes and results store for `agent`."""
    return agent.name if isinstance(agent, CustomAgent) else type(agent).__name__
