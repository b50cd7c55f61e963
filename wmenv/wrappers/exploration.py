"""The exploration task, which rewards novel views."""

from typing import Any, SupportsFloat, cast

import gymnasium as gym
import numpy as np

from wmenv.env import WorldEnv
from wmenv.episode_state import EpisodeState
from wmenv.video.similarity import compute_image_descriptor

MIN_CONSECUTIVE_SIMILARITY, NOVELTY_THRESHOLD = 0.5, 0.5


def start_exploration(episode: EpisodeState) -> dict[str, int]:
    """Count the first view, and return the info. The task's state is the latest descriptor and those of the views."""
    descriptor = compute_image_descriptor(episode.frame)
    episode.set_task_state("explore", (descriptor, descriptor[None]))
    return {"views": 1}


def update_exploration(episode: EpisodeState, novelty_threshold: float) -> tuple[bool, dict[str, int]]:
    """Return whether the latest frame is a novel view, and the info."""
    (previous_descriptor, views), descriptor = (
        episode.get_task_state("explore"),
        compute_image_descriptor(episode.frame),
    )
    is_novel = bool(
        previous_descriptor @ descriptor >= MIN_CONSECUTIVE_SIMILARITY
        and (views @ descriptor).max() < novelty_threshold
    )
    views = np.vstack([views, descriptor]) if is_novel else views
    episode.set_task_state("explore", (descriptor, views))
    return is_novel, {"views": len(views)}


class Explore(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Rewards 1 for each frame whose similarity to every rewarded view is below `likeness`.

    `info["views"]` counts them. A frame unlike the previous one, such as a blank frame, noise or a cut, earns nothing.
    """

    def __init__(self, env: gym.Env, likeness: float = NOVELTY_THRESHOLD) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, likeness=likeness)
        gym.Wrapper.__init__(self, env)
        self._world, self._novelty_threshold = cast(WorldEnv, env.unwrapped), likeness

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, info | start_exploration(self._world.episode)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        is_novel, task_info = update_exploration(self._world.episode, self._novelty_threshold)
        return observation, float(reward) + is_novel, terminated, truncated, info | task_info
