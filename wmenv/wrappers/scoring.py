"""Wrappers that score each episode when it ends."""

from os import PathLike
from typing import Any, SupportsFloat

import gymnasium as gym

from wmenv.errors import InputError
from wmenv.evaluators.assess import assess_episode
from wmenv.evaluators.judges import Judge
from wmenv.evaluators.protocols import MetricsLike, Scoring
from wmenv.evaluators.tasks import Task
from wmenv.wrappers.recording import Record


class Score(Record):
    """Records like `Record`, and adds the recording's `Result` to the last step's `info["result"]`."""

    def __init__(
        self,
        env: gym.Env,
        folder: str | PathLike[str] | None = None,
        protocol: str = "wmenv",
        metrics: MetricsLike | None = None,
        judge: str | Judge | None = None,
        grade_by: Task | str | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(  # not copied: a judge may own a connection or a network
            self,
            _disable_deepcopy=True,
            folder=folder,
            protocol=protocol,
            metrics=metrics,
            judge=judge,
            grade_by=grade_by,
        )
        super().__init__(env, folder)
        self._scoring = Scoring.choose(protocol, metrics, judge, grade_by)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        if recording := info.get("recording"):
            info["result"] = assess_episode(recording.episode, recording.video, self._scoring, truth=recording.truth)
        return observation, reward, terminated, truncated, info


class ScoreReward(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Wraps `Score`, and adds `weight * score / 100` to the last step's reward.

    A negative `weight` rewards an agent for finding the model's failures. An unscored or unsupported episode adds the
    minimum, `min(0, weight)`, so that an agent never gains by evading the measurement.
    """

    def __init__(self, env: gym.Env, weight: float = 1.0) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, weight=weight)
        gym.Wrapper.__init__(self, env)
        self._weight = weight

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            reward = float(reward) + compute_score_reward(info, self._weight)
        return observation, reward, terminated, truncated, info


def compute_score_reward(final_info: dict[str, Any], weight: float) -> float:
    if "result" not in final_info:
        raise InputError("the episode ended without info['result']; wrap in the order ScoreReward(Score(task))")
    result = final_info["result"]
    is_evaded = result.score is None or result.status == "unsupported"
    return min(0.0, weight) if is_evaded else weight * result.score / 100
