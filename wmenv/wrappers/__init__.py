"""Gymnasium wrappers for action spaces, tasks with rewards, recording and scoring.

See docs/reference/environment.md.
"""

from wmenv.wrappers.actions import Actions, HoldAction
from wmenv.wrappers.case_sampling import DrawCases
from wmenv.wrappers.exploration import Explore
from wmenv.wrappers.goals import ReachGoal, ReturnToStart
from wmenv.wrappers.recording import Record
from wmenv.wrappers.scoring import Score, ScoreReward

__all__ = [
    "Actions",
    "DrawCases",
    "Explore",
    "HoldAction",
    "ReachGoal",
    "Record",
    "ReturnToStart",
    "Score",
    "ScoreReward",
]
