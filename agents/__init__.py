"""Agents, which select actions, and `rollout`, which runs one in an environment."""

from wmenv.agents.base import Agent, rollout
from wmenv.agents.feedback import Feedback
from wmenv.agents.planner import Planner
from wmenv.agents.policy import Policy
from wmenv.agents.random_agent import RandomKeys
from wmenv.agents.registry import AGENTS, make_agent
from wmenv.agents.scripted import GoAndReturn, LookAway, Replay, Traverse

__all__ = [
    "AGENTS",
    "Agent",
    "Feedback",
    "GoAndReturn",
    "LookAway",
    "Planner",
    "Policy",
    "RandomKeys",
    "Replay",
    "Traverse",
    "make_agent",
    "rollout",
]
