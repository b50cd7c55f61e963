"""The sampling distributions of the cross-entropy method, over sequences of `horizon` values of an action space."""

from typing import Any

import gymnasium as gym
import numpy as np

from wmenv.worlds.native_actions import get_bounds

SMOOTHING = 0.25
"""The weight of the previous distribution in an update. It keeps every action possible."""


class CategoricalSequence:
    """An independent categorical distribution for each decision and each component of a discrete space."""

    def __init__(self, space: Any, horizon: int) -> None:
        low, high = (np.broadcast_to(bound, space.shape).astype(int) for bound in get_bounds(space))
        self._low, self._categories = low, np.arange((high - low).max() + 1)
        is_allowed = self._categories <= (high - low)[..., None]
        uniform = is_allowed / is_allowed.sum(axis=-1, keepdims=True)
        self._probabilities = np.broadcast_to(uniform, (horizon, *uniform.shape))

    def draw_samples(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return (count, horizon, *space.shape) values."""
        cumulative = self._probabilities.cumsum(axis=-1)
        thresholds = rng.random((count, *cumulative.shape[:-1], 1)) * cumulative[..., -1:]
        return self._low + (cumulative < thresholds).sum(axis=-1)

    def fit_elites(self, elites: np.ndarray) -> None:
        frequencies = ((elites - self._low)[..., None] == self._categories).mean(axis=0)
        self._probabilities = SMOOTHING * self._probabilities + (1 - SMOOTHING) * frequencies


class GaussianSequence:
    """An independent normal distribution for each decision and each component of a Box, clipped to its bounds."""

    def __init__(self, space: gym.spaces.Box, horizon: int) -> None:
        is_bounded = space.bounded_below & space.bounded_above
        low, high = np.where(is_bounded, space.low, -1.0), np.where(is_bounded, space.high, 1.0)
        self._space, shape = space, (horizon, *space.shape)
        self._mean = np.broadcast_to(np.clip((low + high) / 2, space.low, space.high), shape)
        self._deviation = np.broadcast_to((high - low) / 2, shape)

    def draw_samples(self, rng: np.random.Generator, count: int) -> np.ndarray:
        samples = rng.normal(self._mean, self._deviation, (count, *self._mean.shape))
        samples = samples if np.issubdtype(self._space.dtype, np.floating) else samples.round()
        return samples.clip(self._space.low, self._space.high).astype(self._space.dtype)

    def fit_elites(self, elites: np.ndarray) -> None:
        self._mean = SMOOTHING * self._mean + (1 - SMOOTHING) * elites.mean(axis=0)
        self._deviation = SMOOTHING * self._deviation + (1 - SMOOTHING) * elites.std(axis=0)


def create_distribution(space: gym.Space, horizon: int) -> CategoricalSequence | GaussianSequence:
    return (
        GaussianSequence(space, horizon) if isinstance(space, gym.spaces.Box) else CategoricalSequence(space, horizon)
    )


def correlate_in_time(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make each decision repeat the previous one, with a random probability per sample.

    Independent actions mostly cancel each other, so without this few samples would travel far.
    """
    repeat_probabilities = np.sqrt(rng.random(len(samples)))
    for index in range(1, samples.shape[1]):
        is_repeated = rng.random(len(samples)) < repeat_probabilities
        samples[is_repeated, index] = samples[is_repeated, index - 1]
    return samples
